"""usage: suspects.py RAILWEAVE [--trials N] [--noise SHARE] [--seed N] [--misses]

How often `explain SCENARIO FOLDER` finds a seeded fault, and how often it blames a part that has none.
Each trial simulates a cluster's tests with the fault in place, adds noise, and writes nccl-tests logs.
The simulated cluster hashes with another seed than the one that `explain` knows.
"""
import argparse
import collections
import itertools
import json
import math
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scenarios import Settings

SIZE = 2**30
MODEL_ERROR = 0.1  # All tests of a trial are off their prediction by up to this share.
HOST_NOISE = 0.01  # Each host has a lasting speed of its own.
DISTANCE_ERROR = 0.03  # Tests that cross the spines are slower than the model says by up to this share.
OUTLIERS = 0.01  # This share of the tests meets other traffic, and takes 1.2 to 2 times as long.
LEAST_EFFECT = 1.2  # A fault that slows no test by this factor is not counted: nothing shows it.
HOSTS, HOSTS_PER_LEAF = 16, 4

Group = tuple[int, ...]
Part = tuple[str, str]


@dataclass(frozen=True)
class Cluster:
    name: str
    stack: str
    fabric: Settings

    def scenario(self) -> Settings:
        return {"fabric": {"hosts": HOSTS, "hosts_per_leaf": HOSTS_PER_LEAF, **self.fabric},
                "network": {"stack": self.stack}}


CLUSTERS = [
    Cluster("8 rails, adaptive routing", "spectrum-x", {"topology": "spectrum-x", "spines": 4}),
    Cluster("4 rails, 2 planes", "hpn", {"topology": "hpn", "gpus_per_host": 4, "spines": 2}),
    Cluster("No rails, sprayed", "uec", {"gpus_per_host": 4, "spines": 4, "links_per_spine": 4}),
    Cluster("No rails, ECMP", "roce", {"gpus_per_host": 4, "spines": 4, "links_per_spine": 4}),
]


def rounds(rng: random.Random, count: int, size: int) -> list[Group]:
    """In each round, the hosts are dealt into groups at random."""
    orders = [rng.sample(range(HOSTS), HOSTS) for _ in range(count)]
    return [tuple(sorted(order[i:i + size])) for order in orders for i in range(0, HOSTS, size)]


SCHEDULES: dict[str, Callable[[random.Random], list[Group]]] = {
    "All 120 pairs": lambda rng: list(itertools.combinations(range(HOSTS), 2)),
    "4 rounds of pairs": lambda rng: rounds(rng, 4, 2),
    "6 rounds of fours": lambda rng: rounds(rng, 6, 4),
}
FAULTS = ["A host", "A host's cable", "A leaf", "A spine", "An uplink", "Two hosts"]


