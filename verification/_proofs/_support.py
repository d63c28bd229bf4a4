"""What a gap proves about the optima themselves: which blocks are zero, and whether there is only one."""

import math
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc._arguments._partition import members
from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._rational import (
    ONE,
    ZERO,
    exact,
    floats,
    identity,
    inner,
    norm,
    number,
    product,
    root,
    round_down,
    round_up,
    weighted_means,
    zeros,
)

MAX_INVERSE_PRODUCTS = 3e7  # multiplications in the check of one left inverse, a few seconds for the checker
INVERSE_BITS = 60  # kept of each row of a left inverse, which is all that its floats can mean


class LeftInverse(NamedTuple):
    """Y with YM near I. It proves that √W·M has full column rank, and no singular value below `sigma`."""

    Y: np.ndarray
    sigma: fmpq


class Support(NamedTuple):
    """One group's claims, and their witnesses. `radius` and `inverse` are None unless the optimum is proved unique."""

    zero: list[int]
    nonzero: list[int]
    radius: fmpq | None = None
    inverse: np.ndarray | None = None


def support(bounds: Bounds) -> Support:
    """The optimal fit is unique, and so is each block with a ridge. The optimum is too if those determine the rest."""
    group = bounds.group
    labels = group.penalty.labels
    zero = np.flatnonzero(group.problem.weights == math.inf).tolist()
    if group.bound:
        return Support(zero, [])
    # By strong convexity, ‖(Θ − Θ*)/√W‖ and ‖√W∘D(best − C*)‖ are at most √(2·gap), the latter with the ridge's rows.
    squared_radius = 2 * (bounds.upper - bounds.dual.value)
    if group.penalised:
        zero += group.penalty.screen(bounds.dual.splits, root(squared_radius * group.W.max()).high)
    elif not any(block.ridge for block in group.penalty.blocks):  # all feasible points have the same fit
        squared_radius = ZERO
    kept = ~np.isin(labels, zero)
    if (inverse := left_inverse(*_strongly_convex_rows(group, kept))) is None:
        return Support(zero, [])

    C, best = bounds.C[: len(labels)], bounds.best[: len(labels)]  # without the intercept
    centre = np.where(kept[:, None], best, zeros(1))
    dropped_fit = root(group.squared_norm(product(group.problem.D, best - centre))).high
    distance = (root(squared_radius).high + dropped_fit) / inverse.sigma  # from the centre to the optimum
    nonzero = [label for label, atoms in enumerate(members(labels)) if norm(centre[atoms]).low > distance]
    return Support(zero, nonzero, round_up(norm(C - centre).high + distance), inverse.Y)


def _strongly_convex_rows(group: Group, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """M and its weights: the rows of D that every signal observes, at their least weight, and those of I with a ridge.

    The weighted mean is the best intercept, so centring D leaves the least that any intercept could.
    """
    problem = group.problem
    observed = np.flatnonzero(weights := group.W.min(axis=1))
    weights = weights[observed]
    D = group.dictionary.D[np.ix_(observed, np.flatnonzero(kept))]
    if problem.intercept and D.size:
        D = D - product(group.dictionary.constants[observed], weighted_means(D, weights[:, None], problem.parts))
    ridge = exact(problem.ridge[None, group.penalty.labels[kept]])[0] * number(problem.lam or 1)
    with_ridge = np.flatnonzero(ridge)
    unit_rows = zeros(len(with_ridge), len(ridge))
    unit_rows[np.arange(len(with_ridge)), with_ridge] = ONE
    return np.vstack([D, unit_rows]), np.append(weights, ridge[with_ridge])


def left_inverse(M: np.ndarray, weights: np.ndarray) -> LeftInverse | None:
    """If ‖I − YM‖ ≤ α < 1, then ‖√W·Mc‖ ≥ (1 − α)‖c‖/‖Y/√W‖ for every c. The weights of the rows are positive."""
    rows, columns = M.shape
    if columns == 0:
        return LeftInverse(zeros(0, rows), ONE)
    if columns > rows or rows * columns**2 > MAX_INVERSE_PRODUCTS:
        return None
    largest = weights.max()
    scales = np.array([round_down(root(weight / largest).low) for weight in weights])
    atoms = floats(M) * floats(scales)[:, None]
    if not (sizes := np.linalg.norm(atoms, axis=0)).all():
        return None
    estimate = np.linalg.pinv(atoms / sizes) / sizes[:, None]
    units = np.ldexp(1.0, np.frexp(np.abs(estimate).max(axis=1, keepdims=True))[1] - INVERSE_BITS)
    Y = exact(np.round(estimate / units) * units) * scales
    error = norm(identity(columns) - product(Y, M)).high
    return LeftInverse(Y, (1 - error) / root(inner(Y / weights, Y)).high) if error < 1 else None
