"""The arithmetic of certificates, in plain NumPy: objectives, repairs and dual bounds, one value per group.

Nothing here solves anything, and nothing here trusts its input.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bgsc import Problem
from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._rank import significant

ROUNDING = 1e-14  # the error of a residual in double precision, relative to ‖X‖, with room for its sums

# Given bases U_b, a Θ for each, and q, proposes for each block a Z of small q-norm with U_bᵀZ = U_bᵀΘ.
Representers = Callable[[list[np.ndarray], list[np.ndarray], float], list[np.ndarray]]


class Block(NamedTuple):
    """A block USVᵀ at its numerical rank."""

    atoms: np.ndarray
    weight: float
    D: np.ndarray
    U: np.ndarray
    S: np.ndarray
    Vt: np.ndarray


def truncate(D: np.ndarray, precision: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """D, U, S and Vᵀ at the numerical rank."""
    U, S, Vt = np.linalg.svd(D, full_matrices=False)
    keep = significant(S, D.shape, precision)
    return D if keep.all() else (U * S)[:, keep] @ Vt[keep], U[:, keep], S[keep], Vt[keep]


def conjugate(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    return np.inf if p == 1 else 1 / (1 - 1 / p)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top/bottom, and zero where bottom is."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


class Arithmetic:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.groups = problem, problem.groups
        self.X = problem.X.reshape(len(problem.D), -1)
        self.size = self.norm(self.X)
        self.blocks = [
            Block(atoms, weight, *truncate(problem.D[:, atoms], problem._precision))
            for atoms, weight in zip(members(problem.blocks), problem.weights, strict=True)
        ]
        self.D = np.empty_like(problem.D)
        for block in self.blocks:
            self.D[:, block.atoms] = block.D
        self.excluded = np.isinf(problem.weights)[problem.blocks]
        self.free = problem.weights[problem.blocks] == 0
        self.penalised = [block for block in self.blocks if 0 < block.weight < np.inf and block.S.size]
        self.free_span = self.span([block for block in self.blocks if block.weight == 0])

    def span(self, blocks: list[Block]) -> np.ndarray:
        """The joint span. Each block counts at unit size, so that a small one is not taken for noise."""
        joined = np.hstack([self.X[:, :0], *(block.D / block.S[0] for block in blocks if block.S.size)])
        return truncate(joined, self.problem._precision)[1]

    @cached_property
    def paid_span(self) -> np.ndarray:
        """A basis of the directions that only penalised blocks reach."""
        span = self.span([block for block in self.blocks if block.weight < np.inf])
        return span @ np.linalg.svd(span.T @ self.free_span)[0][:, self.free_span.shape[1] :]

    @cached_property
    def unreachable(self) -> np.ndarray:
        span = np.hstack([self.free_span, self.paid_span])
        return self.X - span @ (span.T @ self.X) if span.shape[1] < len(span) else 0 * self.X

    @cached_property
    def allowance(self) -> np.ndarray:
        """What the unreachable part of X leaves of ε."""
        return np.sqrt(np.maximum((self.problem.max_residual or 0) ** 2 - self.norm(self.unreachable) ** 2, 0))

    def inner(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, (A * B).sum(axis=0))

    def norm(self, M: np.ndarray, p: float = 2) -> np.ndarray:
        """The entrywise p-norm of each group's columns, scaled so that no power overflows."""
        M, largest = np.abs(M), np.zeros(self.groups.max() + 1)
        np.maximum.at(largest, self.groups, M.max(axis=0, initial=0))
        if p == np.inf:
            return largest
        return largest * np.bincount(self.groups, (ratio(M, largest[self.groups]) ** p).sum(axis=0)) ** (1 / p)

    def block_penalty(self, block: Block, C: np.ndarray) -> np.ndarray:
        part = C[block.atoms]
        return block.weight * self.norm(block.D @ part if self.problem.reconstructed else part, self.problem.p)

    def objective(self, C: np.ndarray) -> np.ndarray:
        penalty = np.where(self.norm(C[self.excluded], np.inf) > 0, np.inf, 0.0)
        for block in self.blocks:
            if 0 < block.weight < np.inf:
                penalty += self.block_penalty(block, C)
        if self.problem.lam is None:
            return penalty
        return self.misfit(C) ** 2 / 2 + self.problem.lam * penalty

    def misfit(self, C: np.ndarray) -> np.ndarray:
        return self.norm(self.X - self.D @ C)

    def blur(self, C: np.ndarray) -> np.ndarray:
        """The rounding error of DC, which is large if its terms cancel."""
        return DOUBLE * self.norm(np.abs(self.D) @ np.abs(C))

    def violation(self, C: np.ndarray) -> np.ndarray:
        """By how much, beyond rounding, the residual exceeds its bound."""
        if self.problem.lam is not None:
            return 0 * self.size
        return np.maximum(self.misfit(C) - (self.problem.max_residual or 0) - len(C) * self.blur(C), 0)

    def floor(self, C: np.ndarray) -> np.ndarray:
        """How much of a difference in the objective at C may be rounding. It has the objective's units."""
        if self.problem.lam is None:
            prices = [b.weight / (1 if self.problem.reconstructed else b.S[0]) for b in self.penalised]
            return ROUNDING * self.size * min(prices, default=0)
        # Unpenalised blocks can bring the optimum to zero, and then no relative gap is small.
        nothing = DOUBLE * self.size**2 * (self.free_span.size > 0)
        return np.where(self.objective(C) <= nothing, nothing, ROUNDING * self.size * self.misfit(C))

    def repair(self, C: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest feasible point, and its objective: infinite for a group where the repair failed."""
        C = np.where(self.excluded[:, None], 0, C)
        if self.problem.lam is not None:
            return C, self.objective(C)
        reach = np.hstack([self.free_span, self.paid_span]).T
        for _ in range(2):  # the second pass mends the rounding of the first
            R = self.X - self.D @ C
            needed = (self.norm(reach @ R) > self.allowance)[self.groups]
            C = C + self._paid_step(self.paid_span.T @ R)
            C[self.free] += needed * (self._free_step @ (self.free_span.T @ (self.X - self.D @ C)))
        left = self.norm(reach @ (self.X - self.D @ C)) - self.allowance
        return C, np.where(left <= ROUNDING * self.size + len(C) * self.blur(C), self.objective(C), np.inf)

    def _paid_step(self, R: np.ndarray) -> np.ndarray | float:
        """The shortest step of the penalised blocks that brings R within its allowance: D⁺R, or a ridge on the way."""
        if not R.size:
            return 0.0
        U, S, V = self._paid_factors
        R, e = U.T @ R, S[:, None] ** 2
        low, high = np.full((2, len(self.size)), np.log([[e.min() * DOUBLE**2], [e.max() / DOUBLE**2]]))
        for _ in range(60 if self.allowance.any() else 0):  # bisection on the logarithm of the ridge
            middle = (low + high) / 2
            enough = self.norm(R / (1 + e / np.exp(middle)[self.groups])) <= self.allowance
            low, high = np.where(enough, middle, low), np.where(enough, high, middle)
        return V @ (R * S[:, None] / (e + np.exp(low)[self.groups])) * (self.norm(R) > self.allowance)[self.groups]

    @cached_property
    def _paid_factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The SVD of the penalised blocks, in the coordinates in which they cost the same. V maps to the user's."""
        maps = [b.Vt.T / (b.weight * (b.S if self.problem.reconstructed else 1)) for b in self.penalised]
        atoms = np.hstack([block.D @ T for block, T in zip(self.penalised, maps, strict=True)])
        _, U, S, Vt = truncate(self.paid_span.T @ atoms, precision=0)
        V, rows = np.zeros((self.D.shape[1], len(S))), np.split(Vt.T, np.cumsum([T.shape[1] for T in maps]))
        for block, T, part in zip(self.penalised, maps, rows, strict=False):
            V[block.atoms] = T @ part
        return U, S, V

    @cached_property
    def _free_step(self) -> np.ndarray:
        return np.linalg.pinv(self.free_span.T @ self.D[:, self.free], rtol=0)

    def scores(self, Theta: np.ndarray, representers: Representers | None = None) -> np.ndarray:
        """An upper bound on N_b(Θ)/w_b, penalised blocks × groups. Θ is dual feasible if none exceeds λ, or 1.

        It is tight, except for the reconstructed penalty at p ≠ 2, where it is as tight as `representers` makes it.
        """
        problem, q = self.problem, conjugate(self.problem.p)
        scores = np.zeros((len(self.penalised), len(self.size)))
        for row, block in zip(scores, self.penalised, strict=True):
            M = block.U @ (block.U.T @ Theta) if problem.reconstructed else block.D.T @ Theta
            error = DOUBLE * np.abs(block.U if problem.reconstructed else block.D).T @ np.abs(Theta)
            row[:] = (self.norm(M, q) + self.norm(error, q)) / block.weight
        if representers and problem.reconstructed and problem.p != 2:
            for group, signals in enumerate(members(self.groups)):
                over, part = np.flatnonzero(scores[:, group] > (problem.lam or 1)), Theta[:, signals]
                bases = [self.penalised[b].U for b in over]
                for b, U, Z in zip(
                    over, bases, representers(bases, [part] * len(over), q) if bases else [], strict=True
                ):
                    Z = np.abs(Z + U @ (U.T @ (part - Z))) + DOUBLE * np.abs(part).max()
                    size = Z.max() * np.linalg.norm(Z.ravel() / Z.max(), q) / self.penalised[b].weight
                    scores[b, group] = np.fmin(scores[b, group], size)
        return scores

    def _projected(self, Theta: np.ndarray) -> np.ndarray:
        """Θ, off the span of the unpenalised blocks."""
        if self.problem.lam is None and self.paid_span.shape[1] < len(Theta):
            # Outside the blocks' span Θ is unconstrained, and could blow up the rounding of X into any value.
            return self.paid_span @ (self.paid_span.T @ Theta)
        if not self.free_span.size:
            return Theta
        once = Theta - self.free_span @ (self.free_span.T @ Theta)
        twice = once - self.free_span @ (self.free_span.T @ once)
        return twice * (self.norm(twice) > self.norm(once) / 2)[self.groups]  # or else it was all rounding

    def trimmed(self, Theta: np.ndarray, representers: Representers) -> np.ndarray:
        """Θ, shortened only within the span of its worst block. For a cheap block that loses less than scaling Θ."""
        Theta = self._projected(Theta)
        scores = self.scores(Theta, representers) / (self.problem.lam or 1)
        for block, score in zip(self.penalised, scores, strict=True):
            excess = (1 - 1 / np.maximum(score, 1)) * (score == scores.max(axis=0))
            Theta = Theta - block.U @ (block.U.T @ Theta) * excess[self.groups]
        return Theta

    def lower_bound(self, Theta: np.ndarray, representers: Representers | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Make any Θ dual feasible. Returns it, and its dual value, below which no objective can be."""
        lam, groups, Theta = self.problem.lam, self.groups, self._projected(Theta)
        largest, length = self.scores(Theta, representers).max(axis=0, initial=0), self.norm(Theta)
        gain = self.inner(self.X, Theta) - DOUBLE * self.inner(np.abs(self.X), np.abs(Theta))
        if lam is not None:
            t = np.maximum(ratio(ratio(gain, length), length), 0)
            t = np.where(t * largest > lam, ratio(lam + 0 * t, largest), t)
            return Theta * t[groups], t * gain - (t * length) ** 2 / 2
        gain -= self.allowance * length
        t = ratio(1.0 * (gain > 0), largest)
        # The best extension outside the span, with which ⟨X, Θ⟩ − ε‖Θ‖ has this value.
        return (Theta + self.unreachable * ratio(length, self.allowance)[groups]) * t[groups], t * gain
