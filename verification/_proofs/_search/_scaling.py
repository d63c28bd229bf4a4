"""State a group's program so that floating point sees only numbers of order 1, and map its solution back.

The span of the unpenalised atoms and the part of X outside the range are removed. The unknowns are the residual R and
the coordinates Y of `Block.unit_cost`, each in units of the most that it can be at the optimum. The equations AY + R =
X are then made orthonormal. All of that is exact.
"""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._block import Block
from bgsc.verification._proofs._dictionary import Fit
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._penalty import ByBlock
from bgsc.verification._proofs._rational import (
    ONE,
    exact,
    floats,
    number,
    product,
    root,
    round_down,
    to_array,
    zeros,
)
from bgsc.verification._proofs._repair import refit_unpenalised, ridge_multiplier, ridge_step
from bgsc.verification._proofs._search._cone_program import BlockTerms, Equations, solve_sum_of_norms
from bgsc.verification._proofs._span import orthonormaliser

UNATTAINED_GAP = fmpq(1, 2**64)  # if ε is exactly the least residual, the dual only tends to the optimum


class Witnesses(NamedTuple):
    C: np.ndarray
    Theta: np.ndarray
    Z: ByBlock | None = None


class ScaledProgram:
    """For a feasible point `best`, whose objective is positive and at most `upper`.

    C ≥ 0 is only resolved in units near C's own size, which may be far below what the objective allows. That size is
    taken from the fit, as if no atoms cancelled, or with `as_large_as_best` also from `best`.

    Attributes:
        origin: The C at Y = 0. Unpenalised atoms under C ≥ 0 start from `best`, as theirs may be large.
        atoms: For each fit, A off the unpenalised span and in the basis of the range.
        units: For each block, the units of its Y.
    """

    def __init__(self, group: Group, best: np.ndarray, upper: fmpq, as_large_as_best: bool) -> None:
        self.group = group
        self.upper = upper
        self.Y_unit = round_down(upper / number(group.problem.lam or 1))
        self.R_unit = round_down(root(upper if group.penalised else group.squared_slack).low)
        self.origin = zeros(*best.shape)
        if group.problem.nonnegative:
            self.origin[group.penalty.unpenalised] = best[group.penalty.unpenalised]
        A = group.dictionary.unit_cost_atoms
        self.atoms = {fit: product(fit.range.transpose, fit.unpenalised_span.project_off(A)) for fit in group.fits}
        limits = zeros(len(best))
        if group.problem.nonnegative:
            limits = self._sign_limits(best if as_large_as_best else zeros(*best.shape))
        self.units = [self._units(block, limits[block.atoms]) for block in group.penalty.blocks]

    def solve(self) -> Witnesses:
        """Points whose errors are about 1e-10 of `upper`, whatever the conditioning."""
        group = self.group
        blocks = group.penalty.blocks
        transforms, equations = zip(*map(self._equations, group.fits), strict=True)
        terms = list(map(self._terms, blocks, self.units))
        solution = solve_sum_of_norms(equations, terms, group.problem.p, group.problem.parts, penalised=group.penalised)

        R, multiplier = zeros(2, *group.X.shape)  # Θ is W times the multiplier
        for i, (fit, signals) in enumerate(group.fits.items()):
            scaled = exact(solution.multipliers[i]) * round_down(self.upper)
            multiplier[:, signals] = fit.unpenalised_span.project_off(product(fit.range.basis, transforms[i], scaled))
            if self.R_unit:
                R[:, signals] = product(fit.range.basis, exact(solution.R[i]) * self.R_unit)
        C = self.origin + group.dictionary.coefficients(exact(solution.Y) * np.concatenate(self.units)[:, None])
        if self.R_unit and not group.problem.nonnegative:
            # A large atom turns a small error in Y into a large residual, so Y is corrected to give the solver's own R.
            mu = round_down(self.R_unit / self.Y_unit) ** 2
            C = C + ridge_step(group, ridge_multiplier(group, group.residual(C) - R, mu))
        Z = {block.label: exact(Z) * block.cost for block, Z in zip(blocks, solution.subgradients, strict=True)}
        return Witnesses(C, group.W * (multiplier + group.outside * self._outside_multiple(multiplier)), Z)

    def _sign_limits(self, C: np.ndarray) -> np.ndarray:
        """For each atom, 1/(its entries of C + the coefficient whose fit is as large as the residual R₀)."""
        group = self.group
        unexplained = root(group.squared_norm(group.residual(refit_unpenalised(group, zeros(*C.shape))))).high
        unit_costs = group.dictionary.coefficients(np.full((group.dictionary.unit_cost_atoms.shape[1], 1), ONE))[:, 0]
        atoms = np.concatenate([block.atoms for block in group.penalty.blocks])
        sizes = zeros(len(C))
        sizes[atoms] = abs(np.vstack(list(self.atoms.values()))).max(axis=0) / unit_costs[atoms]
        return sizes / (C.max(axis=1) * sizes + unexplained)

    def _units(self, block: Block, limits: np.ndarray) -> np.ndarray:
        T = block.unit_cost[0]
        if block.is_plain:
            return np.full(T.shape[1], self.Y_unit)
        limits = limits + block.norm_costs / self.upper + root(block.ridge / self.upper).high
        return np.array([round_down(1 / limit) if limit else ONE for limit in product(limits[None], T)[0]])

    def _terms(self, block: Block, units: np.ndarray) -> BlockTerms:
        """The block's share of the objective, over `upper`."""
        T, Q = block.unit_cost
        if block.is_plain:
            return BlockTerms(Q)
        T = T * units
        norm = (product(block.D, T) if block.reconstructed else T) * (block.cost / self.upper)
        l1 = (block.l1 * T / self.upper)[block.l1[:, 0] > 0]
        ridge = T * root(block.ridge / self.upper).low
        offsets = self.origin[block.atoms] / T.diagonal()[:, None] if self.group.problem.nonnegative else None
        return BlockTerms(
            norm=floats(norm),
            l1=floats(l1) if block.has_l1 else None,
            ridge=floats(ridge) if block.ridge else None,
            offsets=None if offsets is None else floats(offsets),
        )

    def _equations(self, fit: Fit) -> tuple[np.ndarray, Equations]:
        """The transform that makes this fit's equations orthonormal, and the result."""
        signals = self.group.fits[fit]
        M = self.atoms[fit] * np.concatenate(self.units)
        if self.R_unit:
            M = np.hstack([M, to_array(fit.range.gram) * self.R_unit])
        transform, orthonormal = orthonormaliser(M.T)
        X = fit.unpenalised_span.project_off(self.group.residual(self.origin)[:, signals])
        return transform, Equations(orthonormal.T, floats(product(transform.T, fit.range.transpose, X)), signals)

    def _outside_multiple(self, multiplier: np.ndarray) -> fmpq:
        """The best multiple of the part of X outside the range, to add to a multiplier within the range."""
        group = self.group
        if not group.bound:
            return ONE
        if group.squared_slack:
            return round_down(root(group.squared_norm(multiplier)).high / root(group.squared_slack).high)
        return round_down(group.squared_norm(multiplier) / (UNATTAINED_GAP * self.upper))
