"""Plans of NVLink domains that span hosts, and of a stated oversubscription."""
import collections
import json
import unittest

from planning import Case

NVL72 = {"topology": "spectrum-x", "gpu": "GB200", "gpus_per_host": 4, "nvlink_domain": 72, "oversubscription": 1}


class Domains(Case):
    def racks(self):
        """For each rack, how many devices it has of each role and domain."""
        racks = collections.defaultdict(collections.Counter)
        for device in self.rows("devices.csv"):
            racks[device["rack"]][device["role"], device["nvlink_domain"]] += 1
        return list(racks.values())

    def test_a_domain_has_a_rack_to_itself_whatever_the_segments(self):
        for per_leaf in (8, 18, 25, 64):
            found = self.plan({**NVL72, "hosts": 41, "hosts_per_leaf": per_leaf},
                              site={"frontend": True, "backup_hosts": 1})
            self.assertEqual((found["nvlink_domains"], found["nvlink_trays"], found["warnings"]), (3, 27, []))
            for domain, hosts in enumerate((18, 18, 5)):
                self.assertIn({("host", str(domain)): hosts, ("nvswitch", str(domain)): 9}, self.racks())
            places = [(device["rack"], device["position"]) for device in self.rows("netbox/6-devices.csv")]
            self.assertEqual(len(set(places)), len(self.rows("devices.csv")))

    def test_trays_count_in_cost_and_power(self):
        free, paid = (self.plan({**NVL72, "hosts": 36},
                                site={"prices": {"nvswitch": price}, "watts": {"nvswitch": watts}})
                      for price, watts in ((0, 0), (500, 1000)))
        self.assertEqual(paid["cost"] - free["cost"], 18 * 500)
        self.assertAlmostEqual(paid["power_kw"] - free["power_kw"], 18)
        self.assertIn(("NVLink switch tray", "18"), [(line["item"], line["quantity"]) for line in self.rows("bom.csv")])

    def test_slurm_has_a_block_for_each_domain(self):
        for hosts, last in ((36, "BlockSizes=18"), (20, "BlockSizes=2")):
            self.plan({**NVL72, "hosts": hosts})
            lines = (self.out / "slurm/topology-block.conf").read_text().splitlines()
            self.assertEqual([line for line in lines if not line.startswith("#")],
                             ["BlockName=domain0 Nodes=host[0-17]",
                              f"BlockName=domain1 Nodes=host[18-{hosts - 1}]", last])

    def test_a_weak_rack_warns_and_a_low_one_divides_the_domain(self):
        found = self.plan({**NVL72, "hosts": 18}, site={"rack": {"kilowatts": 40}})
        self.assertIn("over a rack's 40 kW", str(found["warnings"]))
        self.assertIn({("host", "0"): 18, ("nvswitch", "0"): 9}, self.racks())
        found = self.plan({**NVL72, "hosts": 18}, site={"rack": {"units": 20}})
        self.assertIn("takes 27 rack units", str(found["warnings"]))


class Oversubscription(Case):
    FABRIC = {"hosts": 24, "hosts_per_leaf": 12}
    JOBS = [{"pattern": "shift", "distance": 12, "size": "1MB"}]

    def test_compare_varies_it_over_a_files_spines(self):
        self.describe({**self.FABRIC, "spines": 5}, jobs=self.JOBS)
        done = self.railweave("compare", "s.yaml", "--json", "--vary", "fabric.oversubscription=1:1,1.5:1,3")
        self.assertEqual(sorted(row["oversubscription"] for row in json.loads(done.stdout)["rows"]), [1, 1.5, 3])

    def test_a_saved_scenario_repeats_the_run_and_takes_spines(self):
        self.describe({**self.FABRIC, "oversubscription": "3:1", "gpus_per_host": 2, "nvlink_domain": 8},
                      jobs=self.JOBS, site={"name": "x"})
        first = self.railweave("run", "s.yaml", "--json", "--out", "out")
        again = self.railweave("run", "out/scenario.yaml", "--json")
        self.assertEqual((json.loads(first.stdout)["time_us"], ""), (json.loads(again.stdout)["time_us"], again.stderr))
        changed = self.railweave("plan", "out/scenario.yaml", "--json", "--set", "fabric.spines=12")
        self.assertEqual(json.loads(changed.stdout)["oversubscription"]["leaf"], 2)


if __name__ == "__main__":
    unittest.main()
