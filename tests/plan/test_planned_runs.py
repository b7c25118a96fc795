"""A run and a plan describe one fabric: its core switches, its cables' lengths and its PFC headroom."""
import collections
import json
import random
import re
import unittest

from planning import SANITIZED, Case, custom

PODS = {"hosts": 8, "hosts_per_leaf": 2, "hosts_per_pod": 4, "gpu": "ideal"}
INCAST = [{"flows": [{"from": gpu, "to": 0, "size": "1MB"} for gpu in range(1, 8)]}]


class Runs(Case):
    def time_us(self, *args, scenario="s.yaml"):
        return json.loads(self.railweave("run", scenario, "--json", *args).stdout)["time_us"]


class Cores(Runs):
    def core_ports(self):
        return [int(row["ports"]) for row in self.rows("devices.csv") if row["role"] == "core"]

    def test_the_default_fills_the_chip(self):
        """A pod of 4,096 GPUs has as many uplinks, and 51.2 Tb/s is 128 ports of 400G or 64 of 800G."""
        pods = {"topology": "spectrum-x", "hosts": 1024, "hosts_per_pod": 512}
        for fabric, site, cores in ((pods, {}, 64), ({**pods, "host_link": "800G"}, {}, 128),
                                    (pods, {"chip": "102.4Tbps"}, 32), ({**pods, "hosts": 1536}, {}, 128)):
            found = self.figures(fabric, site=site)
            self.assertEqual((found["cores"], found["oversubscription"]["spine"]), (cores, 1))

    def test_a_published_count_gives_way_to_other_pods(self):
        """HPN's 32 in a plane are for pods of 480 uplinks. These have 4 x 8."""
        self.assertEqual(self.figures({"topology": "hpn", "hosts": 256, "hosts_per_pod": 128, "spines": 4})["cores"], 4)

    def test_any_default_fits_and_is_about_half_full(self):
        for seed in range(5 if SANITIZED else 20):
            draw = random.Random(seed)
            pods, spines, leaves, ports = draw.randint(2, 9), draw.randint(1, 7), draw.randint(1, 7), 16
            fabric = {"hosts": pods * leaves, "hosts_per_leaf": 1, "hosts_per_pod": leaves, "spines": spines}
            with self.subTest(fabric=fabric):
                self.plan(fabric, site={"chip_ports": ports})
                fewest = max(-(-spines * leaves // (ports // pods)), 2)
                self.assertLessEqual(max(self.core_ports()), ports)
                self.assertLess(len(self.core_ports()), 2 * fewest)
                self.assertEqual(sum(self.core_ports()), pods * spines * leaves)

    def test_verify_names_the_count_of_a_stored_list(self):
        for stored, now in (4, "auto"), (1, "auto"), (2, 4):
            self.plan({**PODS, "cores": stored})
            self.describe({**PODS, "cores": now})
            self.assertIn(f"--set fabric.cores={stored}",
                          self.railweave("verify", "s.yaml", "out/cables.csv", status=1).stderr)
            self.assertEqual(self.railweave("verify", "s.yaml", "out/cables.csv", "--set",
                                            f"fabric.cores={stored}").stderr, "")

    def test_verify_takes_a_dead_core_for_missing_cables(self):
        self.plan({**PODS, "cores": 4})
        lines = (self.out / "cables.csv").read_text().splitlines(keepends=True)
        (self.dir / "part.csv").write_text("".join(line for line in lines if "core3" not in line))
        self.assertNotIn("core switches", self.railweave("verify", "s.yaml", "part.csv", status=1).stderr)


class Lengths(Runs):
    ONE_PACKET = [{"flows": [{"from": 0, "to": 1, "size": 1000}]}]

    def test_a_long_cable_takes_five_nanoseconds_a_metre(self):
        """The message and its acknowledgement each cross 390 m, which is 1.45 us more than 500 ns."""
        for engine in "packet", "flow":
            self.describe({"hosts": 2, "gpu": "ideal"}, site={"inventory": "i.csv"}, jobs=self.ONE_PACKET,
                          engine=engine)
            times = {}
            for metres in 3, 100, 390:
                (self.dir / "i.csv").write_text(f"device,port,length_m\nhost0,nic0p0,{metres}\n")
                times[metres] = self.time_us()
            self.assertEqual(times[3], times[100])
            self.assertAlmostEqual(times[390] - times[100], 2 * 1.45)
            self.assertEqual(self.time_us("--set", "fabric.latency=500ns"), times[3])

    def test_a_link_keeps_its_own_latency(self):
        (self.dir / "i.csv").write_text("device,port,length_m\nhost0,nic0p0,390\n")
        fabric = custom(["gpu0", "s", "400G", "500ns"], ["gpu1", "s"])
        self.describe(fabric, jobs=self.ONE_PACKET)
        plain = self.time_us()
        self.assertEqual(self.time_us("--set", "site.inventory=i.csv"), plain)

    def test_buildings_slow_a_run_and_its_saved_scenario_alike(self):
        site = {"building": {"megawatts": 0.02}}
        self.assertEqual(self.figures(PODS, site=site, jobs=INCAST)["warnings"], [])
        planned = self.time_us("--out", "run")
        self.assertGreater(planned, self.time_us("--set", "fabric.latency=500ns"))
        self.assertEqual(self.time_us(scenario="run/scenario.yaml"), planned)
        self.assertIn("longer than simulated", str(self.figures({**PODS, "latency": "500ns"}, site=site)["warnings"]))

    def test_a_run_outlives_an_inventory_that_does_not_fit(self):
        (self.dir / "i.csv").write_text("device,name\ncore3,c3\n")
        self.describe(PODS, site={"inventory": "i.csv"}, jobs=INCAST)
        self.assertRegex(self.railweave("run", "s.yaml").stderr, "i.csv:2: .*fabric.cores.*each cable takes 500 ns")


class Headroom(Runs):
    def headrooms(self, rate, **network):
        """Of a port in the plan, and of a switch with two such ports in the saved scenario's buffer."""
        self.plan({"hosts": 2, "host_link": rate}, network=network, jobs=Lengths.ONE_PACKET)
        self.railweave("run", "s.yaml", "--out", "run")
        buffer = re.search(r"\n  buffer: (\d+)(\w*)", (self.dir / "run/scenario.yaml").read_text())
        unit = collections.defaultdict(lambda: 1, KB=1000, KiB=1024)[buffer[2]]
        return int(self.rows("qos.csv")[0]["pfc_headroom_bytes"]), int(buffer[1]) * unit

    def test_plan_and_simulator_add_the_same_response(self):
        """The quanta of 64 bytes are IEEE 802.3's."""
        for rate, quanta in ("25G", 80), ("100G", 394), ("200G", 453), ("400G", 905), ("800G", 1810):
            without, usual = self.headrooms(rate, pause_response=0), self.headrooms(rate)
            self.assertEqual((usual[0] - without[0], usual[1] - without[1]), (64 * quanta, 2 * 64 * quanta))
            self.assertEqual(self.rows("qos.csv")[0]["pause_response_bytes"], str(64 * quanta))

    def test_a_stated_response_and_a_cell_factor(self):
        without = self.headrooms("400G", pause_response=0)[0]
        self.assertEqual(self.headrooms("400G", pause_response="2us", cell_factor=3)[0], 3 * (without + 100000))

    def test_a_scenario_saved_without_the_key_keeps_its_buffer(self):
        self.describe(PODS, network={"congestion": "none", "buffer": "1500KB"}, jobs=INCAST)
        files = {}
        for response in "auto", "0":
            self.railweave("run", "s.yaml", "--set", f"network.pause_response={response}", "--out", response)
            files[response] = (self.dir / response / "flows.csv").read_text()
        self.assertNotEqual(files["auto"], files["0"])
        saved = (self.dir / "auto/scenario.yaml").read_text()
        for text, like in (saved, "auto"), (re.sub(r"  (pause_response|cell_factor): .*\n", "", saved), "0"):
            (self.dir / "saved.yaml").write_text(text)
            self.railweave("run", "saved.yaml", "--out", "again")
            self.assertEqual((self.dir / "again/flows.csv").read_text(), files[like])


if __name__ == "__main__":
    unittest.main()
