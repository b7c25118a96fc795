"""The live library between hosts, which are network namespaces. Without root these tests skip.

They judge by counters and outcomes. Rates and times are for bench/live_speed.py.
"""
import json
import os
import signal
import sys
import time
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from live_network import GIGABIT, equal_cost_paths, obstacle, two_hosts  # noqa: E402

BINARY = os.environ.get("RAILWEAVE", "build/railweave")
FOREVER = ("--duration", "100s")
OBSTACLE = obstacle()


def start(network, *options, collective="allreduce", size="4M", per_host=1, **environment):
    return network.start([BINARY, "bench", collective, "-b", size, "-e", size, "-n", "4", "-w", "0", "--json",
                          "--counters", *options], per_host, **environment)


def sent_bytes(network, port, node="a"):
    return json.loads(network.on(node, f"ip -j -s link show {port}"))[0]["stats64"]["tx"]["bytes"]


@unittest.skipIf(OBSTACLE, OBSTACLE or "")
class Namespaces(unittest.TestCase):
    def finish(self, ranks):
        """Rank 0's counters for its peers. Its result must be right."""
        outputs = [rank.communicate(timeout=120) for rank in ranks]
        self.errors = "".join(error for _, error in outputs)
        self.assertEqual([rank.returncode for rank in ranks], [0] * len(ranks), self.errors)
        self.result = json.loads(outputs[0][0])
        self.assertEqual(self.result["rows"][0]["wrong"], 0)
        return self.result["counters"]["peers"]

    def total(self, peers, counter, **where):
        return sum(path[counter] for peer in peers for path in peer["paths"] if where.items() <= path.items())

    def await_traffic(self, network, port, amount=12 << 20):
        goal, deadline = sent_bytes(network, port) + amount, time.monotonic() + 60
        while sent_bytes(network, port) < goal:
            self.assertLess(time.monotonic(), deadline, f"nothing flows on {port}")
            time.sleep(0.02)

    def test_one_message_takes_both_cables(self):
        for address in ("10.77.{}.{}/24", "fd77:{}::{}/64"):
            with two_hosts(2, 200, address=address) as network:
                peers = self.finish(start(network))
            self.assertEqual(self.errors, "")
            for port in ("e0", "e1"):
                self.assertGreater(self.total(peers, "bytes", interface=port), 0.2 * self.total(peers, "bytes"))

    def test_a_sprayed_window_follows_the_shapers_rate_and_outlives_a_cable(self):
        """NSCC's window is 1.5 round trips of both cables, which are 50 MB/s together. A round trip is 0.5 ms, two
        batches of 65,000 bytes and the ping: 232,500 bytes, and 75,000 more for each millisecond of the last."""
        with two_hosts(2, 200) as network:
            peers = self.finish(start(network, RAILWEAVE_STACK="uec"))
            windows = {path["window"] for path in peers[0]["paths"] if path["up"]}
            self.assertEqual(len(windows), 1)
            self.assertLess(windows.pop(), 232_500 + 75_000 * 10)
            for port in ("e0", "e1"):
                self.assertGreater(self.total(peers, "bytes", interface=port), 0.3 * self.total(peers, "bytes"))
            network.filter("iifname e1 quota over 2 mbytes drop")
            ranks = start(network, RAILWEAVE_STACK="uec")
            self.assertEqual(self.total(self.finish(ranks), "up", interface="e1"), 0)

    def test_a_slow_cable_gets_less(self):
        with two_hosts(2, 200) as network:
            network.on("a", "tc qdisc change dev e0 root tbf rate 20mbit burst 32k latency 50ms")
            peers = self.finish(start(network))
        self.assertEqual(self.errors, "")
        self.assertGreater(self.total(peers, "bytes", interface="e1"), 2 * self.total(peers, "bytes", interface="e0"))

    def test_source_ports_reach_every_equal_cost_path(self):
        """64 ports miss one of 3 paths with a chance of 3 x (2/3)^64, or 2e-11."""
        with equal_cost_paths(3, 100) as network:
            self.finish(start(network, RAILWEAVE_PATHS="64"))
            for path in range(3):
                self.assertGreater(sent_bytes(network, f"p{path}", "r0"), 1 << 20)

    def test_only_what_is_lost_is_sent_again(self):
        with two_hosts(2, GIGABIT) as network:
            network.filter("meta l4proto udp numgen random mod 100 lt 5 drop")
            peers = self.finish(start(network, size="8M"))
        self.assertTrue(0.02 < self.total(peers, "resent") / self.total(peers, "packets") < 0.15)

    def test_marks_reach_the_sender(self):
        with two_hosts(2, GIGABIT) as network:
            network.filter("iifname e1 ip ecn ect0 ip ecn set ce")
            peers = self.finish(start(network))
        self.assertEqual(self.total(peers, "marked", interface="e0"), 0)
        self.assertGreater(self.total(peers, "marked", interface="e1"), 0)

    def test_either_cable_can_die_and_is_used_again(self):
        """github.com/NVIDIA/nccl/issues/2044. The ranks met over e0."""
        with two_hosts(2, GIGABIT) as network:
            ranks = start(network, *FOREVER)
            self.await_traffic(network, "e0")
            network.on("a", "ip link set e0 down")
            self.await_traffic(network, "e1")
            network.on("a", "ip link set e0 up")
            self.await_traffic(network, "e0")
            network.filter("iifname e1 drop")
            self.await_traffic(network, "e0")
            network.unfilter()
            self.await_traffic(network, "e1")
            self.assertEqual([rank.poll() for rank in ranks], [None, None])

    def test_the_chosen_port_is_used_though_another_shares_its_subnet(self):
        """github.com/NVIDIA/nccl/issues/1581. The route through e0 comes first."""
        with two_hosts(2, address="192.168.{}.{}/20") as network:
            self.finish(start(network, RAILWEAVE_INTERFACES="e1"))
            self.assertLess(sent_bytes(network, "e0"), 1 << 15)
            self.assertGreater(sent_bytes(network, "e1"), 16 << 20)
            self.finish(start(network))
            self.assertIn("e0 and e1 are in one subnet", self.errors)

    def test_a_smaller_mtu_at_one_end_or_in_the_middle(self):
        with two_hosts(1) as network:
            network.on("b", "ip link set e0 mtu 4000")
            self.assertEqual(self.finish(start(network))[0]["mtu"], 4000)
            self.assertIn("9000 on rank 0 and 4000 on rank 1", self.errors)
        with equal_cost_paths(2, core_mtu=1500) as network:
            self.assertEqual(self.finish(start(network))[0]["mtu"], 1500)

    def test_hosts_reduce_within_themselves_first(self):
        """Each of a host's 3 ranks then sends a third of the buffer across, where a ring's would send 5/3 or none."""
        with two_hosts(2) as network:
            self.finish(start(network, "-o", "avg", "-d", "int8", size="300K", per_host=3))
            peers = self.finish(start(network, size="3M", per_host=3))
            first_copies = self.total(peers, "bytes") - 9000 * self.total(peers, "resent")
            self.assertTrue(self.total(peers, "bytes") >= 4 << 20 and first_copies < 8 << 20)
            self.assertEqual([peer["rank"] for peer in peers if peer["shared_memory_bytes"] > 1 << 20], [1, 2])
            for collective in ("allgather", "reducescatter", "alltoallv", "broadcast", "reduce"):
                self.finish(start(network, "-r", "4", collective=collective, size="1M", per_host=3))

    def test_mpirun_in_a_slurm_allocation_finds_rank_0(self):
        """The variables of Open MPI 4, whose daemons are a step on every host but mpirun's. Nobody has 10.77.0.9."""
        first, second = "10.77.0.1", "10.77.0.2"
        placements = {"from the batch script": (first, f"{first},{second}", None, second),
                      "from the second node": (first, f"{second},{first}", None, second),
                      "from a login node": ("10.77.0.9", f"{first},{second}", f"{first},{second}", f"{first},{second}")}
        with two_hosts(1) as network:
            for name, (mpirun, allocation, *steps) in placements.items():
                job = {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_SIZE": "1", "PMIX_NAMESPACE": "4711",
                       "OMPI_MCA_orte_hnp_uri": f"4711.0;tcp://{mpirun}:40001", "SLURM_JOB_ID": "77",
                       "SLURM_JOB_NODELIST": allocation, "RAILWEAVE_KEY": "test", "RAILWEAVE_TIMEOUT": "20s"}
                argv = [BINARY, "bench", "allreduce", "-e", "8", "-n", "1", "--json", "--counters"]
                with self.subTest(name):
                    self.finish([network.spawn([*network.within(host), *argv],
                                               {**job, "OMPI_COMM_WORLD_RANK": str(rank),
                                                "SLURM_STEP_NODELIST": step or ""})
                                 for rank, (host, step) in enumerate(zip(network.hosts, steps))])
                    self.assertEqual(self.result["ranks"], 2)

    def test_a_frozen_rank_is_named(self):
        with two_hosts(2) as network:
            *survivors, victim = start(network, *FOREVER, per_host=2, RAILWEAVE_DEAD_AFTER="1s")
            self.await_traffic(network, "e0")
            victim.send_signal(signal.SIGSTOP)
            for rank in survivors:
                self.assertIn("rank 3 is dead", rank.communicate(timeout=60)[1])
                self.assertEqual(rank.returncode, 1)


if __name__ == "__main__":
    unittest.main(verbosity=2)
