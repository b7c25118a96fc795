"""explain on a folder of logs. Each log's time is arithmetic: a share of what its NICs carry."""
import itertools
import json
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

BINARY = os.path.abspath(os.environ["RAILWEAVE"])
GIB = 2**30
# Two rails of 400G, so a pair's all-gather reaches nearly 100 GB/s. Leaves 2s and 2s + 1 serve segment s.
RAILS = {"topology": "spectrum-x", "hosts": 12, "gpus_per_host": 2, "hosts_per_leaf": 4, "spines": 4}
PAIRS = list(itertools.combinations(range(12), 2))


def log(hosts, share=1.0, devices=(0, 1), name="host{}", size=GIB):
    """As under CUDA_VISIBLE_DEVICES, the devices are numbered from 0, and only their addresses tell which they are."""
    seats = [(name.format(host), device) for host in hosts for device in devices]
    factor = 1 - 1 / len(seats)
    lines = ["# Collective test starting: all_gather_perf", "# Using devices"]
    lines += [f"#  Rank {rank} Group 0 Pid 9 on {host} device {devices.index(device)} [0000:{device + 1}8:00] H100"
              for rank, (host, device) in enumerate(seats)]
    if share is None:
        return "\n".join([*lines, f"{seats[0][0]}: Test NCCL failure common.cu:1005 'remote process exited'\n"])
    us = size * factor / (46e3 * len(devices) * share)
    lines.append(f"{size} {size // 4 // len(seats)} float none -1 {us:.1f} {size / us / 1e3:.2f} "
                 f"{factor * size / us / 1e3:.2f} 0")
    return "\n".join([*lines, "# Avg bus bandwidth : 1\n"])


def named(suspects):
    return [(s["kind"], s["name"]) for s in suspects]


