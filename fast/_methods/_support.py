"""From an interior point, in which no cell is zero, to coefficients whose inactive cells are exactly zero."""

from collections.abc import Iterator

import numpy as np

from bgsc.fast._penalty import Penalty
from bgsc.fast._standard import StandardForm

SUPPORT_GROWTH = 1.25  # of the number of cells that have been put back, from one try to the next
RCOND = 1e-10  # the fit is not restored along directions of the support that are weaker than this


def on_support(penalty: Penalty, C: np.ndarray, cells: np.ndarray, A: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """C (signals × columns) with zeros off these cells, and CAᵀ = fit restored by least squares on the rest."""
    kept = columns_of(penalty, cells, C.shape) & A.any(axis=0)
    C = C * kept
    for row, columns in enumerate(kept):
        signals = slice(row, row + 1) if penalty.entrywise else slice(None)
        missing = fit[signals] - C[signals] @ A.T
        C[signals, columns] += np.linalg.lstsq(A[:, columns], missing.T, rcond=RCOND)[0].T
    return C


def growing_supports(
    standard: StandardForm, C: np.ndarray, cells: np.ndarray, fit: np.ndarray, rho: float
) -> Iterator[np.ndarray]:
    """As `on_support`, while cells are put back in the order of their parts in the fit.

    A large atom can be needed for the fit at a cost too small for the interior point to tell it from an inactive one.
    The rows are whitened, with the ridge ρ, so that an error in the fit counts for what it would cost to repair.
    """
    penalty = standard.penalty
    _, A, e = standard.spectrum()
    row_norms = np.sqrt(e + rho)
    A, fit = A / row_norms[:, None], fit / row_norms
    cells = cells.copy()
    parts = penalty.cell_norms(penalty.analyse(C * np.linalg.norm(A, axis=0))[None])[0]
    first_count = np.count_nonzero(cells)
    while True:
        sparse = on_support(penalty, C, cells, A, fit)
        sparse = on_support(penalty, sparse, cells, A, fit)  # for the rows that rounding hid from the first pass
        yield sparse
        if cells.all():
            return
        count = 1 + int((SUPPORT_GROWTH - 1) * (np.count_nonzero(cells) - first_count))
        cells[np.argsort(np.where(cells, 1, -parts))[:count]] = True


def columns_of(penalty: Penalty, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The columns of C that these cells depend on: one row for each signal if entrywise, and else one for all."""
    if penalty.L is not None:
        cells = np.asarray(cells.reshape(shape[0], len(penalty.L), -1).any(axis=2))
    if penalty.L is not None or not penalty.entrywise:
        cells = np.repeat(cells, np.diff(penalty.starts), axis=-1)
    return cells.reshape(-1, shape[1])
