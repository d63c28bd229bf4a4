"""One sweep of block descent over compressed columns, for  ½‖P(X − CAᵀ)‖² + μΩ(C).

P projects off the orthonormal columns of Q. It is never applied, since that would touch every row: the sweep keeps
R = X − CAᵀ and its coordinates QᵀR, and an atom a has the correlation aᵀR − (Qᵀa)ᵀ(QᵀR).

A block takes the step of `_sweep.py` with e = L·‖Pa_j‖². With L = 1 that is its exact minimiser if its atoms are
orthogonal, as sparse atoms nearly are. L grows, by backtracking, in the blocks where they are not.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, inlined
from bgsc.fast._kernels._secular import secular_root
from bgsc.fast._kernels._terms import GroupTerms, shrunk, soft_threshold

MAX_CURVATURE = 1.4  # along a step, relative to the metric's. Below 2 the step lowers the objective.


class Columns(NamedTuple):
    """The atoms. The last three have one row for all signals, or one for each if their weights differ."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    coordinates: np.ndarray  # Qᵀa, for each atom
    squared_norms: np.ndarray  # ‖Pa‖², or an upper bound that is not zero


class Iterate(NamedTuple):
    """One row for each signal."""

    C: np.ndarray
    R: np.ndarray
    coordinates: np.ndarray  # QᵀR


class Workspace(NamedTuple):
    """One entry for each coefficient of a block."""

    correlations: np.ndarray
    target: np.ndarray  # the block after the step
    e: np.ndarray  # with the ridge
    squares: np.ndarray


@helper
def sweep(A: Columns, terms: GroupTerms, L: np.ndarray, x: Iterate, work: Workspace) -> float:
    """Update each block in turn, and return the squared length of the whole step, in the metric."""
    total = 0.0
    for b in range(terms.n_blocks):
        first, k = terms.starts[b], terms.starts[b + 1] - terms.starts[b]
        if k * len(x.C) == 1:
            total += _step_on_entry(A, terms, b, x)
            continue
        while True:
            _minimise_model(A, terms, b, L[b], x, work)
            length, curvature = _exchange(A, first, k, x, work)
            if not (curvature > MAX_CURVATURE * L[b] * length and L[b] < k):  # k atoms never need more than L = k.
                break
            _exchange(A, first, k, x, work)
            L[b] = min(curvature / length, k)
        total += L[b] * length
    return total


@inlined
def _step_on_entry(A: Columns, terms: GroupTerms, b: int, x: Iterate) -> float:
    """The exact step for a block of one coefficient, as in the lasso. Returns its squared length."""
    j = terms.starts[b]
    c, e = at(x.C, j), at(A.squared_norms, j)[0]
    N = shrunk(e * c[0] + _correlation(A, j, 0, x), terms.mu * (terms.w[b] + terms.tau[j]), terms.nonnegative)
    target = N / (e + terms.ridge * terms.rho[j])
    step = target - c[0]
    if step != 0:
        c[0] = target
        _subtract(A, j, 0, step, x)
    return e * step * step


@inlined
def _minimise_model(A: Columns, terms: GroupTerms, b: int, L: float, x: Iterate, work: Workspace) -> None:
    """The proximal step, into `work.target`: soft-threshold N = diag(e)·C + AᵀPR, then shrink it as one block."""
    first, k = terms.starts[b], terms.starts[b + 1] - terms.starts[b]
    C, correlations, N = at(x.C, first), at(work.correlations, 0), at(work.target, 0)
    e, squares = at(work.e, 0), at(work.squares, 0)
    s, m = x.C.shape
    squared_N = squared_C = 0.0
    for t in range(s):
        squared_norms = at(A.squared_norms, (t if len(A.values) > 1 else 0) * m + first)
        for j in range(k):
            i = t * k + j
            correlations[i] = _correlation(A, first + j, t, x)
            N[i] = L * squared_norms[j] * C[t * m + j] + correlations[i]
            e[i] = L * squared_norms[j] + terms.ridge * terms.rho[first]
            squared_C += C[t * m + j] * C[t * m + j]
        if terms.is_entrywise:
            soft_threshold(terms, at(N, t * k), first, k)
    for i in range(s * k):
        squares[i] = N[i] * N[i]
        squared_N += squares[i]
    _shrink(N, e, squares, s * k, terms.mu * terms.w[b], squared_N, np.sqrt(squared_C))


@inlined
def _shrink(N: Pointer, e: Pointer, squares: Pointer, size: int, w: float, squared_N: float, guess: float) -> None:
    """N_i becomes κN_i/(κe_i + w), where κ is the norm of the result."""
    kappa = 1.0
    if squared_N <= w * w:
        kappa, w = 0.0, 1.0
    elif w > 0:
        kappa = secular_root(squares, e, size, w, guess)
    for i in range(size):
        N[i] *= kappa / (kappa * e[i] + w)


@inlined
def _correlation(A: Columns, j: int, t: int, x: Iterate) -> float:
    """aᵀPR, for atom j and signal t."""
    row = t if len(A.values) > 1 else 0
    rank = x.coordinates.shape[1]
    indptr, indices, values = at(A.indptr, j), at(A.indices, 0), at(A.values, row * len(A.indices))
    R, of_R = at(x.R, t * x.R.shape[1]), at(x.coordinates, t * rank)
    of_atom = at(A.coordinates, (row * x.C.shape[1] + j) * rank)
    total = 0.0
    for entry in range(indptr[0], indptr[1]):
        total += values[entry] * R[indices[entry]]
    for i in range(rank):
        total -= of_atom[i] * of_R[i]
    return total


@inlined
def _exchange(A: Columns, first: int, k: int, x: Iterate, work: Workspace) -> tuple[float, float]:
    """Swap a block with `work.target`, so that a second call undoes it. For the step δ: Σ‖Pa_j‖²δ_j², and ‖PAδ‖².

    The cross terms of ‖PAδ‖² are what the atoms before it have done to each atom's correlation.
    """
    C, correlations, target = at(x.C, 0), at(work.correlations, 0), at(work.target, 0)
    s, m = x.C.shape
    length = cross = 0.0
    for t in range(s):
        squared_norms = at(A.squared_norms, (t if len(A.values) > 1 else 0) * m)
        for j in range(first, first + k):
            i = t * k + j - first
            step = target[i] - C[t * m + j]
            if step != 0:
                C[t * m + j], target[i] = target[i], C[t * m + j]
                length += squared_norms[j] * step * step
                cross += step * (correlations[i] - _subtract(A, j, t, step, x))
    return length, length + 2 * cross


@inlined
def _subtract(A: Columns, j: int, t: int, step: float, x: Iterate) -> float:
    """Take `step` times atom j from the residual of signal t. Returns their correlation before that."""
    row = t if len(A.values) > 1 else 0
    rank = x.coordinates.shape[1]
    indptr, indices, values = at(A.indptr, j), at(A.indices, 0), at(A.values, row * len(A.indices))
    R, of_R = at(x.R, t * x.R.shape[1]), at(x.coordinates, t * rank)
    of_atom = at(A.coordinates, (row * x.C.shape[1] + j) * rank)
    total = 0.0
    for entry in range(indptr[0], indptr[1]):
        total += values[entry] * R[indices[entry]]
        R[indices[entry]] -= step * values[entry]
    for i in range(rank):
        total -= of_atom[i] * of_R[i]
        of_R[i] -= step * of_atom[i]
    return total
