"""Spread batches over joblib's workers, with BLAS held to one thread in each, and leave the process as it was.

OpenBLAS, unless it is built on OpenMP, has one thread count for the whole process. threadpoolctl 3.8 gives that to the
first thread that sets it, and ignores the others until this owner leaves its outermost `with` block of limits. So here
a count is owned only while it is being set, and is read back to see whether that took effect.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import LibController, ThreadpoolController

# LAPACK's threads wait for each other at every panel, and on a busy machine each wait can last a time slice. Only a
# matrix with this many rows and columns has enough work between the waits.
MIN_THREADED_ORDER = 1000
MIN_THREADED_PRODUCT = 400_000  # multiplications
MAX_UNSHARED_PRODUCT = 9000  # OpenBLAS's least bound for these is 9,216, for a matrix times a vector


class _Unset(int):
    """The default of `n_jobs`. It reads as −1, but unlike a −1 that was given, it gives way to `parallel_config`."""


UNSET_JOBS = _Unset(-1)


def unless_configured(n_jobs: int | None) -> int | None:
    """For an estimator, whose defaults scikit-learn allows only plain types: every −1 counts as the default."""
    return UNSET_JOBS if n_jobs == -1 else n_jobs


def map_on_workers(function: Callable[..., Any], tasks: Iterable[Sequence[Any]], n_jobs: int | None) -> Iterable[Any]:
    """function(*task) for each task, in order, on threads unless the user has configured another joblib backend."""
    from joblib.parallel import Parallel, delayed, get_active_backend  # slow to import, and a small solve does without

    backend = get_active_backend(prefer="threads")[0]
    can_yield = backend.supports_return_generator or getattr(backend, "uses_threads", False)
    return_as = "generator" if can_yield else "list"
    parallel = Parallel(_configured(n_jobs), prefer="threads", return_as=return_as, batch_size=1)
    return parallel(delayed(_on_one_blas_thread)(function, task) for task in tasks)


def count_workers(n_jobs: int | None) -> int:
    """How many threads `n_jobs` stands for, but no more than there are cores."""
    from joblib import cpu_count

    count, cores = _configured(n_jobs) or 1, cpu_count()
    return min(count, cores) if count > 0 else max(cores + 1 + count, 1)


def _configured(n_jobs: int | None) -> int | None:
    from joblib.parallel import get_active_backend

    if n_jobs is None or isinstance(n_jobs, _Unset):
        configured = get_active_backend(prefer=None, require=None)[1]  # With a hint, joblib would answer 1.
        return n_jobs if configured is None else configured
    return n_jobs


def _on_one_blas_thread(function: Callable[..., Any], task: Sequence[Any]) -> Any:
    with one_blas_thread():
        return function(*task)


def blas_threads_for(shape: tuple[int, ...], n_batches: int = 1) -> AbstractContextManager[None]:
    """Several batches share the cores among themselves. A single one leaves them to BLAS, if its D is large."""
    return nullcontext() if n_batches == 1 and min(shape) >= MIN_THREADED_ORDER else one_blas_thread()


def threads_for_products(multiplications: int) -> AbstractContextManager[None]:
    """A product has only one wait, so a large one is left to BLAS. So is a tiny one, which BLAS never shares out."""
    return one_blas_thread() if MAX_UNSHARED_PRODUCT < multiplications < MIN_THREADED_PRODUCT else nullcontext()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A limit that another thread owns is left as it is.

    A small D needs this too: OpenBLAS shares out a triangular solve of order 8, and `eigh` at order 32.
    """
    holder = object()
    own_counts: dict[LibController, int] = {}  # These may be the thread's own, so no other thread can restore them.
    try:
        with _shared.lock, _briefly_owned():
            _shared.holders.add(holder)
            for library in _blas().lib_controllers:
                count = library.num_threads
                if count != 1 and _set(library, 1):
                    (_shared.counts if _is_shared(library) else own_counts)[library] = count
        yield
    finally:
        with _shared.lock, _briefly_owned():
            _shared.holders.discard(holder)
            for library, count in own_counts.items():
                _restore(library, count)
            _shared.restore()


class _SharedCounts:
    """The process's thread counts as they were found, which the last holder restores."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holders: set[object] = set()
        self.counts: dict[LibController, int] = {}

    def restore(self) -> None:
        """A count that the user's own limits have taken over meanwhile is left for the next call to restore."""
        if not self.holders:
            self.counts = {library: count for library, count in self.counts.items() if not _restore(library, count)}

    def forget_other_threads(self) -> None:
        self.lock = threading.RLock()
        self.holders = set()
        if self.counts:
            with _briefly_owned():
                self.restore()


_shared = _SharedCounts()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.forget_other_threads)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _briefly_owned() -> AbstractContextManager[Any]:
    """A block of limits on no library. Leaving it restores nothing, and gives up what this thread came to own."""
    return _blas().select().limit(limits={})


def _is_shared(library: LibController) -> bool:
    return library.internal_api == "openblas" and library.threading_layer != "openmp"


def _set(library: LibController, count: int) -> bool:
    """Whether it took effect."""
    library.set_num_threads(count)
    return library.num_threads == count


def _restore(library: LibController, count: int) -> bool:
    """Put the count back, unless the user has set another since. False if another thread owns it."""
    current = library.num_threads
    if current == 1:
        return _set(library, count)
    return _set(library, 1) and _set(library, current)  # Only a change can show whether there is an owner.
