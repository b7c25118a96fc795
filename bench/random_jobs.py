"""usage: random_jobs.py RAILWEAVE [--first N] [--count N] [--cache FOLDER]
The hybrid engine's error on jobs drawn at random, which nobody chose to suit it. A job's number is its seed.
The cache keeps each scenario and its times as packets, which take nearly all of the benchmark's time."""
import argparse
import json
import random
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from os import cpu_count
from pathlib import Path
from tempfile import TemporaryDirectory

from scenarios import Settings, clos, run

NETWORKS: list[Settings] = [
    *({"stack": stack}
      for stack in ("roce", "hpn", "solar", "eflops", "spectrum-x", "gse", "uec", "infiniband", "mrc")),
    {"stack": "uec", "congestion": "swift"}]
# Each round of the stacks has one of these, in turn.
GROUPS = ("collective", "step", "tenants", "fault", "collective", "pattern", "tenants", "fault", "step", "loss")
PACKETS = 30e6
LOSSY_PACKETS = 12e6
# One run has a whole number of timeouts, so the reference is a mean. A few seeds give that only if timeouts are short.
LOSSY_SEEDS = 5
LOSSY_TIMEOUT = "2ms"
QUICK_STACKS = ("solar", "uec", "mrc")  # Their own timeouts are shorter still.
NUDGE = {"switch_latency": "301ns"}  # 1 ns over the default. What that changes as packets is chance.


@dataclass(frozen=True)
class Case:
    group: str
    scenario: Settings
    packet_us: list[float]  # By job; 0 for one that stalled.
    nudged_us: list[float]
    flow_us: list[float]
    packet_cpu_s: float


def draw_fabric(rng: random.Random) -> tuple[Settings, int]:
    """Also returns its GPUs."""
    gpu = rng.choice(["H100", "ideal"])
    if rng.random() < 0.5:
        hosts = rng.choice([8, 16])
        return {"topology": "spectrum-x", "gpu": gpu, **clos(hosts, 4, rng.choice([2, 4]))}, 8 * hosts
    hosts = rng.choice([32, 64, 128])
    return clos(hosts, 8, rng.choice([2, 4, 8]), gpu=gpu), hosts


def draw_collective(rng: random.Random, gpu: str, scale: float) -> Settings:
    name, algorithm = rng.choice([
        ("allreduce", "auto"), ("allgather", "auto"), ("reducescatter", "auto"), ("alltoall", "auto"),
        ("alltoall", "auto"), ("alltoallv", "auto"), ("allreduce", "tree"),
        ("allreduce", "halving-doubling" if gpu == "ideal" else "ring")])
    repeat = rng.choice([1, 1, 2, 4, 10, 40])
    return {"collective": name, "algorithm": algorithm, "size": int(scale * rng.uniform(0.5, 2) * 4096 / repeat) << 16,
            "repeat": repeat, "placement": rng.choice(["packed", "random"])}


