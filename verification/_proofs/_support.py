"""What a gap proves about the optima themselves: which blocks are zero, and whether there is only one."""

import math
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc._partition import members
from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._problem import conjugate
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
    group, problem = bounds.group, bounds.group.problem
    zero = np.flatnonzero(problem.weights == math.inf).tolist()
    if group.bound:
        return Support(zero, [])
    # How far the fit of the best point can be from that of an optimum, and in the penalised form Θ from Θ*.
    fit_radius = root(2 * (bounds.upper - bounds.dual.value)).high if problem.lam else ZERO
    if problem.lam:
        zero += _screen(bounds, fit_radius)
    kept = ~np.isin(problem.blocks, zero)
    if (inverse := left_inverse(group.dictionary.D[:, kept])) is None:
        return Support(zero, [])

    centre = np.where(kept[:, None], bounds.best, zeros(1))
    distance = (fit_radius + norm(product(problem.D, bounds.best - centre)).high) / inverse.sigma
    nonzero = [label for label, atoms in enumerate(members(problem.blocks)) if norm(centre[atoms]).low > distance]
    return Support(zero, nonzero, round_up(norm(bounds.C - centre).high + distance), inverse.Y)


def _screen(bounds: Bounds, dual_radius: fmpq) -> list[int]:
    """The blocks whose dual constraint is slack throughout a ball about Θ, which holds Θ*."""
    group, q = bounds.group, conjugate(bounds.group.problem.p)
    correlations = product(group.dictionary.transpose, bounds.dual.Theta)
    zero = []
    for block in group.dictionary.blocks:
        Z = bounds.dual.Z[block.label] if block.reconstructed else correlations[block.atoms]
        room = block.cost - norm(Z, q).high
        change = dual_radius * (root(fmpq(Z.size)).high if q < 2 else ONE)
        if block.reconstructed:  # Slack proves only that D_b C_b is zero.
            proved = change < room and len(block.span.independent) == len(block.atoms)
        else:
            proved = change * norm(block.D).high < room
        if proved:
            zero.append(block.label)
    return zero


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
