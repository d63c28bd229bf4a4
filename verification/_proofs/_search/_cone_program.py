"""A well-scaled sum of norms under linear equations, solved in floating point by Clarabel. Nothing here is trusted."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from bgsc._system._interrupt import solve_interruptibly

ACCURACY = 1e-12  # about the most that an interior-point method reaches. Stopping short of it does no harm.


class BlockTerms(NamedTuple):
    """‖norm·Y‖_p + ‖l1·Y‖₁ + ½‖ridge·Y‖², with Y + offsets ≥ 0."""

    norm: np.ndarray
    l1: np.ndarray | None = None
    ridge: np.ndarray | None = None
    offsets: np.ndarray | None = None


class Equations(NamedTuple):
    """M·[Y; R] = B, for some of the signals."""

    M: np.ndarray
    B: np.ndarray
    signals: list[int]


class ConeSolution(NamedTuple):
    """R and the multipliers go by system of equations, and the subgradients by block."""

    Y: np.ndarray
    R: list[np.ndarray]
    multipliers: list[np.ndarray]
    subgradients: list[np.ndarray]


class ConeProgram:
    """Minimise ½‖x[squared]‖² + Σ x[summed], with affine expressions of x in cones. Variables are arrays of indices."""

    def __init__(self) -> None:
        self.n_variables = 0
        self.cones: list[Any] = []
        self.constants: list[float] = []
        self.triplets: list[list[np.ndarray]] = []
        self.summed: list[int] = []
        self.squared: list[int] = []

    def variables(self, *shape: int) -> np.ndarray:
        start = self.n_variables
        self.n_variables += math.prod(shape)
        return np.arange(start, self.n_variables).reshape(shape)

    def expressions(self, cones: list[Any], constants: np.ndarray) -> np.ndarray:
        """Row indices of new expressions, which start as `constants` and must lie in `cones`."""
        start = len(self.constants)
        self.cones += cones
        self.constants += constants.ravel().tolist()
        return np.arange(start, len(self.constants)).reshape(constants.shape)

    def add(self, rows: np.ndarray, variables: np.ndarray, factors: np.ndarray | float = 1.0) -> None:
        self.triplets.append([part.ravel() for part in np.broadcast_arrays(rows, variables, factors)])

    def add_product(self, rows: np.ndarray, M: np.ndarray, variables: np.ndarray) -> None:
        i, j = np.nonzero(M)
        self.add(rows[i], variables[j], M[i, j, None])

    def equations(self, constants: np.ndarray) -> np.ndarray:
        return self.expressions([clarabel.ZeroConeT(constants.size)], constants)

    def define(self, M: np.ndarray, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New variables that equal M·variables, and the equations that say so."""
        entries = self.variables(len(M), variables.shape[1])
        rows = self.equations(np.zeros(entries.shape))
        self.add(rows, entries)
        self.add_product(rows, -M, variables)
        return entries, rows

    def moduli(self, entries: np.ndarray, parts: int) -> np.ndarray:
        """Variables to take a norm of: real entries themselves, or a bound on each pair of parts."""
        if parts == 1:
            return entries.ravel()
        bounds = self.variables(entries.size // 2)
        rows = self.expressions([clarabel.SecondOrderConeT(3)] * len(bounds), np.zeros((len(bounds), 3)))
        self.add(rows, np.column_stack([bounds, entries[0::2].ravel(), entries[1::2].ravel()]))
        return bounds

    def add_norm(self, entries: np.ndarray, p: float) -> None:
        """Add ‖entries‖_p to the objective."""
        size = len(entries)
        bound = self.variables(size if p == 1 else 1)
        self.summed += bound.tolist()
        if p == 2:
            rows = self.expressions([clarabel.SecondOrderConeT(size + 1)], np.zeros(size + 1))
            self.add(rows, np.append(bound, entries))
        elif p in (1, math.inf):
            rows = self.expressions([clarabel.NonnegativeConeT(2 * size)], np.zeros((2, size)))
            self.add(rows, bound)
            self.add(rows, entries, np.array([[1.0], [-1.0]]))
        else:
            shares = self.variables(size)
            rows = self.expressions([clarabel.PowerConeT(1 / p)] * size, np.zeros((size, 3)))
            self.add(rows, np.column_stack([shares, bound.repeat(size), entries]))
            self.add(self.equations(np.zeros(1)), np.append(shares, bound), np.append(np.ones(size), -1))

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """The variables, and the multipliers of the expressions."""
        n = self.n_variables
        rows, columns, factors = map(np.concatenate, zip(*self.triplets, strict=True))
        A = sparse.csc_matrix((-factors, (rows, columns)), shape=(len(self.constants), n))
        P = sparse.csc_matrix((np.ones(len(self.squared)), (self.squared, self.squared)), shape=(n, n))
        linear = np.zeros(n)
        linear[self.summed] = 1
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.equilibrate_enable = False  # the program comes scaled
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = ACCURACY
        solver = clarabel.DefaultSolver(P, linear, A, np.array(self.constants), self.cones, settings)
        solution = solve_interruptibly(solver)
        return np.nan_to_num(solution.x), np.nan_to_num(solution.z)


def solve_sum_of_norms(
    systems: Sequence[Equations], blocks: Sequence[BlockTerms], p: float, parts: int, *, penalised: bool
) -> ConeSolution:
    """Minimise the blocks' terms, plus ½‖R‖² or with ‖R‖ ≤ 1, subject to the equations. R may have no rows."""
    program = ConeProgram()
    sizes = [terms.norm.shape[1] for terms in blocks]
    Y = program.variables(sum(sizes), sum(len(system.signals) for system in systems))
    R, fits = [], []
    for M, B, signals in systems:
        R.append(program.variables(M.shape[1] - len(Y), len(signals)))
        fits.append(program.equations(-B))
        program.add_product(fits[-1], M, np.vstack([Y[:, signals], R[-1]]))
    Y_by_block = np.split(Y, np.cumsum(sizes)[:-1])
    definitions = [_add_block(program, terms, Y_b, p, parts) for terms, Y_b in zip(blocks, Y_by_block, strict=True)]
    residual = np.concatenate(R, axis=None)
    if penalised:
        program.squared += residual.tolist()
    elif residual.size:
        ball = program.expressions([clarabel.SecondOrderConeT(residual.size + 1)], np.append(1, 0.0 * residual))
        program.add(ball[1:], residual)
    x, z = program.solve()
    return ConeSolution(x[Y], [x[part] for part in R], [z[rows] for rows in fits], [z[rows] for rows in definitions])


def _add_block(program: ConeProgram, terms: BlockTerms, Y: np.ndarray, p: float, parts: int) -> np.ndarray:
    """Returns the equations whose multipliers are a subgradient of the block's norm."""
    entries, definition = program.define(terms.norm, Y)
    program.add_norm(entries.ravel() if p == 2 else program.moduli(entries, parts), p)
    if terms.l1 is not None:
        program.add_norm(program.moduli(program.define(terms.l1, Y)[0], parts), 1)
    if terms.ridge is not None:
        program.squared += program.define(terms.ridge, Y)[0].ravel().tolist()
    if terms.offsets is not None:
        scales = 1 / (1 + terms.offsets)
        program.add(program.expressions([clarabel.NonnegativeConeT(Y.size)], 1 - scales), Y, scales)
    return definition
