"""The paper's block descent, for the penalised form. It is the quickest method unless the blocks are coherent.

The kernel takes its steps with a single-precision Gram matrix. Each round starts from an exact gradient, so the
rounds refine the answer to any accuracy.
"""

import numpy as np

from bgsc.fast._gap import Ledger, measure
from bgsc.fast._kernels import descend
from bgsc.fast._standard import each

MAX_ATOMS = 4000  # the Gram matrix takes 4m² bytes
WORTH = 60  # descent gives way once it has done the work of this many iterations of splitting
LEAST_WORK = 2e5  # multiplications per signal, below which work is cheaper than changing method
MOST_WORK = 1e10  # multiplications in one call of the kernel, which cannot be interrupted
ROUNDS = 4


def block_descent(ledger: Ledger, start: np.ndarray | None) -> None:
    standard, batch = ledger.standard, ledger.batch
    n, m = standard.A.shape
    if not batch.penalised or standard.L is not None or m > MAX_ATOMS:
        return
    groups = np.flatnonzero(ledger.unfinished())
    if start is None:
        C, _, scores, primal, _ = (array[groups] for array in ledger.best)
    else:
        C, _, scores, primal, _ = measure(standard, batch.take(groups), start[groups])
    gram, e = standard.gram(), np.einsum("nm,nm->m", standard.A, standard.A)
    starts = np.arange(m + 1) if standard.entrywise else standard.starts
    work = min(max(WORTH * 2 * n * m, LEAST_WORK), MOST_WORK / C.shape[1])
    space = np.empty(m * m, np.float32)
    for _ in range(ROUNDS):
        mu, goal = batch.mu[groups], 0.8 * ledger.tol
        Q, reached, lead = scores * each(mu), np.zeros(len(groups), dtype=bool), 2
        for i, group in enumerate(groups):
            left = ledger.iterations_left[group]
            sweeps, reached[i] = descend(gram, e, starts, mu[i], C[i], Q[i], mu[i] * primal[i], goal, work, left, space)
            ledger.iterations_left[group] = left - sweeps
            lead += 1 if reached[i] else -1
            if lead == 0 or ledger.stopped:  # The groups share a dictionary, so the rest would fare no better.
                break
        C, _, scores, primal, _ = ledger.offer(groups[: i + 1], C[: i + 1])
        again = np.flatnonzero(reached & ledger.unfinished(groups))
        if not again.size:
            return
        groups, C, scores, primal = (array[again] for array in (groups, C, scores, primal))