def railweave(binary: str, *arguments: str | Path) -> Any:
    done = subprocess.run([binary, *arguments, "--json"], capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


@dataclass
class Site:
    """A cluster, with its cables as `plan` lists them."""
    binary: str
    cluster: Cluster
    folder: Path
    cables: list[list[str]] = field(default_factory=list)
    gpus: int = 0

    def __post_init__(self) -> None:
        (self.folder / "design.json").write_text(json.dumps(self.cluster.scenario()))
        self.gpus = railweave(self.binary, "plan", self.folder / "design.json", "--out", self.folder)["gpus"] // HOSTS
        self.cables = [line.split(",")[1:6] for line in (self.folder / "cables.csv").read_text().splitlines()[1:]]

    def slow_cable(self, cable: list[str], share: float) -> tuple[Settings, Part]:
        device, port, far, _, gbps = cable
        is_host = device.startswith("host")
        end = f"gpu{int(device[4:]) * self.gpus + int(port[3:port.index('p')])}" if is_host else device
        return ({"kind": "slow", "link": [end, far], "rate": f"{float(gbps) * share:.0f}Gbps"},
                ("link", f"{device}/{port} - {far}" if is_host else f"{device} - {far}"))

    def seed(self, kind: str, rng: random.Random) -> tuple[list[Settings], list[Part]]:
        """The scenario's faults, and the parts to be found."""
        if kind in ("A host", "Two hosts"):
            shares = {f"host{n}": rng.uniform(0.25, 0.75) for n in rng.sample(range(HOSTS), 1 + (kind != "A host"))}
            return ([self.slow_cable(c, shares[c[0]])[0] for c in self.cables if c[0] in shares],
                    [("host", name) for name in shares])
        at_host = kind in ("A host's cable", "A leaf")
        cable = rng.choice([c for c in self.cables if c[0].startswith("host") == at_host])
        # One pair loads each spine lightly, so only a grave fault there can slow it.
        fault, part = self.slow_cable(cable, rng.uniform(0.25, 0.75) if at_host else rng.uniform(0.025, 0.25))
        if kind in ("A leaf", "A spine"):
            return [{"kind": "slow", "switch": cable[2], "rate": fault["rate"]}], [("switch", cable[2])]
        return [fault], [part]

    def times(self, groups: list[Group], faults: list[Settings], seed: int) -> list[float]:
        """The tests run one after another."""
        jobs = [{"collective": "allgather", "size": SIZE, "algorithm": "nccl", "start": f"{i}s",
                 "gpus": [f"{h * self.gpus}-{(h + 1) * self.gpus - 1}" for h in group]}
                for i, group in enumerate(groups)]
        path = self.folder / "real.json"
        path.write_text(json.dumps({**self.cluster.scenario(), "engine": "flow", "seed": seed, "jobs": jobs,
                                    "faults": faults}))
        return [job["time_us"] for job in railweave(self.binary, "run", path)["jobs"]]

    def log(self, group: Group, us: float) -> str:
        ranks = len(group) * self.gpus
        lines = ["# Collective test starting: all_gather_perf", "# Using devices"]
        lines += [f"#  Rank {r} Group 0 Pid 9 on host{group[r // self.gpus]} device {r % self.gpus} [0x18] NVIDIA H100"
                  for r in range(ranks)]
        algbw = SIZE / us / 1e3
        lines.append(f"{SIZE} {SIZE // 4 // ranks} float none -1 {us:.1f} {algbw:.2f} {algbw * (1 - 1 / ranks):.2f} 0")
        return "\n".join([*lines, "# Avg bus bandwidth : 0\n"])

    def explain(self, groups: list[Group], times: list[float], noise: float, rng: random.Random) -> Any:
        bias, distance = 1 + rng.uniform(-MODEL_ERROR, MODEL_ERROR), 1 + rng.uniform(0, DISTANCE_ERROR)
        speeds = [math.exp(rng.gauss(0, HOST_NOISE)) for _ in range(HOSTS)]
        with tempfile.TemporaryDirectory() as logs:
            for i, (group, us) in enumerate(zip(groups, times)):
                us *= bias * max(speeds[h] for h in group) * math.exp(rng.gauss(0, noise))
                us *= distance if len({h // HOSTS_PER_LEAF for h in group}) > 1 else 1
                us *= rng.uniform(1.2, 2) if rng.random() < OUTLIERS else 1
                Path(logs, f"{i}.log").write_text(self.log(group, us))
            return railweave(self.binary, "explain", self.folder / "design.json", logs)


def causes_of(result: Any) -> list[list[Part]]:
    """For each cause, its suspect and then those that the logs cannot tell from it."""
    firsts: dict[int, Any] = {}
    for suspect in result["suspects"]:
        firsts.setdefault(suspect["cause"], suspect)
    return [[(p["kind"], p["name"]) for p in [s, *s["alternatives"]]] for s in firsts.values()]


@dataclass
class Score:
    trials: int = 0
    hits: int = 0  # Each seeded part is a suspect, or is given as one's alternative.
    firsts: int = 0  # Each is itself a suspect.
    alarms: int = 0  # Some cause has no seeded part.
    ties: list[int] = field(default_factory=list)

    def add(self, causes: list[list[Part]], seeded: list[Part]) -> None:
        self.trials += 1
        self.hits += all(any(part in cause for cause in causes) for part in seeded)
        self.firsts += all(any(part == cause[0] for cause in causes) for part in seeded)
        self.alarms += any(not set(cause) & set(seeded) for cause in causes)
        self.ties += [len(cause) for cause in causes if set(cause) & set(seeded)]


def print_scores(heading: str, faulty: dict[str, Score], healthy: dict[str, Score]) -> None:
    print(f"\n| {heading} | Trials | Found | Named first | Parts in a tie | A false suspect too |"
          + (" Healthy trials | False alarms |" if healthy else ""))
    print("|---|--:|--:|--:|--:|--:|" + ("--:|--:|" if healthy else ""))
    for name, s in faulty.items():
        print(f"| {name} | {s.trials} | {s.hits / s.trials:.0%} | {s.firsts / s.trials:.0%} | "
              f"{statistics.median(s.ties or [0]):g} | {s.alarms / s.trials:.0%} |"
              + (f" {healthy[name].trials} | {healthy[name].alarms / healthy[name].trials:.1%} |" if healthy else ""))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--trials", type=int, default=8, help="of each fault, cluster and schedule")
    parser.add_argument("--noise", type=float, default=0.02, help="the standard deviation of each test's time")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--misses", action="store_true", help="print each trial that went wrong")
    options = parser.parse_args()
    faulty: list[dict[str, Score]] = [collections.defaultdict(Score) for _ in range(3)]
    healthy: list[dict[str, Score]] = [collections.defaultdict(Score) for _ in range(2)]
    unseen = 0
    for cluster, schedule in itertools.product(CLUSTERS, SCHEDULES):
        with tempfile.TemporaryDirectory() as folder:
            site = Site(options.binary, cluster, Path(folder))
            for trial in range(options.trials):
                rng = random.Random(f"{options.seed} {cluster.name} {schedule} {trial}")
                groups, seed = SCHEDULES[schedule](rng), rng.randrange(100, 10**6)
                sound = site.times(groups, [], seed)
                for kind in [None, None, None, *FAULTS]:
                    faults, seeded = site.seed(kind, rng) if kind else ([], [])
                    times = site.times(groups, faults, seed) if kind else sound
                    if kind and all(us < LEAST_EFFECT * base for us, base in zip(times, sound)):
                        unseen += 1
                        continue
                    causes = causes_of(site.explain(groups, times, options.noise, rng))
                    for table, row in zip(faulty if kind else healthy, (cluster.name, schedule, str(kind))):
                        table[row].add(causes, seeded)
                    alone = Score()
                    alone.add(causes, seeded)
                    if options.misses and (alone.alarms or not alone.hits):
                        print(cluster.name, schedule, trial, faults[:1], seeded, [c[:3] for c in causes], sep="; ")
    print_scores("Fault", {kind: faulty[2][kind] for kind in FAULTS if kind in faulty[2]}, {})
    print_scores("Cluster", faulty[0], healthy[0])
    print_scores("Tests", faulty[1], healthy[1])
    print(f"\n{unseen} seeded faults slowed no test by {LEAST_EFFECT - 1:.0%}, and are not counted.")


if __name__ == "__main__":
    main()
