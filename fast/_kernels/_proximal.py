"""Block descent with the further terms, on the working sets of `_descent.py`. `_sweep.py` has the notation.

An ℓ1 term, C ≥ 0 and weights by entry do not survive rotating a block, so its atoms are not orthogonal, and diag(e)
only bounds their Gram matrix. The step minimises that bound on the objective, which is exact if they are orthogonal:

    S = N, soft-thresholded by μτ, and clipped at 0 if C ≥ 0
    C_b = S·diag(κ/(κ(e + ρ) + μw)),    where κ is the root of the secular equation for S, e + ρ and μw.

With weights by entry, each signal's fit is ½rᵀMr for a metric M = W − UUᵀ, and the subproblem's image is ΔAᵀM.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels import _complex_gram
from bgsc.fast._kernels._anderson import COUNT, RESTART, accelerate
from bgsc.fast._kernels._blas import axpy, clear, copy, dot, gemm_add, gemm_nt
from bgsc.fast._kernels._compile import Pointer, at, helper, kernel
from bgsc.fast._kernels._descent import (
    CALL_REDUCTION,
    GROWING_SET_REDUCTION,
    SETTLED_SET_REDUCTION,
    Dictionary,
    Group,
    Groups,
    Workspace,
    _choose_working_set,
    _copy_working_set,
    _group,
    _subproblem,
    _update_C,
    _update_Q,
    _work_needed,
)
from bgsc.fast._kernels._secular import secular_root
from bgsc.fast._kernels._sweep import Subproblem, _shrink_N

TINY_RIDGE = 1e-200  # stands in for none, so that nothing is divided by zero


class Terms(NamedTuple):
    w: np.ndarray  # by block
    tau: np.ndarray  # by atom
    rho: np.ndarray  # by atom, and constant on each block
    nonnegative: bool
    parts: int  # the atoms of one entry: 2 if it is complex
    ridge_factors: np.ndarray  # of ρ, for each group
    metrics: np.ndarray  # groups × signals × (W, and then the columns of U) × rows. Empty for the identity.


class GroupTerms(NamedTuple):
    """Those of one group."""

    mu: float
    goal: float  # for the absolute gap
    w: Pointer
    tau: Pointer
    rho: Pointer
    nonnegative: bool
    parts: int
    ridge_factor: float
    metrics: Pointer
    metric_rows: int
    starts: Pointer  # of all the blocks
    blocks: Pointer  # of the working set
    change: Pointer  # workspace for one signal, in single precision


@kernel
def proximal_descend(
    dictionary: Dictionary, groups: Groups, terms: Terms, tols: np.ndarray, max_work: float, workspace: Workspace
) -> int:
    """Bring one group after another to its estimated relative gap. `groups.fit` holds the whole objective.

    Returns how many groups it was done with before it had done `max_work`.
    """
    work_left, sweeps_left = at(groups.work_left, 0), at(groups.sweeps_left, 0)
    norms_C, scores = at(workspace.double, 0), at(workspace.double, workspace.double.shape[1])
    is_complex_gram = dictionary.is_gram and terms.parts == 2
    for g in range(len(groups.mu)):
        group = _group(dictionary, groups, g)
        own = _group_terms(group, terms, g, at(tols, 0)[g] * at(groups.fit, 0)[g], workspace)
        floor = own.goal
        gap = np.inf
        while work_left[g] > 0 and sweeps_left[g] > 0:
            if max_work <= 0:
                return g
            _score_blocks(group, own, norms_C, scores)
            n_blocks, has_grown = _choose_working_set(group, norms_C, scores, own.blocks)
            if n_blocks == 0 or not (has_grown or gap > floor):
                break
            sub = _subproblem(group, own.blocks, n_blocks, workspace)
            sweep_work, update_work = _work_needed(group, sub)
            if is_complex_gram:
                _complex_gram.copy_working_set(group, own.blocks, sub)
            else:
                _copy_working_set(group, own.blocks, sub)
            reduction = GROWING_SET_REDUCTION if has_grown else SETTLED_SET_REDUCTION
            max_sweeps = min(sweeps_left[g], min(work_left[g], max_work) / sweep_work)
            sweeps, first_gap, gap = _sweep_until(sub, own, reduction, floor, max_sweeps, workspace)
            if is_complex_gram:
                _complex_gram.update_group(group, own.blocks, sub, at(workspace.single, 2 * workspace.single.shape[1]))
            else:
                _update_C(group, own.blocks, sub)
                _update_Q(group, own.blocks, sub)

            max_work -= sweeps * sweep_work + update_work
            work_left[g] -= sweeps * sweep_work + update_work
            sweeps_left[g] -= sweeps
            floor = max(floor, CALL_REDUCTION * first_gap)
            if not first_gap > floor:
                break
    return len(groups.mu)


@helper
def _group_terms(group: Group, terms: Terms, g: int, goal: float, workspace: Workspace) -> GroupTerms:
    _, s, metric_rows, n = terms.metrics.shape
    return GroupTerms(
        mu=group.mu,
        goal=goal,
        w=at(terms.w, 0),
        tau=at(terms.tau, 0),
        rho=at(terms.rho, 0),
        nonnegative=terms.nonnegative,
        parts=terms.parts,
        ridge_factor=at(terms.ridge_factors, 0)[g],
        metrics=at(terms.metrics, g * s * metric_rows * n),
        metric_rows=metric_rows,
        starts=group.starts,
        blocks=at(workspace.indices, 0),
        change=at(workspace.single, workspace.single.shape[1] + s * group.m),
    )


@helper
def _soft_threshold(values: Pointer, k: int, own: GroupTerms, first_atom: int) -> None:
    """In place, for one signal's entries of a block."""
    tau = at(own.tau, first_atom)
    if own.parts == 2:
        for i in range(0, k, 2):
            modulus = np.sqrt(values[i] * values[i] + values[i + 1] * values[i + 1])
            factor = 1 - own.mu * tau[i] / modulus if modulus > own.mu * tau[i] else 0.0
            values[i] *= factor
            values[i + 1] *= factor
        return
    for i in range(k):
        above, below = values[i] - own.mu * tau[i], values[i] + own.mu * tau[i]
        values[i] = (above if above > 0 else 0.0) + (below if below < 0 and not own.nonnegative else 0.0)


