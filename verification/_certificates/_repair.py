"""Move coefficients to a nearby point that is proved to meet the constraint. Its objective bounds the optimum."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import qr, solve_triangular

from bgsc._operator import size_of_terms
from bgsc.verification._certificates._arithmetic._balls import Ball, distance_from_identity, solve_near_identity
from bgsc.verification._certificates._arithmetic._norms import ratio
from bgsc.verification._certificates._constraint import Constraint, Range
from bgsc.verification._certificates._least_squares import PASSES, fitting_step, signed_step

INSIDE = 1e-13  # how far within the bound a step aims, relatively, on top of the radius of the residual
NEGLIGIBLE = 1e-8  # of the objective: a repair that adds less ends the search, and is preferred to a caveat
ROOM = 1e3  # Under C ≥ 0, entries are raised to this many times the step that may yet lower them.
ROUNDING = 32  # epsilons of its terms: a residual this small is taken for the rounding of X, with a caveat
MAX_MOVING_ENTRIES = 5 * 10**7  # of the atoms of a sparse D that a repair moves, as an array
MAX_TERMS = 1e7  # in norms of X. Terms of DC beyond this do not widen the allowance for rounding.


class Candidate(NamedTuple):
    """A ball that holds a feasible point, in the groups that `is_feasible`.

    Where `moved` is not 0, the point is feasible only for a signal that is this far from X, which is within rounding.
    """

    point: Ball
    is_feasible: np.ndarray
    moved: np.ndarray | float = 0.0


class Repair:
    """Steps are found in plain floating point, and only their results are proved."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.truncated = constraint.truncated
        self.groups = self.truncated.groups
        self._inverses = [RightInverse(each) for each in constraint.ranges]

    def candidates(self, C: np.ndarray) -> Iterator[Candidate]:
        """Repairs of C, those likely to have the least objective first. C has no excluded block or forbidden sign."""
        truncated, eps = self.truncated, self.constraint.eps_in_range.lower
        R = truncated.residual(C)
        point = Ball.exact(C)
        yield Candidate(point, self.constraint.misfit_above(R) <= eps)

        if eps.any():  # The steps may be below the last places of C, so they are added as balls.
            step = signed_step(truncated, R.centre)
            refitted = R - truncated.fit(step)
            growth = (
                C * ~truncated.is_unpenalised[:, None]
            )  # At an optimum, scaling lowers the residual for the least penalty.
            yield self._onto_bound(point + step, refitted, growth + signed_step(truncated, -(truncated.A @ growth)))
        if self._inverses and not truncated.problem.nonnegative:
            rest = self.preimage(R)
            if eps.any():
                yield self._onto_bound(point, R, rest.centre)
            yield self._enclosed(point + rest)
            return

        for atoms in self._movable_atoms(C):
            closest, left = self._closest(point, R, atoms)
            if sparse.issparse(truncated.A) and (is_needed := self._is_needed(closest, left) & ~atoms).any():
                if not self._fit_in_an_array(atoms := atoms | is_needed):
                    continue
                closest, left = self._closest(closest, left, atoms)
            if eps.any():
                yield self._onto_bound(point, R, closest.centre - C)
            if self._inverses:
                floor = ROOM * self.preimage(left).largest() * truncated.is_nonnegative[:, None]
                raised, rest = self._closest(closest + floor, left - truncated.fit(floor), atoms)
                yield self._enclosed(raised + self.preimage(rest))
            yield self._to_rounding(closest, left)

    def _movable_atoms(self, C: np.ndarray) -> list[np.ndarray]:
        """Of an implicit D, those in use are tried first, and no more than fit in an array."""
        truncated = self.truncated
        if not truncated.is_implicit:
            return [~truncated.is_excluded]
        return list(filter(self._fit_in_an_array, [C.any(axis=1) | truncated.is_unpenalised, ~truncated.is_excluded]))

    def _fit_in_an_array(self, atoms: np.ndarray) -> bool:
        return self.truncated.is_operator or bool(atoms.sum() * len(self.truncated.X) <= MAX_MOVING_ENTRIES)

    def _is_needed(self, point: Ball, R: Ball) -> np.ndarray:
        """The atoms whose own step against R would show in the objective. A tiny atom may need a large one."""
        truncated = self.truncated
        steps = ratio(truncated.A.T @ (truncated.W * R.centre), (truncated.A**2).T @ truncated.W)
        steps = np.where(truncated.is_nonnegative[:, None], np.maximum(steps, 0), np.abs(steps))
        ridge = truncated.by_column(truncated.problem.ridge[truncated.problem.blocks], 0)[:, None]
        costs = steps * (truncated.penalty.slopes()[:, None] + ridge * steps)
        objectives = truncated.penalty.value(point).upper[self.groups.labels]
        return (costs > NEGLIGIBLE * objectives).any(axis=1) & ~truncated.is_excluded

    def preimage(self, R: Ball) -> Ball:
        """A ball around a step Δ, of any signs, whose fit is the part of R in the range."""
        step = Ball.exact(np.zeros((len(self.truncated.is_unpenalised), R.centre.shape[1])))
        for inverse in self._inverses:
            pattern = inverse.range.pattern
            step[:, pattern.signals] = inverse(pattern.weighted(R[pattern.place]))
        return step

    def _onto_bound(self, point: Ball, R: Ball, direction: np.ndarray) -> Candidate:
        """Take the least multiple of the direction that brings the residual just within ε′."""
        groups, constraint = self.groups, self.constraint
        eps = constraint.eps_in_range.lower
        change = constraint.project_roughly(self.truncated.fit(direction).centre)
        length = groups.estimate(change)
        misfit = constraint.misfit_above(R)
        for _ in range(PASSES):
            if (misfit <= eps).all():
                break
            inside = constraint.project_roughly(R.centre)
            norm = groups.estimate(inside)
            target = np.maximum(eps - 2 * np.abs(misfit - norm) - INSIDE * misfit, 0)
            surplus = (norm - target) * (norm + target)
            gain = groups.reduce(np.add, inside * change) / length
            t = surplus / (gain + np.sqrt(np.maximum(gain**2 - surplus, 0))) / length
            step = direction * np.where((misfit > eps) & (t > 0) & (t < np.inf), t, 0)[groups.labels]
            point, R = point + step, R - self.truncated.fit(step)
            misfit = constraint.misfit_above(R)
        return Candidate(point, (misfit <= eps) & self._has_right_signs(point))

    def _closest(self, point: Ball, R: Ball, atoms: np.ndarray) -> tuple[Ball, Ball]:
        """The least-squares point that moves only these atoms, and its residual."""
        truncated = self.truncated
        for _ in range(PASSES):
            room = np.maximum(point.centre - 2 * point.radius, 0) * (1 - INSIDE)  # by which each entry may go down
            step = fitting_step(truncated, R.centre, room, atoms)
            point, R = point + step, R - truncated.fit(step)
        return point, R

    def _enclosed(self, point: Ball) -> Candidate:
        return Candidate(point, ~self.groups.any(~np.isfinite(point.radius)) & self._has_right_signs(point))

    def _to_rounding(self, point: Ball, R: Ball) -> Candidate:
        """Where X is on the boundary of the set of possible fits, rounding may have put it outside."""
        truncated = self.truncated
        moved = np.maximum(self.constraint.misfit_above(R) - self.constraint.eps_in_range.lower, 0)
        precision = max(truncated.problem._precision, truncated.problem._signal_precision)
        inside = self.constraint.project_roughly(R.centre)
        change = inside * ratio(moved, self.groups.estimate(inside))[self.groups.labels]
        last_places = ROUNDING * precision * self.groups.estimate(np.sqrt(truncated.W) * truncated.X)
        if truncated.is_operator:  # No residual can be shown to be less than the errors of a product.
            errors = self.groups.norms(np.sqrt(truncated.W) * R.radius).upper
            is_small = moved <= MAX_TERMS * last_places
            return Candidate(
                point, (moved <= 2 * errors + last_places) & is_small & self._has_right_signs(point), moved
            )
        is_rounding = moved <= 2 * self.groups.estimate(inside) + last_places
        for roots in np.sqrt(truncated.W), np.sign(truncated.W):  # Rounding is small in the light rows too.
            size = self.groups.estimate(roots * truncated.X)
            terms = size + self.groups.estimate(roots * size_of_terms(truncated.A, point.centre))
            limit = ROUNDING * precision * np.minimum(terms, MAX_TERMS * size)
            is_rounding &= self.groups.estimate(change * ratio(roots, np.sqrt(truncated.W))) <= limit
        return Candidate(point, is_rounding & self._has_right_signs(point), moved)

    def _has_right_signs(self, point: Ball) -> np.ndarray:
        return ~self.groups.any(~(point.centre >= point.radius)[self.truncated.is_nonnegative])


