"""Refuse work that cannot fit in memory, before it starts."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MIN_CHECKED_BYTES = 2**27  # For less, asking the system is not worth its time.
GB = 10**9
CGROUP = Path("/sys/fs/cgroup")  # A container sees its own control group here.
CGROUP_FILES = [  # of versions 2 and 1: the limit, the use, the statistics, and their name for the cache of files
    ("memory.max", "memory.current", "memory.stat", "file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "total_cache"),
]


def require_memory(n_bytes: int, what: str) -> None:
    """Raise MemoryError unless `n_bytes` more are available. `what` is the subject of the message."""
    if n_bytes < MIN_CHECKED_BYTES:
        return
    available = available_bytes()
    if n_bytes > available:
        raise MemoryError(
            f"{what} needs at least {n_bytes / GB:,.2f} GB of memory, and {available / GB:,.2f} GB are available."
        )


def available_bytes() -> int:
    """The least of what the machine has free, with its swap, and what a container or `ulimit -v` leaves."""
    import psutil

    if sys.platform != "linux":  # macOS and Windows enforce no such limit, and their swap grows on demand.
        return psutil.virtual_memory().available + psutil.disk_usage(os.path.abspath(os.sep)).free
    with warnings.catch_warnings(action="ignore"):  # In a container psutil may miss statistics that are not used here.
        free = min([psutil.virtual_memory().available, *_left_in_container()]) + psutil.swap_memory().free
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    return max(0, free if limit == psutil.RLIM_INFINITY else min(free, limit - process.memory_info().vms))


def _left_in_container() -> Iterator[int]:
    """The bytes left under a container's limit. The file cache counts as available, since the kernel can drop it."""
    for *names, cache in CGROUP_FILES:
        with suppress(OSError, ValueError, KeyError):  # There is no such group, or its limit is "max".
            limit, used, statistics = ((CGROUP / name).read_text() for name in names)
            yield int(limit) - int(used) + int(dict(map(str.split, statistics.splitlines()))[cache])
