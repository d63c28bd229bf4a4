"""Block descent on one group's working set, with all that it knows kept from one set, and one λ, to the next.

It works on X/‖X‖ over the rotated blocks, where the objective is ½‖R‖² + μ Σ‖Y_b‖ with R = X − YA. The kernel moves Y
in single precision, and each of its calls starts from a residual in double precision.
"""

import math
from typing import NamedTuple

import numpy as np

from bgsc._precision import SINGLE
from bgsc.fast._gap import UNLIMITED, BestIterate, Limits, is_small_lam
from bgsc.fast._kernels._descent import Groups, descend, new_workspace
from bgsc.fast._kernels._one_gap import measure
from bgsc.fast._kernels._team import team_at
from bgsc.fast._linalg._signals import fewer_signals
from bgsc.fast._methods._choice import LARGE_GROUP, NEWTON_SWEEPS, budget_before_newton
from bgsc.fast._methods._descent import KERNEL_TOL, max_call_work
from bgsc.fast._methods._newton import newton
from bgsc.fast._penalty import Penalty
from bgsc.fast._standard import Answer, Batch, StandardForm
from bgsc.fast._working_set._rotated import RotatedBlocks
from bgsc.fast._working_set._small import SmallDictionary

GRAM_ATOMS_PER_ROW = 1.5  # With more active atoms, a sweep over them costs less than one over their Gram matrix.
GRAM_SPEED = 5  # BLAS forms a Gram matrix at so many times the rate at which the kernel sweeps the atoms of one signal
FIRST_SWEEPS_PER_DECADE = 2.0  # as on nearly orthogonal blocks
LEAST_PROGRESS = 0.5  # a call that ends early must leave at most this part of the gap, or rounding has stalled it
MAX_DEGREE = 2  # of the polynomial that predicts a path


class Point(NamedTuple):
    """Each field is affine in Y, so an affine combination of points is a point."""

    Y: np.ndarray
    R: np.ndarray
    Q: np.ndarray  # RAᵀ