class Pairs(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.describe(RAILS)

    def describe(self, fabric, **sections):
        (self.dir / "s.yaml").write_text(json.dumps({"fabric": fabric, "network": {"stack": "spectrum-x"}, **sections}))

    def railweave(self, *args, status):
        done = subprocess.run([BINARY, *args], capture_output=True, text=True, timeout=200, cwd=self.dir)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def save(self, logs):
        folder = Path(tempfile.mkdtemp(dir=self.dir))
        for name, text in logs.items() if isinstance(logs, dict) else enumerate(logs):
            (folder / f"{name}.out").parent.mkdir(exist_ok=True)
            (folder / f"{name}.out").write_text(text)
        return folder

    def explain(self, logs, *args, status=1):
        return json.loads(self.railweave("explain", "s.yaml", self.save(logs), "--json", *args, status=status).stdout)

    def all_pairs(self, share, status=1, **options):
        return self.explain([log(pair, share(*pair), **options) for pair in PAIRS], status=status)

    def test_a_healthy_cluster_has_no_suspects_whatever_its_level_and_noise(self):
        rng = random.Random(1)
        for level, noise in ((1, 0), (0.88, 0.01), (1.05, 0.03)):
            found = self.all_pairs(lambda a, b: level * rng.gauss(1, noise), status=0)
            self.assertEqual(found["suspects"], [])
            self.assertEqual(len(found["tests"]), 66)

    def test_one_slow_test_among_normal_ones_blames_nothing(self):
        found = self.all_pairs(lambda a, b: 0.5 if (a, b) == (2, 9) else 1, status=0)
        self.assertEqual((found["verdict"], found["suspects"]), ("scattered", []))
        self.assertIn("host2 and host9", found["findings"][2])

    def test_seeded_slow_hosts_are_all_found_and_no_others(self):
        for seed in range(6):
            rng = random.Random(seed)
            slow = {host: rng.uniform(0.2, 0.8) for host in rng.sample(range(12), 1 + seed % 3)}
            found = self.all_pairs(lambda a, b: min(slow.get(a, 1), slow.get(b, 1)) * rng.gauss(1, 0.015))
            self.assertCountEqual(named(found["suspects"]), [("host", f"host{host}") for host in slow], seed)
            for suspect in found["suspects"]:
                self.assertAlmostEqual(suspect["share"], slow[int(suspect["name"][4:])], delta=0.04)

    def test_the_named_test_tells_a_host_from_its_cable(self):
        logs = [log(pair, 0.5 if 5 in pair else 1) for pair in PAIRS]
        suspect, = self.explain(logs)["suspects"]
        self.assertIn("11 of the 11 tests", suspect["evidence"])
        self.assertIn("cannot tell", suspect["evidence"])
        self.assertEqual(named(suspect["alternatives"]),
                         [("link", "host5/nic0p0 - leaf2"), ("link", "host5/nic1p0 - leaf3")])
        self.assertRegex(suspect["next_test"], "host5.* one GPU of each")
        for shares, wanted in (((1, 0.5), ("link", "host5/nic1p0 - leaf3")), ((0.5, 0.5), ("host", "host5"))):
            rails = [log((5, 4), share, devices=(rail,)) for rail, share in enumerate(shares)]
            suspect, = self.explain(logs + rails)["suspects"]
            self.assertEqual((named([suspect]), suspect["alternatives"], suspect["next_test"]), ([wanted], [], None))

    def test_a_slow_leaf_is_told_from_its_uplinks_but_not_from_the_other_rail(self):
        found = self.all_pairs(lambda a, b: 0.6 if 1 in (a // 4, b // 4) else 1)["suspects"]
        self.assertEqual(named(found), [("switch", "leaf2"), ("switch", "leaf3")])
        self.assertEqual([s["cause"] for s in found], [0, 0])
        self.assertIn("CUDA_VISIBLE_DEVICES=0", found[0]["next_test"])
        found = self.all_pairs(lambda a, b: 0.6 if (a // 4 == 1) != (b // 4 == 1) else 1)["suspects"]
        self.assertIn("the uplinks of leaf2", found[0]["evidence"])
        self.assertIn(("link", "leaf3 - spine1"), named(found[0]["alternatives"]))

    def test_spines_cannot_be_told_apart_by_any_pair(self):
        found = self.all_pairs(lambda a, b: 0.5 if a // 4 != b // 4 else 1)["suspects"]
        self.assertEqual(named(found), [("switch", f"spine{n}") for n in range(4)])
        self.assertIn("Take spine0 out of service", found[0]["next_test"])

    def test_one_round_leaves_two_hosts_and_names_a_third_to_test_with(self):
        found = self.explain([log((a, a + 1), 0.5 if a == 4 else 1) for a in range(0, 12, 2)])["suspects"]
        self.assertEqual(named(found), [("host", "host4"), ("host", "host5")])
        self.assertRegex(found[0]["next_test"], r"between host4 and host(?!5)\d+\. If it is slow, the cause is host4")

    def test_groups_that_are_halved_lead_to_the_host(self):
        groups = [range(12), range(6), range(6, 12), range(6, 9), range(9, 12), (6, 7), (7, 8), (6, 8), (0, 1)]
        found = self.explain([log(group, 0.4 if 7 in group else 1) for group in groups])
        self.assertEqual(named(found["suspects"]), [("host", "host7")])

    def test_the_host_that_all_are_tested_against(self):
        found = self.explain([log((0, other), 0.5) for other in range(1, 12)])
        self.assertEqual(named(found["suspects"])[0], ("host", "host0"))

    def test_a_cluster_that_is_slow_throughout_has_a_common_cause(self):
        found = self.all_pairs(lambda a, b: 0.5)
        self.assertEqual((found["verdict"], found["suspects"]), ("slow", []))
        self.assertIn("Slow throughout", found["findings"][0])

    def test_a_slow_host_stands_out_where_the_scenario_understates_the_rate(self):
        found = self.all_pairs(lambda a, b: 1 if 3 in (a, b) else 2)  # NICs of 800G, and one host at half of that.
        self.assertEqual(named(found["suspects"]), [("host", "host3")])
        self.assertAlmostEqual(found["suspects"][0]["share"], 0.5, delta=0.02)

    def test_normal_tests_of_another_kind_do_not_turn_a_common_cause_into_suspects(self):
        slow = [log(pair, 0.5) for pair in PAIRS]
        for normal in ([log((host,), 8) for host in range(12)], [log((0, 1), size=GIB // 2)]):
            found = self.explain(slow + normal)
            self.assertEqual((found["verdict"], found["suspects"]), ("slow", []))
            self.assertIn("Slow throughout", found["findings"][0])

    def test_failed_and_hung_tests_point_to_their_host(self):
        logs = [log(pair, None if 3 in pair else 1) for pair in PAIRS]
        logs[2] = logs[2][:logs[2].index("host0: Test")]
        found = self.explain(logs)
        self.assertEqual((found["verdict"], named(found["suspects"])), ("failed", [("host", "host3")]))
        self.assertEqual(sum(test["status"] == "failed" for test in found["tests"]), 11)

    def test_a_known_slow_cable_is_expected(self):
        self.railweave("plan", "s.yaml", "--out", "plan", status=0)
        rows = (self.dir / "plan/cables.csv").read_text().replace("host", "dgx-").splitlines()
        (self.dir / "c.csv").write_text("\n".join(r.replace(",400,", ",200,") if "dgx-5," in r else r for r in rows))
        self.describe({"file": "c.csv"})
        self.assertEqual(self.all_pairs(lambda a, b: 0.5 if 5 in (a, b) else 1, 0, name="dgx-{}.example")["suspects"],
                         [])
        found = self.all_pairs(lambda a, b: 0.5 if {5, 10} & {a, b} else 1, name="DGX-{}")
        self.assertEqual(named(found["suspects"]), [("host", "DGX-10")])
        for pair, verdict in (((5, 9), "normal"), ((4, 9), "slow")):
            one = self.save([log(pair, 0.5, name="dgx-{}")]) / "0.out"
            found = json.loads(self.railweave("explain", "s.yaml", one, "--json", status=0).stdout)
            self.assertEqual(found["verdict"], verdict)
        self.assertIn("one rail at half rate", " ".join(found["findings"]))

    def test_unknown_names_fill_the_fabric_by_their_numbers(self):
        logs = [log((a + 1, b + 1), 0.6 if 1 in (a // 4, b // 4) else 1, name="n{:03}") for a, b in PAIRS
                if 2 not in (a, b)]
        found = self.explain(logs)
        self.assertEqual(named(found["suspects"])[0], ("switch", "leaf2"))
        self.assertIn("n012 as host11", found["warnings"][0])
        self.describe({**RAILS, "hosts": 8})
        self.assertIn("the logs name 11 hosts", self.railweave("explain", "s.yaml", self.save(logs), status=2).stderr)

    def test_runs_in_one_file_and_in_subfolders_beside_other_files(self):
        logs = [log(pair, 0.5 if 5 in pair else 1) for pair in PAIRS]
        found = self.explain({"all": "".join(logs[:60]), "later/more": "".join(logs[60:]), "empty": "",
                              "notes": "To do\n"})
        self.assertEqual((len(found["tests"]), named(found["suspects"])), (66, [("host", "host5")]))
        self.assertRegex(found["warnings"][0], "notes.out.*skipped: 1")

    def test_refusals(self):
        for logs, args, words in (([], (), "no log of nccl-tests"), (["text"], (), "No log in the folder"),
                                  ([log((0, 1))], ("--fit",), "--fit takes one log"),
                                  ([log((0, 1))], ("--collective", "alltoall"), "no log of that collective"),
                                  ([log((0, 1), devices=range(4))], (), "fabric.gpus_per_host")):
            self.assertIn(words, self.railweave("explain", "s.yaml", self.save(logs), *args, status=2).stderr)

    def test_the_text_has_a_map(self):
        folder = self.save([log(pair, 0.5 if 1 in pair else 1) for pair in itertools.combinations(range(4), 2)])
        text = self.railweave("explain", "s.yaml", folder, status=1).stdout
        self.assertIn("host0  0 \\ 5 . .\nhost1  1 5 \\ 5 5\n", text)


if __name__ == "__main__":
    unittest.main()
