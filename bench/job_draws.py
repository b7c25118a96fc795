"""Draws scenarios at random. A job's number is its seed, and gives its network and its group."""
import random
from collections.abc import Callable

from scenarios import Outcome, Settings, clos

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

# Jobs from this number on have other controls, fabrics, collectives and faults, and flows that keep arriving.
FIRST_VARIED = 2000
VARIED_CONTROLS: list[Settings] = [
    *({"stack": "uec", "congestion": control} for control in ("aimd", "rccc", "nscc-rccc", "csig")),
    *({"stack": "roce", "congestion": control} for control in ("aimd", "hpcc", "timely", "dctcp", "none"))]
VARIED_GROUPS = ("arrivals", "collective", "fault", "pattern", "tenants", "step", "arrivals", "fault", "tenants",
                 "collective")
VARIED_PACKETS = 16e6

# Jobs from this number on are of a size for which `auto` takes the hybrid engine.
FIRST_LARGE = 6000
LARGE_STACKS = ("uec", "spectrum-x", "infiniband", "mrc", "uec")
LARGE_GROUPS = ("step", "collective", "step", "tenants")
LARGE_PACKETS = 300e6


def draw_fabric(rng: random.Random) -> tuple[Settings, int]:
    """Also returns its GPUs."""
    gpu = rng.choice(["H100", "ideal"])
    if rng.random() < 0.5:
        hosts = rng.choice([8, 16])
        return {"topology": "spectrum-x", "gpu": gpu, **clos(hosts, 4, rng.choice([2, 4]))}, 8 * hosts
    hosts = rng.choice([32, 64, 128])
    return clos(hosts, 8, rng.choice([2, 4, 8]), gpu=gpu), hosts


def draw_large_fabric(rng: random.Random) -> tuple[Settings, int]:
    """Also returns its GPUs."""
    hosts = rng.choice([64, 128])
    return {"topology": "spectrum-x", "gpu": "H100", **clos(hosts, 16, rng.choice([8, 16]))}, 8 * hosts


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


def draw_varied_fabric(rng: random.Random) -> tuple[Settings, int]:
    """Also returns its GPUs."""
    fabrics: list[tuple[Settings, int]] = [
        ({"topology": "hpn", **clos(8, 4, rng.choice([1, 2]))}, 64),
        ({"topology": "dcn", **clos(8, 2, 2), "links_per_spine": 2, "hosts_per_pod": 4, "spine_uplinks": 8,
          "cores": 4}, 64),
        (clos(64, 4, rng.choice([2, 4]), hosts_per_pod=16, spine_uplinks=4, cores=4), 64),
        (clos(16, 4, 4, gpus_per_host=4, host_link="200Gbps", fabric_link="400Gbps"), 64),
        (clos(32, 8, rng.choice([4, 8]), latency="2us"), 32)]
    fabric, gpus = rng.choice(fabrics)
    return {**fabric, "gpu": rng.choice(["H100", "A100", "ideal"])}, gpus


def draw_varied_job(rng: random.Random, kind: str, gpu: str, gpus: int, scale: float) -> Settings:
    if kind == "arrivals":
        return {"pattern": "poisson", "cdf": rng.choice(["web-search", "hadoop"]), "load": rng.choice([0.1, 0.2, 0.3]),
                "duration": f"{scale * 50000:.0f}us"}
    if kind == "pattern":
        patterns: list[Settings] = [{"pattern": "incast"}, {"pattern": "shift", "distance": rng.choice([8, 11])},
                                    {"pattern": "permutation"}]
        return {**rng.choice(patterns), "size": int(scale * 4096) << 16}
    if kind == "step":
        step = {**draw_step(rng, min(gpus, 32), scale), "repeat": rng.choice([1, 3, 8])}
        extras: list[Settings] = [{"schedule": "gpipe"}, {"overlap": {"data": False}}, {"recompute": "full"}, {}]
        return {**step, **rng.choice(extras)}
    job = draw_collective(rng, gpu, scale)
    other = rng.choice([("broadcast", "auto"), ("reduce", "auto"), ("sendrecv", "auto"), ("allreduce", "hierarchical")])
    return {**job, "collective": other[0], "algorithm": other[1]} if rng.random() < 0.5 else job


