"""The best point so far for each group of a batch. The methods only propose points, and the gap ranks them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bgsc.fast._gap._gap import Measured, is_small_lam, measure, relative_gap
from bgsc.fast._gap._repair import nonnegative_repair
from bgsc.fast._linalg._arrays import as_slice, inner
from bgsc.fast._model._standard import Answer, Limits, Standard

BREAKDOWNS = FloatingPointError, np.linalg.LinAlgError  # of a step, past the limits of double precision
MAX_START_NORM = 1e6  # Under a constraint, coefficients past this make a worse start than zero.
CLEARLY_LOWER = 1 - 1e-6  # Such an objective is preferred even if its gap is not, as a start for the next method.


class BestIterate:
    """It begins at the better of zero and the `start`.

    Attributes:
        residual_is_dual: Whether R/μ is a good enough dual point. It is the one that anyone can check from C.
    """

    def __init__(self, standard: Standard, limits: Limits, start: np.ndarray | None = None) -> None:
        penalty, dictionary, fit = self.standard = standard
        self.limits = limits
        self.iterations_left = np.full(len(fit.X), limits.max_iter)
        self.residual_is_dual = fit.penalised and not is_small_lam(fit.mu, limits.tol)
        if dictionary.has_orthogonal_rows:
            self._counts_rounding = is_small_lam(penalty.least_slope, limits.tol)
        else:
            self._counts_rounding = is_small_lam(fit.mu * penalty.least_slope, limits.tol)
        self._needs_repair = penalty.nonnegative and not fit.penalised
        C, R = better_start(standard, start)
        self.point = measure(standard, C, R=R, counts_rounding=self._counts_rounding)
        self.is_repaired = np.zeros(len(C), bool)

    def unfinished(self, groups: np.ndarray | slice | int = slice(None)) -> np.ndarray:
        """Which of these groups still want work."""
        return (self.point.gap[groups] > self.limits.tol) & (self.iterations_left[groups] > 0) & (not self.limits.stop)

    @contextmanager
    def at_most(self, iterations: int) -> Iterator[None]:
        """Within it, no group has more than so many iterations left."""
        withheld = np.maximum(self.iterations_left - iterations, 0)
        self.iterations_left -= withheld
        yield
        self.iterations_left += withheld

    def update(
        self, groups: np.ndarray, C: np.ndarray, Theta: np.ndarray | None = None, cells: np.ndarray | None = None
    ) -> Measured:
        """Measure a point for some groups, and keep it where it is the best yet. The caller must not change C after."""
        index = as_slice(groups)
        is_all = len(groups) == len(self.iterations_left)
        standard = self.standard if is_all else self.standard.take(index)
        new = measure(standard, C, Theta, cells, counts_rounding=self._counts_rounding)
        if Theta is not None:
            new = self._with_best_dual(groups, new)
        is_repaired = new.gap <= self.limits.tol
        if self._needs_repair:
            _repair(standard, new, is_repaired)
        is_better = new.gap < np.maximum(self.point.gap[index], self.limits.tol)
        if standard.fit.penalised:
            is_better |= (new.primal < CLEARLY_LOWER * self.point.primal[index]) & (new.gap < np.inf)
        if is_all and is_better.all():
            self.point, self.is_repaired = new, is_repaired
        elif is_better.any():
            for kept, own in zip((*self.point, self.is_repaired), (*new, is_repaired), strict=True):
                kept[groups[is_better]] = own[is_better]
        return new

    def expand(self, standard: Standard, U: np.ndarray) -> None:
        """To the problem whose signals are U times these. No norm notices that, as U has orthonormal columns."""
        self.standard = standard
        self.point = self.point._replace(C=U @ self.point.C, Theta=U @ self.point.Theta)

    def answer(self) -> Answer:
        if self._needs_repair:
            _repair(self.standard, self.point, ~self.is_repaired)
        point, iterations = self.point, self.limits.max_iter - self.iterations_left
        return Answer(
            point.C, point.Theta, point.primal.copy(), point.gap, iterations, *np.zeros((2, len(point.C)), bool)
        )

    def _with_best_dual(self, groups: np.ndarray, new: Measured) -> Measured:
        """A dual point that is not the residual belongs to no C, so the higher one serves the old C and the new."""
        old = self.point
        is_higher = new.dual > old.dual[groups]
        higher = groups[is_higher]
        old.Theta[higher], old.dual[higher] = new.Theta[is_higher], new.dual[is_higher]
        old.gap[groups] = relative_gap(old.primal[groups], old.upper[groups], old.violation[groups], old.dual[groups])
        if self._needs_repair:
            is_due = ~self.is_repaired & (old.gap <= self.limits.tol)
            _repair(self.standard, old, is_due)
            self.is_repaired |= is_due
        gap = relative_gap(new.primal, new.upper, new.violation, old.dual[groups])
        return new._replace(Theta=old.Theta[groups], dual=old.dual[groups], gap=gap)


def _repair(standard: Standard, point: Measured, wanted: np.ndarray) -> None:
    """Put the objective of a point that is truly feasible under C ≥ 0 into `upper`. It is too slow to do always."""
    for g in np.flatnonzero(wanted).tolist():
        group = standard.of_group(g)
        repaired = nonnegative_repair(group, point.C[g : g + 1]) if point.dual[g] else None
        if repaired is not None:
            point.upper[g] = max(point.upper[g], group.cost(repaired)[0])
        elif point.gap[g]:  # Nothing is known then, but that the optimum is at least the dual's value.
            point.upper[g] = max(point.primal[g], point.dual[g]) / np.finfo(float).eps
    point.gap[:] = relative_gap(point.primal, point.upper, point.violation, point.dual)


@np.errstate(over="ignore", invalid="ignore")
def better_start(standard: Standard, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """C and its residual. A start whose objective overflows is never preferred to zero."""
    penalty, _, fit = standard
    if start is None or not np.count_nonzero(start):
        return np.zeros((*fit.X.shape[:2], len(penalty.tau))), fit.X.copy()
    C = np.maximum(start, 0) if penalty.nonnegative else np.array(start, order="C")
    R = standard.residual(C)
    if fit.penalised:
        is_worse = ~(2 * fit.mu * standard.cost(C) + inner(R, R) < inner(fit.X, fit.X))
    else:
        is_worse = ~(inner(C, C) < MAX_START_NORM**2)
    C[is_worse], R[is_worse] = 0, fit.X[is_worse]
    return C, R
