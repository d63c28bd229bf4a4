"""The duality gap of the standard form, and the best iterate by that measure. The dual is

maximise ⟨X, Θ⟩ − (μ/2)‖Θ‖² − ε‖Θ‖   subject to   ΘA = ZL,  with every cell of Z of norm at most 1.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._linalg._arrays import as_slice, frobenius, inner, per_group, reciprocal, times
from bgsc.fast._standard import Answer, Batch, StandardForm, ridge_for_bound

UNLIMITED = 2**50  # iterations, which a float counts exactly
RESIDUAL_HEADROOM = 100  # how far below `tol` the rounding errors of a residual must stay
BREAKDOWNS = FloatingPointError, np.linalg.LinAlgError  # of a step, past the limits of double precision


class Limits(NamedTuple):
    tol: float
    max_iter: int
    stop: list[bool]  # not empty once the caller has left; unlike an Event, a list can be sent to another process
    n_threads: int = 1  # that one large group may use


class PrimalDual(NamedTuple):
    """Coefficients and a dual point for each group of a batch, and how good they are."""

    C: np.ndarray
    Theta: np.ndarray  # dual feasible
    correlations: np.ndarray  # ΘA, before Θ was scaled to be feasible
    primal: np.ndarray
    gap: np.ndarray  # relative


def is_small_lam(mu: np.ndarray | float, tol: float) -> bool:
    """Whether the dual point R/μ is too coarse for `tol`: rounding C alone moves its correlations by DOUBLE/μ."""
    return bool(np.count_nonzero(mu * tol < RESIDUAL_HEADROOM * DOUBLE))


def duality_gap(
    standard: StandardForm, batch: Batch, C: np.ndarray, Theta: np.ndarray | None = None, Z: np.ndarray | None = None
) -> PrimalDual:
    """Judge C by the dual point Θ, which in the penalised form is R/μ unless it is given. Z is a guess at its cells."""
    is_zero = not C.any()
    R = batch.X if is_zero else batch.X - times(C, standard.A.T)
    Theta, correlations = _feasible_dual_point(standard, batch, R, Theta, Z)
    if not batch.penalised:
        return PrimalDual(C, Theta, correlations, *constrained_gap(standard, batch, C, R, Theta))
    penalty = np.zeros(len(C)) if is_zero else standard.penalty.value(C)
    primal = penalty + inner(R, R) / (2 * batch.mu)
    gap = (primal - _dual_value(batch, Theta)) * reciprocal(primal)
    return PrimalDual(C, Theta, correlations, primal, np.maximum(gap, 0))


def constrained_gap(
    standard: StandardForm, batch: Batch, C: np.ndarray, R: np.ndarray, Theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ω(C), and its gap to a feasible Θ. Nearly feasible is not enough: the nearest feasible C has to be as good."""
    primal = standard.penalty.value(C)
    dual = _dual_value(batch, Theta)
    upper = np.maximum(primal, standard.penalty.value(nearest_feasible(standard, batch, C, R)))
    excess = np.maximum(upper - dual, dual - primal)
    violation = frobenius(R) - batch.eps
    return primal, np.maximum(excess * reciprocal(upper), np.maximum(violation, 0))


def _dual_value(batch: Batch, Theta: np.ndarray) -> np.ndarray:
    squared_norm = inner(Theta, Theta)
    return inner(batch.X, Theta) - batch.mu * squared_norm / 2 - batch.eps * np.sqrt(squared_norm)


def _feasible_dual_point(
    standard: StandardForm, batch: Batch, R: np.ndarray, Theta: np.ndarray | None, Z: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """A multiple of Θ that meets the dual's constraint, and the correlations ΘA of Θ as it came."""
    penalty = standard.penalty
    if Theta is None:
        Theta = R * per_group(reciprocal(batch.mu))
        least_divisor = np.ones(len(R))
    else:  # An interior point falls short of the constraints, so Θ may also grow, up to its best multiple.
        least_divisor = batch.mu * inner(Theta, Theta) * reciprocal(inner(batch.X, Theta))
    correlations = times(Theta, standard.A)
    Z = penalty.analyse(correlations) if Z is None else Z + penalty.analyse(correlations - penalty.synthesise(Z))
    divisor = np.maximum(penalty.dual_norm(Z), least_divisor)
    return Theta * per_group(reciprocal(divisor)), correlations


def nearest_feasible(standard: StandardForm, batch: Batch, C: np.ndarray, R: np.ndarray) -> np.ndarray:
    e = standard.spectrum().e
    rho = ridge_for_bound(R, e, batch.eps)
    return C + times(R / (e + per_group(rho)), standard.A)


class BestIterate:
    """The best point so far for each group of a batch. The methods propose points, and `duality_gap` ranks them."""

    def __init__(self, standard: StandardForm, batch: Batch, limits: Limits) -> None:
        self.standard = standard
        self.batch = batch
        self.limits = limits
        self.point = duality_gap(standard, batch, np.zeros((*batch.X.shape[:2], standard.A.shape[1])))
        self.iterations_left = np.full(len(batch.X), limits.max_iter)
        self.residual_is_dual = batch.penalised and not is_small_lam(batch.mu, limits.tol)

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
        self, groups: np.ndarray, C: np.ndarray, Theta: np.ndarray | None = None, Z: np.ndarray | None = None
    ) -> PrimalDual:
        """Measure a point for some groups, and keep it where it is the best yet."""
        candidate = duality_gap(self.standard, self.batch.take(as_slice(groups)), C, Theta, Z)
        better = np.flatnonzero(candidate.gap < self.point.gap[groups])
        if better.size:
            target, source = as_slice(groups[better]), as_slice(better)
            for kept, new in zip(self.point, candidate, strict=True):
                kept[target] = new[source]
        return candidate

    def answer(self) -> Answer:
        iterations = self.limits.max_iter - self.iterations_left
        return Answer(self.point.C, self.point.Theta, self.point.primal, self.point.gap, iterations)
