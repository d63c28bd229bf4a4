"""Work that cannot fit is refused with its size. The system's figures are stand-ins, so nothing is measured."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from bgsc import _memory
from bgsc._memory import GB, require_memory


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
@pytest.mark.parametrize(("limit", "available"), [(None, 5), (9, 5), (3, 2)])
def test_swap_counts_and_so_does_the_limit_of_the_process(monkeypatch, limit, available):
    soft = psutil.RLIM_INFINITY if limit is None else limit * GB
    process = SimpleNamespace(rlimit=lambda _: (soft, soft), memory_info=lambda: SimpleNamespace(vms=GB))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=4 * GB))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=GB))
    monkeypatch.setattr(psutil, "Process", lambda: process)
    require_memory(available * GB, "This")
    with pytest.raises(MemoryError, match=f"This needs at least 6.00 GB of memory, and {available}.00 GB are"):
        require_memory(6 * GB, "This")


def test_small_work_does_not_ask_the_system(monkeypatch):
    monkeypatch.setattr(_memory, "available_bytes", pytest.fail)
    require_memory(10**6, "This")
