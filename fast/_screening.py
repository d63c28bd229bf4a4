"""Working sets for wide dictionaries, where few blocks are active and factoring all of them would take too long.

Each group is solved on the blocks that matter to it. One pass over D then shows which others want to join.
"""

import numpy as np

from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc.fast._batch import Answer, solve_batch
from bgsc.fast._factor import reciprocal, slabs
from bgsc.fast._gap import Limits
from bgsc.fast._rank import cut_blocks
from bgsc.fast._reduction import Reduction
from bgsc.fast._standard import times
from bgsc.fast._twofold import rounded
from bgsc.fast._unpenalised import Unpenalised

WIDE = 5  # atoms per row
MANY_ATOMS = 4000  # up to here, block descent has working sets of its own
WORTH = 4e6  # entries of D times signals in a group, below which the passes are not worth their overhead
NEAR = 0.99  # a block joins if its score is over this part of its limit
FIRST, GROWTH = 30, 30  # at most this many blocks join, or this many for each active one
LOOSE = 0.01  # while blocks wait for room to join, a working set is solved to this part of the outer gap


def is_wide(problem: Problem) -> bool:
    (n, m), s = problem.D.shape, 1 if problem.p == 1 else np.bincount(problem.groups).min()
    scorable = problem.form == "penalised" and (problem.p == 2 or not problem.reconstructed)
    return scorable and m > max(WIDE * n, MANY_ATOMS) and n * m * s >= WORTH


class Screen:
    """Scores N_b(Θ)/w_b for every block, from D as it is, or from orthonormal bases if reconstructed."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.by_size, self.lam = problem, members_by_size(problem.blocks), problem.lam or 0.0
        free_atoms = np.flatnonzero(problem.weights[problem.blocks] == 0)
        self.free = Unpenalised(problem.D, free_atoms, problem._precision) if free_atoms.size else None
        self.unclear = bool(self.free and self.free.unclear)
        self.D = problem.D
        if problem.reconstructed:
            self.D = np.zeros(problem.D.shape, order="F")
            for _, atoms, stack in slabs(problem.D, problem.blocks, reciprocal(problem.weights) > 0):
                cut = cut_blocks(stack, problem._precision)
                basis = rounded(cut.basis)
                self.D[:, atoms[:, : basis.shape[2]]] = basis.swapaxes(0, 1)
                self.unclear |= cut.unclear

    def norms(self, Z: np.ndarray) -> np.ndarray:
        """The dual norm of each block of Z, one row per group."""
        norms = np.empty((len(Z), len(self.problem.weights)))
        columns = np.abs(Z).max(axis=1) if self.problem.p == 1 else np.einsum("gsm,gsm->gm", Z, Z)
        for labels, atoms in self.by_size:
            norms[:, labels] = columns[:, atoms].max(2) if self.problem.p == 1 else np.sqrt(columns[:, atoms].sum(2))
        return norms

    def scores(self, Theta: np.ndarray) -> np.ndarray:
        return self.norms(times(Theta, self.D)) * reciprocal(self.problem.weights)


def solve_wide(screen: Screen, X: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
    """As `solve_batch`. The first working set is the unpenalised blocks, and those that `init` uses."""
    problem, lam = screen.problem, screen.lam
    C = np.zeros((*X.shape[:2], problem.D.shape[1])) if init is None else init.copy()
    best = Answer(C, np.empty(X.shape), np.empty(len(X)), np.ones(len(X)), np.zeros(len(X), dtype=int))
    chosen = (screen.norms(C) > 0) & np.isfinite(problem.weights) | (problem.weights == 0)
    live, goals = np.arange(len(X)), np.full(len(X), max(LOOSE, limits.tol))
    remainder = screen.free.remainder(X).high if screen.free else X
    while live.size:
        for g in live:
            own = limits._replace(tol=goals[g], max_iter=limits.max_iter - best.iterations[g])
            reduction = Reduction(problem, chosen[g])
            reduction.lam = lam
            part = solve_batch(reduction, X[g : g + 1], C[g : g + 1] if C[g].any() else None, own)
            for kept, new in zip(best, part._replace(iterations=best.iterations[g] + part.iterations), strict=True):
                kept[g] = new[0]

        again = []
        for g, scores in zip(live, screen.scores(best.Theta[live]) / lam * ~chosen[live], strict=True):
            Theta, shrink, stalled = best.Theta[g], 1 / max(scores.max(), 1), best.gap[g] > goals[g]
            loss = (1 - shrink) * (np.vdot(remainder[g], Theta) - (1 + shrink) * np.vdot(Theta, Theta) / 2)
            Theta *= shrink
            best.gap[g] += max(loss, 0) / (best.objective[g] or 1)
            spent = limits.stop or best.iterations[g] >= limits.max_iter or (stalled and shrink == 1)
            if best.gap[g] <= limits.tol or spent:
                continue
            again.append(g)
            room = max(FIRST, GROWTH * int(np.count_nonzero(screen.norms(C[g : g + 1]))))
            chosen[g, np.argsort(-scores)[: min(room, np.count_nonzero(scores > NEAR))]] = True
            settled = np.count_nonzero(scores > 1) <= room
            goals[g] = limits.tol if settled else max(limits.tol, LOOSE * min(best.gap[g], goals[g] / LOOSE))
        live = np.array(again, dtype=int)
    return best
