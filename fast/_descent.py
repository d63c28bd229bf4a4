"""The paper's block descent, for the penalised form. It is the quickest method unless the blocks are coherent.
Its only dual point is the residual, so it leaves a small λ to the other methods.

The kernel takes its steps in single precision. Each round starts from an exact gradient, so the rounds refine the
answer to any accuracy.
"""

import numpy as np

from bgsc.fast._factor import run
from bgsc.fast._gap import Ledger, measure
from bgsc.fast._standard import each
from bgsc.fast._sweeps import descend, room

GRAM_ATOMS = 4000  # the Gram matrix takes 4m² bytes
GRAM_ATOMS_PER_SIGNAL = 120  # with more, it costs more to form than it saves

# Work is counted in multiplications, at the speed of a product with a whole batch.
SKINNY = 0.5  # a product with s signals takes as long as one with s + SKINNY would
SLOWNESS = 2.5  # of the kernel
OVERHEAD = 2e6  # of Python, in one iteration of splitting
WORTH = 90  # descent gives way once it has taken as long as this many iterations of splitting
ROUNDS = 8  # a round that ends by itself counts as this part of all that, so that rounding cannot keep it going
MOST_WORK = 5e9  # for one call of the kernel, which cannot be interrupted


def block_descent(ledger: Ledger, start: np.ndarray | None) -> None:
    standard, batch = ledger.standard, ledger.batch
    if not ledger.residual_is_dual or standard.L is not None:
        return
    (n, m), s, groups = standard.A.shape, batch.X.shape[1], np.flatnonzero(ledger.unfinished())
    if start is None:
        C, _, scores, primal, _ = (array[groups] for array in ledger.best)
    else:
        C, _, scores, primal, _ = measure(standard, batch.take(groups), start[groups])
    is_gram = m <= min(GRAM_ATOMS, GRAM_ATOMS_PER_SIGNAL * len(batch.X) * s)
    coupling, e = standard.gram() if is_gram else standard.atoms(), standard.squares()
    price = SLOWNESS * (s + SKINNY)
    scratch, allowance, spent = room(coupling, s), MOST_WORK / price, np.zeros(len(groups))

    while groups.size:
        splitting = WORTH * (2 * n * m * (len(groups) * s + SKINNY) + OVERHEAD) + 8 * n * m * min(n, m)
        budget, mu, left = splitting / (len(groups) * price), batch.mu[groups], ledger.iterations_left[groups]
        if (spent >= budget).all():
            return
        fit = mu * (primal - standard.norms(C).sum(axis=1)) if C.any() else mu * primal
        facts = np.column_stack([mu, fit, budget - spent, left])
        Q = scores * each(mu)
        promising = descend(coupling, is_gram, e, standard.cells(), C, Q, facts, 0.9 * ledger.tol, allowance, scratch)
        work, sweeps = budget - spent - facts[:, 2], left - facts[:, 3].astype(int)
        spent += work + (work.sum() < allowance) * budget / ROUNDS
        ledger.iterations_left[groups] -= sweeps

        if (moved := np.flatnonzero(sweeps)).size:
            _, _, scores[run(moved)], primal[moved], _ = ledger.offer(groups[moved], C[run(moved)])
        again = np.flatnonzero(ledger.unfinished(groups) & promising)
        groups, C, scores, primal, spent = groups[again], C[again], scores[again], primal[again], spent[again]
