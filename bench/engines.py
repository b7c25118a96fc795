"""usage: engines.py RAILWEAVE [--large]    The flow and hybrid engines' times beside the packet engine's.
--large runs jobs for which `auto` takes the hybrid engine instead, and takes over an hour.
Most cases have the ideal GPU, so that no library's delays, which the engines share, hide a difference between them."""
import itertools
import statistics
import sys

from scenarios import Settings, clos, run

RAILS = {"topology": "spectrum-x", "hosts": 4}
SEGMENTS = {"topology": "hpn", "hosts": 8, "hosts_per_leaf": 4, "spines": 2}
EVEN, NARROW = clos(32, 8, 8), clos(32, 8, 2)
TIERS = clos(64, 4, 4, hosts_per_pod=16, cores=16)
BIGRAPH = {"topology": "bigraph", "hosts": 16, "switches_per_side": 2}
DENSE = {"layers": 8, "hidden": 2048, "ffn": 8192, "heads": 16, "sequence": 2048, "vocabulary": 8192}
SPARSE = {**DENSE, "layers": 4, "ffn": 2048, "experts": 16, "top_k": 2}
DEAD_SPINE = {"at": "300us", "switch": "spine0", "kind": "down"}
SLOW_PORT = {"link": ["gpu0", "leaf0"], "kind": "slow", "rate": "100Gbps"}


def case(name: str, fabric: Settings, stack: str, *jobs: Settings, fault: Settings | None = None,
         **network: object) -> tuple[str, Settings]:
    return name, {"fabric": {"gpu": "ideal", **fabric}, "network": {"stack": stack, **network}, "jobs": jobs,
                  "faults": [fault] if fault else []}


def collective(name: str, size: str, algorithm: str = "auto", **more: object) -> Settings:
    return {"collective": name, "size": size, "algorithm": algorithm, **more}


def step(model: Settings, microbatches: int = 4, sharding: str = "none", **parallel: int) -> Settings:
    return {"model": model, "parallel": parallel, "microbatches": microbatches, "tflops": 400, "sharding": sharding}


CASES = [
    *(case(f"ring all-reduce, {size}, rails", RAILS, "spectrum-x", collective("allreduce", size, "ring"))
      for size in ("64KiB", "4MiB", "32MiB", "512MiB")),
    *(case(f"tree all-reduce, {size}, rails", RAILS, "roce", collective("allreduce", size, "tree"))
      for size in ("64KiB", "16MiB", "256MiB")),
    *(case("ring all-reduce, 32 MiB, two tiers", EVEN, stack, collective("allreduce", "32MiB", "ring"))
      for stack in ("roce", "hpn", "solar", "eflops", "spectrum-x", "gse", "uec", "infiniband", "mrc")),
    *(case("ring all-gather, 64 MiB, ranks at random", EVEN, stack,
           collective("allgather", "64MiB", "ring", placement="random")) for stack in ("roce", "hpn", "solar", "uec")),
    *(case("all-to-all, 32 MiB, 4:1", NARROW, stack, collective("alltoall", "32MiB", "direct"))
      for stack in ("roce", "hpn", "solar", "spectrum-x", "gse", "uec", "infiniband", "mrc")),
    case("all-to-all, 64 MiB, relayed", SEGMENTS, "hpn", collective("alltoall", "64MiB", "direct")),
    case("all-to-all in turns, 32 MiB", EVEN, "spectrum-x", collective("alltoall", "32MiB", "ring")),
    case("uneven all-to-all, 32 MiB", EVEN, "gse", collective("alltoallv", "32MiB", "direct")),
    *(case("halving-doubling, 32 MiB, three tiers", TIERS, stack, collective("allreduce", "32MiB", "halving-doubling"))
      for stack in ("roce", "spectrum-x", "uec")),
    case("halving-doubling, 16 KiB", TIERS, "uec", collective("allreduce", "16KiB", "halving-doubling")),
    case("hierarchical, 256 MiB", SEGMENTS, "hpn", collective("allreduce", "256MiB", "hierarchical")),
    case("HDRM, 64 MiB", BIGRAPH, "eflops", collective("allreduce", "64MiB", "hdrm")),
    case("broadcast by chain, 64 MiB", EVEN, "uec", collective("broadcast", "64MiB", "ring")),
    case("reduce by tree, 64 MiB", EVEN, "spectrum-x", collective("reduce", "64MiB", "tree")),
    case("reduce-scatter, a slow port", SEGMENTS, "hpn", collective("reducescatter", "512MiB", "ring"),
         fault=SLOW_PORT),
    case("all-reduce, a spine dies", NARROW, "spectrum-x", collective("allreduce", "64MiB", "ring", placement="random"),
         fault=DEAD_SPINE, convergence="10us"),
    case("all-reduce, a spine dies", NARROW, "roce", collective("allreduce", "64MiB", "ring"), fault=DEAD_SPINE),
    case("two tenants, 3 to 1", NARROW, "spectrum-x",
         collective("alltoall", "64MiB", gpus="0-31:2", weight=3), collective("alltoall", "64MiB", gpus="1-31:2")),
    *(case("dense step, tensor 8, pipeline 2, data 4", SEGMENTS, stack, step(DENSE, tensor=8, pipeline=2, data=4))
      for stack in ("roce", "hpn", "uec")),
    *(case("dense step, pipeline 4, data 8, 4:1", NARROW, stack, step(DENSE, pipeline=4, data=8))
      for stack in ("roce", "solar", "gse")),
    case("dense step, sharded weights", RAILS, "spectrum-x", step(DENSE, 1, "fsdp", tensor=2, data=16)),
    *(case("experts' step, 16 wide", RAILS, stack, step(SPARSE, 2, data=32, expert=16))
      for stack in ("hpn", "spectrum-x")),
]


