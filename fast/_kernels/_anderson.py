"""Anderson acceleration of a fixed-point iteration x ← x + d(x), in single precision.

It fits the plain step d by the last changes of d, in least squares, and takes off the same mix of the changes of x + d.
"""

import numpy as np

from bgsc.fast._kernels._blas import aligned_zeros, axpy, copy, dot
from bgsc.fast._kernels._compile import Pointer, at, helper

DEPTH = 7  # how many past changes are mixed
MAX_STEP_GROWTH = 2.0  # a mixed point is given up if the plain step from it is this many times longer than the last
REGULARISATION = 1e-6  # of the normal equations, relative to their diagonal: the rounding of single precision

# Places among the scalars of a history: how many changes it has seen, the last ‖d‖, and then the normal equations.
COUNT, STEP_LENGTH, EQUATIONS = 0, 1, 2
RESTART = -1  # the count of an iteration that has no past


def new_histories(count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The vectors and the scalars that `accelerate` keeps, a row of each for each of `count` iterations."""
    scalars = np.zeros((count, EQUATIONS + DEPTH + 2 * DEPTH**2))
    scalars[:, COUNT] = RESTART
    scalars[:, STEP_LENGTH] = np.inf
    return aligned_zeros(count, (2 + 2 * DEPTH) * size), scalars


@helper
def accelerate(step: Pointer, size: int, vectors: Pointer, scalars: Pointer) -> None:
    """Replace the plain step d by the accelerated move of x."""
    last_move = vectors
    last_step = at(vectors, size)
    step_changes = at(vectors, 2 * size)  # of d: a ring buffer of DEPTH vectors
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

    newest = count % DEPTH  # After a restart this slot gets stale values, but `used` is 0 and it is rewritten in time.
    change = at(step_changes, newest * size)
    for i in range(size):
        change[i] = step[i] - last_step[i]
        target_changes[newest * size + i] = last_move[i] + change[i]
    copy(last_step, step, size)

    used = count + 1 if count < DEPTH else DEPTH
    for j in range(used):
        gram[j * DEPTH + newest] = gram[newest * DEPTH + j] = dot(change, at(step_changes, j * size), size)
        weights[j] = dot(step, at(step_changes, j * size), size)
    solve_normal_equations(gram, weights, used, at(gram, DEPTH * DEPTH))
    for j in range(used):
        axpy(step, -weights[j], at(target_changes, j * size), size)
    copy(last_move, step, size)


@helper
def solve_normal_equations(gram: Pointer, b: Pointer, size: int, matrix: Pointer) -> None:
    """Replace b by gram⁻¹b, in the first `size` of DEPTH unknowns. `matrix` is workspace.

    At this size Gauss–Jordan elimination is faster than a call to LAPACK: see benchmarks/kernels.py.
    """
    for i in range(size * DEPTH):  # With the 1e-300, a change of zero gets the weight zero.
        is_diagonal = i % (DEPTH + 1) == 0
        matrix[i] = gram[i] * (1 + REGULARISATION) + 1e-300 if is_diagonal else gram[i]
    for pivot in range(size):
        for i in range(size):
            ratio = matrix[i * DEPTH + pivot] / matrix[pivot * DEPTH + pivot] if i != pivot else 0.0
            b[i] -= ratio * b[pivot]
            for j in range(pivot, size):
                matrix[i * DEPTH + j] -= ratio * matrix[pivot * DEPTH + j]
    for i in range(size):
        b[i] /= matrix[i * DEPTH + i]
