"""One block's penalty and its dual constraints, in exact arithmetic.

The penalty is g(C) = w‖LC‖_p + Σ_j τ_j‖c_j‖₁ + ½ρ‖C‖², where c_j is a row of C, and L is I, or D_b if reconstructed.

The dual value needs a bound on the conjugate g*(D_bᵀΘ). Split D_bᵀΘ = LᵀZ + E, with ‖Z‖_q ≤ w and 1/p + 1/q = 1.
Without a ridge, g* is 0 if |E| ≤ τ in every entry. With a ridge, g* ≤ ‖(|E| − τ)₊‖²/2ρ for any E. Under C ≥ 0, read E
for |E|. A block is "plain" if it has no ℓ1 term, ridge or C ≥ 0, and then E = 0.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc._system._memory import require_memory
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import (
    ONE,
    SCALE_BITS,
    ZERO,
    Enclosure,
    identity_columns,
    inner,
    moduli,
    norm,
    number,
    product,
    root,
    round_down,
    to_array,
    to_flint,
    zeros,
)
from bgsc.verification._proofs._span import Cone, Span, orthonormaliser

MATRIX_ENTRY_BYTES = 40  # for each entry of T: a Python object, a float, and FLINT's copy
SLOPE_BITS = 4  # significant bits in T's diagonal. More would lengthen the numbers in every exact solve.


class Split(NamedTuple):
    """D_bᵀΘ = LᵀZ + E."""

    Z: np.ndarray
    E: np.ndarray


class Block:
    """A block that is not excluded. `cost` is λw, `l1` the column λτ and `ridge` λρ, with λ = 1 under a constraint."""

    def __init__(self, problem: RationalProblem, D: np.ndarray, label: int, atoms: np.ndarray) -> None:
        self.problem = problem
        self.label = label
        self.atoms = atoms
        self.D = D[:, atoms]
        self.p = problem.p
        self.q = _conjugate(problem.p)
        self.lam = number(problem.lam or 1)
        self.cost = number(problem.weights[label]) * self.lam
        self.l1 = np.array([[number(tau) * self.lam] for tau in problem.l1[atoms // problem.parts]], dtype=object)
        self.ridge = number(problem.ridge[label]) * self.lam
        self.has_l1 = bool(self.l1.any())
        self.is_plain = not (self.has_l1 or self.ridge or problem.nonnegative)
        self.reconstructed = problem.reconstructed and self.cost > 0

    def norms(self, C: np.ndarray) -> Enclosure:
        """Bounds on g(C) without the ridge. C holds only this block's rows."""
        if not C.any():
            return Enclosure(ZERO, ZERO)
        size = norm(product(self.D, C) if self.reconstructed else C, self.p, self.problem.parts)
        l1 = norm(self.l1 * C, 1, self.problem.parts) if self.has_l1 else Enclosure(ZERO, ZERO)
        return Enclosure(self.cost * size.low + l1.low, self.cost * size.high + l1.high)

    def split(self, Theta: np.ndarray, correlation: np.ndarray, guess: np.ndarray | None) -> Split:
        """Split `correlation` = D_bᵀΘ. Z gets the part beyond τ, and with a ridge is shrunk until ‖Z‖_q ≤ w.

        `guess` is a solver's estimate of Z, or None.
        """
        if not self.cost:
            return Split(zeros(*correlation.shape), correlation)
        Z = self._reconstructed_Z(Theta, guess) if self.reconstructed else self._soft_threshold(correlation)
        if self.is_plain:
            return Split(Z, zeros(*correlation.shape))
        if self.ridge and self._dual_norm(Z) > self.cost:
            is_projection = not self.reconstructed and self.p in (1, 2)
            Z = self._into_ball(Z if guess is None or is_projection else guess)
        return Split(Z, correlation - (product(self.D.T, Z) if self.reconstructed else Z))

    def zero_split(self, signals: int) -> Split:
        """The split for Θ = 0, which needs no projection."""
        return Split(zeros(len(self.D if self.reconstructed else self.atoms), signals), zeros(len(self.atoms), signals))

    def gauge(self, split: Split) -> fmpq:
        """A number γ such that t times the split is dual feasible whenever t·γ ≤ 1."""
        ratios = [self._dual_norm(split.Z) / self.cost] if self.cost else []
        if not self.is_plain:
            sizes = self._sizes(split.E - self._soft_threshold(split.E) if self.ridge else split.E).max(axis=1)
            ratios += [size / bound for size, bound in zip(sizes, self.l1[:, 0], strict=True) if size > 0]
        return max(ratios, default=ZERO)

    def curvature(self, split: Split) -> fmpq:
        """A number κ such that g* ≤ ½t²κ at t times the split, if that is feasible. It is 0 without a ridge."""
        if not self.ridge:
            return ZERO
        excess = self._soft_threshold(split.E)
        return inner(excess, excess) / self.ridge

    def is_zero(self, split: Split, radius: fmpq) -> bool:
        """Whether C_b is proved 0 at every optimum, given ‖Θ − Θ*‖ ≤ `radius` for the dual optimum Θ*.

        By complementary slackness it is enough that, at Θ*, ‖Z‖_q < w, or that every entry of E is strictly within τ.
        """
        if not self.is_plain:
            slack = self.l1[:, 0] - self._sizes(split.E).max(axis=1)
            if slack.min() < 0:
                return False
            if all(room > radius * norm(atom).high for room, atom in zip(slack, self.D.T, strict=True)):
                return True
        change = radius if self.reconstructed else radius * norm(self.D).high  # bounds ‖Z − Z*‖₂
        if self.q < 2:  # then ‖·‖_q ≤ √entries·‖·‖₂, and otherwise ‖·‖_q ≤ ‖·‖₂
            change *= root(fmpq(split.Z.size)).high
        is_slack = self._dual_norm(split.Z) + change < self.cost
        # If reconstructed, slack proves only that D_b C_b is zero.
        return is_slack and (not self.reconstructed or len(self._span.independent) == len(self.atoms))

    @cached_property
    def norm_costs(self) -> np.ndarray:
        """For each atom, roughly the penalty of a coefficient of 1, without the ridge."""
        sizes = [norm(atom).high if self.reconstructed else ONE for atom in self.D.T]
        return np.array(sizes) * self.cost + self.l1[:, 0]

    @cached_property
    def unit_cost(self) -> tuple[np.ndarray, np.ndarray]:
        """A change of variables C_b = T·Y that makes the penalty about λ‖Q·Y‖_p, so that a solver sees a good scale.

        T is rational, and Q is floats with orthonormal columns. In a plain block the penalty is that, up to rounding.
        In any other block T is diagonal, and leaves out the unpenalised atoms that may have either sign. A ridge counts
        with its slope at the coefficient that makes the atom's fit as large as X.
        """
        if not self._is_diagonal:
            T, Q = orthonormaliser(self.D)
            return T * round_down(self.lam / self.cost), Q
        size = len(self.atoms)
        require_memory(MATRIX_ENTRY_BYTES * size**2, f"The cone program for a block of {size:,} atoms")
        kept, diagonal = self._diagonal
        return identity_columns(size, kept) * diagonal, np.eye(size)[:, kept]

    @cached_property
    def unit_cost_atoms(self) -> np.ndarray:
        """D_b·T. A diagonal T is not formed as a matrix, because the block may be very wide."""
        if not self._is_diagonal:
            return product(self.D, self.unit_cost[0])
        kept, diagonal = self._diagonal
        return self.D[:, kept] * diagonal

    def from_unit_cost(self, Y: np.ndarray) -> np.ndarray:
        """T·Y."""
        if not self._is_diagonal:
            return product(self.unit_cost[0], Y)
        kept, diagonal = self._diagonal
        C = zeros(len(self.atoms), Y.shape[1])
        C[kept] = diagonal[:, None] * Y
        return C

    @property
    def _is_diagonal(self) -> bool:
        return not (self.is_plain and self.reconstructed)

    @cached_property
    def _diagonal(self) -> tuple[np.ndarray, np.ndarray]:
        """The atoms that a diagonal T keeps, and its entries."""
        size = len(self.atoms)
        if self.is_plain:
            return np.arange(size), np.full(size, round_down(self.lam / self.cost), dtype=object)
        signal = max(map(abs, self.problem.X.entries())) or ONE
        costs = self.norm_costs + np.array([self.ridge * signal / (abs(atom).max() or ONE) for atom in self.D.T])
        kept = np.flatnonzero((costs > 0) | self.problem.nonnegative)
        scales = [round_down(self.lam / cost, SLOPE_BITS) if cost else ONE for cost in costs[kept]]
        return kept, np.array(scales, dtype=object)

    def _dual_norm(self, Z: np.ndarray) -> fmpq:
        return norm(Z, self.q, self.problem.parts).high

    def _sizes(self, E: np.ndarray) -> np.ndarray:
        """The quantities that must be at most τ: |E|, or E itself under C ≥ 0."""
        return E if self.problem.nonnegative else self._moduli(E)

    def _moduli(self, M: np.ndarray) -> np.ndarray:
        """Upper bounds on the absolute values of M's entries, shaped as M."""
        return moduli(M, self.problem.parts)[1].repeat(self.problem.parts, axis=0)

    def _soft_threshold(self, E: np.ndarray) -> np.ndarray:
        """E soft-thresholded at τ, rounded away from 0."""
        return E if self.is_plain else E - E * _shrinkages(self._sizes(E), self.l1)

    def _into_ball(self, Z: np.ndarray) -> np.ndarray:
        """Shrink Z until ‖Z‖_q ≤ w. At p = 1 and p = 2 this is the Euclidean projection."""
        if self.p == 1:
            return Z * _shrinkages(self._moduli(Z), self.cost)
        return Z * _shrinkage(self._dual_norm(Z), self.cost)

    def _reconstructed_Z(self, Theta: np.ndarray, guess: np.ndarray | None) -> np.ndarray:
        """A Z near the guess, for which E = D_bᵀ(Θ − Z) is nearly within τ, and exactly so where τ = 0."""
        if guess is None or (self.q == 2 and not self.has_l1):  # then the projection has the least norm
            guess = zeros(*Theta.shape)
        if self.has_l1:
            excess = self._soft_threshold(product(self.D.T, Theta - guess))
            excess[self.l1[:, 0] == 0] = ZERO
            guess = guess + to_array(self._span.basis * self._span.gram.solve(to_flint(excess[self._span.independent])))
        return Theta - self._without_l1.project_off(Theta - guess)

    @cached_property
    def _span(self) -> Span:
        return Span(self.D)

    @cached_property
    def _without_l1(self) -> Cone:
        atoms = self.D[:, self.l1[:, 0] == 0]
        return Cone(atoms, np.full(atoms.shape[1], self.problem.nonnegative))


def _shrinkage(size: fmpq, bound: fmpq) -> fmpq:
    """min(1, bound/size). It is rounded down to few bits, which keeps the common denominator of many factors short."""
    return round_down(bound / size, SCALE_BITS) if size > bound else ONE


_shrinkages = np.vectorize(_shrinkage, otypes=[object])


def _conjugate(p: float) -> Fraction | float:
    if p == 1:
        return math.inf
    if p == math.inf:
        return 1
    return Fraction(p) / (Fraction(p) - 1)
