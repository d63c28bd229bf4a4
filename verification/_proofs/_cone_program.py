"""A well-scaled sum of norms under linear equations, solved in floating point by Clarabel. Nothing here is trusted."""

import math
from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

ACCURACY = 1e-12  # about the most that an interior-point method reaches. Stopping short of it does no harm.


class ConeSolution(NamedTuple):
    Y: np.ndarray
    R: np.ndarray
    multiplier: np.ndarray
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
        solution = clarabel.DefaultSolver(P, linear, A, np.array(self.constants), self.cones, settings).solve()
        return np.nan_to_num(solution.x), np.nan_to_num(solution.z)


def solve_sum_of_norms(
    M: np.ndarray, B: np.ndarray, bases: list[np.ndarray], p: float, *, penalised: bool
) -> ConeSolution:
    """Minimise Σ_b ‖Q_b Y_b‖_p, plus ½‖R‖² or with ‖R‖ ≤ 1, subject to M·[Y; R] = B. R may have no rows."""
    program = ConeProgram()
    signals = B.shape[1]
    unknowns = program.variables(M.shape[1], signals)
    *Y, R = np.split(unknowns, np.cumsum([Q.shape[1] for Q in bases]))
    fit = program.equations(-B)
    program.add_product(fit, M, unknowns)
    definitions = []
    for Q, Y_b in zip(bases, Y, strict=True):
        entries = program.variables(len(Q), signals)
        definitions.append(program.equations(np.zeros(entries.shape)))
        program.add(definitions[-1], entries)
        program.add_product(definitions[-1], -Q, Y_b)
        program.add_norm(entries.ravel(), p)
    if penalised:
        program.squared = R.ravel().tolist()
    elif R.size:
        ball = program.expressions([clarabel.SecondOrderConeT(R.size + 1)], np.append(1, np.zeros(R.size)))
        program.add(ball[1:], R.ravel())
    x, z = program.solve()
    return ConeSolution(x[np.vstack(Y)], x[R], z[fit], [z[rows] for rows in definitions])