@helper
def _score_blocks(group: Group, own: GroupTerms, norms_C: Pointer, scores: Pointer) -> None:
    """Fill in each ‖C_b‖², and a score that is over μ by as much as a zero block violates its optimality condition."""
    for b in range(group.n_blocks):
        first = group.starts[b]
        k = group.starts[b + 1] - first
        S = at(scores, b)  # The later blocks' places serve as workspace.
        squared_C = squared_S = 0.0
        for t in range(group.s):
            C = at(group.C, t * group.m + first)
            copy(S, at(group.Q, t * group.m + first), k)
            _soft_threshold(S, k, own, first)
            squared_C += dot(C, C, k)
            squared_S += dot(S, S, k)
        norms_C[b] = squared_C
        scores[b] = own.mu + (np.sqrt(squared_S) - own.mu * own.w[b])


@helper
def _sweep_until(
    sub: Subproblem, own: GroupTerms, reduction: float, floor: float, max_sweeps: float, workspace: Workspace
) -> tuple[int, float, float]:
    """Sweep from Δ = 0 until the estimated gap has shrunk enough. Returns how often, and its first and last values."""
    size = sub.s * (sub.stride if sub.is_gram else sub.stride + sub.row_length)
    point = sub.delta
    previous = at(workspace.single, 2 * workspace.single.shape[1])
    vectors, scalars = at(workspace.history_vectors, 0), at(workspace.history_scalars, 0)
    scalars[COUNT] = RESTART
    clear(point, size)
    for j in range(sub.n_blocks):  # From here on, the subproblem's e is e + ρ.
        for i in range(sub.starts[j], sub.starts[j + 1]):
            sub.e[i] += own.ridge_factor * own.rho[own.starts[own.blocks[j]]]
    sweeps, first_gap = 0, 0.0
    while True:
        copy(previous, point, size)
        gap = _sweep(sub, own)
        first_gap = first_gap if sweeps else gap
        sweeps += 1
        if not (gap > reduction * first_gap and gap > floor and sweeps < max_sweeps):
            return sweeps, first_gap, gap
        axpy(point, -1.0, previous, size)  # point = previous + accelerate(point − previous)
        accelerate(point, size, vectors, scalars)
        axpy(point, 1.0, previous, size)


