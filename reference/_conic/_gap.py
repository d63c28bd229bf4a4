"""The duality gap of a solver's point in floating point, with what its residuals may hide."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from bgsc._precision import DOUBLE
from bgsc.reference._conic._clarabel import Point
from bgsc.reference._conic._cone_program import ConeProgram

STEPS_PER_EQUATION = 10  # of LSQR, which needs one in exact arithmetic


def upper_bound(program: ConeProgram, point: Point) -> float:
    """The objective, plus the price of making x feasible. It is infinite if that takes more than a small step."""
    x, y, units = point.x, point.y, point.units
    residual = program.b - program.A @ x - point.s
    equalities = slice(program.cones.zero)
    step = _correction(program.A[equalities], residual[equalities], units.columns * program.free)
    gradient = program.c + program.P @ x
    price = np.abs(y) @ (np.abs(residual) + abs(program.A) @ np.abs(step)) + np.abs(gradient) @ np.abs(step)
    return program.objective(x) + float(price)


def lower_bound(program: ConeProgram, point: Point) -> float:
    """The Lagrangian at (x, y), less the price of making it stationary in x."""
    x, y, units = point.x, point.y, point.units
    slack = program.b - program.A @ x
    residual = (program.c + program.P @ x + program.A.T @ y)[program.free]
    stationarity = sparse.hstack([program.P, program.A.T], "csr")[program.free]
    step = _correction(stationarity, residual, np.append(units.columns * program.free, units.objective / units.rows))
    price = np.abs(step[len(x) :]) @ np.abs(slack) + np.abs(residual) @ units.columns[program.free]
    return max(program.objective(x) - float(y @ slack + price), program.least)


def violation(program: ConeProgram, point: Point) -> float:
    """The largest residual of a constraint, relative to its terms or its unit."""
    residual = program.b - program.A @ point.x - point.s
    terms = np.abs(program.b) + abs(program.A) @ np.abs(point.x)
    return float((np.abs(residual) / np.fmax(terms, point.units.rows)).max(initial=0))


def _correction(M: sparse.csr_array, residual: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The step of least norm, in these units, that changes Mv by the residual. Conditioning multiplies it."""
    scaled = M @ sparse.diags_array(units)
    norms = np.sqrt((scaled**2).sum(axis=1))
    norms[norms == 0] = 1
    scaled = sparse.diags_array(1 / norms) @ scaled
    limit = STEPS_PER_EQUATION * len(residual)
    return units * lsqr(scaled, residual / norms, atol=DOUBLE, btol=1e-6, conlim=1 / DOUBLE, iter_lim=limit)[0]
