"""Anderson acceleration of a fixed-point iteration x ← x + d(x), in single precision.

It fits the plain step d by the last changes of d, in least squares, and takes off the same mix of the changes of x + d.
"""

import numpy as np

from bgsc.fast._kernels._blas import CACHE_LINE, aligned_rows, axpy, copy, dot, gemm_add, gemm_nt
from bgsc.fast._kernels._compile import Pointer, at, helper
from bgsc.fast._kernels._vectors import LANES, load, store

DEPTH = 7  # how many past changes are mixed
MAX_STEP_GROWTH = 2.0  # a mixed point is given up if the plain step from it is this many times longer than the last
REGULARISATION = 1e-6  # of the normal equations, relative to their diagonal: the rounding of single precision

# Places among the scalars of a history: how many changes it has seen, the last ‖d‖, and then the normal equations.
COUNT, STEP_LENGTH, EQUATIONS = 0, 1, 2
ROW = DEPTH + 1  # of the normal equations with their right side. It has to fit in a vector.
RESTART = -1  # the count of an iteration that has no past
N_SCALARS = EQUATIONS + DEPTH + DEPTH**2 + DEPTH * ROW


def history_length(size: int) -> int:
    """Of the vectors that `accelerate` keeps for a step of this size."""
    return CACHE_LINE + (3 + 2 * DEPTH) * size


def new_histories(count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The vectors and the scalars that `accelerate` keeps, a row of each for each of `count` iterations."""
    scalars = np.empty((count, N_SCALARS))
    scalars[:, COUNT] = RESTART
    scalars[:, STEP_LENGTH] = np.inf
    return aligned_rows((count, history_length(size)))[0], scalars


@helper
def accelerate(step: Pointer, size: int, vectors: Pointer, scalars: Pointer) -> None:
    """Replace the plain step d by the accelerated move of x."""
    products = vectors  # 2 × DEPTH numbers
    last_move = at(vectors, CACHE_LINE)
    last_step = at(last_move, size)
    last_change = at(last_step, size)  # It follows the step, so that one product serves both.
    step_changes = at(last_change, size)  # of d: a ring buffer of DEPTH vectors
    target_changes = at(step_changes, DEPTH * size)  # of x + d: another
    weights = at(scalars, EQUATIONS)
    gram = at(weights, DEPTH)  # of the changes of d

    count = int(scalars[COUNT])
    length = np.sqrt(dot(step, step, size))
    if count > 0 and not length <= MAX_STEP_GROWTH * scalars[STEP_LENGTH]:
        copy(step, last_step, size)  # Undo the last move, and take the plain step in its place.
        axpy(step, -1.0, last_move, size)
        scalars[COUNT] = RESTART
        return
    scalars[COUNT] = count + 1
    scalars[STEP_LENGTH] = length
    if count == RESTART:
        copy(last_step, step, size)
        copy(last_move, step, size)
        return

    newest = count % DEPTH
    for i in range(0, size, LANES):
        new_step = load(step, i, size)
        change = new_step - load(last_step, i, size)
        store(last_step, i, size, new_step)
        store(last_change, i, size, change)
        store(at(step_changes, newest * size), i, size, change)
        store(at(target_changes, newest * size), i, size, load(last_move, i, size) + change)

    used = count + 1 if count < DEPTH else DEPTH
    gemm_nt(np.intp(2), used, size, last_step, step_changes, products, used)
    for j in range(used):
        weights[j] = products[j]
        gram[j * DEPTH + newest] = gram[newest * DEPTH + j] = products[used + j]
    solve_normal_equations(gram, weights, used, at(gram, DEPTH * DEPTH))
    for j in range(used):
        products[j] = -weights[j]
    gemm_add(np.intp(1), used, size, products, used, target_changes, step)
    copy(last_move, step, size)


@helper
def solve_normal_equations(gram: Pointer, b: Pointer, size: int, matrix: Pointer) -> None:
    """Replace b by gram⁻¹b, in the first `size` of DEPTH unknowns. `matrix` is workspace.

    At this size Gauss–Jordan elimination is faster than a call to LAPACK: see benchmarks/regression/kernels.py.
    """
    for i in range(size):  # Each row is one vector, with b as its last entry.
        row = at(matrix, i * ROW)
        store(row, 0, ROW, load(at(gram, i * DEPTH), 0, size))
        row[i] = gram[i * DEPTH + i] * (1 + REGULARISATION) + 1e-300  # A change of zero gets the weight zero.
        row[DEPTH] = b[i]
    for pivot in range(size):
        pivot_row = load(at(matrix, pivot * ROW), 0, ROW)
        inverse = 1 / matrix[pivot * ROW + pivot]
        for i in range(size):
            row = at(matrix, i * ROW)
            if i != pivot:
                store(row, 0, ROW, load(row, 0, ROW) - row[pivot] * inverse * pivot_row)
    for i in range(size):
        b[i] = matrix[i * ROW + DEPTH] / matrix[i * ROW + i]
