"""The duality gap of the standard form, whose dual is

maximise ⟨X, Θ⟩ − (μ/2)‖Θ‖² − ε‖Θ‖   subject to   ΘA = ZL,  with every cell of Z of norm at most 1.
"""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._factor import reciprocal, run
from bgsc.fast._standard import Batch, Standard, each, inner, ridge, times

UNLIMITED = 2**50  # iterations, which a float counts exactly
RESIDUAL_HEADROOM = 100  # how far below `tol` the rounding errors of a residual must stay


def is_small_lam(mu: np.ndarray | float, tol: float) -> bool:
    """Whether the dual point R/μ is too coarse for `tol`: rounding C alone moves its scores by DOUBLE/μ."""
    return bool(np.min(mu) * tol < RESIDUAL_HEADROOM * DOUBLE)


class Measured(NamedTuple):
    """Coefficients for each group of a batch, and how good they are."""

    C: np.ndarray
    Theta: np.ndarray  # dual feasible
    scores: np.ndarray  # ΘA, before Θ was scaled to be feasible
    primal: np.ndarray
    gap: np.ndarray


def measure(
    standard: Standard, batch: Batch, C: np.ndarray, Theta: np.ndarray | None = None, Z: np.ndarray | None = None
) -> Measured:
    """Judge C by the dual point Θ, which in the penalised form is the residual unless it is given."""
    A, X = standard.A, batch.X
    if C.any():
        R, penalty = X - times(C, A.T), standard.norms(standard.analyse(C)).sum(axis=1)
    else:
        R, penalty = X, np.zeros(len(X))
    misfit = np.sqrt(inner(R, R))
    if Theta is None:
        Theta = R * each(reciprocal(batch.mu))
    scores = times(Theta, A)
    Z = standard.analyse(scores) if Z is None else Z + standard.analyse(scores - standard.synthesise(Z))
    largest = standard.norms(Z).max(axis=1)
    Theta = Theta * each(reciprocal(np.maximum(largest, 1) if batch.penalised else largest))
    square = inner(Theta, Theta)
    dual = inner(X, Theta) - batch.mu * square / 2 - batch.eps * np.sqrt(square)

    if batch.penalised:
        primal = penalty + misfit**2 / (2 * batch.mu)
        gap = (primal - dual) * reciprocal(primal)
    else:
        # Nearly feasible is not enough: the nearest feasible point has to be as good.
        violation = np.maximum(misfit - batch.eps, 0)
        e = standard.spectrum().e
        repair = C + times(R / (e + each(ridge(R, e, batch.eps))), A)
        primal, upper = penalty, np.maximum(penalty, standard.norms(standard.analyse(repair)).sum(axis=1))
        excess = np.maximum(upper - dual, dual - primal)
        gap = np.maximum(excess * reciprocal(upper), violation)
    return Measured(C, Theta, scores, primal, np.maximum(gap, 0))


class Limits(NamedTuple):
    tol: float
    max_iter: int
    stop: list[bool]  # not empty once the caller has left; unlike an Event, a list can be sent to another process


class Ledger:
    """The best answer so far for each group of a batch. The methods offer answers, and only `measure` judges them."""

    def __init__(self, standard: Standard, batch: Batch, limits: Limits) -> None:
        self.standard, self.batch, self.tol, self.stopped = standard, batch, limits.tol, limits.stop
        self.best = measure(standard, batch, np.zeros((*batch.X.shape[:2], standard.A.shape[1])))
        self.iterations_left = np.full(len(batch.X), limits.max_iter)
        self.residual_is_dual = batch.penalised and not is_small_lam(batch.mu, limits.tol)

    def unfinished(self, groups: np.ndarray | slice | int = slice(None)) -> np.ndarray:
        """Which of these groups still want work."""
        return (self.best.gap[groups] > self.tol) & (self.iterations_left[groups] > 0) & (not self.stopped)

    def offer(
        self, groups: np.ndarray, C: np.ndarray, Theta: np.ndarray | None = None, Z: np.ndarray | None = None
    ) -> Measured:
        """Measure an answer for some groups, and keep it where it is the best yet."""
        offered = measure(self.standard, self.batch.take(run(groups)), C, Theta, Z)
        if (better := np.flatnonzero(offered.gap < self.best.gap[groups])).size:
            target, source = run(groups[better]), run(better)
            for kept, new in zip(self.best, offered, strict=True):
                kept[target] = new[source]
        return offered
