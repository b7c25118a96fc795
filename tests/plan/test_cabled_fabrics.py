"""A fabric read from a cable list, from LLDP output or from ibnetdiscover's."""
import collections
import json
import random
import unittest

from planning import SMALL, Case

RAILS = {"topology": "spectrum-x", "hosts": 8, "gpus_per_host": 2, "hosts_per_leaf": 4, "spines": 2}
JOB = [{"collective": "allgather", "size": "64MiB"}]
HEADER = "a_device,a_port,b_device,b_port"


def keyvalue(port, name, far, kind="ifname", **more):
    fields = {"via": "LLDP", "chassis.name": name, f"port.{kind}": far, **more}
    return "".join(f"lldp.{port}.{key}={value}\n" for key, value in fields.items() if value)


def ib_topology(nodes, cables):
    """`nodes` has a description for each id, and a cable is (id, port, id, port, speed)."""
    text = "#\n# Topology file: generated on Tue Jun  2 14:15:10 2026\n#\n"
    for node, description in nodes.items():
        is_switch = node[0] == "S"
        kind = "Switch\t65" if is_switch else "Ca\t1"
        text += f'\nvendid=0x2c9\n{kind} "{node}"\t\t# "{description}"\n'
        for *ends, speed in cables:
            for near, port, far, far_port in (ends, ends[2:] + ends[:2]):
                if near == node:
                    text += (f'[{port}]{"" if is_switch else f"({node[2:]}) "}\t"{far}"[{far_port}]\t\t# '
                             f'{"" if is_switch else "lid 4 lmc 0 "}"{nodes[far]}" lid 2 {speed}\n')
    return text


def guid(kind, number):
    return f"{kind}-{0x2c90300000000 + number:016x}"