def draw_step(rng: random.Random, gpus: int, scale: float) -> Settings:
    parallel = {"tensor": rng.choice([1, 2, 4]), "pipeline": rng.choice([1, 2, 4])}
    model = {"layers": 8, "hidden": 128 * max(round(16 * scale ** 0.5), 2), "heads": 16, "vocabulary": 8192,
             "sequence": rng.choice([1024, 2048, 4096])}
    if rng.random() < 0.4:
        parallel = {"pipeline": rng.choice([1, 2]), "expert": min(rng.choice([16, 32]), gpus // 2)}
        model.update(layers=4, ffn=1024, experts=32, top_k=2)
    return {"model": model, "parallel": parallel, "microbatches": rng.choice([1, 2, 4]),
            "sharding": rng.choice(["none", "zero1", "zero2", "fsdp"]), "tflops": rng.choice([400, 2000]),
            "placement": rng.choice(["packed", "random"])}


def draw_jobs(rng: random.Random, kind: str, gpu: str, gpus: int, scale: float) -> list[Settings]:
    if kind == "collective":
        return [draw_collective(rng, gpu, scale)]
    if kind == "step":
        return [draw_step(rng, gpus, scale)]
    if kind == "pattern":
        return [{"pattern": "permutation", "size": int(scale * 4096) << 16}]
    halves = rng.choice([[f"0-{gpus - 1}:2", f"1-{gpus - 1}:2"], [f"0-{gpus // 2 - 1}", f"{gpus // 2}-{gpus - 1}"]])
    jobs = [{**draw_collective(rng, gpu, scale), "gpus": half} for half in halves]
    return [{key: value for key, value in job.items() if key != "placement"} for job in jobs]


def draw_fault(rng: random.Random, group: str, time_us: float) -> Settings:
    link = {"link": ["leaf0", "spine0"]}
    if group == "loss":
        return {**link, "kind": "loss", "share": rng.choice([1e-4, 1e-3, 3e-3])}
    start = time_us * rng.uniform(0.1, 0.7)
    at, until = {"at": f"{start:.0f}us"}, {"until": f"{start + 0.2 * time_us:.0f}us"}
    return rng.choice([{**at, **link, "kind": "down"}, {**at, "switch": "spine0", "kind": "down"},
                       {**at, **until, **link, "kind": "down"}, {**at, **until, **link, "kind": "blackhole"},
                       {**at, **link, "kind": "slow", "rate": "100Gbps"}])


def draw_scenario(binary: str, number: int, group: str) -> Settings:
    """The same draws are repeated with other sizes, until the flow engine counts about the wanted packets."""
    scale, wanted = 1.0, LOSSY_PACKETS if group == "loss" else PACKETS
    network = NETWORKS[number % len(NETWORKS)]
    for _ in range(4):
        rng = random.Random(number)
        fabric, gpus = draw_fabric(rng)
        kind = rng.choice(["collective", "collective", "step", "tenants"]) if group in ("fault", "loss") else group
        scenario: Settings = {"fabric": fabric, "network": network,
                              "jobs": draw_jobs(rng, kind, fabric["gpu"], gpus, scale)}
        result = run(binary, {**scenario, "engine": "flow"}).result
        factor = wanted / result["packets"]["data"]
        if 0.8 < factor < 1.25:
            break
        scale *= factor
    if group in ("fault", "loss"):
        scenario["faults"] = [draw_fault(rng, group, result["time_us"])]
    if group == "loss" and network["stack"] not in QUICK_STACKS:
        scenario["network"] = {**network, "timeout": LOSSY_TIMEOUT}
    return scenario


def times_of(binary: str, scenario: Settings, engine: str, seeds: int) -> tuple[list[float], float]:
    """Each job's mean time, and the mean CPU seconds."""
    runs = [run(binary, {**scenario, "engine": engine, "seed": seed + 1}, "--threads=1") for seed in range(seeds)]
    by_job = zip(*([job["time_us"] or 0 for job in outcome.result["jobs"]] for outcome in runs), strict=True)
    return [statistics.mean(times) for times in by_job], statistics.mean(outcome.cpu_s for outcome in runs)


def seeds_of(group: str) -> int:
    return LOSSY_SEEDS if group == "loss" else 1


def case_of(binary: str, number: int, cache: Path) -> Case:
    path = cache / f"{number}.json"
    if not path.exists():
        group = GROUPS[number // len(NETWORKS) % len(GROUPS)]
        scenario = draw_scenario(binary, number, group)
        packet_us, cpu_s = times_of(binary, scenario, "packet", seeds_of(group))
        nudged: Settings = {**scenario, "fabric": {**scenario["fabric"], **NUDGE}}
        nudged_us, _ = times_of(binary, nudged, "packet", seeds_of(group))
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
    errors: list[float]  # Of the flow engine, the hybrid, and the nudged packet engine.
    saving: float  # The CPU time of packets over the hybrid's.


def compare(binary: str, number: int, cache: Path) -> Row:
    case = case_of(binary, number, cache)
    hybrid_us, cpu_s = times_of(binary, case.scenario, "hybrid", seeds_of(case.group))
    errors = [worst_error(times, case.packet_us) for times in (case.flow_us, hybrid_us, case.nudged_us)]
    row = Row(case.group, errors, case.packet_cpu_s / cpu_s)
    print(f"| {number} | {describe(case.scenario)} | {' '.join(case.scenario['network'].values())} | "
          f"{' | '.join(f'{error:+.1%}' for error in errors)} | {row.saving:.1f} |", flush=True)
    return row


def summarise(rows: list[Row]) -> None:
    print("\n| Jobs | Count | Flow: median | over 6% | Hybrid: median | over 6% | largest | Chance: over 6% | largest "
          "| Median saving |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    for group in [*dict.fromkeys(row.group for row in rows), "all"]:
        own = [row for row in rows if group in (row.group, "all")]
        flow, hybrid, chance = ([abs(row.errors[engine]) for row in own] for engine in range(3))
        misses = [sum(error > 0.06 for error in errors) for errors in (flow, hybrid, chance)]
        print(f"| {group} | {len(own)} | {statistics.median(flow):.1%} | {misses[0]} | "
              f"{statistics.median(hybrid):.1%} | {misses[1]} | {max(hybrid):.1%} | {misses[2]} | {max(chance):.1%} | "
              f"{statistics.median(row.saving for row in own):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--first", type=int, default=200)  # Earlier jobs have guided changes to the engine.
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
