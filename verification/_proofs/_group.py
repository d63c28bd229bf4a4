"""One group's program: its objective, its constraints, and the step from any dual point to a feasible one."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._block import Split
from bgsc.verification._proofs._dictionary import Dictionary, Fit
from bgsc.verification._proofs._penalty import ByBlock, Splits
from bgsc.verification._proofs._rational import (
    ONE,
    SCALE_BITS,
    ZERO,
    Enclosure,
    exact,
    inner,
    number,
    product,
    root,
    round_down,
    weighted_means,
    zeros,
)

INTERIOR = 1 - fmpq(1, 2**SCALE_BITS)  # leaves room for the checker's own rounding of the dual norms


class DualPoint(NamedTuple):
    """A feasible Θ, the split of each D_bᵀΘ, and its value, which is at most the optimum."""

    Theta: np.ndarray
    splits: Splits
    value: fmpq


class Group:
    """The signals X of one group, and their weights W.

    Attributes:
        bound: ε in the bounded form, and otherwise 0.
        fits: The signals that have each distinct column of W.
    """

    def __init__(self, dictionary: Dictionary, X: np.ndarray, fit_weights: np.ndarray) -> None:
        self.dictionary = dictionary
        self.problem = dictionary.problem
        self.penalty = dictionary.penalty
        self.fit_weights = fit_weights
        weights = fit_weights.repeat(self.problem.parts, axis=0)
        self.W = exact(weights)
        self.X = X
        self.penalised = self.problem.lam is not None
        self.bound = number(self.problem.max_residual or 0)
        self.fits: dict[Fit, list[int]] = {}
        for signal, column in enumerate(weights.T):
            self.fits.setdefault(dictionary.fit(column), []).append(signal)

    def by_fit(self, function: Callable[..., np.ndarray], *matrices: np.ndarray) -> np.ndarray:
        """function(fit, *matrices), on the signals of one fit at a time."""
        parts = [function(fit, *(M[:, signals] for M in matrices)) for fit, signals in self.fits.items()]
        return np.hstack(parts)[:, np.argsort(np.concatenate(list(self.fits.values())))]

    def residual(self, C: np.ndarray) -> np.ndarray:
        return self.X - product(self.dictionary.matrix, C)

    def squared_norm(self, R: np.ndarray) -> fmpq:
        """‖√W∘R‖²."""
        return inner(self.W * R, R)

    def with_intercept(self, C: np.ndarray, mu: np.ndarray | None = None) -> np.ndarray:
        """C with the rows of μ below it, if the problem has an intercept. By default that is the best one."""
        if not self.problem.intercept:
            return C
        if mu is None:
            mu = weighted_means(self.X - product(self.problem.D, C), self.W, self.problem.parts)
        return np.vstack([C, mu])

    def objective(self, C: np.ndarray) -> Enclosure:
        """Ω(C), or ½‖√W∘(X − DC)‖² + λΩ(C) in the penalised form."""
        norms = self.penalty.norms(C)
        squares = self.penalty.ridge(C) + (self.squared_norm(self.residual(C)) / 2 if self.penalised else ZERO)
        return Enclosure(norms.low + squares, norms.high + squares)

    def negative_part(self, C: np.ndarray) -> np.ndarray:
        """min(C, 0) in the rows that are held to C ≥ 0, and 0 in the others."""
        part = zeros(*C.shape)
        part[self.penalty.nonnegative] = np.minimum(C[self.penalty.nonnegative], zeros(1))
        return part

    def is_feasible(self, C: np.ndarray) -> bool:
        if C[self.penalty.excluded].any() or self.negative_part(C).any():
            return False
        return self.penalised or self.squared_norm(self.residual(C)) <= self.bound**2

    def origin(self) -> DualPoint:
        """Θ = 0, which is always feasible."""
        splits = {block.label: block.zero_split(self.X.shape[1]) for block in self.penalty.blocks}
        return DualPoint(zeros(*self.X.shape), splits, ZERO)

    def dual_point(self, Theta: np.ndarray, best: np.ndarray, guesses: ByBlock | None = None) -> DualPoint:
        """The best feasible tΘ, once Θ is projected off the unpenalised atoms. `guesses` are nearly valid Z.

        Its value is t·(⟨X,Θ⟩ − ε‖Θ/√W‖), less ½t²‖Θ/√W‖² in the penalised form, and less the ridge's conjugate.
        """
        R = self._off_unpenalised_atoms(Theta / np.where(self.W == 0, np.array([ONE]), self.W), best)
        Theta = self.W * R
        splits = self.penalty.splits(Theta, product(self.dictionary.transpose, Theta), guesses)
        slope = inner(self.X, Theta)
        if self.bound:
            slope -= self.bound * root(inner(Theta, R)).high
        curvature = self.penalty.curvature(splits) + (inner(Theta, R) if self.penalised else ZERO)
        t = ZERO
        # Feasibility needs 1/t ≥ the gauge, and the value peaks at 1/t = curvature/slope.
        if slope > 0 and (reciprocal := max(self.penalty.gauge(splits), curvature / slope)):
            t = round_down(INTERIOR / reciprocal, SCALE_BITS)
        value = t * slope - t**2 * curvature / 2
        return DualPoint(Theta * t, {label: Split(Z * t, E * t) for label, (Z, E) in splits.items()}, value)

    def _off_unpenalised_atoms(self, R: np.ndarray, best: np.ndarray) -> np.ndarray:
        """A nearby R with D_jᵀWR = 0 for the unpenalised atoms, or ≤ 0 under C ≥ 0.

        Slack in that inequality loosens the bound by c_j times the slack, and c_j may be large. So the projection
        starts from the feasible point `best`, in the units of R, and leaves no slack where `best` is large.
        """
        start = zeros(len(self.penalty.unpenalised), R.shape[1])
        if self.problem.nonnegative and start.size and (objective := self.objective(best).high):
            start = np.frompyfunc(round_down, 1, 1)(best[self.penalty.unpenalised] * (self.squared_norm(R) / objective))
        return self.by_fit(lambda fit, R, start: fit.unpenalised_cone.project_off(R, start), R, start)

    @cached_property
    def outside(self) -> np.ndarray:
        """The part of X that no coefficients can fit, whatever their signs."""
        return self.by_fit(lambda fit, X: fit.range.project_off(X), self.X)

    @cached_property
    def squared_slack(self) -> fmpq:
        """What is left of ε² for the residual within the range. If it is negative, nothing is feasible."""
        return self.bound**2 - self.squared_norm(self.outside)

    @cached_property
    def least_residual(self) -> np.ndarray:
        """The part of X that no coefficients of the right signs can fit."""
        return self.by_fit(lambda fit, X: fit.cone.project_off(X), self.X) if self.problem.nonnegative else self.outside