TIGHT = {"topology": "spectrum-x", "hosts": 16, "hosts_per_leaf": 4, "spines": 2}
HALVED = clos(32, 8, 4)
LARGE = {"layers": 8, "hidden": 4096, "heads": 32, "sequence": 4096, "vocabulary": 32000}
EXPERTS = {**LARGE, "layers": 6, "sequence": 1024, "ffn": 1024, "experts": 64, "top_k": 2}
LONG_STACKS = ("roce", "spectrum-x", "uec")
# Each has 15 million packets or more. The hybrid engine runs most of a smaller one as packets.
LONG_JOBS: list[tuple[str, Settings, list[Settings], Settings | None]] = [
    ("ring all-gather, 8 runs", TIGHT,
     [collective("allgather", "512MiB", "ring", placement="random", repeat=8)], None),
    ("all-to-all, 16 runs", TIGHT, [collective("alltoall", "32MiB", "direct", repeat=16)], None),
    ("dense step", TIGHT, [{**step(LARGE, 4, "zero2", tensor=2, pipeline=2), "tflops": 2000}], None),
    ("experts' step", TIGHT, [{**step(EXPERTS, 1, expert=64), "tflops": 2000}], None),
    ("dense step on H100s", {**TIGHT, "gpu": "H100"},
     [{"model": LARGE, "parallel": {"tensor": 2, "pipeline": 2}, "microbatches": 4, "sharding": "zero2"}], None),
    ("NCCL all-gather on H100s, 4 runs", {**TIGHT, "gpu": "H100"},
     [collective("allgather", "2GiB", placement="random", repeat=4)], None),
    ("permutation", HALVED, [{"pattern": "permutation", "size": "2GB"}], None),
    ("ring all-reduce, 16 runs, a spine dies", HALVED,
     [collective("allreduce", "64MiB", "ring", placement="random", repeat=16)], {**DEAD_SPINE, "at": "8ms"})]
LONG_CASES = [case(name, fabric, stack, *jobs, fault=fault)
              for name, fabric, jobs, fault in LONG_JOBS for stack in LONG_STACKS]


def rails(hosts: int, per_leaf: int, spines: int) -> Settings:
    return {"topology": "spectrum-x", "gpu": "H100", **clos(hosts, per_leaf, spines)}


def named_step(model: str, microbatches: int, **parallel: int) -> Settings:
    return {"model": model, "parallel": parallel, "microbatches": microbatches, "sharding": "zero1"}


FLAT = clos(256, 16, 16, gpu="H100")
LARGE_JOBS: list[tuple[str, Settings, Settings, tuple[str, ...]]] = [
    ("Llama 3 70B, 256 GPUs", {"topology": "dcn", "hosts": 32, "gpu": "H100"},
     named_step("llama3-70b", 8, tensor=8, pipeline=4), ("roce",)),
    ("Llama 3 8B, 256 GPUs at random", rails(32, 8, 4),
     {**named_step("llama3-8b", 2, tensor=2, pipeline=2), "placement": "random"}, ("roce", "spectrum-x")),
    ("Mixtral, 128 GPUs", rails(16, 4, 2), named_step("mixtral-8x7b", 1, expert=8, tensor=2, pipeline=2), ("uec",)),
    ("all-reduce of 8 GiB, 512 GPUs, 2 runs", rails(64, 8, 4),
     collective("allreduce", "8GiB", placement="random", repeat=2), ("roce", "uec")),
    ("all-gather of 2 GiB, 128 GPUs, 64 runs", rails(16, 4, 2),
     collective("allgather", "2GiB", placement="random", repeat=64), ("roce", "uec")),
    ("the same, 256 runs", rails(16, 4, 2), collective("allgather", "2GiB", placement="random", repeat=256), ("roce",)),
    ("all-to-all of 1 GiB, 256 GPUs, 8 runs", rails(32, 8, 4), collective("alltoall", "1GiB", repeat=8), ("roce",)),
    ("all-to-all of 256 MiB, 16 runs", rails(32, 8, 4), collective("alltoall", "256MiB", repeat=16), ("spectrum-x",)),
    ("permutation of 8 GB, 256 GPUs", FLAT, {"pattern": "permutation", "size": "8GB"}, ("roce", "solar")),
    ("the same, 32 GB", FLAT, {"pattern": "permutation", "size": "32GB"}, ("roce",))]
