"""The standard form that every method takes. Signals are rows, and for each group it is

    minimise Ω(C) + f(X − CAᵀ),    f(R) = ‖R‖²/2μ,  or R = 0,  or ‖R‖ ≤ ε.

The dictionary and each group's X are of unit size, so the methods' tolerances need no units.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._secular import secular_roots
from bgsc.fast._linalg._arrays import frobenius, inner, per_group
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._penalty import Penalty

UNLIMITED = 2**50  # iterations, which a float counts exactly


class Limits(NamedTuple):
    tol: float
    max_iter: int | np.ndarray  # for each group
    stop: list[bool]  # not empty once the caller has left; unlike an Event, a list can be sent to another process
    n_threads: int = 1  # that one large group may use
    skipped: tuple[str, ...] = ()  # the methods that are left out

    def left_after(self, iterations: np.ndarray, groups: np.ndarray | slice = slice(None)) -> "Limits":
        """For some of the groups, which have all spent these iterations."""
        return self._replace(max_iter=(self.max_iter - iterations)[groups])


class Fit(NamedTuple):
    """Groups of one size. Every array has one entry per group along its first axis."""

    X: np.ndarray  # groups × signals × rows, each group of norm 1 or 0
    mu: np.ndarray  # zero unless penalised
    eps: np.ndarray  # zero unless bounded
    ridge: np.ndarray  # the factor on ρ, which unlike the other terms does not scale as X does

    @property
    def penalised(self) -> bool:
        return bool(self.mu[0])

    def take(self, groups: np.ndarray | slice) -> "Fit":
        return Fit(*(array[groups] for array in self))


class Standard(NamedTuple):
    penalty: Penalty
    dictionary: Dictionary
    fit: Fit

    def take(self, groups: np.ndarray | slice) -> "Standard":
        return Standard(self.penalty, self.dictionary.take(groups), self.fit.take(groups))

    def of_group(self, group: int) -> "Standard":
        """One group, with its factor on ρ moved into the penalty."""
        _, dictionary, fit = self.take(slice(group, group + 1))
        penalty = self.penalty.with_ridge_times(fit.ridge[0]) if self.penalty.has_ridge else self.penalty
        return Standard(penalty, dictionary, fit._replace(ridge=np.ones(1)))

    def residual(self, C: np.ndarray) -> np.ndarray:
        return self.fit.X - self.dictionary.image(C)

    def cost(self, C: np.ndarray) -> np.ndarray:
        """Ω(C) for each group."""
        return self.penalty.value(C, self.fit.ridge)


class Answer(NamedTuple):
    """The answer to a batch, which each transform maps back in turn. One entry per group."""

    C: np.ndarray
    Theta: np.ndarray
    objective: np.ndarray
    gap: np.ndarray  # relative
    iterations: np.ndarray
    may_cancel: np.ndarray  # whether the terms of DC can be so much larger than X that rounding C matters
    unclear: np.ndarray  # whether a rank was a close call

    @classmethod
    def of_zero(cls, X: np.ndarray, width: int, is_penalised: bool) -> "Answer":
        """For when there is no penalised atom."""
        count = len(X)
        C, Theta = np.zeros((*X.shape[:2], width)), X * is_penalised
        return cls(
            C, Theta, inner(Theta, Theta) / 2, np.zeros(count), np.zeros(count, int), *np.zeros((2, count), bool)
        )

    def take(self, groups: np.ndarray | slice) -> "Answer":
        return Answer(*(array[groups] for array in self))

    def replace(self, groups: np.ndarray, other: "Answer") -> None:
        """In place, for some groups."""
        for kept, new in zip(self, other, strict=True):
            kept[groups] = new

    def improve(self, groups: np.ndarray, other: "Answer") -> None:
        """With the answers of further work on some groups, in place, where their gaps are smaller."""
        iterations = self.iterations[groups] + other.iterations
        is_better = np.fmin(other.gap, np.inf) <= np.fmin(self.gap[groups], np.inf)  # NaN counts as infinite.
        self.replace(groups[is_better], other.take(is_better))
        self.iterations[groups] = iterations


class Scaling:
    """To the standard form and back, for a dictionary that was divided by `scale`. λ is 0 unless penalised."""

    def __init__(self, X: np.ndarray, lam: np.ndarray | float, eps: np.ndarray | float, scale: float) -> None:
        self.norms = frobenius(X)
        self.norms[self.norms == 0] = 1
        self.coef_units = self.norms / scale
        self.fit = Fit(X / per_group(self.norms), lam / (self.norms * scale), eps / self.norms, self.coef_units)
        self.dual_units = self.fit.mu * self.norms if self.fit.penalised else np.full(len(X), 1 / scale)

    def start(self, C: np.ndarray) -> np.ndarray:
        return C / per_group(self.coef_units)

    def restore(self, answer: Answer) -> Answer:
        """The way back. It reuses the answer's arrays."""
        answer.C[...] *= per_group(self.coef_units)
        answer.Theta[...] *= per_group(self.dual_units)
        answer.objective[...] *= self.norms * self.dual_units
        return answer


def ridge_for_bound(R: np.ndarray, e: np.ndarray, eps: np.ndarray) -> np.ndarray:
    """Each group's ρ with ‖Rρ/(ρ + e)‖ = ε. The shortest step that brings the residual R within ε is R/(ρ + e)·A.

    With κ = ε/ρ this is the secular equation. ρ is infinite if R is within ε already, and zero if ε is.
    """
    if not eps.any():
        return np.zeros(len(R))
    squares = np.einsum("gsn,gsn->gn", R, R) if e.ndim == 1 else np.square(R).reshape(1, -1)
    kappa = secular_roots(squares, e.ravel(), np.where(eps > 0, eps, np.inf))
    return np.divide(eps, kappa, out=np.where(eps > 0, np.inf, 0), where=kappa > 0)
