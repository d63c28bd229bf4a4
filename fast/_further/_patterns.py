"""The signals that have one pattern of weights are a plain problem's data, so its presolve serves them.

It projects out the free atoms, cuts the range at its numerical rank, and makes the rows orthogonal, all in
double-double where that matters. `Rotated` puts the results for the signals of some groups side by side.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._further._model import Model
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal, times
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, residual, rounded
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._presolve._restate import restated
from bgsc.fast._presolve._unpenalised import Unpenalised


class Pattern:
    """The dictionary for one column W of weights. Signals are 1 × signals × rows.

    Attributes:
        A: The model's atoms, in orthogonal rows.
        norms: Their weighted norms, before the free atoms were projected out.
    """

    def __init__(self, model: Model, W: np.ndarray) -> None:
        self.observed = W > 0
        self.roots = np.sqrt(W[self.observed])
        self.D = self.roots[:, None] * model.problem.D[np.ix_(self.observed, np.append(model.atoms, model.free))]
        m = len(model.atoms)
        self.norms = np.linalg.norm(self.D[:, :m], axis=0)
        D = self.D if self.D.size else np.zeros((len(self.D), 1))  # With every block excluded, a zero atom stands in.
        labels = np.arange(D.shape[1])
        weights = 1.0 * (labels < len(labels) - len(model.free))
        self.presolve = _presolve(restated(model.problem, D=D, blocks=labels, weights=weights, p=1.0))
        self.rows = self.presolve.rotated()[0] if self.presolve.standard else None
        self.A = np.zeros((0, m)) if self.rows is None else self.rows.A * self.presolve.scale

    def weighted(self, X: np.ndarray) -> DoubleDouble:
        """√W∘X, exactly, as X may have a huge offset along the free atoms."""
        return double_double(X[..., self.observed]) * self.roots

    def split(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the free atoms leave of √W∘X: its part in the new rows, and the rest in the observed ones."""
        remainder = self.presolve.remainder(self.weighted(X).reshape(-1, 1, len(self.roots))).reshape(1, X.shape[1], -1)
        return (X[..., :0], rounded(remainder)) if self.rows is None else self.rows.split(remainder)

    def coefficients(self, C: np.ndarray, X: np.ndarray) -> np.ndarray:
        """C, followed by the free atoms' best coefficients."""
        C = np.pad(C, ((0, 0), (0, 0), (0, self.D.shape[1] - C.shape[2])))
        if self.presolve.unpenalised:
            self.presolve.unpenalised.restore(self.D, C.swapaxes(0, 1), self.weighted(X).reshape(C.shape[1], 1, -1))
        return C

    def refitted(self, c: np.ndarray, x: np.ndarray) -> np.ndarray:
        """`coefficients` for one signal, moved on their support to meet it to the last places, with C ≥ 0."""
        c = c.copy()
        while (support := np.flatnonzero(c)).size:
            c[support] = Unpenalised(self.presolve.problem, support).fit_entrywise(self.weighted(x[None]))[0][0]
            negative = np.flatnonzero(c[: len(self.norms)] < 0)
            if not negative.size:
                break
            c[negative] = 0
        return c

    def dual(self, Theta: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """The user's dual point, from its parts as `split` gives them."""
        observed = outside if self.rows is None else outside + self.rows.to_old_rows(Theta[..., : len(self.A)])
        dual = np.zeros((*Theta.shape[:2], len(self.observed)))
        dual[..., self.observed] = self.roots * observed
        return dual


def _presolve(problem: Problem) -> Presolve:
    """The penalised form cuts no rank. But where nothing is cut, the exact form's presolve is the quicker."""
    exact = Presolve(restated(problem, lam=None))
    if problem.form != "penalised" or exact.standard is None:
        return exact
    rank = len(exact.rotated()[0].A) + (exact.unpenalised.rank if exact.unpenalised else 0)
    return exact if rank == min(problem.D.shape) else Presolve(problem)


def patterns_of(model: Model, W: np.ndarray) -> list[tuple[Pattern, np.ndarray]]:
    """The distinct patterns among the rows of W, each with the rows that have it."""
    members: dict[bytes, list[int]] = {}
    for signal, weights in enumerate(W):
        members.setdefault(weights.tobytes(), []).append(signal)
    return [(model.cached(key, partial(Pattern, model, W[own[0]])), np.array(own)) for key, own in members.items()]


class Rotated(NamedTuple):
    """A `Fit` whose rows are orthogonal. A signal of lower rank has rows of zeros at the end."""

    A: np.ndarray  # rows × columns: one for all signals, or one for each signal of a single group
    norms: np.ndarray  # of each A's columns, before the free atoms were projected out
    X: np.ndarray
    eps: np.ndarray
    outside: np.ndarray  # the squared norm of each group's part that no atom reaches

    @property
    def e(self) -> np.ndarray:
        """The squared norms of the rows."""
        return np.einsum("snm,snm->sn", self.A, self.A)

    def take(self, groups: np.ndarray) -> "Rotated":
        return self._replace(X=self.X[groups], eps=self.eps[groups], outside=self.outside[groups])

    def image(self, C: np.ndarray) -> np.ndarray:
        """CAᵀ."""
        return times(C, self.A[0].T) if len(self.A) == 1 else (self.A @ C[..., None])[..., 0]

    def correlations(self, Theta: np.ndarray) -> np.ndarray:
        return times(Theta, self.A[0]) if len(self.A) == 1 else (Theta[..., None, :] @ self.A)[..., 0, :]

    def atoms(self, group: int, signal: int, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = signal % len(self.A)
        return self.A[own][:, columns], self.norms[own, columns]


class Rotation:
    """From groups that share one pattern, or from a single group, to `fit`, and back."""

    def __init__(self, model: Model, X: np.ndarray, W: np.ndarray) -> None:
        """X and W are groups × signals × rows."""
        count, s, n = X.shape
        self.model = model
        self.signals = X.reshape(1, -1, n)
        self.patterns = patterns_of(model, W.reshape(-1, n))
        rank = max(len(pattern.A) for pattern, _ in self.patterns)
        A = np.zeros((1 if len(self.patterns) == 1 else s, rank, len(model.atoms)))
        norms = np.empty((len(A), len(model.atoms)))
        inside, self.outside = np.zeros((1, count * s, rank)), np.zeros(self.signals.shape)
        for pattern, own in self.patterns:
            places = own if len(A) > 1 else 0
            A[places, : len(pattern.A)], norms[places] = pattern.A, pattern.norms
            inside[:, own, : len(pattern.A)], rest = pattern.split(self.signals[:, own])
            self.outside[:, own, : rest.shape[2]] = rest
        outside = inner(self.outside.reshape(X.shape), self.outside.reshape(X.shape))
        eps = np.sqrt(np.maximum((model.problem.max_residual or 0.0) ** 2 - outside, 0))
        self.fit = Rotated(A, norms, inside.reshape(count, s, rank), eps, outside)

    def coefficients(self, C: np.ndarray, refit: np.ndarray | bool = False) -> np.ndarray:
        """The user's, for the model's. The groups to `refit` are those that C ≥ 0 meets at no cost."""
        count, s, m = C.shape
        coef = np.zeros((count * s, self.model.problem.D.shape[1]))
        columns = np.append(self.model.atoms, self.model.free)
        wants_refit = np.repeat(refit & C.any(axis=(1, 2)), s)
        for pattern, own in self.patterns:
            coef[own[:, None], columns] = pattern.coefficients(C.reshape(1, count * s, m)[:, own], self.signals[:, own])
            for signal in own[wants_refit[own]]:
                coef[signal, columns] = pattern.refitted(coef[signal, columns], self.signals[0, signal])
        return coef.reshape(count, s, -1)

    def dual(self, Theta: np.ndarray, lam: float) -> np.ndarray:
        """The user's. The part of X outside the rows is in the residual, and so is in Θ, in the same proportion."""
        count, s, rank = Theta.shape
        proportion = np.ones(count) if lam else frobenius(Theta) * reciprocal(self.fit.eps)
        outside = (self.outside.reshape(count, s, -1) * per_group(proportion)).reshape(self.signals.shape)
        inside = Theta.reshape(1, count * s, rank) * (lam or 1)
        dual = np.empty(self.signals.shape)
        for pattern, own in self.patterns:
            dual[:, own] = pattern.dual(inside[:, own], outside[:, own, : len(pattern.roots)])
        return dual.reshape(count, s, -1)

    def residual_and_terms(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """‖√W∘(X − DC)‖ and ‖√W∘(|X| + |D||C|)‖ for each group, at the user's coefficients."""
        C = coef.reshape(1, -1, coef.shape[2])[..., np.append(self.model.atoms, self.model.free)]
        squares = np.empty((2, C.shape[1]))
        for pattern, own in self.patterns:
            X = pattern.weighted(self.signals[:, own])
            squares[0, own] = (residual(pattern.D, C[:, own], X).high ** 2).sum(axis=2)
            squares[1, own] = ((np.abs(X.high) + np.abs(C[:, own]) @ np.abs(pattern.D).T) ** 2).sum(axis=2)
        norms = np.sqrt(squares.reshape(2, len(coef), -1).sum(axis=2))
        return norms[0], norms[1]
