"""usage: scale.py RAILWEAVE    What a packet costs as the fabric, the threads and the ranks grow."""
import os
import shutil
import sys

from scenarios import Outcome, Settings, clos, run

TURNS = 3
TWO_RANKS = ("mpirun", *(["--allow-run-as-root"] if os.geteuid() == 0 else []), "--oversubscribe", "-n", "2")


def permutation(radix: int, size: int) -> Settings:
    half = radix // 2
    return {"fabric": clos(radix * half * half, half, half, hosts_per_pod=half * half, cores=half * half,
                           latency="500ns", gpu="ideal"),
            "network": {"stack": "uec"}, "jobs": [{"pattern": "permutation", "size": size}], "engine": "packet"}


def row(name: str, runs: list[Outcome]) -> None:
    best = min(runs, key=lambda outcome: outcome.wall_s)
    print(f"| {name} | {best.result['packets']['data']:,} | {best.wall_s:.1f} | {best.peak_mb:.0f} |", flush=True)


def time_a_meeting(binary: str, launcher: tuple[str, ...]) -> None:
    """One flow keeps a window of 500 ns always busy, and has next to no other work."""
    scenario = {"fabric": {"hosts": 2, "gpu": "ideal"}, "jobs": [{"flows": [{"from": 0, "to": 1, "size": "20GB"}]}],
                "engine": "packet"}
    alone, split = (min(run(binary, scenario, launcher=way).wall_s for _ in range(TURNS)) for way in ((), launcher))
    windows = 20e9 * 4178 / 4096 * 8 / 400e9 / 500e-9
    print(f"\nTwo ranks add {(split - alone) / windows * 1e6:.1f} us to each window.")


def main(binary: str) -> None:
    middle = permutation(32, 2_000_000)
    cases: dict[str, tuple[Settings, str, tuple[str, ...]]] = {
        "1,024 hosts": (permutation(16, 22_781_250), "1", ()),
        "1,024 hosts, two threads": (permutation(16, 22_781_250), "2", ()),
        "11,664 hosts": (permutation(36, 2_000_000), "1", ()),
        "8,192 hosts": (middle, "1", ()),
        "8,192 hosts, two threads": (middle, "2", ())}
    if shutil.which("mpirun"):
        cases["8,192 hosts, two ranks"] = (middle, "1", TWO_RANKS)
    turns = [[run(binary, scenario, "--threads", threads, launcher=launcher)
              for scenario, threads, launcher in cases.values()] for _ in range(TURNS)]
    print("\n| Permutation on | Packets | Seconds | MB of the largest process |\n|---|--:|--:|--:|")
    for name, runs in zip(cases, zip(*turns)):
        row(name, list(runs))
    site = {"fabric": {"topology": "hpn", "hosts": 15360, "gpu": "ideal"}, "network": {"stack": "uec"},
            "engine": "packet", "jobs": [{"pattern": "shift", "distance": 1024, "size": "1MB"}]}
    row("Eight HPN pods, 1 MB to the next segment", [run(binary, site, "--threads", "1")])
    if shutil.which("mpirun"):
        time_a_meeting(binary, TWO_RANKS)


if __name__ == "__main__":
    main(sys.argv[1])
