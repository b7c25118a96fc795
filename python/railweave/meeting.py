"""Makes a communicator from ranks that meet through PyTorch's store."""
from __future__ import annotations

import os
import time
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

from .communicator import Communicator

# Seconds between rank 0's looks for ranks that have not come.
FIRST_PAUSE, LONGEST_PAUSE = 0.001, 0.1


def _agree_on_meeting(store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> str:
    """Gives a name that no earlier meeting had. torchrun keeps its store when it restarts a job, and each of the old
    ranks may have got anywhere. So a rank takes a new ticket, and rank 0 answers its latest until it confirms."""
    ticket = store.add(f"tickets/{rank}", 1)
    if rank:
        store.wait([f"answers/{rank}/{ticket}"], timeout)
        meeting: str = store.get(f"answers/{rank}/{ticket}").decode()
        store.set(f"{meeting}/present/{rank}", "1")
        return meeting
    meeting, absent = str(ticket), list(range(1, ranks))
    pause, deadline = FIRST_PAUSE, time.monotonic() + timeout.total_seconds()
    while absent:
        if time.monotonic() > deadline:
            raise dist.DistStoreError(f"railweave: rank {absent[0]} did not join within {timeout}")
        for other in absent:
            store.set(f"answers/{other}/{store.add(f'tickets/{other}', 0)}", meeting)
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
        absent = [other for other in absent if not store.check([f"{meeting}/present/{other}"])]
    return meeting


def _gather(store: dist.Store, name: str, rank: int, ranks: int, mine: bytes) -> bytes:
    store.set(f"{name}/{rank}", mine.hex())
    if rank == 0:
        store.set(name, b"".join(store.get(f"{name}/{other}") for other in range(ranks)))
    return bytes.fromhex(store.get(name).decode())


def join(store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> Communicator:
    """The address only says which interfaces to use. What the ranks publish in the store holds public keys, from
    which the library derives secrets that never pass through it."""
    store = dist.PrefixStore("railweave", store)
    meeting = _agree_on_meeting(store, rank, ranks, timeout)
    host = Path("/proc/sys/kernel/random/boot_id").read_bytes() + os.readlink("/proc/thread-self/ns/net").encode()
    local = _gather(store, f"{meeting}/hosts", rank, ranks, host) == host * ranks
    address = "127.0.0.1" if local else "::" if ":" in os.environ.get("MASTER_ADDR", "") else "0.0.0.0"
    return Communicator(rank, ranks, address, timeout.total_seconds(),
                        lambda peer_info: _gather(store, f"{meeting}/peers", rank, ranks, peer_info))
