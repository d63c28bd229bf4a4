"""Solve each group on the blocks that matter to it. One pass over D then shows which others should join.

The last pass proves the gap for all the blocks, so nothing is ever left out on trust.
"""

from contextlib import AbstractContextManager

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._batch import solve_batch
from bgsc.fast._gap import Limits
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._standard import Answer
from bgsc.fast._threads import blas_threads_for, one_blas_thread, threads_for_products
from bgsc.fast._working_set._blocks import AllBlocks
from bgsc.fast._working_set._descent import Descent
from bgsc.fast._working_set._rotated import RotatedBlocks

JOINING_SCORE = 0.97  # a block may join if its score is over this, where 1 is the dual's limit
JOINING_ATOMS = 200  # so many may join at once, if that costs no more than another round,
JOINING_PER_ACTIVE = 2  # or so many for each active one
JOINING_COST = 5  # of an atom, as a multiple of its share of a pass over D
ROUND_ENTRIES = 1e6  # a pass over so many takes as long as the Python of a round
SETTLED = 0.3  # A working set is settled once the atoms that must join are at most this part of the active ones.
GROWING_SET_REDUCTION = 0.01  # until then, it is solved to this part of the gap over all the blocks
PASS_WORK = 2  # unless going on to tol costs less than a pass, which is so much of the kernel's work for each entry
WHOLE_ENTRIES = 20_000  # a D of so few entries is its own working set, as a second round would cost more
GROUPS_AT_ONCE = 16  # share each pass over D. More would gain little, and each holds a copy of its blocks.


