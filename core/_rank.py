"""The rank rule: which singular values of some atoms may have been made by rounding their entries.

It applies only where such a direction could be used at no cost: to the unpenalised atoms together, to each block under
the reconstructed penalty, and to the range of D where the fit is a constraint. The atoms are first scaled to unit norm.
"""

from typing import Any

import numpy as np

from bgsc._arguments._precision import DOUBLE

FEW = 4
NEARBY_FACTORS = (0.5, 2, 4, 8)  # multiples of the threshold at which a cut would be as reasonable


def threshold(rows: int, atoms: Any, largest: Any, precision: float) -> Any:
    """The size up to which a singular value of so many non-zero unit atoms is noise. `largest` is the first of them."""
    rounding_of_entries = np.sqrt(atoms) * precision / 2
    error_of_svd = np.sqrt(np.maximum(rows, atoms)) * DOUBLE * largest
    return FEW * np.maximum(rounding_of_entries, error_of_svd)


def is_unclear(S: np.ndarray, threshold: Any) -> bool:
    """Whether a nearby threshold would keep another number of the singular values S."""
    return bool(((min(NEARBY_FACTORS) * threshold < S) & (max(NEARBY_FACTORS) * threshold >= S)).any())
