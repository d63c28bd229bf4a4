"""The penalty as the kernels take it, and the part of its proximal step that acts on single entries."""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper


class Terms(NamedTuple):
    """The fields of a `Penalty`."""

    starts: np.ndarray
    w: np.ndarray
    tau: np.ndarray
    rho: np.ndarray
    is_entrywise: bool
    nonnegative: bool
    parts: int


class GroupTerms(NamedTuple):
    """Those of one group, in which w and τ are multiplied by μ, and ρ by `ridge`."""

    mu: float
    ridge: float
    n_blocks: int
    starts: Pointer
    w: Pointer
    tau: Pointer
    rho: Pointer
    is_entrywise: bool
    nonnegative: bool
    parts: int


@helper
def group_terms(terms: Terms, mu: float, ridge_factor: float) -> GroupTerms:
    return GroupTerms(
        mu=mu,
        ridge=mu * ridge_factor,
        n_blocks=len(terms.w),
        starts=at(terms.starts, 0),
        w=at(terms.w, 0),
        tau=at(terms.tau, 0),
        rho=at(terms.rho, 0),
        is_entrywise=terms.is_entrywise,
        nonnegative=terms.nonnegative,
        parts=terms.parts,
    )


@helper
def soft_threshold(terms: GroupTerms, values: Pointer, first_atom: int, k: int) -> float:
    """Shrink one signal's entries for k atoms by μτ, in place, and clip them at 0 under C ≥ 0.

    Returns the ℓ1 term of the values as they came, without μ.
    """
    tau = at(terms.tau, first_atom)
    l1_term = 0.0
    if terms.parts == 2:
        for i in range(0, k, 2):
            modulus = np.sqrt(values[i] * values[i] + values[i + 1] * values[i + 1])
            factor = 1 - terms.mu * tau[i] / modulus if modulus > terms.mu * tau[i] else 0.0
            values[i] *= factor
            values[i + 1] *= factor
            l1_term += tau[i] * modulus
        return l1_term
    for i in range(k):
        l1_term += tau[i] * abs(values[i])
        values[i] = shrunk(values[i], terms.mu * tau[i], terms.nonnegative)
    return l1_term


@helper
def shrunk(value: float, threshold: float, nonnegative: bool) -> float:
    """One real entry, soft-thresholded."""
    above, below = value - threshold, value + threshold
    return (above if above > 0 else 0.0) + (below if below < 0 and not nonnegative else 0.0)
