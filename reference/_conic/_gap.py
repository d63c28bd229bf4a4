"""The duality gap of a solver's point in floating point, with what its residuals may hide."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._conic._clarabel import Point
from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.reference._conic._cones import Cones

STEPS_PER_EQUATION = 10  # of LSQR, which needs one in exact arithmetic


def upper_bound(program: ConeProgram, point: Point) -> float:
    """The objective, plus an estimate of how much it would rise if x were made feasible."""
    x, y, units = point.x, point.y, point.units
    residual = _primal_residual(program, point)
    equalities = slice(program.cones.zero)
    step = _correction(program.A[equalities], residual[equalities], units.columns * program.free)
    gradient = program.c + program.P @ x
    change = abs(program.A) @ np.abs(step)
    change[equalities] = np.abs(program.A[equalities] @ step)  # The step is chosen to cancel in these.
    price = np.abs(y) @ (np.abs(residual) + change) + np.abs(gradient) @ np.abs(step)
    return program.objective(x) + float(price)


def lower_bound(program: ConeProgram, point: Point) -> float:
    """The Lagrangian at (x, y), less an estimate of how much it would fall if it were made stationary in x."""
    x, y, units = point.x, point.y, point.units
    slack = program.b - program.A @ x
    residual = (program.c + program.P @ x + program.A.T @ y)[program.free]
    stationarity = sparse.hstack([program.P, program.A.T], "csr")[program.free]
    step = _correction(stationarity, residual, np.append(units.columns * program.free, units.objective / units.rows))
    price = np.abs(step[len(x) :]) @ np.abs(slack) + np.abs(residual) @ units.columns[program.free]
    price += _price_without_units(program, point, residual)
    return max(program.objective(x) - float(y @ slack + price), program.least)


def _price_without_units(program: ConeProgram, point: Point, residual: np.ndarray) -> float:
    """That of the dual residual, to second order in its share of the steepest slope. A tiny unit cannot hide it."""
    slopes = np.abs(program.c) + abs(program.P) @ np.abs(point.x) + abs(program.A).T @ np.abs(point.y)
    share = np.abs(residual).sum() / (slopes[program.free].max(initial=0) or np.inf)
    return share**2 * abs(program.objective(point.x))


def violation(program: ConeProgram, point: Point) -> float:
    """The largest residual of a constraint, relative to its terms or its unit.

    In the equations that hold data, a unit counts only up to their largest terms. A far larger one would hide its row.
    """
    residual = _primal_residual(program, point)
    terms = np.abs(program.b) + abs(program.A) @ np.abs(point.x)
    holds_data = (np.arange(len(terms)) < program.cones.zero) & (program.b != 0)
    units = np.where(holds_data, np.fmin(point.units.rows, terms[holds_data].max(initial=0)), point.units.rows)
    return float((np.abs(residual) / np.fmax(terms, units)).max(initial=0))


def _primal_residual(program: ConeProgram, point: Point) -> np.ndarray:
    """What takes b − Ax into K. Near the optimum the solver's own s is often far less accurate than its x."""
    cones, units = program.cones, point.units.rows
    slack = (program.b - program.A @ point.x) / units
    by_solver = slack - point.s / units
    by_formula = _shortfall(cones, slack)
    is_nearer = cones.largest(np.abs(by_formula)) <= cones.largest(np.abs(by_solver))
    return units * np.where(is_nearer, by_formula, by_solver)


def _shortfall(cones: Cones, s: np.ndarray) -> np.ndarray:
    """A small r with s − r ∈ K. It is NaN for an exponential cone whose y is not positive."""
    is_factor = cones.exponents > 0
    means = np.ones(len(cones.sizes))
    np.multiply.at(means, cones.labels, np.fmax(s, 0) ** cones.exponents)
    norms = np.sqrt(np.bincount(cones.labels, s**2 * ~is_factor, len(means)))
    shortfall = is_factor * (np.fmin(s, 0) - np.fmax(norms - means, 0)[cones.labels])
    shortfall[: cones.zero] = s[: cones.zero]

    for rows in cones.matrices:
        matrix = s[rows] * np.where(np.eye(len(rows)), 1, np.sqrt(0.5))
        shortfall[rows.diagonal()] = np.linalg.eigvalsh(matrix).min(initial=0)

    x, y, z = s[cones.exponential_rows.T]
    y = np.where(y > 0, y, np.nan)
    in_x = np.maximum(x - y * np.log(z / y), 0)
    in_z = np.minimum(z - y * np.exp(x / y), 0)
    moves_x = in_x < -in_z
    shortfall[cones.exponential_rows[:, 0]] = np.where(moves_x, in_x, 0)
    shortfall[cones.exponential_rows[:, 2]] = np.where(moves_x, 0, in_z)
    return shortfall


def _correction(M: sparse.csr_array, residual: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The step of least norm, in these units, that changes Mv by the residual. Conditioning multiplies it."""
    scaled = M @ sparse.diags_array(units)
    norms = np.sqrt((scaled**2).sum(axis=1))
    norms[norms == 0] = 1
    scaled = sparse.diags_array(1 / norms) @ scaled
    limit = STEPS_PER_EQUATION * len(residual)
    return units * lsqr(scaled, residual / norms, atol=DOUBLE, btol=1e-6, conlim=1 / DOUBLE, iter_lim=limit)[0]