LARGE_CASES = [case(name, fabric, stack, job) for name, fabric, job, stacks in LARGE_JOBS for stack in stacks]


def summarise(label: str, differences: list[float]) -> None:
    sizes = sorted(abs(difference) for difference in differences)
    print(f"| {label} | {len(sizes)} | {statistics.median(sizes):.1%} | {sizes[len(sizes) * 9 // 10]:.1%} | "
          f"{sizes[-1]:.1%} | {sum(size <= 0.1 for size in sizes)} |")


def compare_long_cases(binary: str, cases: list[tuple[str, Settings]]) -> None:
    """Also counts the pairs of stacks that an engine ranks as packets do, where those differ by over 5%."""
    engines = ("packet", "flow", "hybrid")
    times: dict[str, list[dict[str, float]]] = {}
    print("\n| Case | Stack | Packet us | Flow | Hybrid | Packet CPU over hybrid |\n|---|---|--:|--:|--:|--:|")
    for name, scenario in cases:
        runs = {engine: run(binary, {**scenario, "engine": engine}, "--threads=1") for engine in engines}
        time = {engine: float(outcome.result["time_us"]) for engine, outcome in runs.items()}
        times.setdefault(name, []).append(time)
        print(f"| {name} | {scenario['network']['stack']} | {time['packet']:.0f} | "
              f"{time['flow'] / time['packet'] - 1:+.1%} | {time['hybrid'] / time['packet'] - 1:+.1%} | "
              f"{runs['packet'].cpu_s / runs['hybrid'].cpu_s:.1f} |", flush=True)
    print("\n| Engine | Count | Median | 90th percentile | Largest | Within 10% |\n|---|--:|--:|--:|--:|--:|")
    for engine in engines[1:]:
        summarise(engine, [time[engine] / time["packet"] - 1 for stacks in times.values() for time in stacks])
    pairs = [(a, b) for stacks in times.values() for a, b in itertools.permutations(stacks, 2)
             if a["packet"] > 1.05 * b["packet"]]
    for engine in engines[1:]:
        alike = sum(a[engine] > 1.01 * b[engine] for a, b in pairs)
        print(f"{engine}: {alike} of {len(pairs)} pairs of stacks in the same order")


def compare_short_cases(binary: str) -> None:
    print("\n| Case | Stack | Packet us | Difference | Taken whole | Warned |\n|---|---|--:|--:|--:|---|")
    groups: dict[str, list[float]] = {"All": [], "Without a warning": [], "With one": [], "All, taken whole": []}
    for name, scenario in CASES:
        packet, flow, whole = (run(binary, {**scenario, "engine": engine}, *settings).result for engine, *settings in (
            ["packet"], ["flow"], ["flow", "--set=network.followed_messages=0"]))
        exact = packet["jobs"][0]["time_us"]
        difference, coarse = (result["jobs"][0]["time_us"] / exact - 1 for result in (flow, whole))
        warned = any("flow engine" in warning for warning in flow["warnings"])
        for group in ("All", "With one" if warned else "Without a warning"):
            groups[group].append(difference)
        groups["All, taken whole"].append(coarse)
        print(f"| {name} | {scenario['network']['stack']} | {exact:.1f} | {difference:+.1%} | {coarse:+.1%} | "
              f"{'yes' if warned else ''} |", flush=True)
    print("\n| Cases | Count | Median | 90th percentile | Largest | Within 10% |\n|---|--:|--:|--:|--:|--:|")
    for label, differences in groups.items():
        summarise(label, differences)


if __name__ == "__main__":
    if "--large" in sys.argv[2:]:
        compare_long_cases(sys.argv[1], LARGE_CASES)
    else:
        compare_short_cases(sys.argv[1])
        compare_long_cases(sys.argv[1], LONG_CASES)
