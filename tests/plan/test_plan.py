"""railweave plan. The sizes are those of the HPN paper (Qian et al., SIGCOMM 2024), or arithmetic."""
import collections
import csv
import ipaddress
import json
import random
import re
import shutil
import subprocess
import unittest

from planning import ROOT, SANITIZED, SMALL, Case, custom, random_design

POD = {"topology": "hpn", "hosts": 1920}


class Figures(Case):
    def test_a_pod_has_the_published_size(self):
        pod = self.figures(POD)
        self.assertEqual([pod[k] for k in ("gpus", "leaves", "spines", "cables", "segments")],
                         [15360, 240, 120, 1920 * 16 + 240 * 60, 15])
        self.assertAlmostEqual(pod["oversubscription"]["leaf"], 128 * 200 / (60 * 400), 4)
        # Rail 0 of the other hosts in the segment, by either plane; and all others by 60 spines in either plane.
        self.assertEqual([(p["switches"], p["nics"], p["min_paths"]) for p in pod["paths"]],
                         [(1, 127, 2), (3, 15360 - 128, 120)])
        self.assertEqual(pod["leaf_failure"],
                         {"leaf": "leaf0", "hosts": 128, "gpus_cut_off": 0, "gpus_slowed": 128, "share_left": 0.5})
        # The uplinks of seven segments, and the 64 hosts on each side of the one in the middle.
        self.assertEqual(pod["bisection_gbps"], 7 * 16 * 60 * 400 + 64 * 16 * 200)

    def test_a_whole_pod_fills_its_chips_and_its_building_on_multimode(self):
        pod = self.figures(POD, site={"backup_hosts": 8, "frontend": True, "chip": "51.2Tbps"})
        leaf = pod["switches"]["leaf"]
        self.assertEqual((pod["backup_hosts"], leaf["ports"], leaf["gbps"]), (120, 128 + 8 + 60, 51200))
        self.assertEqual((pod["buildings"], pod["single_mode_cables"]), (1, 0))
        self.assertTrue(16000 < pod["power_kw"] <= 18000, pod["power_kw"])

    def test_each_pod_takes_a_building_and_single_mode_leaves_it(self):
        site = self.figures({**POD, "hosts": 3840})
        self.assertEqual((site["buildings"], site["oversubscription"]["spine"]), (2, 15))
        # The cores stand with one pod, so the other's 120 spines have 8 cables each between the buildings.
        self.assertEqual((site["cables_between_buildings"], site["single_mode_cables"]), (960, 960))

    def test_a_single_tor_takes_its_hosts_with_it(self):
        clos = self.figures({"hosts": 16, "gpus_per_host": 2, "hosts_per_leaf": 4, "spines": 2})
        self.assertEqual((clos["leaf_failure"]["gpus_cut_off"], clos["oversubscription"]["leaf"]), (8, 4))
        self.assertEqual((clos["bisection_gbps"], clos["full_bisection_gbps"]), (2 * 2 * 400, 16 * 400))

    def test_bisection_of_a_graph_is_its_narrowest_cut(self):
        chain = custom(["gpu0", "a"], ["gpu1", "c"], ["a", "b", "100G", "500ns"], ["a", "b", "25G", "500ns"],
                       ["b", "c"])
        figures = self.figures(chain)
        self.assertEqual((figures["bisection_gbps"], figures["paths"][0]["min_paths"]), (125, 2))

    def test_a_design_over_a_stated_chip_is_refused(self):
        self.assertRegex(self.refusal(POD, site={"backup_hosts": 9, "chip": "51.2Tbps"}),
                         r"s.yaml:\d+: leaf0 needs 51.4 Tbps on 197 ports")
        self.assertIn("leaf0 needs 4 ports", self.refusal(SMALL, site={"chip_ports": 3}))

    def test_bad_sites_are_refused_with_their_line(self):
        for site, words in (({"addresses": "10.0.0.1/8"}, "not the first address"),
                            ({"addresses": "10.0.0.0/28"}, "this plan needs"),
                            ({"rack": {"units": 4, "host_units": 8}}, "only 4 units"),
                            ({"prices": {"swich": 1}}, "switch"), ({"inventory": "absent.csv"}, "absent.csv")):
            self.assertRegex(self.refusal(SMALL, site=site), rf"s.yaml:\d+: .*{words}")
        self.assertIn("the limits are", self.refusal({"hosts": 100, "hosts_per_leaf": 1}, site={"backup_hosts": 4096}))

    def test_the_bill_adds_up(self):
        site = {"prices": {"switch": 1000, "nic": 100, "multimode": 10, "fibre": 1},
                "watts": {"switch": 500, "nic": 20, "multimode": 4, "host": 0, "gpu": 0}}
        figures = self.plan(SMALL, site=site)
        metres = sum(float(c["length_m"]) for c in self.rows("cables.csv"))
        optics = 32 / 2 + 32  # In units of 400G.
        self.assertEqual(figures["cost"], 12 * 1000 + 8 * 100 + optics * 10 + metres)
        self.assertAlmostEqual(figures["power_kw"] * 1000, 12 * 500 + 8 * 20 + optics * 4)
        self.assertEqual(sum(float(line["price"]) for line in self.rows("bom.csv")), figures["cost"])

    def test_compare_ranks_by_time_or_by_cost(self):
        self.describe({"hosts": 8, "hosts_per_leaf": 4}, network={"stack": "uec"},
                      jobs=[{"pattern": "shift", "distance": 4, "size": "1MB"}])
        compare = ("compare", "s.yaml", "--vary", "fabric.spines=1,4")
        fastest, cheapest = (json.loads(self.railweave(*compare, "--json", "--rank", rank).stdout)["rows"]
                             for rank in ("time", "cost"))
        self.assertEqual(fastest, cheapest[::-1])
        self.assertEqual(cheapest[0]["cost"], self.figures({"hosts": 8, "hosts_per_leaf": 4, "spines": 1})["cost"])

    def test_the_examples_plan_without_warnings(self):
        for example in (ROOT / "examples/plan").glob("*.yaml"):
            self.assertEqual(self.railweave("plan", example).stderr, "")


