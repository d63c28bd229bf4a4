"""Units in which a cone program has entries near 1, so that a solver's absolute tolerances are relative.

A variant may hold constants of its own, so the problem cannot be scaled before it is stated. Its cone program is.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg, spsolve

from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.reference._conic._cones import largest_by_label

OBJECTIVE_WEIGHT = 1e-3  # of its terms in the fit: they only set the units that the constraints leave open
LEAST_WEIGHT = 1e-6  # of an entry that is negligible in its row, and may be rounding noise
NEGLIGIBLE = 1e-12  # of the largest in both its cone and its column: such an entry has that weight from the start
REWEIGHTINGS = 2
MIN_ITERATIVE_ENTRIES, MAX_STEPS = 50_000, 300
RIDGE = 1e-10  # sets to 1 the units that nothing else does


class Units(NamedTuple):
    """The sizes of each entry of x, of each row, and of the objective."""

    columns: np.ndarray
    rows: np.ndarray
    objective: float


def from_data(program: ConeProgram) -> Units:
    """Curtis and Reid's scaling: fit the logarithms of the entries, by least squares. It ignores the data's units."""
    n = len(program.c)
    # The constants are one more column, with the unit 1. Each fixed entry counts as the largest of them, since some are
    # only round-off.
    constants = np.abs(program.b) + abs(program.A) @ (~program.free * np.abs(program.fixed).max())
    A = sparse.hstack([program.A @ sparse.diags_array(1.0 * program.free), constants[:, None]], "coo")
    P = program.P.tocoo()
    costs = np.flatnonzero(program.c)

    # Each term is a number times up to two entries of x, in a row. The objective is one more row.
    numbers = np.abs(np.concatenate([A.data, P.data, program.c[costs]]))
    row = np.concatenate([A.row, np.full(P.nnz + len(costs), len(program.b))])
    first = np.concatenate([A.col, P.row, costs])
    second = np.concatenate([np.full(A.nnz, n), P.col, np.full(len(costs), n)])
    row_logs = sparse.block_diag([program.cones.scalings, [[1.0]]], "csr")
    column_logs = sparse.eye_array(n + 1, n, format="csr")
    design = sparse.hstack([column_logs[first] + column_logs[second], -row_logs[row]], "csr")
    logs = np.log(numbers)

    importance = np.where(row < len(program.b), 1, OBJECTIVE_WEIGHT)
    in_row = largest_by_label(numbers, row, count=len(program.b) + 1)
    in_row[:-1] = program.cones.largest(in_row[:-1])
    in_column = largest_by_label(numbers, first, count=n + 1)
    is_negligible = numbers < NEGLIGIBLE * np.fmin(in_row[row], in_column[first])
    weights = importance * np.where(is_negligible, LEAST_WEIGHT, 1)
    for _ in range(1 + REWEIGHTINGS):
        weighted = design.T @ sparse.diags_array(weights)
        fit = _solved(weighted @ design + RIDGE * sparse.eye_array(design.shape[1]), -weighted @ logs)
        scaled = np.exp(logs + design @ fit)
        largest = largest_by_label(scaled, row, count=len(program.b) + 1)
        weights = importance * np.fmax(scaled / largest[row], LEAST_WEIGHT)

    rows = np.exp(row_logs @ fit[n:])
    growth = program.cones.largest(largest[:-1])
    return Units(np.exp(fit[:n]), rows[:-1] * np.where(growth > 0, growth, 1), rows[-1] * (largest[-1] or 1))


def _solved(normal: sparse.sparray, rhs: np.ndarray) -> np.ndarray:
    """The normal equations. With a dense block of data, conjugate gradients take a tenth of a factorisation's time."""
    if normal.nnz > MIN_ITERATIVE_ENTRIES:
        fit, failure = cg(
            normal.tocsr(), rhs, rtol=1e-12, maxiter=MAX_STEPS, M=sparse.diags_array(1 / normal.diagonal())
        )
        if not failure:
            return fit
    return spsolve(normal.tocsc(), rhs)


def around(program: ConeProgram, x: np.ndarray, s: np.ndarray, y: np.ndarray, old: Units) -> Units:
    """Units for a step from the point x, in which its objective, slacks s and multipliers y are at most 1."""
    cones = program.cones
    objective = max(abs(program.objective(x)), float(s @ y)) or old.objective

    def of_leaders(values: np.ndarray) -> np.ndarray:
        sizes = np.abs(values)
        sizes[cones.exponential_rows] = cones.largest(sizes)[cones.exponential_rows]
        return sizes[cones.leaders]

    terms = np.fmax(of_leaders(old.rows), of_leaders(abs(program.A) @ np.abs(x)))
    leaders = np.fmax(of_leaders(s), np.fmin(terms, objective / of_leaders(y)))
    rows = np.exp(cones.scalings @ np.log(leaders))

    A = program.A.tocoo()
    slopes = np.fmax(np.abs(program.c + program.P @ x) / objective, np.sqrt(program.P.diagonal() / objective))
    np.maximum.at(slopes, A.col, np.abs(A.data) / rows[A.row])
    return Units(np.where(slopes > 0, 1 / slopes, old.columns), rows, objective)
