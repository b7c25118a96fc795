"""What the tests of plan, verify and lab share. RAILWEAVE names the binary."""
import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.path.abspath(os.environ["RAILWEAVE"])
SANITIZED = bool(os.environ.get("RAILWEAVE_SANITIZE"))
# Two rails and two planes: 8 leaves, 4 spines, 16 cables to hosts and 16 to spines.
SMALL = {"topology": "hpn", "hosts": 4, "gpus_per_host": 2, "hosts_per_leaf": 2, "spines": 2}


def custom(*links):
    return {"topology": "custom", "links": links}


def random_design(draw):
    per_leaf, ports = draw.randint(1, 4), draw.randint(1, 2)
    clos = {"hosts": draw.randint(2, 12), "gpus_per_host": draw.choice([1, 2, 4]), "hosts_per_leaf": per_leaf,
            "ports_per_nic": ports, "planes": draw.choice([1, ports]), "rails": draw.random() < 0.5,
            "spines": draw.randint(1, 3), "links_per_spine": draw.randint(1, 2)}
    switches = draw.randint(1, 5)
    graph = custom(*[[f"gpu{i}", f"s{draw.randrange(switches)}"] for i in range(draw.randint(2, 6))],
                   *[[f"s{i}", f"s{draw.randrange(i)}"] for i in range(1, switches)])
    fabric = draw.choice([clos, clos, {**clos, "hosts_per_pod": 2 * per_leaf, "spine_uplinks": 2, "cores": 2}, graph,
                          {"topology": "bigraph", "hosts": 8, "switches_per_side": 2},
                          {"file": str(ROOT / "examples/fat-tree-16.topo")}])
    return fabric, {"backup_hosts": draw.randint(0, 2), "frontend": draw.random() < 0.5, "bond": draw.random() < 0.5,
                    "rack": {"units": draw.randint(4, 48)}}


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.out = self.dir / "out"

    def railweave(self, *args, status=0, **options):
        done = subprocess.run([BINARY, *args], capture_output=True, text=True, timeout=200,
                              **{"cwd": self.dir, **options})
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def describe(self, fabric, **sections):
        (self.dir / "s.yaml").write_text(json.dumps({"fabric": fabric, **sections}, indent=1))

    def figures(self, fabric, *args, **sections):
        self.describe(fabric, **sections)
        return json.loads(self.railweave("plan", "s.yaml", "--json", *args).stdout)

    def plan(self, fabric, **sections):
        return self.figures(fabric, "--out", "out", **sections)

    def refusal(self, fabric, **sections):
        self.describe(fabric, **sections)
        return self.railweave("plan", "s.yaml", status=2).stderr

    def rows(self, name):
        with open(self.out / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def cables(self):
        return [((c["a_device"], c["a_port"]), (c["b_device"], c["b_port"])) for c in self.rows("cables.csv")]