class Files(Case):
    def test_cables_follow_hpns_wiring_rules(self):
        self.plan(SMALL)
        wanted = {((f"host{2 * s + h}", f"nic{r}p{p}"), (f"leaf{(2 * s + r) * 2 + p}", f"swp{h + 1}"))
                  for s in (0, 1) for h in (0, 1) for r in (0, 1) for p in (0, 1)}
        wanted |= {((f"leaf{(2 * s + r) * 2 + p}", f"swp{a + 3}"), (f"spine{2 * p + a}", f"swp{2 * s + r + 1}"))
                   for s in (0, 1) for a in (0, 1) for r in (0, 1) for p in (0, 1)}
        self.assertEqual(set(self.cables()), wanted)

    def test_growth_moves_no_cable_label_or_address(self):
        def snapshot(hosts):
            self.plan({**SMALL, "hosts": hosts}, site={"backup_hosts": 1})
            return {tuple(row.values())[:5] for name in ("cables.csv", "hosts/addresses.csv")
                    for row in self.rows(name)}
        self.assertLess(snapshot(3), snapshot(7))

    def test_a_smaller_plan_removes_only_its_own_stale_files(self):
        self.plan(SMALL)
        shutil.copy(self.out / "frr/leaf7.conf", self.out / "frr/mine.conf")
        self.plan({"hosts": 2})
        self.assertEqual(sorted(f.name for f in (self.out / "frr").iterdir()), ["leaf0.conf", "mine.conf"])

    def test_dual_tor_pairs_look_like_one_switch(self):
        self.plan(SMALL)
        bonds = collections.defaultdict(list)
        for row in self.rows("dual-tor.csv"):
            bonds[row["host"], row["host_bond"]].append(row)
        self.assertEqual(len(bonds), 8)
        for a, b in bonds.values():
            self.assertEqual({a["lacp_system_id"], b["lacp_system_id"]}, {"00:00:5e:00:01:01"})
            self.assertEqual([a[k] for k in ("lacp_key", "host_route")], [b[k] for k in ("lacp_key", "host_route")])
            self.assertNotEqual(a["device"], b["device"])
            self.assertEqual([int(r["lacp_port_id"]) - int(r["port"][3:]) for r in (a, b)], [300, 600])
        self.assertIn("mode 802.3ad", (self.out / "hosts/host0.sh").read_text())
        self.assertIn("bond1/proxy_arp 1", (self.out / "switches/leaf0.sh").read_text())

    def test_headroom_is_never_under_the_cables_floor(self):
        """SONiC issue 480: 40 m at 100G with frames of 9,216 bytes needs 23,432 bytes at the least."""
        (self.dir / "i.csv").write_text("device,port,length_m\nleaf0,swp1,40\nleaf0,swp2,140\n")
        fabric = {"hosts": 3, "host_link": "100G", "switch_latency": 0, "latency": "1us"}
        site = {"mtu": 9216, "inventory": "i.csv"}
        self.plan(fabric, site=site, network={"ecn": ["100KB", "400KB"]})
        near, far, usual = self.rows("qos.csv")
        self.assertGreaterEqual(int(near["pfc_headroom_bytes"]), 23432)
        self.assertEqual(int(far["pfc_headroom_bytes"]) - int(near["pfc_headroom_bytes"]), 100 * 2 * 5 * 12.5)
        self.assertGreater(int(usual["pfc_headroom_bytes"]), 2 * 9216)
        self.assertEqual((near["ecn_low_bytes"], near["ecn_high_bytes"]), ("100000", "400000"))
        self.assertEqual([c["medium"] for c in self.rows("cables.csv")[:2]], ["multi-mode", "single-mode"])
        self.assertIn("headroom", self.refusal(fabric, site=site, network={"buffer": "125KB"}))
        self.plan(fabric, network={"stack": "uec"})
        self.assertEqual({row["pfc_headroom_bytes"] for row in self.rows("qos.csv")}, {""})

    def test_each_interface_has_its_own_subnet_and_source_route(self):
        """NCCL issue 1581: with two ports in one subnet, the order of routes picks the port."""
        self.plan(SMALL, site={"bond": False, "frontend": True, "addresses": "192.168.0.0/20"})
        mine = [row for row in self.rows("hosts/addresses.csv") if row["device"] == "host1"]
        addresses = [ipaddress.ip_interface(row["address"]) for row in mine]
        self.assertEqual(len({a.network for a in addresses}), 6)
        script = (self.out / "hosts/host1.sh").read_text()
        for row, address in zip(mine, addresses):
            self.assertTrue(address.network.subnet_of(ipaddress.ip_network("192.168.0.0/20")))
            table = re.search(rf"rule add from {address.ip} table (\d+)", script)[1]
            self.assertRegex(script, rf"via {row['gateway']} dev {row['interface']} .* table {table}\n")
            self.assertIn(f"{row['interface']}/arp_ignore 1", script)

    def test_slurm_gets_segments_under_pods(self):
        self.plan({"hosts": 7, "hosts_per_leaf": 2, "hosts_per_pod": 4})
        self.assertEqual((self.out / "slurm/topology.conf").read_text().splitlines()[1:], [
            "SwitchName=segment0 Nodes=host[0-1]", "SwitchName=segment1 Nodes=host[2-3]",
            "SwitchName=segment2 Nodes=host[4-5]", "SwitchName=segment3 Nodes=host6",
            "SwitchName=pod0 Switches=segment[0-1]", "SwitchName=pod1 Switches=segment[2-3]",
            "SwitchName=fabric0 Switches=pod[0-1]"])

    def test_the_inventory_gives_real_names(self):
        (self.dir / "i.csv").write_text("device;port;name\nhost0;;node-007\nhost1;;node-008\nhost0;nic0p0;ens1f0\n")
        self.plan({"hosts": 2}, site={"inventory": "i.csv"})
        self.assertEqual(self.cables()[0], (("node-007", "ens1f0"), ("leaf0", "swp1")))
        self.assertIn("Nodes=node-[007-008]\n", (self.out / "slurm/topology.conf").read_text())
        for row, words in (("host0,,a;reboot", "goes into configurations"), ("host0,,host1", "already stands"),
                           ("host9,,a", "no device"), ("host0,eth9,a", "no port"),
                           ("host0,nic0p0,,1.200", "decimals or thousands")):
            (self.dir / "i.csv").write_text(f"device,port,name,length_m\n{row}\n")
            self.assertRegex(self.refusal({"hosts": 2}, site={"inventory": "i.csv"}), f"i.csv:2: .*{words}")

    def test_the_inventory_honours_units_and_host_names(self):
        for heading, cells, metres in (("Length (ft)", "300", 91.44), ("Cable length in feet", "300", 91.44),
                                       ("length", "300 ft", 91.44), ("length,length_unit", "300,ft", 91.44),
                                       ("length_cm", "250", 2.5), ("Length [km]", "0.3", 300), ("length_m", "7m", 7)):
            (self.dir / "i.csv").write_text(f"device,port,Hostname,{heading}\nhost0,nic0p0,node-1,{cells}\n")
            self.plan({"hosts": 2}, site={"inventory": "i.csv"})
            cable = self.rows("cables.csv")[0]
            self.assertEqual((cable["a_device"], cable["a_port"], float(cable["length_m"])),
                             ("node-1", "nic0p0", metres))

    def test_the_inventory_refuses_what_it_cannot_follow(self):
        for text, words in (("device,port,Length (cubits)\n", "1: .*'Length \\(cubits\\)'"),
                            ("device,port,Lenght\n", "1: .*'Lenght'"), ("device,Server name\n", "1: .*'Server name'"),
                            ("device,port,length\nhost0,nic0p0,3 cubits\n", "2: .*'cubits'"),
                            ("device,port,length\nhost0,nic0p0,3\nleaf0,swp1,5\n", "3: line 2 gives another length"),
                            ("device,name\nhost0,a\nhost0,b\n", "3: line 2 gives another name"),
                            *((f"device,port,name\nhost0,nic0p0,{name}\n", f"2: '{name}' is .*physical port")
                              for name in ("lo", "bond0", "bond12", "all", "default"))):
            (self.dir / "i.csv").write_text(text)
            self.assertRegex(self.refusal({"hosts": 2}, site={"inventory": "i.csv"}), f"i.csv:{words}")

    def test_an_mtu_must_hold_the_payload_and_its_headers(self):
        """RoCE adds 20 bytes of IP, 8 of UDP, 12 of BTH and 4 of ICRC."""
        jobs = [{"pattern": "shift", "size": "10KB"}]
        for command in ("plan", "run"):
            for mtu, payload, status in ((1500, 4096, 2), (4139, 4096, 2), (4140, 4096, 0), (1500, 1024, 0)):
                self.describe({"hosts": 2}, network={"stack": "roce", "mtu": payload}, site={"mtu": mtu}, jobs=jobs)
                message = self.railweave(command, "s.yaml", status=status).stderr
                if status:
                    self.assertIn(f"at least 4140, or set network.mtu={1024 if mtu == 1500 else 2048}", message)

    def test_users_names_stay_text(self):
        names = ["=HYPERLINK(1)", "$(reboot)", "a;b`c`", "x\nrouter rip", "../../up", '" -- "', "-rf", "@叶"]
        self.plan(custom(*[[f"gpu{i}", name] for i, name in enumerate(names)], *[[name, "top"] for name in names]),
                  site={"name": "=cmd|' /C calc'!A0"})
        self.assertEqual(len(list((self.out / "frr").iterdir())), len(names) + 1)
        self.assertEqual(sorted(f.name for f in self.dir.iterdir()), ["out", "s.yaml"])
        for file in filter(lambda f: f.is_file(), self.out.rglob("*")):
            self.assertRegex(file.name, r"^([A-Za-z0-9][\w.-]*|\.railweave-files)$")
            if file.suffix == ".csv":
                for row in csv.reader(file.read_text().splitlines()):
                    self.assertFalse([cell for cell in row if cell.lstrip().startswith(tuple("=+-@"))], file)
            elif file.name != "plan.json":
                self.assertNotRegex(file.read_text(), r"HYPERLINK\(|\$\(|`|router rip|\.\./|cmd\||叶", file)
        self.railweave("verify", "s.yaml", "out/cables.csv")

    @unittest.skipUnless(shutil.which("vtysh"), "FRR is not installed")
    def test_frr_accepts_each_kind_of_switch(self):
        self.plan({**SMALL, "hosts_per_pod": 2, "spine_uplinks": 1, "cores": 2}, site={"frontend": True})
        (self.dir / "vtysh.conf").touch()
        for name in ("leaf0", "spine0", "core0", "frontleaf0", "frontspine0"):
            subprocess.run(["vtysh", "--config_dir", self.dir, "-C", "-f", self.out / f"frr/{name}.conf"], check=True)


