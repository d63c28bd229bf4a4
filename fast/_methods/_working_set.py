"""Working sets for wide dictionaries, where few blocks are active and presolving all of them would take too long.

Each group is solved on the blocks that matter to it. One pass over D then shows which others should join.
"""

from collections.abc import Callable

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._gap import Limits
from bgsc.fast._linalg._arrays import as_slice, reciprocal, times
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._penalty import Penalty
from bgsc.fast._presolve._blocks import stacks_of
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._presolve._rank import cut_blocks
from bgsc.fast._presolve._unpenalised import Unpenalised
from bgsc.fast._standard import Answer

JOINING_SCORE = 0.99  # a block joins if its score is over this, where 1 is the dual's limit
JOINING_BLOCKS = 30  # at most this many join at once, or this many for each active block
GROWING_SET_REDUCTION = 0.01  # while blocks wait to join, a working set is solved to this part of the outer gap

BatchSolver = Callable[[Presolve, float, np.ndarray, np.ndarray | None, Limits], Answer]


class WideDictionary:
    """Scores every block, from D as it is, or from orthonormal bases if reconstructed."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.by_block = as_slice(np.argsort(problem.blocks, kind="stable"))
        self.penalty = Penalty.of(np.bincount(problem.blocks), problem.p)
        self.unpenalised = Unpenalised.of(problem)
        self.D, unclear = _orthonormal_bases(problem) if problem.reconstructed else (problem.D, False)
        self.unclear = unclear or bool(self.unpenalised and self.unpenalised.unclear)

    def block_norms(self, Z: np.ndarray) -> np.ndarray:
        """The dual norm of each block of Z, one row per group."""
        return self.penalty.block_dual_norms(Z[..., self.by_block])

    def scores(self, Theta: np.ndarray, lam: float) -> np.ndarray:
        """N_b(Θ)/(λw_b), which a feasible Θ keeps within 1."""
        return self.block_norms(times(Theta, self.D)) * reciprocal(self.problem.weights) / lam


class WorkingSet:
    """One group's blocks, and its answer on them. At first they are the unpenalised ones, and those of the start."""

    def __init__(self, dictionary: WideDictionary, X: np.ndarray, start: np.ndarray, limits: Limits) -> None:
        """X and `start` are a batch of one group."""
        weights = dictionary.problem.weights
        self.dictionary = dictionary
        self.X = X
        self.limits = limits
        self.blocks = (dictionary.block_norms(start)[0] > 0) & np.isfinite(weights) | (weights == 0)
        self.tol = max(GROWING_SET_REDUCTION, limits.tol)  # for the next solve
        self.answer = Answer(start, np.zeros(X.shape), np.zeros(1), np.ones(1), np.zeros(1, dtype=int))

    def solve(self, solve_batch: BatchSolver, lam: float) -> None:
        last = self.answer
        limits = self.limits._replace(tol=self.tol, max_iter=self.limits.max_iter - last.iterations[0])
        presolve = Presolve(self.dictionary.problem, self.blocks)
        answer = solve_batch(presolve, lam, self.X, last.C if last.C.any() else None, limits)
        self.answer = answer._replace(iterations=last.iterations + answer.iterations)

    def review(self, scores: np.ndarray, remainder: np.ndarray) -> bool:
        """Extend the gap to all the blocks, by their scores, and grow unless it is small. Returns whether it grew."""
        scores = scores * ~self.blocks
        has_stalled = self.answer.gap[0] > self.tol and scores.max() <= 1
        self._rescale_dual(1 / max(scores.max(), 1), remainder)
        is_spent = self.limits.stop or self.answer.iterations[0] >= self.limits.max_iter
        if self.answer.gap[0] <= self.limits.tol or is_spent or has_stalled:
            return False
        self._grow(scores)
        return True

    def _rescale_dual(self, alpha: float, remainder: np.ndarray) -> None:
        """Θ becomes αΘ, and the gap grows by what the dual ⟨X, Θ⟩ − ½‖Θ‖² loses."""
        _, Theta, objective, gap, _ = self.answer
        loss = (1 - alpha) * (np.vdot(remainder, Theta) - (1 + alpha) * np.vdot(Theta, Theta) / 2)
        self.answer = self.answer._replace(Theta=alpha * Theta, gap=gap + max(loss, 0) / (objective[0] or 1))

    def _grow(self, scores: np.ndarray) -> None:
        n_active = int(np.count_nonzero(self.dictionary.block_norms(self.answer.C)))
        max_joining = JOINING_BLOCKS * max(n_active, 1)
        joining = np.argsort(-scores)[: min(max_joining, np.count_nonzero(scores > JOINING_SCORE))]
        self.blocks[joining] = True
        some_wait = np.count_nonzero(scores > 1) > max_joining
        loose_tol = min(GROWING_SET_REDUCTION * self.answer.gap[0], self.tol)
        self.tol = max(self.limits.tol, loose_tol) if some_wait else self.limits.tol


def solve_on_working_sets(
    solve_batch: BatchSolver,
    dictionary: WideDictionary,
    lam: float,
    X: np.ndarray,
    init: np.ndarray | None,
    limits: Limits,
) -> Answer:
    """As `solve_batch`, which it calls for each working set. The groups share each pass over D."""
    start = np.zeros((*X.shape[:2], dictionary.D.shape[1])) if init is None else init
    remainder = dictionary.unpenalised.remainder(X).high if dictionary.unpenalised else X
    sets = [WorkingSet(dictionary, X[g : g + 1], start[g : g + 1], limits) for g in range(len(X))]
    live = list(range(len(X)))
    while live:
        for g in live:
            sets[g].solve(solve_batch, lam)
        scores = dictionary.scores(np.concatenate([sets[g].answer.Theta for g in live]), lam)
        live = [g for g, own in zip(live, scores, strict=True) if sets[g].review(own, remainder[g])]
    answers = [working_set.answer for working_set in sets]
    return Answer(*(np.concatenate(field) for field in zip(*answers, strict=True)))


def _orthonormal_bases(problem: Problem) -> tuple[np.ndarray, bool]:
    """D with each penalised block replaced by a basis of its range and zeros, and whether any rank was unclear."""
    D = np.zeros(problem.D.shape, order="F")
    unclear = False
    for _, atoms, blocks in stacks_of(problem, reciprocal(problem.weights) > 0):
        cut = cut_blocks(blocks, problem._precision)
        basis = rounded(cut.basis)
        D[:, atoms[:, : basis.shape[2]]] = basis.swapaxes(0, 1)
        unclear |= cut.unclear
    return D, unclear