class WorkingSet:
    """One group's blocks, and its answer on them. At first they are the unpenalised ones, and those of the start."""

    def __init__(self, blocks: AllBlocks, X: np.ndarray, start: np.ndarray | None) -> None:
        """X and `start` are signals × columns."""
        weights = blocks.problem.weights
        self.blocks = blocks
        self.X = X[None]
        self.remainder = blocks.unpenalised.remainder(self.X).high if blocks.unpenalised else self.X
        self.rotated = RotatedBlocks(blocks)
        self.descent = None if blocks.unpenalised or blocks.problem.reconstructed else Descent(self.rotated, X)
        self.members = np.zeros(len(weights), bool)
        self.n_outside = int(np.count_nonzero(weights < np.inf))
        self.dual_norms: np.ndarray | None = None  # of the last pass, and zero for the members
        self.lam = np.inf
        self.C = None if start is None else start[None]
        self._presolved: tuple[Presolve, np.ndarray] | None = None  # the members as a problem, and their atoms

        first = weights == 0 if start is None else (weights == 0) | (blocks.norms(start) > 0)
        self._add((first | (blocks.D.size <= WHOLE_ENTRIES)) & (weights < np.inf))

    def begin(self, lam: float, limits: Limits) -> None:
        """Along a path, the blocks that were near their limit join at once."""
        self.limits = limits
        self.iterations = 0
        self.tol = limits.tol if self.members.any() else max(GROWING_SET_REDUCTION, limits.tol)  # for the next solve
        self.lam = lam
        if self.descent:
            with self._threads():
                self.descent.begin(lam, self.C)
        if self.dual_norms is not None and self.n_outside:
            self._grow(self.dual_norms / lam, gap=1.0)

    def solve(self) -> None:
        limits = self.limits._replace(tol=self.tol, max_iter=self.limits.max_iter - self.iterations)
        with self._threads():
            answer = self.descent.solve(limits) if self.descent else None
        if answer is not None:
            self._keep(answer)
        if answer is None or (answer.gap[0] > self.tol and not self._is_spent()):
            self._keep(self._by_all_methods(limits._replace(max_iter=self.limits.max_iter - self.iterations)))
            if self.descent:
                self.descent.start_from(self.answer.C[0])

    def review(self, dual_norms: np.ndarray) -> bool:
        """Extend the gap to all the blocks, and grow unless it is small. Returns whether there is more to do."""
        self.dual_norms = dual_norms * ~self.members
        largest_score = self.dual_norms.max() / self.lam
        has_stalled = self.answer.gap[0] > self.tol and largest_score <= 1
        if largest_score > 1:
            self._rescale_dual(1 / largest_score)
        gap = self.answer.gap[0]
        if gap <= self.limits.tol or self._is_spent() or has_stalled:
            return False
        self._grow(self.dual_norms / self.lam, gap)
        return True

    def _keep(self, answer: Answer) -> None:
        self.iterations += int(answer.iterations[0])
        self.answer = answer._replace(iterations=np.array([self.iterations]))
        self.C = answer.C

    def _is_spent(self) -> bool:
        return bool(self.limits.stop) or self.iterations >= self.limits.max_iter

    def _by_all_methods(self, limits: Limits) -> Answer:
        """Presolve the working set as a problem of its own."""
        C = np.zeros((*self.X.shape[:2], self.blocks.D.shape[1]))
        if not self.members.any():
            return Answer(C, self.X, np.array([np.vdot(self.X, self.X) / 2]), np.zeros(1), np.zeros(1, int))
        if self._presolved is None:  # At a tiny λ it costs more than the solve, so a path keeps it.
            problem, atoms = self.blocks.restricted(self.members)
            with blas_threads_for(problem._D.shape):
                self._presolved = Presolve(problem), atoms
        presolve, atoms = self._presolved
        start = self.C[..., atoms] if self.C is not None and self.C.any() else None
        with blas_threads_for(presolve.problem._D.shape):
            answer = solve_batch(presolve, self.lam, self.X, start, limits)
        C[..., atoms] = answer.C
        return answer._replace(C=C)

    def _rescale_dual(self, alpha: float) -> None:
        """Θ becomes αΘ, and the gap grows by what the dual ⟨X, Θ⟩ − ½‖Θ‖² loses."""
        _, Theta, objective, gap, _ = self.answer
        loss = (1 - alpha) * (np.vdot(self.remainder, Theta) - (1 + alpha) * np.vdot(Theta, Theta) / 2)
        self.answer = self.answer._replace(Theta=alpha * Theta, gap=gap + max(loss, 0) / (objective[0] or 1))

    def _grow(self, scores: np.ndarray, gap: float) -> None:
        sizes = self.blocks.sizes
        n_active = int(np.count_nonzero(self.answer.C[0, 0]))
        candidates = np.flatnonzero(scores > JOINING_SCORE)
        candidates = candidates[np.argsort(-scores[candidates])]
        n, m = self.blocks.D.shape
        affordable = min(JOINING_ATOMS, (m + ROUND_ENTRIES / n) / JOINING_COST)
        max_joining = max(affordable, JOINING_PER_ACTIVE * n_active, int(sizes @ self.members) // 2)
        joining = np.zeros(len(scores), bool)
        joining[candidates[: 1 + np.searchsorted(np.cumsum(sizes[candidates]), max_joining)]] = True
        if self._presolved and joining.any() and 2 * (sizes @ self.members) > sizes.sum():
            # It saves a presolve for each later block.
            joining = ~self.members & (self.blocks.problem.weights < np.inf)
        self._add(joining)
        is_settled = sizes @ (scores > 1) <= max(SETTLED * n_active, JOINING_ATOMS / 4) or not self.n_outside
        self.tol = self.limits.tol if is_settled else max(self.limits.tol, GROWING_SET_REDUCTION * gap)
        if self.descent and self.descent.expected_work(self.tol / self.limits.tol) < PASS_WORK * n * m:
            self.tol = self.limits.tol

    def _add(self, joining: np.ndarray) -> None:
        if count := int(np.count_nonzero(joining)):
            self.members |= joining
            self.n_outside -= count
            self._presolved = None
            if self.descent:
                with one_blas_thread():
                    self.rotated.add(joining)
                    self.descent.widen()

    def _threads(self) -> AbstractContextManager[None]:
        return threads_for_products(self.rotated.A.size * self.X.shape[1])


class WorkingSets:
    """Those of a problem. If its groups are few, and all go to one worker, they are kept from one λ to the next."""

    def __init__(self, problem: Problem, batches: list[np.ndarray]) -> None:
        with blas_threads_for(problem._D.shape, len(batches)):
            self.blocks = AllBlocks(problem)
        self.problem = problem
        self.unclear = self.blocks.unclear
        are_kept = len(batches) == 1 and len(batches[0]) <= GROUPS_AT_ONCE
        self._kept: dict[int, WorkingSet] | None = {} if are_kept else None

    # If single precision overflows, the gap is NaN, and descent gives way.
    @np.errstate(over="ignore", invalid="ignore")
    def solve(self, lam: float, signals: np.ndarray, X: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
        """As `solve_batch`, for these signals of the problem."""
        answers = []
        for first in range(0, len(X), GROUPS_AT_ONCE):
            groups = range(len(X))[first : first + GROUPS_AT_ONCE]
            sets = [self._set_of(int(signals[g, 0]), X[g], None if init is None else init[g]) for g in groups]
            self._solve_together(sets, lam, limits)
            answers += [working_set.answer for working_set in sets]
        return answers[0] if len(answers) == 1 else Answer(*map(np.concatenate, zip(*answers, strict=True)))

    def _set_of(self, first_signal: int, X: np.ndarray, start: np.ndarray | None) -> WorkingSet:
        kept = {} if self._kept is None else self._kept
        if first_signal not in kept:
            kept[first_signal] = WorkingSet(self.blocks, X, start)
        return kept[first_signal]

    def _solve_together(self, live: list[WorkingSet], lam: float, limits: Limits) -> None:
        for working_set in live:
            working_set.begin(lam, limits)
        while live:
            for working_set in live:
                working_set.solve()
            live = [working_set for working_set in live if working_set.n_outside]
            if live:
                dual_norms = self.blocks.dual_bounds(np.concatenate([each.answer.Theta for each in live]), lam)
                live = [each for each, own in zip(live, dual_norms, strict=True) if each.review(own)]
