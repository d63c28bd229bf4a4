"""Refuse work that cannot fit in memory, before it starts."""

import os
import sys
import warnings

MIN_CHECKED_BYTES = 2**27  # smaller work does not pay for asking the system
GB = 10**9


def require_memory(n_bytes: int, what: str) -> None:
    """`n_bytes` is a lower estimate of what `what`, the subject of a sentence, has yet to allocate."""
    if n_bytes < MIN_CHECKED_BYTES:
        return
    available = available_bytes()
    if n_bytes > available:
        raise MemoryError(
            f"{what} needs at least {n_bytes / GB:,.2f} GB of memory, and {available / GB:,.2f} GB are available."
        )


def available_bytes() -> int:
    """The least of what the machine has free, with its swap, and what `ulimit -v` leaves this process."""
    import psutil

    if sys.platform != "linux":  # macOS and Windows enforce no such limit, and their swap grows on demand.
        return psutil.virtual_memory().available + psutil.disk_usage(os.path.abspath(os.sep)).free
    with warnings.catch_warnings(action="ignore"):  # In a container psutil may miss statistics that are not used here.
        free = psutil.virtual_memory().available + psutil.swap_memory().free
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    if limit == psutil.RLIM_INFINITY:
        return free
    return max(0, min(free, limit - process.memory_info().vms))
