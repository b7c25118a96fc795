"""usage: live_training.py RAILWEAVE    A step of PyTorch's DDP and FSDP2 between two namespaces, on the live library
and on Gloo. It needs root."""
from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from live_network import GIGABIT, obstacle, two_hosts
from pytorch import MISSING, find_python

BENCH = Path(__file__).resolve().parent
PATIENCE = 600
# By default glibc returns each large tensor to the kernel, and page faults then take much of a step on any backend.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def measure(python: str, binary: str, cables: int, mbps: int) -> Any:
    """Each trainer's step on each backend, in milliseconds."""
    with two_hosts(cables, mbps) as network:
        interfaces = ",".join(f"e{cable}" for cable in range(cables))
        ranks = network.start([python, "-B", str(BENCH / "live_peers/training.py"), interfaces], per_host=1,
                              PYTHONPATH=str(BENCH.parent / "python"),
                              RAILWEAVE_LIBRARY=str(Path(binary).resolve().with_name("librailweave.so")),
                              **KEEP_MEMORY)
        outputs = [rank.communicate(timeout=PATIENCE) for rank in ranks]
        if any(rank.returncode for rank in ranks):
            sys.exit("".join(errors for _, errors in outputs))
    return json.loads(outputs[0][0].splitlines()[-1])


def main(binary: str) -> None:
    python = find_python()
    if (reason := obstacle()) or not python:
        print(f"The benchmark of training steps is skipped: it {reason or MISSING}.")
        return
    print("| Unshaped link, ms a step | No network | railweave | Gloo | railweave over Gloo | Target |")
    print("|---|--:|--:|--:|--:|--:|")
    for trainer, ms in measure(python, binary, 1, 0).items():
        print(f"| {trainer} | {ms['no network']:.0f} | {ms['railweave']:.0f} | {ms['gloo']:.0f} | "
              f"{ms['railweave'] / ms['gloo']:.2f} | 1 or less |", flush=True)
    print("\n| Two 1 Gb/s links, ms of traffic | railweave | Gloo | railweave over Gloo | Target | "
          "Gloo given both links | railweave over that |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for trainer, ms in measure(python, binary, 2, GIGABIT).items():
        ours, gloo, both = (ms[backend] - ms["no network"] for backend in ("railweave", "gloo", "gloo on all"))
        print(f"| {trainer} | {ours:.0f} | {gloo:.0f} | {ours / gloo:.2f} | 0.6 or less | {both:.0f} | "
              f"{ours / both:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
