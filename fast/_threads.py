"""Spread batches over joblib's workers, with BLAS held to one thread in each."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _Holders:
    """BLAS's thread count belongs to the process, so the first holder lowers it and the last one restores it."""

    lock: ClassVar[threading.Lock] = threading.Lock()
    count: ClassVar[int] = 0
    limit: ClassVar[Any] = None

    @classmethod
    def forget_other_threads(cls) -> None:
        cls.lock = threading.Lock()
        if cls.count:
            cls.count = 0
            cls.limit.restore_original_limits()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Holders.forget_other_threads)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _Holders.lock:
        if not _Holders.count:
            _Holders.limit = _controller().limit(limits=1, user_api="blas")
        _Holders.count += 1
    try:
        yield
    finally:
        with _Holders.lock:
            _Holders.count -= 1
            if not _Holders.count:
                _Holders.limit.restore_original_limits()


def map_on_workers(function: Callable[..., Any], tasks: Iterator[Sequence[Any]], n_jobs: int | None) -> Iterator[Any]:
    """function(*task) for each task, in order, on threads unless the user has configured another joblib backend."""
    from joblib import Parallel, delayed  # slow to import, and a small solve does without it

    parallel = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator", batch_size=1)
    return parallel(delayed(_on_one_blas_thread)(function, task) for task in tasks)


def _on_one_blas_thread(function: Callable[..., Any], task: Sequence[Any]) -> Any:
    with one_blas_thread():
        return function(*task)
