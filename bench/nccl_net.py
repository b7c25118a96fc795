"""usage: nccl_net.py RAILWEAVE    Times the NCCL plug-in beside RAILWEAVE between two namespaces. It needs root.

No NCCL runs here. Each host's process plays NCCL's proxy thread through version 8 of the interface: it keeps eight
messages of 512 KiB open in each direction on each of two channels, and checks every byte that arrives."""
from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p
from pathlib import Path
from typing import Any

from live_network import GIGABIT, Network, obstacle, two_hosts

CHANNELS, STEPS, CHUNK = 2, 8, 512 << 10
CALLS = ("name init devices getProperties listen connect accept regMr regMrDmaBuf deregMr isend irecv iflush test "
         "closeSend closeRecv closeListen").split()


class Plugin:
    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        self.table = dict(zip(CALLS, (c_void_p * len(CALLS)).in_dll(self.library, "ncclNetPlugin_v8")))
        self("init", None)

    def __call__(self, name: str, *arguments: Any) -> None:
        if result := ctypes.CFUNCTYPE(c_int)(self.table[name])(*arguments):
            sys.exit(f"{name} gave {result}")

    def await_connection(self, name: str, *arguments: Any) -> c_void_p:
        connection = c_void_p()
        while not connection:
            self(name, *arguments, byref(connection), None)
        return connection

    def speed(self) -> int:
        properties = (c_int * 16)()
        self("getProperties", 0, properties)
        return int(properties[8])


class Stream:
    """One end of a connection, which moves `count` messages."""

    def __init__(self, plugin: Plugin, connection: c_void_p, sends: bool, count: int) -> None:
        self.plugin, self.connection, self.sends, self.count = plugin, connection, sends, count
        self.buffers = [ctypes.create_string_buffer(CHUNK) for _ in range(STEPS)]
        self.requests: deque[c_void_p] = deque()
        self.finished = 0

    def post(self, number: int) -> None:
        buffer, request = self.buffers[number % STEPS], c_void_p()
        if self.sends:
            ctypes.memset(buffer, number % 251, CHUNK)
            self.plugin("isend", self.connection, buffer, CHUNK, 0, None, byref(request))
        else:
            self.plugin("irecv", self.connection, 1, byref(c_void_p(ctypes.addressof(buffer))), byref(c_int(CHUNK)),
                        byref(c_int(0)), byref(c_void_p()), byref(request))
        self.requests.append(request)

    def advance(self) -> bool:
        """True if a message has finished."""
        while len(self.requests) < min(STEPS, self.count - self.finished):
            self.post(self.finished + len(self.requests))
        done = c_int()
        if self.requests:
            self.plugin("test", self.requests[0], byref(done), None)
        if not done:
            return False
        if not self.sends and self.buffers[self.finished % STEPS].raw != bytes([self.finished % 251]) * CHUNK:
            sys.exit(f"message {self.finished} is wrong")
        self.requests.popleft()
        self.finished += 1
        return True


def play(path: str, folder: str, count: int) -> None:
    """One host's process. The handles pass through files, and the file `running` shows that data flows."""
    plugin, rank = Plugin(path), int(os.environ["RANK"])
    streams = []
    for channel in range(CHANNELS):
        handle, listener = ctypes.create_string_buffer(128), c_void_p()
        plugin("listen", 0, handle, byref(listener))
        Path(folder, f"new{rank}").write_bytes(handle.raw)
        Path(folder, f"new{rank}").rename(Path(folder, f"{rank}-{channel}"))
        theirs = Path(folder, f"{1 - rank}-{channel}")
        while not theirs.exists():
            time.sleep(0.01)
        streams.append(Stream(plugin, plugin.await_connection("connect", 0, theirs.read_bytes()), True, count))
        streams.append(Stream(plugin, plugin.await_connection("accept", listener), False, count))
        plugin("closeListen", listener)
    Path(folder, "running").touch()
    times = [time.monotonic()]
    while any(stream.finished < count for stream in streams):
        times += [time.monotonic() for stream in streams if stream.advance()]
    for stream in streams:
        plugin("closeSend" if stream.sends else "closeRecv", stream.connection)
    print(json.dumps({"speed_Mbps": plugin.speed(), "Mbps": CHANNELS * count * CHUNK * 8 / (times[-1] - times[0]) / 1e6,
                      "pause_ms": max(later - earlier for earlier, later in zip(times, times[1:])) * 1e3}))


def run(network: Network, binary: str, count: int, fault: Callable[[], object] = lambda: None,
        **environment: str) -> dict[str, float]:
    """Moves `count` messages on each connection, and calls `fault` once they flow. Gives the first host's figures."""
    plugin = Path(binary).resolve().with_name("libnccl-net-railweave.so")
    with tempfile.TemporaryDirectory() as folder:
        argv = [sys.executable, "-B", __file__, "--play", str(plugin), folder, str(count)]
        hosts = network.start(argv, per_host=1, **environment)
        while not Path(folder, "running").exists() and all(host.poll() is None for host in hosts):
            time.sleep(0.01)
        failed = [host for host in hosts if host.poll()]
        if failed and not Path(folder, "running").exists():  # The other would wait for ever to accept it.
            raise subprocess.SubprocessError(failed[0].communicate()[1])
        fault()
        outputs = [host.communicate(timeout=120) for host in hosts]
    for host, (_, errors) in zip(hosts, outputs):
        if host.returncode:
            raise subprocess.SubprocessError(errors)
    return dict(json.loads(outputs[0][0]))


def main(binary: str) -> None:
    if reason := obstacle():
        print(f"The plug-in's benchmark is skipped: it {reason}.")
        return
    print("| Network | Mb/s each way | Longest time without a finished message, ms |\n|---|--:|--:|")
    for name, mbps, count, rule in (("one unshaped link", 0, 2000, ""), ("two 500 Mb/s links", GIGABIT // 2, 200, ""),
                                    ("the same, and one drops all", GIGABIT // 2, 100, "iifname e1 drop")):
        runs = []
        for _ in range(3):
            with two_hosts(2 if mbps else 1, mbps) as network:
                runs.append(run(network, binary, count, lambda: network.filter(rule) if rule else None))
        median = sorted(runs, key=lambda figures: figures["Mbps"])[1]
        print(f"| {name} | {median['Mbps']:,.0f} | {median['pause_ms']:.0f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--play":
        play(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        main(sys.argv[1])