class AnyDesign(Case):
    def check_same_cables_everywhere(self, cables):
        dot = re.findall(r'"(.+)":"(.+)" -- "(.+)":"(.+)"', (self.out / "topology.dot").read_text())
        lab = re.findall(r'endpoints: \["(.+):(.+)", "(.+):(.+)"\]', (self.out / "containerlab.yml").read_text())
        netbox = [tuple(row[f"side_{side}_{key}"] for side in "ab" for key in ("device", "name"))
                  for row in self.rows("netbox/8-cables.csv")]
        for other in (dot, lab, netbox):
            self.assertEqual(other, [a + b for a, b in cables])
        ends = sorted(end for cable in cables for end in cable)
        self.assertEqual(sorted((row["device"], row["name"]) for row in self.rows("netbox/7-interfaces.csv")), ends)
        self.assertEqual(len(set(ends)), len(ends))
        self.assertEqual(len({c["label"] for c in self.rows("cables.csv")}), len(cables))

    def check_racks(self):
        heights = {row["model"]: int(row["u_height"]) for row in self.rows("netbox/3-device-types.csv")}
        free = {(r["name"], unit + 1) for r in self.rows("netbox/5-racks.csv") for unit in range(int(r["u_height"]))}
        for device in self.rows("netbox/6-devices.csv"):
            for unit in range(heights[device["device_type"]]):
                free.remove((device["rack"], int(device["position"]) + unit))

    def check_routing(self, cables):
        devices = {row["device"]: row for row in self.rows("devices.csv")}
        configs = {file.stem: file.read_text() for file in (self.out / "frr").iterdir()}
        hosts = [row["address"].split("/")[0] for row in self.rows("hosts/addresses.csv")]
        addresses = hosts + [devices[name]["loopback"] for name in configs]
        self.assertEqual(len(set(addresses)), len(addresses))
        self.assertEqual(set(re.findall(r" peer (\S+)/32", "".join(configs.values()))), set(hosts))
        for a, b in cables:
            if a[0] in configs:
                self.assertNotEqual(devices[a[0]]["as_number"], devices[b[0]]["as_number"])
                for name, port in (a, b):
                    self.assertIn(f" neighbor {port} interface ", configs[name])

    def test_the_files_agree_with_each_other(self):
        for seed in range(12 if SANITIZED else 40):
            fabric, site = random_design(random.Random(seed))
            with self.subTest(fabric=fabric, site=site):
                figures = self.plan(fabric, site=site)
                cables = self.cables()
                self.assertEqual(len(cables), figures["cables"])
                self.assertLessEqual(figures["bisection_gbps"], figures["full_bisection_gbps"])
                self.assertEqual(sum(int(r["quantity"]) for r in self.rows("bom.csv") if "optic" in r["item"]),
                                 2 * len(cables))
                self.check_same_cables_everywhere(cables)
                self.check_racks()
                self.check_routing(cables)


if __name__ == "__main__":
    unittest.main()
