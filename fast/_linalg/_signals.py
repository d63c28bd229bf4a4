"""Two savings for a group of very many signals. Arrays end in signals × columns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from bgsc.fast._linalg._arrays import times

MIN_SIGNALS_PER_ROW = 1.5  # With fewer, the factorisation and the way back cost more than they save.
SHARE_SIGNALS = 64  # BLAS runs at full speed on so many
MIN_SHARE_MULTIPLICATIONS = 4e6  # take ten times as long as handing them to a thread


def fewer_signals(X: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """U with orthonormal columns and Y with X = UY, which has only as many signals as rows. U is None if Y is X.

    At p = 2 no norm notices U, so if C and Θ solve the problem for Y, then UC and UΘ solve it for X.
    """
    s, n = X.shape[-2:]
    if s < MIN_SIGNALS_PER_ROW * n:
        return None, X
    U, Y = np.linalg.qr(X)
    return U, np.ascontiguousarray(Y)


@contextmanager
def shared_times(s: int, entries: int, n_threads: int) -> Iterator[Callable[[np.ndarray, np.ndarray], np.ndarray]]:
    """`times` for groups of s signals and a matrix of so many entries. The shares do not depend on `n_threads`."""
    n_shares = min(s // SHARE_SIGNALS, int(s * entries / MIN_SHARE_MULTIPLICATIONS))
    if n_shares < 2:
        yield times
        return
    from concurrent.futures import ThreadPoolExecutor  # A small solve does without.

    with ThreadPoolExecutor(n_threads) as pool:
        yield partial(_times_in_shares, pool.map if n_threads > 1 else map, n_shares)


def _times_in_shares(spread: Callable[..., Iterator], n_shares: int, Z: np.ndarray, M: np.ndarray) -> np.ndarray:
    out = np.empty((*Z.shape[:2], M.shape[1]), M.dtype)
    list(spread(np.matmul, np.array_split(Z, n_shares, axis=1), [M] * n_shares, np.array_split(out, n_shares, axis=1)))
    return out