@helper
def _sweep(sub: Subproblem, own: GroupTerms) -> float:
    """Step on each block in turn. Returns an estimate of the gap: the longest gradient step, times Σ‖C_b‖.

    With a ridge the gap is also under Σ‖gradient step‖²/2ρ, and the estimate is 0 once that is within the goal.
    """
    total_norm = longest = second_order = 0.0
    for j in range(sub.n_blocks):
        b, first = own.blocks[j], sub.starts[j]
        k = sub.starts[j + 1] - first
        rows = at(sub.rows, sub.first_rows[j] * sub.row_length)
        threshold = own.mu * own.w[b]

        step = sub.per_entry  # at first the block's columns of ΔAᵀMA
        if sub.is_gram and own.parts == 2:
            _complex_gram.gradient_change(sub, first, k, step)
        else:
            gemm_nt(sub.s, k, sub.row_length, sub.image, rows, step, k)
        norm_C, norm_S = _form_S(sub, own, first, k, own.starts[b])
        kappa = 1.0  # With no weight, any κ gives S/(e + ρ).
        if threshold > 0:
            kappa = secular_root(sub.per_atom, at(sub.e, first), k, threshold, norm_C) if norm_S > threshold else 0.0
        _shrink_N(sub, first, k, kappa, threshold, step, k)

        squared_step = 0.0
        for t in range(sub.s):
            for i in range(k):
                gradient_step = step[t * k + i] * sub.e[first + i]
                squared_step += gradient_step * gradient_step
        if not sub.is_gram and squared_step > 0:
            _move_image(sub, own, k, step, rows)
        total_norm += max(norm_C, kappa if threshold > 0 else norm_S / sub.e[first])
        longest = max(longest, squared_step)
        if squared_step > 0:
            second_order += squared_step / (2 * own.ridge_factor * own.rho[own.starts[b]] + TINY_RIDGE)
    return np.sqrt(longest) * total_norm if second_order > own.goal else 0.0


@helper
def _form_S(sub: Subproblem, own: GroupTerms, first: int, k: int, first_atom: int) -> tuple[float, float]:
    """Put the block's S in `new_C`, and the squared norms of its columns in `per_atom`. Returns ‖C_b‖ and ‖S‖."""
    ridge = own.ridge_factor * own.rho[first_atom]
    squared_C = squared_S = 0.0
    for t in range(sub.s):
        row = t * sub.stride + first
        S = at(sub.new_C, row)
        for i in range(k):
            c = sub.C0[row + i] + sub.delta[row + i]
            S[i] = sub.Q0[row + i] - sub.per_entry[t * k + i] + (sub.e[first + i] - ridge) * c
            squared_C += c * c
        _soft_threshold(S, k, own, first_atom)
        for i in range(k):
            sub.per_atom[i] = S[i] * S[i] + (sub.per_atom[i] if t else 0.0)
            squared_S += S[i] * S[i]
    return np.sqrt(squared_C), np.sqrt(squared_S)


@helper
def _move_image(sub: Subproblem, own: GroupTerms, k: int, step: Pointer, rows: Pointer) -> None:
    """image += step·A_bᵀM."""
    n = sub.row_length
    if own.metric_rows == 0:
        gemm_add(sub.s, k, n, step, k, rows, sub.image)
        return
    for t in range(sub.s):
        image, metric = at(sub.image, t * n), at(own.metrics, t * own.metric_rows * n)
        clear(own.change, n)
        gemm_add(np.intp(1), k, n, at(step, t * k), k, rows, own.change)
        for i in range(n):
            image[i] += metric[i] * own.change[i]
        for row in range(1, own.metric_rows):
            axpy(image, -dot(at(metric, row * n), own.change, n), at(metric, row * n), n)


@kernel
def accelerate_rows(rows: np.ndarray, steps: np.ndarray, vectors: np.ndarray, scalars: np.ndarray) -> None:
    """For splitting: accelerate each group's step, with its history in one of these rows."""
    size = steps.shape[1] * steps.shape[2]
    for g in range(len(rows)):
        row = rows[g]
        accelerate(at(steps, g * size), size, at(vectors, row * vectors.shape[1]), at(scalars, row * scalars.shape[1]))
