"""usage: random_jobs.py RAILWEAVE [--first N] [--count N] [--cache FOLDER]
The hybrid engine's error on jobs drawn at random, which nobody chose to suit it. A job's number is its seed.
Those from 2000 on are more varied, and those from 6000 on larger.
The cache keeps each scenario and its times as packets, which take nearly all of the benchmark's time."""
import argparse
import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from os import cpu_count
from pathlib import Path
from tempfile import TemporaryDirectory

from job_draws import FIRST_LARGE, LOSSY_SEEDS, draw_scenario, group_of
from scenarios import Outcome, Settings, run

ROOT = Path(__file__).resolve().parent.parent
NUDGE = {"switch_latency": "301ns"}  # 1 ns over the default. What that changes as packets is chance.


@dataclass(frozen=True)
class Case:
    group: str
    scenario: Settings
    packet_us: list[float]  # By job; 0 for one that stalled.
    nudged_us: list[float]  # Empty for a large job.
    flow_us: list[float]
    packet_cpu_s: float


def simulate(binary: str, scenario: Settings, engine: str) -> Outcome:
    """The control `aimd` is the example plug-in."""
    with TemporaryDirectory() as folder:
        arguments = ["--threads=1"]
        if scenario["network"].get("congestion") == "aimd":
            arguments += ["--plugin", f"{folder}/aimd.so"]
            subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}/include", "-o", arguments[-1],
                            ROOT / "examples/plugins/aimd.c"], check=True)
        return run(binary, {**scenario, "engine": engine}, *arguments)


def figure_of(job: Settings, settings: Settings) -> float:
    """Flows that keep arriving last as long as they are told to, so their slowdown is what counts."""
    return float(job["flow_slowdown"]["p99"] if settings.get("pattern") == "poisson" else job["time_us"] or 0)


def times_of(binary: str, scenario: Settings, engine: str, seeds: int) -> tuple[list[float], float]:
    """Each job's mean time, and the mean CPU seconds."""
    runs = [simulate(binary, {**scenario, "seed": seed + 1}, engine) for seed in range(seeds)]
    by_job = zip(*(map(figure_of, outcome.result["jobs"], scenario["jobs"]) for outcome in runs), strict=True)
    return [statistics.mean(times) for times in by_job], statistics.mean(outcome.cpu_s for outcome in runs)


def seeds_of(group: str) -> int:
    return LOSSY_SEEDS if group == "loss" else 1


def case_of(binary: str, number: int, cache: Path) -> Case:
    path = cache / f"{number}.json"
    if not path.exists():
        group = group_of(number)
        scenario = draw_scenario(number, lambda drawn: simulate(binary, drawn, "flow"))
        packet_us, cpu_s = times_of(binary, scenario, "packet", seeds_of(group))
        nudged: Settings = {**scenario, "fabric": {**scenario["fabric"], **NUDGE}}
        nudged_us = times_of(binary, nudged, "packet", seeds_of(group))[0] if number < FIRST_LARGE else []
        flow_us, _ = times_of(binary, scenario, "flow", seeds_of(group))
        path.write_text(json.dumps(asdict(Case(group, scenario, packet_us, nudged_us, flow_us, cpu_s))))
    return Case(**json.loads(path.read_text()))


def worst_error(times: list[float], exact: list[float]) -> float:
    """Of any job. One that stalls on only one engine is wholly wrong."""
    return max((time / right - 1 if right else float(time > 0) for time, right in zip(times, exact, strict=True)),
               key=abs)


def describe(scenario: Settings) -> str:
    jobs = " and ".join(job.get("collective") or job.get("pattern") or "step" for job in scenario["jobs"])
    return ", ".join([jobs, *(fault["kind"] for fault in scenario.get("faults", []))])


@dataclass(frozen=True)
class Row:
    group: str
    errors: list[float]  # Of the flow engine, the hybrid, and the nudged packet engine if it ran.
    saving: float  # The CPU time of packets over the hybrid's.


def compare(binary: str, number: int, cache: Path) -> Row:
    case = case_of(binary, number, cache)
    hybrid_us, cpu_s = times_of(binary, case.scenario, "hybrid", seeds_of(case.group))
    errors = [worst_error(times, case.packet_us) for times in (case.flow_us, hybrid_us, case.nudged_us) if times]
    row = Row(case.group, errors, case.packet_cpu_s / cpu_s)
    cells = [f"{error:+.1%}" for error in errors] + [""] * (3 - len(errors))
    print(f"| {number} | {describe(case.scenario)} | {' '.join(case.scenario['network'].values())} | "
          f"{' | '.join(cells)} | {row.saving:.1f} |", flush=True)
    return row


def summarise(rows: list[Row]) -> None:
    print("\n| Jobs | Count | Flow: median | over 6% | Hybrid: median | over 6% | largest | Chance: over 6% | largest "
          "| Median saving |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    for group in [*dict.fromkeys(row.group for row in rows), "all"]:
        own = [row for row in rows if group in (row.group, "all")]
        flow, hybrid, chance = ([abs(error) for row in own for error in row.errors[i:i + 1]] for i in range(3))
        misses = [sum(error > 0.06 for error in errors) for errors in (flow, hybrid, chance)]
        by_chance = f"{misses[2]} | {max(chance):.1%}" if chance else " | "
        print(f"| {group} | {len(own)} | {statistics.median(flow):.1%} | {misses[0]} | "
              f"{statistics.median(hybrid):.1%} | {misses[1]} | {max(hybrid):.1%} | {by_chance} | "
              f"{statistics.median(row.saving for row in own):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--first", type=int, default=600)  # Earlier jobs have guided changes to the engine.
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    print("| Number | Jobs | Network | Flow | Hybrid | Chance | Saving |\n|--:|---|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder, ThreadPoolExecutor(cpu_count()) as pool:
        cache = options.cache or Path(folder)
        cache.mkdir(exist_ok=True)
        summarise(list(pool.map(lambda number: compare(options.binary, number, cache),
                                range(options.first, options.first + options.count))))


if __name__ == "__main__":
    main()