class Descent:
    def __init__(self, rotated: RotatedBlocks | SmallDictionary, X: np.ndarray) -> None:
        """X is signals × rows."""
        self.rotated = rotated
        self.size = math.sqrt(np.vdot(X, X)) or 1.0
        self.U, self.X = fewer_signals(X / self.size)
        self.point = self._zero()
        self.lam = 0.0  # of the point
        self.is_slow = False  # Once descent has been too slow, it would be on a larger set or at a smaller λ too.
        self.atom_work = 0.0  # of the kernel, since it last had a Gram matrix
        self.sweeps_per_decade = FIRST_SWEEPS_PER_DECADE  # of the gap, in its last call
        self.path: list[tuple[float, Point]] = []  # the last solutions, with their λ

    def widen(self) -> None:
        """Take in the blocks that have joined."""
        self.point = self._widened(self.point)

    def begin(self, lam: float, start: np.ndarray | None) -> None:
        """Go on to this λ. The start, in the user's coefficients, counts only for the first."""
        last_lam, self.lam = self.lam, lam
        if last_lam:
            self._predict(last_lam)
        elif start is not None:
            self.start_from(start[0])

    @np.errstate(over="ignore", invalid="ignore")
    def start_from(self, C: np.ndarray) -> None:
        """Unless zero is better."""
        C = C if self.U is None else self.U.T @ C
        given = self._at(self.rotated.from_user(C) / self.size)
        self.point = self._best([self._zero(), given])

    def solve(self, limits: Limits) -> Answer | None:
        """The answer on the working set, by Newton's method if descent is too slow. None if neither can be used."""
        mu = self._mu()
        if not self.rotated.largest or is_small_lam(mu / self.rotated.largest, limits.tol):
            return None
        sweeps_left = np.array([limits.max_iter])
        objective, alpha, gap = self._measure(self.point, mu) if self.is_slow else self._descend(limits, sweeps_left)
        if gap > limits.tol and sweeps_left[0] > 0 and not limits.stop:
            self.is_slow = len(self.X) < LARGE_GROUP  # A large group may have had too few sweeps to tell.
            sweeps_left -= self._newton(limits._replace(max_iter=sweeps_left[0]))
            objective, alpha, gap = self._measure(self.point, mu)
        if not math.isfinite(gap):
            return None
        C = self.rotated.to_user(self.point.Y * self.size)
        Theta = self.point.R * (alpha * self.size)
        if self.U is not None:
            C, Theta = self.U @ C, self.U @ Theta
        objective *= self.size**2
        return Answer(C[None], Theta[None], np.array([objective]), np.array([gap]), limits.max_iter - sweeps_left)

    def expected_work(self, reduction: float) -> float:
        """Of the kernel, to divide the gap by so much, on the Gram matrix or the atoms."""
        width, n = self.rotated.A.shape
        return math.log10(reduction) * self.sweeps_per_decade * width * min(width, 2 * n)

    def _predict(self, last_lam: float) -> None:
        """Start from the best of the polynomials in λ through the last solution, the last two, and so on."""
        earlier = [(each, self._widened(point)) for each, point in self.path[-MAX_DEGREE:]]
        self.path = [*earlier, (last_lam, self.point)]
        guesses = [_extrapolated(self.path[first:], self.lam) for first in range(len(earlier))]
        self.point = self._best([self.point, *guesses])

    def _descend(self, limits: Limits, sweeps_left: np.ndarray) -> tuple[float, float, float]:
        """For as long as Newton's method would take. Returns the measures of the last point."""
        mu = self._mu()
        s, n = self.X.shape
        spare_sweeps = max(limits.max_iter - NEWTON_SWEEPS, 0)
        sweeps_left -= spare_sweeps
        objective, alpha, gap = self._measure(self.point, mu)
        error = gap  # The gap can be small by chance while Y still shows the rounding of a long step.
        spent = 0.0
        while error > limits.tol and sweeps_left[0] > 0 and not limits.stop:
            n_active = int(np.count_nonzero(self.point.Y[0]))
            work_left = budget_before_newton(n, len(self.rotated.A), s, n_active) - spent
            if work_left <= 0:
                break
            last_error, last_sweeps = error, sweeps_left.item()
            work_before_gram = self._work_before_gram(n_active, math.log10(error / limits.tol))
            use_gram = not work_before_gram
            max_work = max_call_work(s) if use_gram else min(work_before_gram, max_call_work(s))
            is_budgeted = use_gram or work_before_gram == math.inf  # Otherwise the Gram matrix comes before Newton.
            work = self._call_kernel(use_gram, work_left if is_budgeted else UNLIMITED, max_work, limits, sweeps_left)
            objective, alpha, gap = self._measure(self.point, mu)

            error = max(gap, SINGLE * last_error)
            spent += work * is_budgeted
            self.atom_work = 0.0 if use_gram else self.atom_work + work
            decades = -math.log10(min(max(gap, limits.tol) / last_error, LEAST_PROGRESS))
            self.sweeps_per_decade = (last_sweeps - sweeps_left.item()) / decades
            if work < min(max_work, work_left) and gap > LEAST_PROGRESS * last_error:
                break
        sweeps_left += spare_sweeps
        return objective, alpha, gap

    def _newton(self, limits: Limits) -> int:
        """The rotated blocks are a standard form already, so it needs no presolve. Returns the number of steps."""
        standard = StandardForm(self.rotated.A.T, Penalty(self.rotated.starts, entrywise=False))
        best = BestIterate(standard, Batch(self.X[None], np.array([self._mu()]), np.zeros(1)), limits)
        newton(best, self.point.Y[None])
        self.point = self._best([self._at(best.point.C[0]), self.point])
        return best.answer().iterations[0]

    def _work_before_gram(self, n_active: int, decades: float) -> float:
        """How long to sweep the atoms themselves: the cost of the Gram matrix, or zero if that is sure to be repaid."""
        width, n = self.rotated.A.shape
        gram_work = self.rotated.gram_multiplications() / (GRAM_SPEED * len(self.X))
        if gram_work == math.inf or n_active > GRAM_ATOMS_PER_ROW * n:
            return math.inf
        expected_work = decades * self.sweeps_per_decade * 2 * n * width
        return gram_work if gram_work > self.atom_work + expected_work else 0.0

    def _call_kernel(
        self, use_gram: bool, allowed: float, max_work: float, limits: Limits, sweeps_left: np.ndarray
    ) -> float:
        """Returns the work. It pauses after `max_work`, and counts all that is `allowed` if it expects to need more."""
        Y, R, Q = self.point
        dictionary = self.rotated.for_kernel(use_gram)
        fit = np.array([np.vdot(R, R) / 2])
        work_left = np.array([allowed], float)
        group = Groups(Y[None].copy(), Q[None].copy(), np.array([self._mu()]), fit, work_left, sweeps_left)
        workspace = new_workspace(dictionary, len(R), n_threads=limits.n_threads)
        with team_at(workspace.mailboxes):
            descend(dictionary, group, KERNEL_TOL * limits.tol, max_work, workspace)
        self.point = self._at(group.C[0])
        return allowed - work_left.item()

    def _measure(self, point: Point, mu: float) -> tuple[float, float, float]:
        """The objective, the α ≤ 1 that makes αR dual feasible, and the relative gap between the two."""
        objective, alpha, dual = measure(self.X, *point, self.rotated.starts, mu)
        return objective, alpha, max((objective - dual) / (objective or 1), 0.0)

    def _best(self, points: list[Point]) -> Point:
        """One whose objective has overflowed is never preferred to the first."""
        return min(points, key=lambda point: self._measure(point, self._mu())[0])

    def _mu(self) -> float:
        return self.lam / (self.size * (self.rotated.scale or 1))

    def _zero(self) -> Point:
        return Point(np.zeros((len(self.X), len(self.rotated.A))), self.X, self.X @ self.rotated.A.T)

    def _at(self, Y: np.ndarray) -> Point:
        R = self.X - Y @ self.rotated.A
        return Point(Y, R, R @ self.rotated.A.T)

    def _widened(self, point: Point) -> Point:
        """With zeros for the blocks that have joined since."""
        Y, R, Q = point
        new = self.rotated.A[Y.shape[1] :]
        if not len(new):
            return point
        return Point(np.hstack([Y, np.zeros((len(Y), len(new)))]), R, np.hstack([Q, R @ new.T]))


def _extrapolated(path: list[tuple[float, Point]], lam: float) -> Point:
    """By Lagrange's formula."""
    lams, points = zip(*path, strict=True)
    weights = [math.prod((lam - other) / (own - other) for other in lams if other != own) for own in lams]
    return Point(*(np.tensordot(weights, values, 1) for values in zip(*points, strict=True)))
