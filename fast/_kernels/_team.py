"""Threads that take shares of a kernel's matrix products, by signals. The result is the same to the last bit.

Each has a mailbox, in which the kernel posts a share before it does its own. It then takes back any share that has not
been begun. So on a busy machine it waits only for a thread that was stopped in the middle of one.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numba import config, types
from numba.extending import intrinsic

from bgsc.fast._kernels._blas import TILE_ROWS, gemm_add, gemm_nt
from bgsc.fast._kernels._compile import Pointer, at, helper, kernel

MIN_SHARE_SIGNALS = 32  # for each thread
MAX_THREADS = 8  # A fifth of a sweep is not products, so more would gain little.
MIN_SHARED_PRODUCT = 200_000  # multiplications, which take ten times as long as passing a message
MAX_IDLE_POLLS = 20_000  # about 0.1 ms, after which a thread sleeps
MIN_SLEEP, MAX_SLEEP = 2e-5, 4e-3  # seconds

MAILBOX = 32  # integers, so that no two share a cache line. The first is its state, and a product's arguments follow.
EMPTY, POSTED, BEGUN, CLOSED = range(4)
SETS, ADDS = np.False_, np.True_  # Numba would compile `product` again for each of Python's own.


class Team(NamedTuple):
    size: int  # without the kernel's own thread
    mailboxes: Pointer


def new_mailboxes(s: int, n_threads: int) -> np.ndarray:
    """For products with s signals on at most so many threads. Python cannot share them out without the compiler."""
    n_threads = 1 if config.DISABLE_JIT else min(n_threads, s // MIN_SHARE_SIGNALS, MAX_THREADS)  # type: ignore[attr-defined]
    return np.zeros((max(n_threads - 1, 0), MAILBOX), np.intp)


def team_at(mailboxes: np.ndarray) -> AbstractContextManager[None]:
    """Its threads poll for shares, so this is to enclose only a kernel."""
    return _serving(mailboxes) if len(mailboxes) else nullcontext()


@contextmanager
def _serving(mailboxes: np.ndarray) -> Iterator[None]:
    mailboxes[:, 0] = EMPTY
    threads = [threading.Thread(target=_serve, args=(mailbox,), daemon=True) for mailbox in mailboxes]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        mailboxes[:, 0] = CLOSED
    for thread in threads:
        thread.join()


@helper
def product(team: Team, adds: bool, s: int, k: int, n: int, X: Pointer, B: Pointer, Y: Pointer, stride: int) -> None:
    """Y = XBᵀ, or if it `adds`, X += YB. X is s × n, and Y is s × k with this stride."""
    n_posted = team.size if s * k * n >= MIN_SHARED_PRODUCT else 0
    share = s // ((n_posted + 1) * TILE_ROWS) * TILE_ROWS  # Whole tiles keep the arithmetic as it is on one thread.
    for i in range(n_posted):
        mailbox = at(team.mailboxes, i * MAILBOX)
        mailbox[1], mailbox[2], mailbox[3], mailbox[4], mailbox[5] = adds, share, k, n, stride
        mailbox[6], mailbox[7], mailbox[8] = _address(X), _address(B), _address(Y)
        _swap(mailbox, EMPTY, POSTED)
        X, Y = at(X, share * n), at(Y, share * stride)
    _multiply(adds, s - n_posted * share, k, n, X, B, Y, stride)
    for i in range(n_posted):
        mailbox = at(team.mailboxes, i * MAILBOX)
        while _try_share(mailbox) != EMPTY:
            pass


def _serve(mailbox: np.ndarray) -> None:
    """Sleep for longer and longer while no share comes, as the kernel may be waiting for this very core."""
    sleep = MIN_SLEEP
    while mailbox[0] != CLOSED:
        sleep = MIN_SLEEP if _poll(mailbox) else min(2 * sleep, MAX_SLEEP)
        time.sleep(sleep)


@kernel
def _poll(mailbox: np.ndarray) -> bool:
    """Do shares for as long as they keep coming. Returns whether there was one."""
    has_worked = False
    idle_polls = 0
    while idle_polls < MAX_IDLE_POLLS:
        idle_polls += 1
        if _try_share(at(mailbox, 0)) == POSTED:
            has_worked = True
            idle_polls = 0
    return has_worked


@helper
def _try_share(mailbox: Pointer) -> int:
    """Do the share, if one is posted. Returns the state in which the mailbox was found."""
    state = _swap(mailbox, POSTED, BEGUN)
    if state == POSTED:
        X, B, Y = _pointer(mailbox[6]), _pointer(mailbox[7]), _pointer(mailbox[8])
        _multiply(mailbox[1] > 0, mailbox[2], mailbox[3], mailbox[4], X, B, Y, mailbox[5])
        _swap(mailbox, BEGUN, EMPTY)
    return state


@helper
def _multiply(adds: bool, s: int, k: int, n: int, X: Pointer, B: Pointer, Y: Pointer, stride: int) -> None:
    if adds:
        gemm_add(s, k, n, Y, stride, B, X)
    else:
        gemm_nt(s, k, n, X, B, Y, stride)


def _compare_and_swap(typing_context: Any, state: Any, old: Any, new: Any) -> Any:
    """Atomically replace state[0] by `new` if it is `old`, and return what it was. No access moves across this."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*args, "seq_cst"), 0)

    return types.intp(state, types.intp, types.intp), generate


def _to_integer(typing_context: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.intp))

    return types.intp(pointer), generate


def _to_single_pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(types.intp), generate


_swap: Any = intrinsic(_compare_and_swap)
_address: Any = intrinsic(_to_integer)
_pointer: Any = intrinsic(_to_single_pointer)
