"""Rank truncation: decide which singular values of some atoms are only the rounding errors of their entries.

It applies only where the penalty does not stop a solver from using such a direction: to the unpenalised atoms together,
to each block under the reconstructed penalty, and to the range of D in the exact and bounded forms. The atoms are first
scaled to unit norm.
"""

from typing import Any

import numpy as np

from bgsc._arguments._precision import DOUBLE

FEW = 4
NEARBY_FACTORS = (0.5, 2, 4, 8)  # multiples of the threshold at which it would be as reasonable to truncate


def threshold(rows: int, atoms: Any, largest: Any, precision: float) -> Any:
    """Singular values up to this size are round-off. `atoms` counts non-zero unit atoms, and `largest` is their σ₁."""
    rounding_of_entries = np.sqrt(atoms) * precision / 2
    error_of_svd = np.sqrt(np.maximum(rows, atoms)) * DOUBLE * largest
    return FEW * np.maximum(rounding_of_entries, error_of_svd)


def is_unclear(S: np.ndarray, threshold: Any) -> bool:
    """Whether a nearby threshold would keep a different number of the singular values S."""
    return bool(((min(NEARBY_FACTORS) * threshold < S) & (max(NEARBY_FACTORS) * threshold >= S)).any())
