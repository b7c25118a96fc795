"""usage: live_mechanisms.py RAILWEAVE [WORD]    Runs one scenario in the simulator and in a lab, under several balances
and congestion controls, with and without a fault. WORD picks the mechanisms whose names hold it.
It needs root and FRR."""
from __future__ import annotations

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from live_network import call, obstacle

SCENARIO = str(Path(__file__).with_suffix(".yaml"))
SIZE, OPERATIONS, PATHS = "16M", 6, 32  # As in the scenario.
RUNS = 5  # Each draws other source ports, as each seed does.
FAULT_AT = 0.7  # Seconds into the job, which takes 2.0 at the least.
MECHANISMS = [("soonest", "swift"), ("latency", "swift"), ("reps", "nscc"), ("bitmap", "nscc")]
FAULTS = {"none": "", "spine down": "down", "spine drops all": "blackhole"}


class Lab:
    def __init__(self, binary: str) -> None:
        self.binary = binary

    def __call__(self, action: str, *arguments: str) -> str:
        return call(self.binary, "lab", action, SCENARIO, *arguments)

    def on(self, device: str, command: str) -> str:
        return self("exec", "--on", device, "--", *command.split())

    def await_routes(self) -> None:
        """Each leaf has a route to the other's hosts by all four spines."""
        deadline = time.monotonic() + 60
        while any(self.on(leaf, "ip route show").count("nexthop") < 8 for leaf in ("leaf0", "leaf1")):
            if time.monotonic() > deadline:
                raise RuntimeError("the lab's routes did not come back")
            time.sleep(0.2)

    @contextmanager
    def fault(self, kind: str) -> Iterator[None]:
        """A spine that stops forwarding keeps its BGP sessions, so routes never learn of it."""
        if kind == "down":
            self("fail", "spine0")
        elif kind:
            self.on("spine0", "sysctl -w net.ipv4.ip_forward=0")
        yield
        if kind == "down":
            self("repair", "spine0")
            self.await_routes()
        elif kind:
            self.on("spine0", "sysctl -w net.ipv4.ip_forward=1")

    def measure(self, balance: str, congestion: str, fault: str) -> float:
        """The mean time of an operation, in milliseconds."""
        argv = [self.binary, "lab", "exec", SCENARIO, "--", self.binary, "bench", "allreduce", "-b", SIZE, "-e", SIZE,
                "-n", str(OPERATIONS), "-w", "0", "--json"]
        choice = {"RAILWEAVE_BALANCE": balance, "RAILWEAVE_CONGESTION": congestion, "RAILWEAVE_PATHS": str(PATHS)}
        with subprocess.Popen(argv, env={**os.environ, **choice}, stdout=subprocess.PIPE, text=True) as job:
            time.sleep(FAULT_AT)
            with self.fault(fault):
                result = json.loads(job.communicate()[0])
        row = result["rows"][0]
        if (result["balance"], result["congestion"], row["wrong"]) != (balance, congestion, 0):
            raise RuntimeError(f"the lab's job went wrong: {result}")
        return float(row["time_us"]) / 1e3


def simulate(binary: str, balance: str, congestion: str, fault: str, seed: int) -> float:
    """The mean time of an operation, in milliseconds; infinite if the job never ends."""
    settings = [f"network.balance={balance}", f"network.congestion={congestion}"]
    settings += ["network.swift.target=2.5ms"] if congestion == "swift" else []
    settings += [f"faults=[{{switch: spine0, kind: {fault}, at: {FAULT_AT}s}}]"] if fault else []
    argv = [binary, "run", SCENARIO, "--json", "--seed", str(seed), *(f"--set={setting}" for setting in settings)]
    done = subprocess.run(argv, stdout=subprocess.PIPE, text=True)
    return math.inf if done.returncode == 1 else float(json.loads(done.stdout)["time_us"]) / 1e3 / OPERATIONS


def spread(times: list[float]) -> str:
    if min(times) == math.inf:
        return "never ends"
    return f"{statistics.median(times):.0f} ({min(times):.0f} to {max(times):.0f})"


def main(binary: str, word: str = "") -> None:
    if reason := obstacle() or (None if shutil.which("vtysh") else "needs FRR"):
        print(f"The mechanisms' benchmark is skipped: it {reason}.")
        return
    lab = Lab(os.path.abspath(binary))
    lab("up")
    try:
        print("| Balance, congestion | Fault | Simulated, ms | Lab, ms | Simulated over lab |\n|---|---|--:|--:|--:|")
        for balance, congestion in (pair for pair in MECHANISMS if word in " ".join(pair)):
            for name, fault in FAULTS.items():
                real = [lab.measure(balance, congestion, fault) for _ in range(RUNS)]
                simulated = [simulate(binary, balance, congestion, fault, seed) for seed in range(1, RUNS + 1)]
                ratio = statistics.median(simulated) / statistics.median(real)
                print(f"| `{balance}`, `{congestion}` | {name} | {spread(simulated)} | {spread(real)} | "
                      f"{'-' if math.isinf(ratio) else format(ratio, '.2f')} |", flush=True)
    finally:
        lab("down")


if __name__ == "__main__":
    main(*sys.argv[1:])
