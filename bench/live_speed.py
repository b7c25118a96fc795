"""usage: live_speed.py RAILWEAVE [WORD]    The live library's all-reduce between two namespaces, in turns with Gloo and
Open MPI, and beside the simulator. WORD picks the cases whose names hold it. It needs root."""
from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from live_network import GIGABIT, Network, call, equal_cost_paths, obstacle, two_hosts
from pytorch import find_python

PEERS = Path(__file__).with_name("live_peers")
TURNS, SECONDS, PATIENCE = 3, 2, 60
LARGE, MEDIUM, SMALL = 16 << 20, 1 << 20, 8
# With an MTU of 9,000: the payload, and the rest of an Ethernet frame as the shaper counts it.
PAYLOAD, HEADER = 8896, 114


@contextmanager
def lossy(percent: int) -> Iterator[Network]:
    with two_hosts(2, GIGABIT) as network:
        network.filter(f"numgen random mod 100 lt {percent} drop")
        yield network


def two_cables(percent: int) -> dict[str, Any]:
    faults = [{"link": ["gpu0", f"leaf{cable}"], "kind": "loss", "share": f"{percent}%"} for cable in (0, 1)]
    links = [[f"gpu{host}", f"leaf{cable}", "1Gbps", "5us"] for host in (0, 1) for cable in (0, 1)]
    return {"fabric": {"topology": "custom", "links": links, "gpu": "ideal"}, "faults": faults if percent else []}


def four_paths() -> dict[str, Any]:
    links = [["gpu0", "r0", "40Gbps", "5us"], ["gpu1", "r1", "40Gbps", "5us"], *[["r0", "r1", "250Mbps", "5us"]] * 4]
    return {"fabric": {"topology": "custom", "links": links, "gpu": "ideal"}}


@dataclass
class Shaped:
    name: str
    network: Callable[[], AbstractContextManager[Network]]
    mbps: int
    target: float
    scenario: dict[str, Any]


SHAPED = [
    Shaped("two 1 Gb/s links", lambda: two_hosts(2, GIGABIT), 2000, 0.90, two_cables(0)),
    Shaped("four 250 Mb/s ECMP paths", lambda: equal_cost_paths(4, 250), 1000, 0.90, four_paths()),
    Shaped("two links, 1% loss", lambda: lossy(1), 2000, 0.85, two_cables(1)),
    Shaped("two links, 5% loss", lambda: lossy(5), 2000, 0.70, two_cables(5)),
]


def output_of(processes: list[subprocess.Popen[str]]) -> str:
    """The first process's output, or nothing if any fails or hangs."""
    try:
        outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    except subprocess.TimeoutExpired:
        for process in processes:
            process.terminate()
        return ""
    for process, (_, errors) in zip(processes, outputs):
        if process.returncode:
            print(errors or "", file=sys.stderr)
            return ""
    return outputs[0][0]


class Contestants:
    """Each gives the mean time of an operation in microseconds, or infinity if it cannot."""

    def __init__(self, binary: str, folder: str) -> None:
        self.binary, self.folder = binary, folder
        self.python = find_python()
        self.mpi_program = f"{folder}/mpi" if shutil.which("mpicc") else ""
        if self.mpi_program:
            call("mpicc", "-O3", str(PEERS / "mpi.c"), "-o", self.mpi_program)

    def start(self, network: Network, size: int, **environment: str) -> list[subprocess.Popen[str]]:
        return network.start([self.binary, "bench", "allreduce", "-b", str(size), "-e", str(size), "-w", "3", "--json",
                              "--duration", f"{SECONDS}s"], per_host=1, **environment)

    def railweave(self, network: Network, size: int, **environment: str) -> float:
        return float(json.loads(output_of(self.start(network, size, **environment)))["rows"][0]["time_us"])

    def unencrypted(self, network: Network, size: int) -> float:
        return self.railweave(network, size, RAILWEAVE_ENCRYPT="0")

    def gloo(self, network: Network, size: int) -> float:
        if not self.python:
            return float("inf")
        ports = ",".join(port for node, port in network.ports if node == "a")
        ranks = network.start([self.python, str(PEERS / "gloo.py"), str(size), str(SECONDS)], GLOO_SOCKET_IFNAME=ports)
        return float(output_of(ranks) or "inf")

    def mpi(self, network: Network, size: int) -> float:
        """mpirun starts its daemon on the other host through an agent that enters the namespace."""
        if not self.mpi_program:
            return float("inf")
        agent = Path(self.folder, "agent")
        enter = " ".join(network.within("b"))
        agent.write_text(f'#!/bin/sh\nshift\nexec {enter} unshare --uts sh -c "hostname b; $*"\n')
        agent.chmod(0o700)
        other = network.on("b", "ip -4 -brief addr show e0").split()[2].split("/")[0]
        argv = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--mca", "plm_rsh_agent", str(agent), "--mca",
                "pml", "ob1", "--mca", "btl", "tcp,self", "--host", f"localhost,{other}", self.mpi_program, str(size),
                str(SECONDS)]
        return float(output_of([network.spawn([*network.within("a"), *argv], {})]) or "inf")

    def simulate(self, case: Shaped) -> float:
        """The shaper queues 5 ms and its burst, and marks nothing. The GPU is ideal, since no NCCL runs here."""
        queue = case.mbps // (2 if case.mbps > GIGABIT else 4) * 625 + (128 << 10)
        network = {"stack": "solar", "balance": "soonest", "congestion": "swift", "mtu": PAYLOAD, "header": HEADER,
                   "swift": {"target": "2.5ms"}, "timeout": "1s", "queue": queue, "ecn": [queue - 1, queue]}
        job = {"collective": "allreduce", "size": LARGE, "algorithm": "ring", "repeat": 10}
        path = Path(self.folder, "scenario.yaml")
        path.write_text(json.dumps({"engine": "packet", **case.scenario, "network": network, "jobs": [job]}))
        output = output_of([subprocess.Popen([self.binary, "run", path, "--json"], stdout=subprocess.PIPE, text=True)])
        return float(json.loads(output)["time_us"]) / 10 if output else float("inf")


