"""The NCCL plug-in between hosts, which are network namespaces. Without root these tests skip.

bench/nccl_net.py plays NCCL with declarations of its own, and checks every byte."""
import os
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from live_network import equal_cost_paths, obstacle, two_hosts  # noqa: E402
from nccl_net import CHANNELS, CHUNK, run  # noqa: E402

BINARY = os.environ.get("RAILWEAVE", "build/railweave")
OBSTACLE = "Python cannot load a sanitized library" if os.environ.get("RAILWEAVE_SANITIZE") else obstacle()
COUNT = 8


def sent_share(network, node, port):
    """Of all that a host has to send."""
    return int(network.on(node, f"cat /sys/class/net/{port}/statistics/tx_bytes")) / (COUNT * CHANNELS * CHUNK)


@unittest.skipIf(OBSTACLE, OBSTACLE or "")
class Namespaces(unittest.TestCase):
    def test_one_device_has_the_rate_of_both_cables_and_uses_both(self):
        for address in ("10.77.{}.{}/24", "fd77:{}::{}/64"):
            with two_hosts(2, 200, address=address) as network:
                self.assertEqual(run(network, BINARY, COUNT)["speed_Mbps"], 400)
                for port in ("e0", "e1"):
                    self.assertGreater(sent_share(network, "a", port), 0.2)

    def test_a_cable_may_become_a_black_hole_in_a_transfer(self):
        with two_hosts(2, 100) as network:
            network.filter("iifname e0 quota over 1 mbytes drop")
            run(network, BINARY, COUNT)
            self.assertGreater(sent_share(network, "a", "e1"), 0.5)

    def test_connections_are_made_though_the_first_cable_is_dead(self):
        with two_hosts(2) as network:
            network.filter("iifname e0 drop")
            run(network, BINARY, COUNT)
            self.assertGreater(sent_share(network, "a", "e1"), 1)

    def test_connections_are_made_though_most_equal_cost_paths_are_dead(self):
        with equal_cost_paths(3) as network:
            network.on("r1", "nft add table inet f ; add chain inet f c { type filter hook forward priority 0 ; } ; "
                             "add rule inet f c iifname { p0 , p1 } drop")
            run(network, BINARY, COUNT)
            self.assertGreater(sent_share(network, "r0", "p2"), 1)

    def test_losing_every_cable_is_a_system_error(self):
        with two_hosts(2, 100) as network, self.assertRaisesRegex(subprocess.SubprocessError, "gave 2"):
            network.filter("quota over 2 mbytes drop")
            run(network, BINARY, COUNT, RAILWEAVE_DEAD_AFTER="500ms")


if __name__ == "__main__":
    unittest.main(verbosity=2)
