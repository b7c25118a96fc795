"""Times a run of one flow on a fabric of 102,400 cables, from each kind of source, for docs/cabling.md.

usage: cabling_speed.py RAILWEAVE [FOLDER]
FOLDER keeps the files, which take 400 MB.
"""
import collections
import sys
import tempfile
from pathlib import Path

from plan_speed import End, measure, write_lldp

HOSTS, RAILS, HOSTS_PER_LEAF, SPINES = 6400, 8, 64, 64
Cables = list[tuple[End, End]]


def list_cables() -> Cables:
    cables = [((f"node{host}", f"mlx5_{rail}"), (f"leaf{host // HOSTS_PER_LEAF * RAILS + rail}",
                                                 f"swp{host % HOSTS_PER_LEAF + 1}"))
              for host in range(HOSTS) for rail in range(RAILS)]
    # Each group of 80 leaves has its own spines, and the flow stays within one.
    return cables + [((f"leaf{leaf}", f"swp{HOSTS_PER_LEAF + spine + 1}"),
                      (f"spine{leaf // 80 * SPINES + spine}", f"swp{leaf % 80 + 1}"))
                     for leaf in range(HOSTS // HOSTS_PER_LEAF * RAILS) for spine in range(SPINES)]


def by_device(cables: Cables) -> dict[str, list[tuple[End, End]]]:
    heard = collections.defaultdict(list)
    for a, b in cables:
        heard[a[0]].append((a, b))
        heard[b[0]].append((b, a))
    return heard


def write_keyvalue(folder: Path, cables: Cables) -> None:
    folder.mkdir()
    for device, links in by_device(cables).items():
        (folder / f"{device}.txt").write_text("".join(
            f"lldp.{port}.via=LLDP\nlldp.{port}.rid=1\nlldp.{port}.chassis.mac=02:00:00:00:00:01\n"
            f"lldp.{port}.chassis.name={far}.example\nlldp.{port}.chassis.descr=Linux\n"
            f"lldp.{port}.port.ifname={far_port}\nlldp.{port}.port.ttl=120\n" for (_, port), (far, far_port) in links))


def write_ibnetdiscover(path: Path, cables: Cables) -> None:
    def node(end: End) -> End:
        """An adapter is a node of its own, with one port."""
        return (f"{end[0]} {end[1]}", "1") if end[0].startswith("node") else (end[0], end[1][3:])

    nodes = by_device([(node(a), node(b)) for a, b in cables])
    ids = {name: f'"{"H" if " " in name else "S"}-{number:016x}"' for number, name in enumerate(nodes)}
    with open(path, "w") as out:
        for name, links in nodes.items():
            print(f'\nvendid=0x2c9\n{"Ca" if " " in name else "Switch"}\t128 {ids[name]}\t\t# "{name}"', file=out)
            for (_, port), (far, far_port) in links:
                print(f'[{port}]\t{ids[far]}[{far_port}]\t\t# "{far}" lid 1 4xNDR', file=out)


def main(scratch: Path) -> None:
    cables = list_cables()
    if not (scratch / "json0").exists():
        rows = "".join(f"{a},{a_port},{b},{b_port},400,15\n" for (a, a_port), (b, b_port) in cables)
        (scratch / "cables.csv").write_text("a_device,a_port,b_device,b_port,gbps,length_m\n" + rows)
        write_ibnetdiscover(scratch / "ib.txt", cables)
        write_keyvalue(scratch / "keyvalue", cables)
        write_lldp(scratch / "json0", cables)
    print("| Source | Time |\n|---|---|")
    for title, name in (("A cable list", "cables.csv"), ("`ibnetdiscover`", "ib.txt"),
                        ("LLDP from both ends, as keyvalue", "keyvalue"), ("The same as json0", "json0")):
        measure(title, 0, "run", "--fabric", scratch / name, "--set", "jobs=[{flows: [{from: 0, to: 8, size: 1MB}]}]")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[2] if len(sys.argv) > 2 else temporary))
