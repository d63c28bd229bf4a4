"""Turn any Θ into a dual feasible point, and so into a lower bound on the optimum."""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._problem import conjugate
from bgsc.verification._proofs._rational import ZERO, inner, norm, product, round_down

SCALE_BITS = 128
INTERIOR = 1 - fmpq(1, 2**SCALE_BITS)  # leaves room for the checker's own rounding of the dual norms


class DualPoint(NamedTuple):
    """Θ and its value. Z holds, by block label, D_bᵀΘ, or for the reconstructed penalty a Z with D_bᵀZ = D_bᵀΘ."""

    Theta: np.ndarray
    Z: dict[int, np.ndarray]
    value: fmpq


def dual_point(group: Group, Theta: np.ndarray, guesses: dict[int, np.ndarray] | None = None) -> DualPoint:
    """The best feasible multiple of Θ, once projected off the unpenalised atoms. `guesses` are nearly valid Z."""
    dictionary, q = group.dictionary, conjugate(group.problem.p)
    Theta = dictionary.free_span.project_off(Theta)
    correlations = product(dictionary.transpose, Theta)
    Z = {}
    for block in dictionary.blocks:
        if not block.reconstructed:
            Z[block.label] = correlations[block.atoms]
        elif guesses and q != 2:
            Z[block.label] = guesses[block.label] + block.span.project(Theta - guesses[block.label])
        else:
            Z[block.label] = block.span.project(Theta)

    gain, squared = inner(group.X, Theta), inner(Theta, Theta)
    if group.bound:
        gain -= group.bound * norm(Theta).high
    limits = [block.cost / size for block in dictionary.blocks if (size := norm(Z[block.label], q).high)]
    if group.penalised and squared:
        limits.append(gain / squared)
    scale = round_down(min(limits, default=ZERO) * INTERIOR, SCALE_BITS) if gain > 0 else ZERO
    value = scale * gain - (scale**2 * squared / 2 if group.penalised else 0)
    return DualPoint(Theta * scale, {label: Z[label] * scale for label in Z}, value)