class RightInverse:
    """From a weighted residual R to a ball around a step Δ with ΠAΔ = ΠR, which is short in units of cost.

    With P a basis of the range and Δ = Gy for a rough right inverse G, that is the system (PᵀAG)y = PᵀR.
    """

    def __init__(self, atom_range: Range) -> None:
        self.range = atom_range
        self.truncated = atom_range.truncated

    def __call__(self, R: Ball) -> Ball:
        return self._matrix @ solve_near_identity(self._error, self._basis.T @ R)

    @cached_property
    def _error(self) -> float:
        """How far PᵀAG is from the identity."""
        return distance_from_identity(self._basis.T @ self.range.pattern.fit(self._matrix))

    @cached_property
    def _basis(self) -> Ball:
        """P, which is roughly orthonormal, with the unpenalised span first."""
        if self.range.span:
            return self.range.span.basis
        unpenalised = self.range.pattern.unpenalised
        return Ball.exact(np.hstack([*([unpenalised.span.basis.centre] if unpenalised else []), self.range.directions]))

    @cached_property
    def _matrix(self) -> np.ndarray:
        """G. It has the least norm for atoms that are scaled to one cost, or for a reconstructed block's basis."""
        truncated, pattern, penalty = self.truncated, self.range.pattern, self.truncated.penalty
        P = self._basis.centre[:, self.range.rank - self.range.directions.shape[1] :]
        typical = ratio(
            np.abs(truncated.X).max(), truncated.column_norms
        )  # the size of a coefficient, for a ridge's slope
        costs = penalty.slopes() + truncated.by_column(truncated.problem.ridge[truncated.problem.blocks], 0) * typical
        is_alone = (costs > 0) & (costs < np.inf)
        for block in penalty.truncated_blocks:
            is_alone[block.atoms] = False
        weights = [penalty.weights[b, 0] for b in penalty.truncated]
        bases = [block.span.basis.centre / w for block, w in zip(penalty.truncated_blocks, weights, strict=True)]
        unit_cost = [truncated.A[:, is_alone] / costs[is_alone], *bases]
        Y = _pseudo_inverse(P.T @ pattern.roughly_weighted(np.hstack(unit_cost)))
        first, *by_block = np.split(Y, np.cumsum([part.shape[1] for part in unit_cost])[:-1])

        G = np.zeros((len(costs), P.shape[1]))
        G[is_alone] = first / costs[is_alone, None]
        for block, w, part in zip(penalty.truncated_blocks, weights, by_block, strict=True):
            G[block.atoms] = block.span.coefficients @ part / w
        return self.range.with_unpenalised_atoms(G)


def _pseudo_inverse(A: np.ndarray) -> np.ndarray:
    """Of a matrix with independent rows. Sorted and pivoted, QR is accurate however the columns are scaled."""
    inverse = np.zeros(A.shape[::-1])
    if A.size and len(A) <= A.shape[1]:
        order = np.argsort(-np.abs(A).max(axis=0))
        Q, R, pivots = qr(A.T[order], mode="economic", pivoting=True, check_finite=False)
        if R.diagonal().all():
            inverse[np.ix_(order, pivots)] = solve_triangular(R, Q.T, check_finite=False).T
    return inverse