def draw_varied_jobs(rng: random.Random, kind: str, gpu: str, gpus: int, scale: float) -> list[Settings]:
    if kind != "tenants":
        return [draw_varied_job(rng, kind, gpu, gpus, scale)]
    kinds = [rng.choice(["collective", "step"]), rng.choice(["collective", "step", "pattern", "arrivals"])]
    halves = [f"0-{gpus - 1}:2", f"1-{gpus - 1}:2"]
    return [{**draw_varied_job(rng, own, gpu, gpus // 2, scale), "gpus": half}
            for own, half in zip(kinds, halves, strict=True)]


def draw_varied_fault(rng: random.Random, time_us: float) -> Settings:
    start = time_us * rng.uniform(0.1, 0.7)
    at, until = {"at": f"{start:.0f}us"}, {"until": f"{start + 0.2 * time_us:.0f}us"}
    uplink, host_link = {"link": ["leaf0", "spine0"]}, {"link": ["gpu0", "leaf0"]}
    return rng.choice([{**at, **host_link, "kind": "slow", "rate": "100Gbps"},
                       {**uplink, "kind": "slow", "rate": "100Gbps"},
                       {**at, **until, **host_link, "kind": "down"}, {**uplink, "kind": "down"},
                       {**at, **until, "switch": "spine0", "kind": "slow", "rate": "100Gbps"},
                       {**at, **uplink, "kind": "flap", "period": f"{0.2 * time_us:.0f}us"}])


def group_of(number: int) -> str:
    if number >= FIRST_LARGE:
        return LARGE_GROUPS[number % len(LARGE_GROUPS)]
    groups = VARIED_GROUPS if number >= FIRST_VARIED else GROUPS
    return groups[number // len(NETWORKS) % len(groups)]


def network_of(number: int) -> Settings:
    """A third of the varied jobs have a control that is not their stack's."""
    if number >= FIRST_LARGE:
        return {"stack": LARGE_STACKS[number % len(LARGE_STACKS)]}
    is_other = number >= FIRST_VARIED and number % 3 == 0
    return VARIED_CONTROLS[number // 3 % len(VARIED_CONTROLS)] if is_other else NETWORKS[number % len(NETWORKS)]


def family_of(number: int) -> tuple[Callable[[random.Random], tuple[Settings, int]], float]:
    """What draws the job's fabric, and about how many packets it has."""
    if number >= FIRST_LARGE:
        return draw_large_fabric, LARGE_PACKETS
    if number >= FIRST_VARIED:
        return draw_varied_fabric, VARIED_PACKETS
    return draw_fabric, LOSSY_PACKETS if group_of(number) == "loss" else PACKETS


def draw_scenario(number: int, run_flows: Callable[[Settings], Outcome]) -> Settings:
    """The same draws are repeated with other sizes, until the flow engine counts about the wanted packets."""
    group, network, is_varied = group_of(number), network_of(number), FIRST_VARIED <= number < FIRST_LARGE
    scale, (draw, wanted) = 1.0, family_of(number)
    for _ in range(4):
        rng = random.Random(number)
        fabric, gpus = draw(rng)
        if network["stack"] == "gse" and fabric.get("topology") == "dcn":  # GSE needs one port in each plane.
            fabric["ports_per_nic"] = 1
        kind = rng.choice(["collective", "collective", "step", "tenants"]) if group in ("fault", "loss") else group
        jobs = (draw_varied_jobs if is_varied else draw_jobs)(rng, kind, fabric["gpu"], gpus, scale)
        scenario: Settings = {"fabric": fabric, "network": network, "jobs": jobs}
        result = run_flows(scenario).result
        factor = wanted / result["packets"]["data"]
        if 0.8 < factor < 1.25:
            break
        scale *= factor
    if group in ("fault", "loss"):
        time_us = result["time_us"]
        scenario["faults"] = [draw_varied_fault(rng, time_us) if is_varied else draw_fault(rng, group, time_us)]
    if group == "loss" and network["stack"] not in QUICK_STACKS:
        scenario["network"] = {**network, "timeout": LOSSY_TIMEOUT}
    return scenario
