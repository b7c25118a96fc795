"""railweave lab, with real FRR and lldpd. All traffic stays in the lab's own namespaces."""
import contextlib
import glob
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "plan"))
from planning import BINARY, SMALL, Case, custom  # noqa: E402

os.environ["PATH"] += ":/usr/sbin:/sbin"
PAIR = {"hosts": 2, "hosts_per_leaf": 1, "spines": 1}
ROUTED = {"bond": False}


def obstacle():
    for program in ("ip", "tc", "vtysh", "lldpd", "ping", "unshare"):
        if not shutil.which(program):
            return f"a lab needs {program}, which is not installed"
    if os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "--mount", "true"]).returncode:
        return "a lab needs root, with the right to make namespaces"


class Arguments(Case):
    def test_mistakes_are_explained(self):
        for args, words in (((), "needs an action"), (("dwon", "s.yaml"), "down"), (("up",), "lab up SCENARIO"),
                            (("exec", "s.yaml", "ls"), "-- COMMAND"), (("fail", "s.yaml"), "NAME")):
            self.assertIn(words, self.railweave("lab", *args, status=2).stderr)


@unittest.skipIf(obstacle(), obstacle())
class Lab(Case):
    def lab(self, action, *args, **options):
        return self.railweave("lab", action, "s.yaml", *args, **options)

    def up(self, fabric, site=ROUTED):
        self.describe(fabric, site=site)
        self.addCleanup(self.lab, "down")
        self.name = re.search(r"namespaces are (\w+)-", self.lab("up").stdout)[1]

    def on(self, device, script, **options):
        return self.lab("exec", "--on", device, "--", "sh", "-c", script, **options).stdout

    def start(self, *args):
        process = subprocess.Popen(args, cwd=self.dir, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def eventually(self, observe, wanted):
        deadline = time.monotonic() + 40
        while (seen := observe()) != wanted and time.monotonic() < deadline:
            time.sleep(0.2)
        self.assertEqual(seen, wanted)

    def reaches(self, host, address):
        return " 0% packet loss" in self.on(host, f"ping -c 1 -W 1 {address}", status=None)

    def next_hops(self, switch, address):
        return self.on(switch, f"ip route show {address}").count(" via ")

    def wiring(self):
        self.lab("lldp", "lldp")
        result = json.loads(self.railweave("verify", "s.yaml", "lldp", "--json", status=None).stdout)
        return result["correct"], [(e["kind"], e["wrong_rail"]) for e in result["errors"]]

    def namespaces(self):
        return [path.name for path in Path("/run/netns").glob(f"{self.name}-*")]

    def test_a_dual_plane_fabric(self):
        """One lab serves all the steps, since it takes a while to start."""
        self.up(SMALL)
        self.check_ranks_and_rates()
        self.check_lldp_in_every_format()
        self.check_an_allreduce_outlives_a_leaf()
        self.check_failures_and_repairs()
        self.check_a_swapped_rail_is_found()

    def check_ranks_and_rates(self):
        said = self.lab("exec", "--", "sh", "-c", "echo $(uname -n) $RANK $WORLD_SIZE $RAILWEAVE_INTERFACES").stdout
        self.assertEqual(sorted(said.splitlines()), [f"host{r} {r} 4 nic0p0,nic0p1,nic1p0,nic1p1" for r in range(4)])
        self.assertIn("host2 ended with status 7",
                      self.lab("exec", "--", "sh", "-c", "[ $RANK != 2 ] || exit 7", status=1).stderr)
        self.assertEqual(re.findall(r"rate (\w+)", self.on("leaf0", "tc qdisc")), ["500Mbit"] * 2 + ["1Gbit"] * 2)
        # host3's four ports, in the other segment, with packets that fill the MTU.
        self.on("host0", "set -e; for lane in 1 2 3 4; do ping -c 1 -W 5 -M do -s 8972 10.$lane.0.5; done")

    def check_lldp_in_every_format(self):
        self.assertEqual(self.wiring(), (32, []))
        for spelling in ("json", "keyvalue", "plain"):
            (self.dir / "leaf0.txt").write_text(self.on("leaf0", f"lldpcli -f {spelling} show neighbors details"))
            self.assertEqual(json.loads(self.railweave("verify", "s.yaml", "leaf0.txt", "--json").stdout)["correct"], 4)
        # A device's report of itself is no neighbour.
        (self.dir / "lldp/host0.interfaces.json").write_text(self.on("host0", "lldpcli -f json show interfaces"))
        self.assertEqual(self.wiring(), (32, []))

    def check_an_allreduce_outlives_a_leaf(self):
        def bytes_from_host0():
            return int(self.on("leaf0", "cat /sys/class/net/swp1/statistics/rx_bytes"))
        before = bytes_from_host0()
        job = self.start(BINARY, "lab", "exec", "s.yaml", "--", BINARY, "bench", "allreduce", "-b", "1M", "-e", "1M",
                         "--duration", "5s", "--json")
        self.eventually(lambda: bytes_from_host0() > before + 1e6 or job.poll() is not None, True)
        self.lab("fail", "leaf0")
        self.assertIsNone(job.poll(), "the job ended before the leaf failed")
        out, err = job.communicate(timeout=120)
        self.assertEqual(job.returncode, 0, err)
        self.assertNotIn("without a key", err)
        self.assertEqual([row["wrong"] for row in json.loads(out)["rows"]], [0])
        self.lab("repair", "leaf0")

    def check_failures_and_repairs(self):
        self.eventually(lambda: self.next_hops("leaf4", "10.1.0.2"), 2)
        self.assertIn("down: 4 of", self.lab("fail", "spine0").stdout)
        self.eventually(lambda: self.next_hops("leaf4", "10.1.0.2"), 1)
        self.assertIn("down: 4 of", self.lab("fail", "spine0", "leaf2").stdout)
        self.assertIn("down: 1 of", self.lab("repair", "spine0").stdout)
        self.eventually(lambda: self.next_hops("leaf4", "10.1.0.2"), 2)
        self.lab("repair", "leaf2-swp3")
        self.lab("fail", "gpu0", "leaf0")
        self.eventually(lambda: self.next_hops("leaf4", "10.1.0.2"), 0)
        self.assertTrue(self.reaches("host3", "10.2.0.2"))
        self.assertIn("down: 0 of", self.lab("repair", "leaf0", "host0").stdout)
        self.eventually(lambda: self.reaches("host3", "10.1.0.2"), True)
        for names, words in ((["leaf9"], "no device"), (["host0"], "no switch"), (["leaf0", "leaf1"], "no cable")):
            self.assertIn(words, self.lab("fail", *names, status=2).stderr)

    def check_a_swapped_rail_is_found(self):
        """Two interfaces that exchange their names are two plugs that exchange their ports."""
        self.on("host1", "set -e; ip link set nic0p0 down; ip link set nic1p0 down; ip link set nic0p0 name spare;"
                         "ip link set nic1p0 name nic0p0 up; ip link set spare name nic1p0 up")
        self.eventually(self.wiring, (30, [("swapped", True)]))

    def test_down_ends_its_own_processes_and_no_others(self):
        self.up(custom(["gpu0", "$(a) b"], ["gpu1", "$(a) b"]))
        self.assertIn("up already", self.lab("up", status=2).stderr)
        self.assertIn("cannot run", self.lab("exec", "--", "./absent", status=2).stderr)
        self.assertTrue(self.reaches("host0", "10.1.0.3"))
        own = [int(self.on("a-b", "cat /run/frr/bgpd.pid")),
               int(self.on("host0", "setsid sleep 100 > /dev/null 2>&1 & echo $!"))]
        visitor = self.start("ip", "netns", "exec", f"{self.name}-host0", "sh", "-c", "echo in; exec sleep 100")
        visitor.stdout.readline()
        job = self.start(BINARY, "lab", "exec", "s.yaml", "--", "sh", "-c", "echo in; sleep 100")
        job.stdout.readline()
        job.terminate()
        self.assertIn("interrupted", job.communicate(timeout=20)[1])
        (self.dir / "s.yaml").unlink()
        self.assertIn("removed", self.lab("down").stdout)
        self.assertEqual([pid for pid in own if os.path.exists(f"/proc/{pid}/ns/net")], [])
        self.assertIsNone(visitor.poll())
        self.assertEqual(self.namespaces(), [])
        self.assertNotIn(self.name, Path("/proc/mounts").read_text())
        self.assertIn("no lab is up", self.lab("exec", "--", "true", status=2).stderr)

    def test_a_start_that_is_cut_short_leaves_nothing(self):
        """After a crash `down` cleans up, and after an interrupt `up` itself does."""
        def find_daemon():
            # Unlike Path.glob, this bears another lab's removal.
            for pid_file in map(Path, glob.glob(f"/run/railweave/*/devices/{switch}/frr/zebra.pid")):
                with contextlib.suppress(ValueError, OSError):
                    self.name, self.daemon = pid_file.parts[3], int(pid_file.read_text())
                    return True
        switch = f"cut{os.getpid()}"
        self.describe(custom(["gpu0", switch], [switch, "top"], ["gpu1", "top"]))
        self.addCleanup(self.lab, "down")
        for number in (signal.SIGKILL, signal.SIGINT):
            start = self.start(BINARY, "lab", "up", "s.yaml")
            self.eventually(find_daemon, True)
            start.send_signal(number)
            self.assertNotEqual(start.wait(timeout=30), 0)
            if number == signal.SIGKILL:
                self.assertEqual(len(self.namespaces()), 5)
                self.lab("down")
            self.assertEqual(self.namespaces(), [])
            self.assertFalse(os.path.exists(f"/proc/{self.daemon}/ns/net"))
            self.assertFalse(Path("/run/railweave", self.name).exists())

    def test_a_lab_keeps_the_files_that_it_was_built_from(self):
        def star(hosts):
            return f"{hosts + 1} 1 {hosts}\n{hosts}\n" + "".join(f"{h} {hosts} 1Gbps 1us 0\n" for h in range(hosts))
        (self.dir / "star.txt").write_text(star(2))
        (self.dir / "names.csv").write_text("device,name\nhost0,first\n")
        self.up({"file": "star.txt"}, site={**ROUTED, "inventory": "names.csv"})
        (self.dir / "star.txt").write_text(star(300))
        (self.dir / "names.csv").unlink()
        self.assertEqual(sorted(self.lab("exec", "--", "uname", "-n").stdout.split()), ["first", "host1"])
        self.assertIn("down: 1 of 2", self.lab("fail", "first", "switch2").stdout)
        Path("/run/railweave", self.name, "fabric.txt").write_text(star(300))
        self.assertIn("300 servers", self.lab("exec", "--", "true", status=2).stderr)

    def test_a_large_fabric_is_refused(self):
        self.describe({"topology": "hpn", "hosts": 1920})
        self.assertRegex(self.lab("up", status=2).stderr, r"s.yaml:\d+: .*360 switches")

    @unittest.skipUnless(os.path.exists("/sys/module/bonding"), "the kernel's bonding module is not loaded")
    def test_a_bond_spans_two_leaves_and_outlives_either(self):
        self.up({**PAIR, "ports_per_nic": 2}, site={})
        self.eventually(lambda: "Number of ports: 2" in self.on("host0", "cat /proc/net/bonding/bond0"), True)
        for leaf in ("leaf0", "leaf1"):
            self.lab("fail", leaf)
            self.eventually(lambda: self.reaches("host1", "10.1.0.2"), True)
            self.lab("repair", leaf)
            self.eventually(lambda: self.next_hops("spine0", "10.1.0.2"), 2)


class TwoAtOnce(unittest.TestSuite):
    """A lab mostly waits for its daemons' timers, so the small ones run beside the large one."""

    def run(self, result):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda test: test(result), self))
        return result


def load_tests(loader, classes, pattern):
    return TwoAtOnce(test for tests in classes for test in tests)


if __name__ == "__main__":
    unittest.main(verbosity=2)
