"""The duality gap of  ½‖X − design(C)‖² + g(C),  where X is weighted and projected and λ is in g. The dual is

maximise Re⟨X, Θ⟩ − ½‖Θ‖² − g*(Z),   with Z the correlations of Θ.
"""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._further._gap import scaled_dual_bound
from bgsc.fast._sparse._blocks import BlockPenalty, as_real
from bgsc.fast._sparse._design import Design

MAX_PROJECTIONS = 10  # each on the atoms that the one before left with a positive correlation
ORTHOGONAL = 1000 * DOUBLE  # the cosine that rounding may leave between Θ and an atom that it was projected off


class DualPoint(NamedTuple):
    Theta: np.ndarray  # feasible
    value: float


def off_free_atoms(design: Design, penalty: BlockPenalty, C: np.ndarray, R: np.ndarray) -> np.ndarray:
    """R, moved so that the free atoms have a correlation of 0 with it, or of at most 0 if C ≥ 0. Failing that, zero."""
    free = penalty.starts[:-1][penalty.free_blocks()]
    if not free.size:
        return R
    design = design.take(free)
    rounding = ORTHOGONAL * np.sqrt(design.squared_norms())
    is_tight = C[:, free] > 0 if penalty.nonnegative else np.ones((len(C), len(free)), bool)
    for _ in range(MAX_PROJECTIONS):
        R = R - design.apply(design.least_squares(R, is_tight)[0])
        Z = design.correlations(R)
        is_violated = (np.where(is_tight, np.abs(Z), Z.real) > rounding * np.linalg.norm(R)) & (rounding > 0)
        if not is_violated.any():
            return R
        is_tight |= is_violated
    return np.zeros_like(R)


def dual_point(penalty: BlockPenalty, X: np.ndarray, Theta: np.ndarray, Z: np.ndarray) -> DualPoint:
    """The multiple of Θ that the other atoms allow too. Z is its correlations."""
    real_X, real_Theta = (np.ascontiguousarray(part).view(float)[None] for part in (X, Theta))
    scaled, value = scaled_dual_bound(penalty, real_X, 0.0, 1.0, real_Theta, as_real(Z))
    return DualPoint(scaled[0].view(X.dtype), float(value[0]))
