"""The primal active-set method for  minimise ½ΔᵀHΔ − gᵀΔ  subject to  x + Δ ≥ 0,  with H positive definite.

The variables that are not held at zero are free. R is the Cholesky factor of their part of H, so RᵀR = H[free, free].
It is updated as each one joins or leaves. H and R are stored by rows.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, kernel

MAX_CHANGES_PER_VARIABLE = 5  # of the free set, which rounding could otherwise make cycle


class QuadraticProgram(NamedTuple):
    """`minimise` updates all but H in place."""

    H: np.ndarray
    g: np.ndarray  # minus the gradient at x
    x: np.ndarray
    free: np.ndarray  # the free variables in the order of R, and then the others
    R: np.ndarray  # of the size of H, with the factor in its leading upper triangle
    workspace: np.ndarray  # two numbers for each variable


@kernel
def minimise(program: QuadraticProgram, n_free: int, tol: float) -> None:
    """Move x until no variable at zero has a g over `tol`. The objective falls at every change."""
    size = len(program.x)
    H, R, free = at(program.H, 0), at(program.R, 0), at(program.free, 0)
    g, x = at(program.g, 0), at(program.x, 0)
    step, moved = at(program.workspace, 0), at(program.workspace, size)  # `moved` is what the other g have not yet seen
    for j in range(size):
        moved[j] = 0
    for _ in range(MAX_CHANGES_PER_VARIABLE * size):
        for i in range(n_free):
            step[i] = g[free[i]]
        _solve_transposed(R, size, n_free, step)
        for i in range(n_free - 1, -1, -1):
            step[i] = (step[i] - _dot(at(R, i * size + i + 1), at(step, i + 1), n_free - i - 1)) / R[i * size + i]

        length, leaving = 1.0, -1
        for i in range(n_free):
            if x[free[i]] + length * step[i] < 0:
                length, leaving = -x[free[i]] / step[i], i
        for i in range(n_free):
            j = free[i]
            x[j] = x[j] + length * step[i] if i != leaving and x[j] + length * step[i] > 0 else 0.0
            moved[j] += length * step[i]
            g[j] *= 1 - length

        if leaving >= 0:
            j = free[leaving]
            g[j] += _dot(at(H, j * size), moved, size)  # It has seen these moves, which will be taken off it again.
            _remove(R, size, n_free, free, leaving)
            n_free -= 1
            continue
        joining, largest = -1, tol
        for i in range(n_free, size):
            j = free[i]
            g[j] -= _dot(at(H, j * size), moved, size)
            if g[j] > largest:
                joining, largest = i, g[j]
        for j in range(size):
            moved[j] = 0
        if joining < 0:
            return
        free[n_free], free[joining] = free[joining], free[n_free]
        if not _append(R, size, n_free, free, at(H, free[n_free] * size), step):
            return
        n_free += 1


@helper
def _dot(a: Pointer, b: Pointer, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@helper
def _solve_transposed(R: Pointer, size: int, n_free: int, values: Pointer) -> None:
    """Replace the values by R⁻ᵀ·values."""
    for i in range(n_free):
        row = at(R, i * size)
        value = values[i] / row[i]
        values[i] = value
        for j in range(i + 1, n_free):
            values[j] -= value * row[j]


@helper
def _append(R: Pointer, size: int, n_free: int, free: Pointer, row_of_H: Pointer, column: Pointer) -> bool:
    """Give R a column for the next variable of `free`. Returns False if rounding leaves it no positive pivot."""
    for i in range(n_free):
        column[i] = row_of_H[free[i]]
    _solve_transposed(R, size, n_free, column)
    pivot = row_of_H[free[n_free]] - _dot(column, column, n_free)
    if not pivot > 0:
        return False
    column[n_free] = np.sqrt(pivot)
    for i in range(n_free + 1):
        R[i * size + n_free] = column[i]
    return True


@helper
def _remove(R: Pointer, size: int, n_free: int, free: Pointer, place: int) -> None:
    """Take a column out of R, and make it triangular again by Givens rotations. Its variable moves to the end."""
    last = n_free - 1
    leaving = free[place]
    for i in range(place, last):
        free[i] = free[i + 1]
    free[last] = leaving
    for i in range(n_free):
        row = at(R, i * size)
        for j in range(place if place >= i else i - 1, last):
            row[j] = row[j + 1]
    for i in range(place, last):
        upper, lower = at(R, i * size), at(R, (i + 1) * size)
        length = np.sqrt(upper[i] * upper[i] + lower[i] * lower[i])
        cosine, sine = upper[i] / length, lower[i] / length
        for j in range(i, last):
            a, b = upper[j], lower[j]
            upper[j] = cosine * a + sine * b
            lower[j] = cosine * b - sine * a
