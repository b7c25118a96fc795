"""The plan's files keep to the rules of PTM, FRR's image, containerlab, Slurm and NetBox, as their sources set them."""
import csv
import ipaddress
import random
import re
import unittest

from planning import SANITIZED, Case, custom


class Ptm(Case):
    def test_a_neighbour_matches_with_or_without_a_domain(self):
        """PTM cuts the name that a neighbour announces at its first dot, unless match_hostname is fqdn."""
        self.plan(custom(["gpu0", "a.dc.example"], ["gpu1", "b"], ["a.dc.example", "c.dc.example"]))
        text = (self.out / "topology.dot").read_text()
        usual = re.search(r'^ *LLDP="match_hostname=(\w+)"', text, re.M)[1]
        self.assertEqual({(a, b): mode or usual for a, b, mode in
                          re.findall(r'"(.+)":".+" -- "(.+?)":"\w+"(?: \[LLDP="match_hostname=(\w+)"\])?;', text)},
                         {("host0", "a.dc.example"): "fqdn", ("host1", "b"): "hostname",
                          ("a.dc.example", "c.dc.example"): "fqdn"})
        self.plan({"hosts": 2})
        self.assertNotIn("LLDP", (self.out / "topology.dot").read_text())


class Containerlab(Case):
    def test_no_switch_asks_the_image_for_over_64_paths(self):
        self.plan({"hosts": 2, "hosts_per_leaf": 1, "spines": 2, "links_per_spine": 80})
        self.assertNotIn("maximum-paths", (self.out / "frr/leaf0.conf").read_text())

    def test_the_management_network_holds_every_node(self):
        """The default /24 holds 253 besides its gateway, and a Linux bridge 1,023."""
        for nodes, addresses in ((253, "10.0.0.0/8"), (254, "10.0.0.0/8"), (1024, "192.168.0.0/16"),
                                 (3, "172.20.0.0/16"), (254, "172.24.0.0/16")):
            self.plan({"hosts": nodes - 1}, site={"addresses": addresses})
            text = (self.out / "containerlab.yml").read_text()
            stated = re.search(r"\nmgmt:\n  network: .+\n  ipv4-subnet: (.+)", text)
            subnet = ipaddress.ip_network(stated[1] if stated else "172.20.20.0/24")
            self.assertGreaterEqual(subnet.num_addresses - 3, nodes)
            self.assertFalse(subnet.overlaps(ipaddress.ip_network(addresses)))
            self.assertEqual((bool(stated), "network-mode: none" in text), (nodes != 253, nodes > 1023))


class Slurm(Case):
    def sizes(self, fabric, **site):
        self.plan(fabric, site=site)
        last = (self.out / "slurm/topology-block.conf").read_text().splitlines()[-1]
        return [int(size) for size in re.fullmatch(r"BlockSizes=(.+)", last)[1].split(",")]

    def test_block_sizes(self):
        fabric = {"hosts": 24, "hosts_per_leaf": 3}
        self.assertEqual(self.sizes(fabric), [3, 6, 12, 24])
        self.assertEqual(self.sizes({**fabric, "hosts_per_pod": 12}, backup_hosts=2), [3, 6, 12])
        self.assertEqual(self.sizes({**fabric, "hosts_per_pod": 9}), [3])
        self.assertEqual(self.sizes({**fabric, "hosts": 5}), [2, 4])

    def test_joined_blocks_stay_in_a_pod(self):
        """Slurm joins each 2^k consecutive blocks, and every block must have the base size."""
        for seed in range(5 if SANITIZED else 20):
            draw = random.Random(seed)
            each = draw.randint(1, 3)
            fabric = {"hosts": draw.randint(2, 40), "hosts_per_leaf": each, "hosts_per_pod": each * draw.randint(1, 8)}
            sizes = self.sizes(fabric, backup_hosts=draw.randint(0, 1))
            hosts = [(int(row["segment"]), row["pod"]) for row in self.rows("devices.csv") if row["role"] == "host"]
            self.assertEqual(sizes[0], min(map(hosts.count, hosts)), fabric)
            for size in sizes:
                groups = {(segment // (size // sizes[0]), pod) for segment, pod in hosts}
                self.assertEqual(len(groups), len(dict(groups)), fabric)


class NetBox(Case):
    def test_a_second_site_shares_no_key_with_the_first(self):
        """Slugs and the devices of interfaces are looked up over all sites, and a name has at most 64 characters."""
        names, slugs = [], set()
        for site in "railweave", "east", "west", "東京", "大阪", "h" * 60 + "é":
            self.plan({"hosts": 3}, site={"name": site})
            own = [row["name"] for row in self.rows("netbox/6-devices.csv")]
            self.assertEqual({row["device"] for row in self.rows("netbox/7-interfaces.csv")}, set(own))
            cables = self.rows("netbox/8-cables.csv")
            self.assertEqual({row[f"side_{side}_device"] for row in cables for side in "ab"}, set(own))
            names += own
            slugs.add(self.rows("netbox/1-sites.csv")[0]["slug"])
        self.assertEqual((len(set(names)), len(slugs), max(map(len, names))), (24, 6, 64))
        self.assertLessEqual({"host0", "host0.east"}, set(names))

    def test_a_real_name_gets_no_domain(self):
        (self.dir / "i.csv").write_text("device,name\nhost0,dgx7\n")
        self.plan({"hosts": 2}, site={"name": "east", "inventory": "i.csv"})
        self.assertEqual([row["name"] for row in self.rows("netbox/6-devices.csv")],
                         ["dgx7", "host1.east", "leaf0.east"])

    def test_a_type_of_another_height_has_another_name(self):
        for units in 1, 8:
            self.plan({"hosts": 2}, site={"rack": {"host_units": units}})
            self.assertEqual(self.rows("netbox/6-devices.csv")[0]["device_type"], f"host-{units}u")

    def test_the_fastest_ports_have_their_own_type(self):
        self.plan({"hosts": 2, "host_link": "1600G"})
        self.assertEqual({(row["type"], row["speed"]) for row in self.rows("netbox/7-interfaces.csv")},
                         {("1.6tbase-x-osfp1600", "1600000000")})

    def test_every_file_can_be_pasted(self):
        """NetBox takes 2,621,440 bytes, and a browser ends each line with two."""
        self.plan({"hosts": 2, "hosts_per_leaf": 1, "spines": 3, "links_per_spine": 2000}, site={"name": "s" * 90},
                  network={"stack": "infiniband"})
        labels = []
        for file in sorted(self.out.glob("netbox/8-*")):
            self.assertRegex(file.name, r"8-cables-00[12]\.csv")
            self.assertLess(len(file.read_bytes().replace(b"\n", b"\r\n")), 2621440)
            labels += [row["label"] for row in csv.DictReader(file.read_text().splitlines())]
        self.assertEqual(labels, [row["label"] for row in self.rows("cables.csv")])


if __name__ == "__main__":
    unittest.main()