class Cabled(Case):
    def run_on(self, file, *args, fabric=None, status=0, **sections):
        self.describe({"file": file, **(fabric or {})}, **{"engine": "flow", "jobs": JOB, **sections})
        done = self.railweave("run", "s.yaml", "--json", *args, status=status)
        return json.loads(done.stdout) if status < 2 else done.stderr

    def listed(self, rows, *args, header=HEADER, **options):
        (self.dir / "c.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
        return self.run_on("c.csv", *args, **options)

    def planned_rows(self, fabric, **sections):
        self.plan(fabric, **sections)
        return [[*a, *b] for a, b in self.cables()]

    def lldp(self, reports, **options):
        (self.dir / "lldp").mkdir()
        for name, text in reports.items():
            (self.dir / "lldp" / name).write_text(text)
        return self.run_on("lldp", **options)

    def notes(self, result, kind):
        return [note["text"] for note in result["cabling"]["notes"] if note["kind"] == kind]

    def shape(self, result):
        return [result["cabling"][k] for k in ("switches_by_tier", "rails", "planes", "nics_per_host", "ports_per_nic")]

    def test_a_plans_list_in_any_order_repeats_the_designs_run(self):
        three_tiers = {"hosts": 8, "hosts_per_leaf": 2, "hosts_per_pod": 4, "spines": 2, "cores": 2}
        dual_tor = {"topology": "dcn", "hosts": 4, "gpus_per_host": 2, "hosts_per_leaf": 2, "spines": 2,
                    "links_per_spine": 2}
        for fabric, shape in ((RAILS, [[4, 2], 2, 1, 2, 1]), (SMALL, [[8, 4], 2, 2, 2, 2]),
                              (three_tiers, [[4, 4, 2], 1, 1, 1, 1]), (dual_tor, [[4, 2], 1, 1, 2, 2])):
            self.describe(fabric, engine="flow", jobs=JOB)
            designed = json.loads(self.railweave("run", "s.yaml", "--json").stdout)
            site = {"frontend": True, "storage_hosts": 2, "backup_hosts": 1}
            self.plan(fabric, site=site)
            rows = [[c["a_device"], c["a_port"], c["b_device"], c["b_port"], c["gbps"]]
                    for c in self.rows("cables.csv")]
            rng = random.Random(len(rows))
            rows = [r[2:4] + r[:2] + r[4:] if rng.random() < 0.5 else r for r in rng.sample(rows, len(rows))]
            found = self.listed(rows, header=HEADER + ",gbps")
            self.assertEqual((found["fabric"], found["time_us"]), (designed["fabric"], designed["time_us"]), fabric)
            self.assertEqual(self.shape(found), shape)
            self.assertEqual({note["kind"] for note in found["cabling"]["notes"]}, {"other_network", "other_server"})

    def test_netbox_with_panels_power_breakouts_and_lengths(self):
        rows = [["n1", "ens1np0", "tor-a", "Ethernet1/1", "Connected", "3.00 Meters"],
                ["n2", "ens1np0", "panel1", "Front 1", "Connected", "100 Feet"],
                ["panel1", "Rear 1", "tor-a", "Ethernet2/1", "Connected", "1.96952 Kilometers"],
                ['"n3, n4"', '"ens1np0, ens1np0"', "tor-a", "Ethernet3", "Connected", "—"],
                ["n5", "ens1np0", "tor-a", "Ethernet4/1", "Planned", ""],
                ["n1", "PSU1", "pdu1", "Outlet 1", "Connected", ""],
                ["n1", "bmc", "sw9", "Ethernet1", "Connected", ""],
                ["tor-a", "Management1", "sw9", "Ethernet2", "Connected", ""]]
        header = "Device A,Termination A,Device B,Termination B,Status,Length"
        times = [self.listed(rows, header=header, fabric={"gpu": "ideal"},
                             jobs=[{"flows": [{"from": 0, "to": to, "size": 1}]}])
                 for to in (1, 2)]
        self.assertEqual((times[0]["cabling"]["hosts"], times[0]["fabric"]["switches"]), (["n1", "n2", "n3", "n4"], 1))
        # 2 km take 10 us each way, in place of a short cable's 0.5 us.
        self.assertAlmostEqual(times[0]["time_us"] - times[1]["time_us"], 2 * 9.5, delta=0.01)

    def test_mistakes_are_kept_and_stated(self):
        rows = [r + [400] for r in self.planned_rows(RAILS) if r[:2] not in (["host6", "nic1p0"], ["leaf0", "swp5"])]
        rows[2][1], rows[3][1] = rows[3][1], rows[2][1]
        rows[8][4] = 100
        found = self.listed(rows, header=HEADER + ",gbps")
        self.assertEqual((found["fabric"]["cables"], found["fabric"]["gpus"]), (22, 16))
        self.assertEqual(self.notes(found, "missing"),
                         ["host6/nic1p0 has no cable, so its traffic goes through host6/nic0p0"])
        self.assertEqual(len(self.notes(found, "wrong_rail")), 2)
        self.assertRegex(self.notes(found, "slow")[0], "host4/nic0p0 to leaf2 runs at 100 Gbps")
        self.assertRegex(self.notes(found, "few_uplinks")[0], "leaf0 has 1 of the 2")
        rows = self.planned_rows({**SMALL, "hosts": 8, "hosts_per_leaf": 4})
        rows[0][1], rows[1][1] = rows[1][1], rows[0][1]
        self.assertEqual(len(self.notes(self.listed(rows), "wrong_plane")), 2)

    def four_rails(self, host="node", nic="mlx5_", leaf="leaf", spine="spine", port="swp"):
        """8 hosts in 2 segments, under 8 leaves and 2 spines."""
        rows = [[f"{host}{h}", f"{nic}{r}", f"{leaf}{h // 4 * 4 + r}", f"{port}{h}"]
                for h in range(8) for r in range(4)]
        return rows + [[f"{leaf}{n}", f"{port}{10 + s}", f"{spine}{s}", f"{port}{n}"] for n in range(8) for s in (0, 1)]

    def test_misleading_words_and_ports_do_not_hide_the_switches(self):
        for names in ({"leaf": "compute-l", "spine": "compute-s", "port": ""}, {"port": "ens"}, {"nic": "Ethernet"},
                      {"leaf": "frontier-leaf", "spine": "frontier-spine"}):
            self.assertEqual(self.shape(self.listed(self.four_rails(**names))), [[8, 2], 4, 1, 4, 1], names)

    def test_most_hosts_may_each_lack_another_cable(self):
        found = self.listed([row for i, row in enumerate(self.four_rails()) if i not in (0, 5, 10, 15, 16, 21)])
        self.assertEqual((found["fabric"]["gpus"], found["fabric"]["cables"]), (32, 42))
        self.assertEqual(len(self.notes(found, "missing")), 6)

    def test_a_leaf_without_uplinks_is_a_mistake_and_no_other_network(self):
        found = self.listed([row for row in self.four_rails() if row[0] != "leaf5"])
        self.assertIn("leaf5 has no uplink", " ".join(found["warnings"]))
        self.assertEqual(self.notes(found, "other_network"), [])

    def test_two_gpus_share_a_nic_if_one_has_no_cable(self):
        rows = [r for r in self.planned_rows(RAILS) if r[:2] != ["host0", "nic1p0"]]
        flows = [{"flows": [{"from": gpu, "to": gpu + 2, "size": "50MB"} for gpu in (0, 1)]}]
        for engine in ("flow", "packet"):
            found = self.listed(rows, jobs=flows, engine=engine, fabric={"gpu": "ideal"})
            self.assertAlmostEqual(found["time_us"], 2000, delta=100)  # 100 MB at 400 Gb/s.

    def test_the_operators_names_in_faults_jobs_and_results(self):
        rows = [[f"gpu{h:02}", f"mlx5_{n}", f"r{n}.dc", f"Et{h}/1"] for h in (9, 10, 11) for n in (0, 1)]
        rows += [[f"r{n}.dc", f"Et{p}/1", "top", f"Et{n}/{p}"] for n in (0, 1) for p in (31, 32)]
        faults = [{"kind": "slow", "link": ["gpu10", "r1"], "rate": "100G"},
                  {"kind": "slow", "link": ["r0/Et32/1", "top"], "rate": "1G"}]
        found = self.listed(rows, "--out", "out", faults=faults, jobs=[{**JOB[0], "gpus": ["gpu09", "gpu1[0]"]}])
        self.assertEqual(found["cabling"]["hosts"], ["gpu09", "gpu10", "gpu11"])
        self.assertEqual({found["bottleneck"][end] for end in ("from", "to")}, {"gpu10/mlx5_1", "r1.dc"})
        self.assertEqual({(r["from_port"], r["gbps"]) for r in self.rows("links.csv")
                          if r["from"] == "r0.dc" and r["to"] == "top"},
                         {("Et31/1", "400"), ("Et32/1", "1")})
        self.assertEqual({r["src_host"] for r in self.rows("flows.csv")}, {"gpu09", "gpu10"})
        again = json.loads(self.railweave("run", "out/scenario.yaml", "--json").stdout)
        self.assertEqual(again["time_us"], found["time_us"])
        self.assertNotRegex(" ".join(again["warnings"]), "no effect, since|no rate")
        for link, words in ((["gpu10", "top"], "gpu10 has 2 NICs"), (["r0/Et9/1", "top"], "but to gpu09/mlx5_0"),
                            (["r1", "topp"], "did you mean 'top'")):
            self.assertIn(words, self.listed(rows, faults=[{"kind": "down", "link": link}], status=2))

    def test_ports_become_nics_by_their_names_or_planes_or_the_keys(self):
        def rows(ports):
            return [[f"node{h}", port, f"tor{i % 2}", f"swp{h}s{i}"] for h in (1, 2) for i, port in enumerate(ports)]
        cards, plain = ["ens1f0np0", "ens1f1np1", "ens2f0np0", "ens2f1np1"], ["eth0", "eth1", "eth2", "eth3"]
        for ports, keys, wanted in ((cards, {}, [2, 2, 2]), (plain, {}, [2, 2, 2]),
                                    (cards, {"gpus_per_host": 4}, [4, 4, 1]),
                                    (cards, {"gpus_per_host": 8}, [8, 2, 2]),
                                    (plain, {"nic_names": "eth2 eth0"}, [2, 2, 1])):
            found = self.listed(rows(ports), fabric=keys)["cabling"]
            self.assertEqual([found[k] for k in ("gpus_per_host", "nics_per_host", "ports_per_nic")], wanted, keys)
        self.assertIn("do not divide among 3 NICs", self.listed(rows(plain), fabric={"nics_per_host": 3}, status=2))

    def test_hosts_are_found_without_telling_names(self):
        rows = [[f"q{h}", 1, f"x{h // 3}", h] for h in range(6)] + [[f"x{x}", 9, "y", x] for x in (0, 1)]
        found = self.listed(rows + [[f"q{h}", 2, "z", h] for h in range(6)], fabric={"nic_names": "1"})
        self.assertEqual((found["fabric"]["hosts"], self.shape(found)[0]), (6, [2, 1]))
        self.assertEqual(self.listed(rows, fabric={"host_names": "q[0-3]"})["fabric"]["hosts"], 4)
        self.assertIn("correct those patterns", self.listed(rows, fabric={"host_names": "w*"}, status=2))

    def test_a_slower_separate_network_is_left_out(self):
        rows = [r + [400] for r in self.planned_rows(RAILS)] + [[f"host{h}", "ens9np0", "sw7", f"swp{h}", 100]
                                                                for h in range(8)]
        found = self.listed(rows, header=HEADER + ",speed")
        self.assertEqual(found["fabric"]["cables"], 24)
        self.assertIn("sw7", self.notes(found, "other_network")[0])

    def test_lldp_from_either_end_with_aliases_addresses_and_management(self):
        reports = collections.defaultdict(str)
        for a, a_port, b, b_port in self.planned_rows(RAILS):
            names = [p if p[0] == "n" else f"Ethernet{8 * int(p[3:])}" for p in (a_port, b_port)]
            aliases = [p.replace("swp", "etp") for p in (a_port, b_port)]
            if a not in ("host3", "leaf1"):
                reports[f"{a}.txt"] += keyvalue(names[0], f"{b}.dc.example", aliases[1], "local")
            sent = keyvalue(names[1], a, aliases[0], "local") if a[0] == "l" else keyvalue(
                names[1], f"{a}.dc.example", f"02:00:00:00:0{a[4]}:0{a_port[3]}", "mac", **{"port.descr": a_port})
            reports["leaf1.txt" if b == "leaf1" else f"lldp-{b}_neighbors.log"] += sent
        for name in ("host0", "host1", "leaf1"):
            reports[f"{name}.txt"] += keyvalue("eth0", "access7", f"Gi1/0/{name}")
        reports["host0.txt"] += keyvalue("nic0p0", "", "02:00:00:00:00:99", "mac",
                                         **{"chassis.mac": "02:00:00:00:00:99"})
        found = self.lldp({**reports, "README": "Saved on Monday.\n"})
        self.assertEqual(found["fabric"], {"hosts": 8, "gpus": 16, "switches": 6, "cables": 24})
        self.assertEqual((found["cabling"]["hosts"][3], self.shape(found)), ("host3", [[4, 2], 2, 1, 2, 1]))
        self.assertRegex(found["warnings"][0], "README.*skipped")
        self.assertEqual(self.run_on("lldp/leaf1.txt")["fabric"]["hosts"], 4)

    def test_lldp_with_a_bonds_echo_and_a_stale_report(self):
        both = [keyvalue(port, f"leaf{n}", "swp{}") for port in ("ens1f0", "ens1f1") for n in (0, 1)]
        found = self.lldp({f"node{h}.txt": "".join(both).replace("{}", str(h)) for h in (1, 2)}
                          | {"leaf0.txt": keyvalue("swp1", "node1", "ens1f0") + keyvalue("swp2", "node2", "ens1f0"),
                             "node3.txt": keyvalue("ens1f0", "leaf0", "swp2")})
        self.assertEqual((found["fabric"]["cables"], found["cabling"]["hosts"]), (4, ["node1", "node2"]))
        self.assertIn("node3 ens1f0 reports leaf0 swp2", self.notes(found, "conflict")[0])

    def infiniband(self):
        nodes = {guid("S", 1): "MF0;ib-a:MQM9700/U1", guid("S", 2): "Quantum-2 Mellanox Technologies",
                 guid("H", 3): "Mellanox Technologies Aggregation Node",
                 guid("H", 4): "MT4129 ConnectX7   Mellanox Technologies"}
        cables = [(guid("S", 1), 65, guid("H", 3), 1, "4xNDR"), (guid("S", 1), 30, guid("H", 4), 1, "4xNDR"),
                  (guid("S", 1), 33, guid("S", 2), 33, "4xNDR")]
        for host, names in enumerate((("mlx5_0", "mlx5_4"), ("HCA-1", "HCA-5"), (None, "HCA-5"))):
            for rail, name in enumerate(names):
                if name:
                    nodes[guid("H", 10 + 2 * host + rail)] = f"dgx{host} {name}"
                    cables.append((guid("S", 1 + rail), 1 + host, guid("H", 10 + 2 * host + rail), 1, "2xHDR"
                                   if host else "4xEDR"))
        return nodes, cables

    def test_ibnetdiscover_and_its_ports_report(self):
        nodes, cables = self.infiniband()

        def end(node, port):
            return f"{'SW' if node[0] == 'S' else 'CA'}     5 {port:2} 0x{node[2:]}"

        report = f"{end(guid('S', 1), 9)} 4x SDR      '{nodes[guid('S', 1)]}'\n"
        for *ends, speed in cables:
            for a, p, b, q in (ends, ends[2:] + ends[:2]):
                report += f"{end(a, p)} {speed[:2]} {speed[2:]} - {end(b, q)} ( '{nodes[a]}' - '{nodes[b]}' )\n"
        wanted = {("dgx0/mlx5_0", "ib-a", "100"), ("dgx1/HCA-1", "ib-a", "100"), (guid("S", 2), "ib-a", "400")}
        wanted |= {(nic, guid("S", 2), "100") for nic in ("dgx0/mlx5_4", "dgx1/HCA-5", "dgx2/HCA-5")}
        for text in (ib_topology(nodes, cables), report):
            (self.dir / "ib.txt").write_text(text)
            found = self.run_on("ib.txt", "--out", "out")
            self.assertEqual({(r["from"], r["to"], r["gbps"]) for r in self.rows("links.csv")},
                             wanted | {(b, a, rate) for a, b, rate in wanted})
            self.assertIn(guid("H", 4), self.notes(found, "unnamed")[0])
            self.assertTrue(any("network.stack=infiniband" in warning for warning in found["warnings"]))

    def test_verify_compares_ibnetdiscover_with_an_earlier_one(self):
        nodes, cables = self.infiniband()
        (self.dir / "then.txt").write_text(ib_topology(nodes, cables[2:]))
        (self.dir / "now.txt").write_text(ib_topology(nodes, cables[2:-2] + cables[-1:]))
        done = self.railweave("verify", "--fabric", "then.txt", "now.txt", "--json", status=1)
        errors = json.loads(done.stdout)["errors"]
        self.assertEqual([(e["kind"], e["ports"][0]) for e in errors],
                         [("missing", {"device": "dgx1", "port": "HCA-5"})])

    def test_a_plan_and_its_check_keep_the_operators_names(self):
        rows = [[f"r1 node{h}", "ens1np0", "tor", f"Ethernet{h}/1"] for h in (1, 2, 3)]
        found = self.listed(rows, fabric={"remove_links": [["tor/Ethernet3/1", "r1 node3"]], "host_link": "100G",
                                          "fabric_link": "400G", "add_links": [["r1 node3", "tor"]]})
        self.assertEqual(found["fabric"]["cables"], 3)
        self.assertLess(found["jobs"][0]["busbw_GBps"], 12.5)
        self.plan({"file": "c.csv"})
        self.assertEqual(self.cables()[0][0], ("r1 node1", "ens1np0"))
        rows[0][3], rows[1][3] = rows[1][3], rows[0][3]
        (self.dir / "now.csv").write_text("\n".join([HEADER, *map(",".join, rows)]))
        self.assertIn("exchange the plugs in tor Ethernet2/1 and tor Ethernet1/1",
                      self.railweave("verify", "s.yaml", "now.csv", status=1).stdout)

    def test_refusals_name_the_line(self):
        good = [["n1", "ens1", "sw", "swp1", 400], ["n2", "ens1", "sw", "swp2", 400]]
        for row, words in ((["n3", "ens1", "sw", "swp1", 400], "c.csv:4: sw swp1 already has another cable, on line 2"),
                           (["n3", "ens1", "sw", "swp3", "fast"], "c.csv:4: the speed 'fast'"),
                           (["n3", "", "sw", "swp3", 400], "c.csv:4: each end")):
            self.assertIn(words, self.listed([*good, row], header=HEADER + ",gbps", status=2))
        self.assertIn("Device A", self.listed([[1, 2]], header="Termination A,Termination B", status=2))
        self.assertIn("no connected cable", self.listed([], status=2))
        self.assertIn("no file in this folder shows a cable", self.lldp({}, status=2))
        text = ib_topology(*self.infiniband())
        (self.dir / "ib.txt").write_text(text[:text.index('"H-') + 9])
        self.assertIn("ib.txt:7: this port has no neighbour", self.run_on("ib.txt", status=2))
        self.assertIn("host_link has no effect",
                      self.listed(good, header=HEADER + ",gbps", fabric={"host_link": "100G"})["warnings"][0])

    def test_verify_gives_each_errors_cost(self):
        """Host 1 sends 50 MB from each GPU, which takes 1 ms at 400 Gb/s."""
        fabric = {**RAILS, "gpu": "ideal"}
        rows = [r + [400] for r in self.planned_rows(fabric) if r[:2] not in (["host1", "nic1p0"], ["leaf3", "swp5"])]
        next(r for r in rows if r[:2] == ["host2", "nic1p0"])[4] = 100
        (self.dir / "c.csv").write_text("\n".join([HEADER + ",gbps", *(",".join(map(str, r)) for r in rows)]))
        self.describe(fabric, jobs=[{"name": "copy",
                                     "flows": [{"from": gpu, "to": gpu + 2, "size": "50MB"} for gpu in (2, 3)]}])
        found = json.loads(self.railweave("verify", "s.yaml", "c.csv", "--json", status=1).stdout)
        shares = {e["cables"][0]: e["cost"]["added_share"] for e in found["errors"]}
        for cable, share in {"host1-nic1p0": 1, "host2-nic1p0": 3, "leaf3-swp5": 0}.items():
            self.assertAlmostEqual(shares[cable], share, delta=0.03)
        self.assertAlmostEqual(found["cost"]["added_share"], 3, delta=0.03)
        self.assertNotIn("cost", json.loads(self.railweave("verify", "s.yaml", "c.csv", "--json", "--no-costs",
                                                           status=1).stdout))
        (self.dir / "c.csv").write_text("\n".join([HEADER, *(",".join(r[:4]) for r in rows if r[0] != "host1")]))
        self.assertIn("As it is cabled, nothing can run: gpu2 cannot reach gpu4",
                      self.railweave("verify", "s.yaml", "c.csv", status=1).stdout)


if __name__ == "__main__":
    unittest.main()
