"""What a gap proves about the optima themselves: which blocks are zero, and whether there is only one."""

import math
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc._partition import members
from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._rational import (
    ONE,
    ZERO,
    exact,
    floats,
    identity,
    norm,
    product,
    root,
    round_up,
    zeros,
)

MAX_INVERSE_PRODUCTS = 3e7  # multiplications in the check of one left inverse, a few seconds for the checker
INVERSE_BITS = 60  # kept of each row of a left inverse, which is all that its floats can mean


class LeftInverse(NamedTuple):
    """Y with YM near I. It proves that M has full column rank, and a least singular value of at least `sigma`."""

    Y: np.ndarray
    sigma: fmpq


class Support(NamedTuple):
    """One group's claims, and their witnesses. `radius` and `inverse` are None unless the optimum is proved unique."""

    zero: list[int]
    nonzero: list[int]
    radius: fmpq | None = None
    inverse: np.ndarray | None = None


def support(bounds: Bounds) -> Support:
    """The optimal fit is unique, so the optimum is too if the atoms outside the zero blocks are independent."""
    group = bounds.group
    problem = group.problem
    zero = np.flatnonzero(problem.weights == math.inf).tolist()
    if group.bound:
        return Support(zero, [])
    gap_radius = ZERO  # in the exact form all feasible points have the same fit
    if group.penalised:  # by strong convexity, ‖Θ − Θ*‖ and ‖D·best − DC*‖ are at most √(2·gap)
        gap_radius = root(2 * (bounds.upper - bounds.dual.value)).high
        zero += group.penalty.screen(bounds.dual.Z, gap_radius)
    kept = ~np.isin(problem.blocks, zero)
    if (inverse := left_inverse(group.dictionary.D[:, kept])) is None:
        return Support(zero, [])

    centre = np.where(kept[:, None], bounds.best, zeros(1))
    dropped_fit = norm(product(problem.D, bounds.best - centre)).high
    distance = (gap_radius + dropped_fit) / inverse.sigma  # from the centre to the optimum
    nonzero = [label for label, atoms in enumerate(members(problem.blocks)) if norm(centre[atoms]).low > distance]
    return Support(zero, nonzero, round_up(norm(bounds.C - centre).high + distance), inverse.Y)


def left_inverse(M: np.ndarray) -> LeftInverse | None:
    """If ‖I − YM‖ ≤ α < 1, then ‖Mc‖ ≥ (1 − α)‖c‖/‖Y‖ for every c."""
    rows, columns = M.shape
    if columns == 0:
        return LeftInverse(zeros(0, rows), ONE)
    if columns > rows or rows * columns**2 > MAX_INVERSE_PRODUCTS:
        return None
    atoms = floats(M)
    if not (sizes := np.linalg.norm(atoms, axis=0)).all():
        return None
    estimate = np.linalg.pinv(atoms / sizes) / sizes[:, None]
    units = np.ldexp(1.0, np.frexp(np.abs(estimate).max(axis=1, keepdims=True))[1] - INVERSE_BITS)
    Y = exact(np.round(estimate / units) * units)
    error = norm(identity(columns) - product(Y, M)).high
    return LeftInverse(Y, (1 - error) / norm(Y).high) if error < 1 else None