def in_turns(network: Network, size: int, *contestants: Callable[[Network, int], float]) -> list[float]:
    """Each one's best, as other work on the machine only ever slows a run."""
    return [min(times) for times in zip(*[[run(network, size) for run in contestants] for _ in range(TURNS)])]


def cell(value: float, form: str) -> str:
    return format(value, form) if 0 < value < float("inf") else "-"


def compare_shaped(runs: Contestants, word: str) -> None:
    print("| Share of the links' rate | Target | railweave | Gloo | Open MPI | Simulated | Simulated time, over real |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in (case for case in SHAPED if word in case.name):
        with case.network() as network:
            times = [*in_turns(network, LARGE, runs.railweave, runs.gloo, runs.mpi), runs.simulate(case)]
        shares = " | ".join(cell(LARGE * 8 / case.mbps / time_us, ".1%") for time_us in times)
        print(f"| {case.name} | {case.target:.0%} | {shares} | {cell(times[3] / times[0], '.2f')} |", flush=True)


def compare_unshaped(runs: Contestants) -> None:
    print("\n| Unshaped link | railweave | unencrypted | Gloo | Open MPI | railweave over Gloo | Target |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with two_hosts(1) as network:
        contestants = (runs.railweave, runs.unencrypted, runs.gloo, runs.mpi)
        rates = [LARGE / time_us / 1e3 for time_us in in_turns(network, LARGE, *contestants)]
        ratio = cell(rates[0] / rates[2], ".2f") if rates[2] else "-"
        print(f"| 16 MiB, GB/s | {' | '.join(cell(rate, '.2f') for rate in rates)} | {ratio} | 1 or more |", flush=True)
        times = in_turns(network, SMALL, *contestants)
        print(f"| 8 bytes, us | {' | '.join(cell(time_us, '.1f') for time_us in times)} | "
              f"{cell(times[0] / times[2], '.2f')} | 0.33 or less |")


def fault_cost(runs: Contestants, fault: Callable[[Network], object]) -> float:
    """The slowest operation in milliseconds, less the time that one takes on the cable that is left."""
    with two_hosts(2, GIGABIT) as network:
        ranks = runs.start(network, MEDIUM)  # A longer operation would hide the pause.
        time.sleep(0.6 * SECONDS)
        fault(network)
        slowest_us = float(json.loads(output_of(ranks))["rows"][0]["max_time_us"])
    return (slowest_us - MEDIUM * (1 + HEADER / PAYLOAD) * 8 / GIGABIT) / 1e3


def compare_faults(runs: Contestants) -> None:
    faults: dict[str, Callable[[Network], object]] = {
        "black hole": lambda network: network.filter("iifname e1 drop"),
        "the rendezvous link goes down": lambda network: network.on("a", "ip link set e0 down")}
    print("\n| Fault on one of two links | Median cost, ms | Largest | Target |\n|---|--:|--:|--:|")
    for name, fault in faults.items():
        costs = [fault_cost(runs, fault) for _ in range(2 * TURNS + 1)]
        print(f"| {name} | {statistics.median(costs):.0f} | {max(costs):.0f} | under 50 |", flush=True)


def main(binary: str, word: str = "") -> None:
    if reason := obstacle():
        print(f"The live benchmark is skipped: it {reason}.")
        return
    with tempfile.TemporaryDirectory() as folder:
        runs = Contestants(os.path.abspath(binary), folder)
        compare_shaped(runs, word)
        if word in "unshaped":
            compare_unshaped(runs)
        if word in "faults":
            compare_faults(runs)


if __name__ == "__main__":
    main(*sys.argv[1:])
