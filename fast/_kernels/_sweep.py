"""One sweep of block descent on  ½‖X − CAᵀ‖² + μΩ(C).  Signals are rows, and C_b is the columns of block b.

The atoms of each block have been made orthogonal, with squared norms e. Let Q = (X − CAᵀ)A, which is minus the gradient
of the fit. With the other blocks fixed, the exact minimiser over block b is then the paper's closed form:

    N = Q_b + C_b·diag(e)           the correlation of its atoms with the residual that the other blocks leave
    C_b = 0                         if ‖N‖ ≤ μw
    C_b = N·diag(κ/(κe + μw))       otherwise, where κ = ‖C_b‖ is the root of  Σ_i ‖column i of N‖²/(κe_i + μw)² = 1.

The further terms change little. A ridge counts as part of the fit, so it adds μρ to e. An ℓ1 term soft-thresholds N
first, and C ≥ 0 clips N. A block with either of those two cannot be rotated to make its atoms orthogonal. There diag(e)
is only an upper bound on the block's Gram matrix, and the step minimises the resulting bound on the objective. The same
holds for fit weights by entry, where each signal's fit is ½rᵀMr for a metric M = W − UUᵀ ⪯ I.

The sweeps start from C₀ and Q₀, and leave both unchanged. They update Δ, where C = C₀ + Δ and Q = Q₀ − ΔAᵀA. Δ and its
products are in single precision, so the rounding errors are proportional to the step and not to C.

Small neighbouring blocks are joined into a panel. One matrix product gives the panel's columns of ΔAᵀA, and the panel's
own Gram matrix keeps them up to date from one block to the next. The steps are the same as without panels.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._blas import axpy, clear, dot, gemm_add
from bgsc.fast._kernels._compile import Pointer, at, helper
from bgsc.fast._kernels._secular import secular_root
from bgsc.fast._kernels._team import ADDS, SETS, Team, product
from bgsc.fast._kernels._terms import GroupTerms, shrunk, soft_threshold
from bgsc.fast._kernels._vectors import LANES, load, store, sum_of, to_single

PANEL = 16  # the most atoms in a panel of several blocks
# The search for κ stops after a Newton step of this relative size. The error that is left is about its square, and the
# next sweep refines it.
LAST_NEWTON_STEP = 1e-3
LEAST_THRESHOLD = 1e-300  # stands in for a weight of 0, so that nothing is divided by zero


class Subproblem(NamedTuple):
    """One group's problem on its working set, whose atoms are renumbered from 0.

    Entry (t, i) of a matrix of signals × atoms is at t·stride + i. `at(p, i)` is the pointer p advanced by i entries.
    """

    s: int  # signals
    stride: int
    n_blocks: int
    starts: Pointer  # block b is columns starts[b] to starts[b + 1]
    blocks: Pointer  # each block's index in `terms`
    terms: GroupTerms
    e: Pointer  # each atom's squared norm, plus the ridge
    C0: Pointer
    Q0: Pointer
    delta: Pointer  # Δ
    new_C: Pointer  # the result of the last sweep, in double precision and with exact zeros

    # ΔAᵀA is formed as image·rowsᵀ, in one of two ways.
    is_gram: bool
    image: Pointer  # Δ itself with a Gram matrix, or else ΔAᵀM
    rows: Pointer  # the Gram matrix AᵀA, or else Aᵀ
    row_length: int  # of `image` and of `rows`
    first_rows: Pointer  # each block's first row in `rows`
    metrics: Pointer  # for each signal: W, and then the columns of U
    metric_rows: int  # 0 if M is the identity

    panel_width: int  # PANEL, or 1 if each block is a panel
    panel_grams: Pointer  # a row of PANEL for each atom: its products with the atoms of its panel

    # Workspace.
    per_atom: Pointer
    per_entry: Pointer  # in single precision
    team: Team


@helper
def panel_end(starts: Pointer, n_blocks: int, panel_width: int, first_block: int) -> int:
    """The index of the first block after the panel that starts at `first_block`."""
    end = first_block + 1
    while end < n_blocks and starts[end + 1] - starts[first_block] <= panel_width:
        end += 1
    return end


@helper
def estimated_gap(mu: float, penalty: float, inner: float, unweighted: float, excess: float, fit: float) -> float:
    """The duality gap at the dual point α(X − CAᵀ). `excess` is the largest ‖Q_b‖ − μw, and α = μ/(μ + excess).

    `penalty` is Ω without the ridge, `inner` is ⟨C, Q⟩, and `fit` is the value of the fit. The result is exact if every
    w is 1 and τ is 0. Otherwise it is an estimate: the blocks have been scaled so that this is roughly true, and
    `unweighted` = Σ(1 − w)‖C_b‖ corrects for the difference.
    """
    alpha = mu / (mu + excess)
    return mu * penalty - alpha * inner + (1 - alpha) * (mu * unweighted + (1 - alpha) * fit)


@helper
def sweep(sub: Subproblem) -> float:
    """Minimise over each block in turn.

    Returns an estimate of the duality gap, from each block's values just before its update. The estimate leaves out the
    fit's term, so it is zero for a sweep from C = 0. It only decides when to stop sweeping: the caller then measures
    the true gap.
    """
    terms = sub.terms
    penalty = inner_CQ = unweighted = excess = 0.0
    clear(sub.per_entry, sub.s * PANEL)
    end = np.intp(0)
    while end < sub.n_blocks:
        begin, end = end, panel_end(sub.starts, sub.n_blocks, sub.panel_width, end)
        width = sub.starts[end] - sub.starts[begin]
        stride = width if width > PANEL else PANEL  # of `gradient_change` and `step`
        gradient_change = sub.per_entry  # the panel's columns of ΔAᵀA
        step = at(gradient_change, sub.s * stride)  # the panel's change of Δ
        rows = at(sub.rows, sub.first_rows[begin] * sub.row_length)
        product(sub.team, SETS, sub.s, width, sub.row_length, sub.image, rows, gradient_change, stride)

        panel_has_moved = False
        for b in range(begin, end):
            first = sub.starts[b]
            k = sub.starts[b + 1] - first
            own_change, own_step = at(gradient_change, first - sub.starts[begin]), at(step, first - sub.starts[begin])
            w, first_atom = terms.w[sub.blocks[b]], terms.starts[sub.blocks[b]]
            threshold = terms.mu * w + LEAST_THRESHOLD
            if k == 1:
                kappa, norm_C, norm_Q, inner, l1 = _step_on_atom(
                    sub, first, first_atom, threshold, own_change, own_step
                )
            else:
                ridge = terms.ridge * terms.rho[first_atom]
                norm_C, norm_Q, norm_N, inner = _form_N(sub, first, k, ridge, own_change, stride)
                l1 = 0.0
                if terms.is_entrywise:
                    norm_Q, norm_N, l1 = _threshold_N(sub, first, k, first_atom)
                kappa = 1.0 if norm_N > threshold else 0.0  # With no weight, any κ > 0 gives N/e.
                if norm_N > threshold and w > 0:
                    kappa = secular_root(sub.per_atom, at(sub.e, first), k, threshold, norm_C, LAST_NEWTON_STEP)
                _shrink_N(sub, first, k, kappa, threshold, own_step, stride)
            has_moved = kappa + norm_C > 0
            if has_moved and b + 1 < end:
                _follow_step(sub, first, k, own_step, gradient_change)
            panel_has_moved |= has_moved
            penalty += w * norm_C + l1
            unweighted += (1 - w) * norm_C
            inner_CQ += inner
            excess = norm_Q - threshold if norm_Q - threshold > excess else excess

        if panel_has_moved and sub.metric_rows:
            _move_weighted_image(sub, width, rows, step, stride)
        elif panel_has_moved and not sub.is_gram:
            product(sub.team, ADDS, sub.s, width, sub.row_length, sub.image, rows, step, stride)
    return estimated_gap(terms.mu, penalty, inner_CQ, unweighted, excess, 0.0)


@helper
def _move_weighted_image(sub: Subproblem, k: int, rows: Pointer, step: Pointer, stride: int) -> None:
    """image += step·A_bᵀM."""
    n = sub.row_length
    change = at(step, sub.s * stride)
    for t in range(sub.s):
        image, metric = at(sub.image, t * n), at(sub.metrics, t * sub.metric_rows * n)
        clear(change, n)
        gemm_add(np.intp(1), k, n, at(step, t * stride), stride, rows, change)
        for i in range(0, n, LANES):
            store(image, i, n, load(image, i, n) + load(metric, i, n) * load(change, i, n))
        for row in range(1, sub.metric_rows):
            axpy(image, -dot(at(metric, row * n), change, n), at(metric, row * n), n)


@helper
def _follow_step(sub: Subproblem, first: int, k: int, step: Pointer, gradient_change: Pointer) -> None:
    """Add a block's step to the panel's columns of ΔAᵀA."""
    for i in range(k):
        for j in range(0, PANEL, LANES):
            products = load(at(sub.panel_grams, (first + i) * PANEL), j, PANEL)
            for t in range(sub.s):
                row = at(gradient_change, t * PANEL)
                store(row, j, PANEL, load(row, j, PANEL) + step[t * PANEL + i] * products)


@helper
def _step_on_atom(
    sub: Subproblem, i: int, atom: int, threshold: float, gradient_change: Pointer, step: Pointer
) -> tuple:
    """The whole step for a block of one atom. Returns κ, and the old ‖C_b‖, ‖Q_b‖, ⟨C_b, Q_b⟩ and ℓ1 term."""
    terms = sub.terms
    e, tau, ridge = sub.e[i], terms.tau[atom], terms.ridge * terms.rho[atom]
    squared_C = squared_Q = squared_N = inner = l1_norm = 0.0
    for t in range(sub.s):
        entry = t * sub.stride + i
        c = sub.C0[entry] + sub.delta[entry]
        q = sub.Q0[entry] - gradient_change[t * PANEL] - ridge * c
        n = q + e * c
        inner += c * q
        if terms.is_entrywise:
            q, n = shrunk(q, terms.mu * tau, terms.nonnegative), shrunk(n, terms.mu * tau, terms.nonnegative)
            l1_norm += abs(c)
        sub.new_C[entry] = n
        squared_C += c * c
        squared_Q += q * q
        squared_N += n * n
    norm_N = np.sqrt(squared_N)
    factor = (norm_N - threshold) / (e * norm_N) if norm_N > threshold and e > 0 else 0.0
    for t in range(sub.s):
        entry = t * sub.stride + i
        sub.new_C[entry] *= factor
        delta = np.float32(sub.new_C[entry] - sub.C0[entry])
        step[t * PANEL] = delta - sub.delta[entry]
        sub.delta[entry] = delta
    return factor * norm_N, np.sqrt(squared_C), np.sqrt(squared_Q), inner, tau * l1_norm


@helper
def _form_N(sub: Subproblem, first: int, k: int, ridge: float, gradient_change: Pointer, stride: int) -> tuple:
    """Put the block's N in its place in `new_C`, and the squared norms of its columns in `per_atom`.

    Returns ‖C_b‖, ‖Q_b‖, ‖N‖ and ⟨C_b, Q_b⟩.
    """
    squared_C = squared_Q = squared_N = inner = zeros = load(sub.e, 0, 0)
    for i in range(0, k, LANES):
        e = load(at(sub.e, first), i, k)
        squares = zeros
        for t in range(sub.s):
            start, stop = t * sub.stride + first + i, t * sub.stride + first + k
            c = load(sub.C0, start, stop) + load(sub.delta, start, stop)
            q = load(sub.Q0, start, stop) - load(at(gradient_change, t * stride), i, k) - ridge * c
            n = q + e * c
            store(sub.new_C, start, stop, n)
            squares = squares + n * n
            squared_C = squared_C + c * c
            squared_Q = squared_Q + q * q
            inner = inner + c * q
        store(sub.per_atom, i, k, squares)
        squared_N = squared_N + squares
    return np.sqrt(sum_of(squared_C)), np.sqrt(sum_of(squared_Q)), np.sqrt(sum_of(squared_N)), sum_of(inner)


@helper
def _threshold_N(sub: Subproblem, first: int, k: int, first_atom: int) -> tuple:
    """Soft-threshold the block's N, and bring `per_atom` up to date.

    Returns the norms of Q_b and of N once they are thresholded, and the ℓ1 term of C_b.
    """
    squared_Q = squared_N = l1_term = 0.0
    for t in range(sub.s):
        row = t * sub.stride + first
        N, C, Q = at(sub.new_C, row), sub.per_atom, at(sub.per_atom, k)
        for i in range(0, k, LANES):
            c = load(at(sub.C0, row), i, k) + load(at(sub.delta, row), i, k)
            store(C, i, k, c)
            store(Q, i, k, load(N, i, k) - load(at(sub.e, first), i, k) * c)
        l1_term += soft_threshold(sub.terms, C, first_atom, k)
        soft_threshold(sub.terms, Q, first_atom, k)
        soft_threshold(sub.terms, N, first_atom, k)
        squared_Q += dot(Q, Q, k)
        squared_N += dot(N, N, k)
    for i in range(0, k, LANES):
        squares = load(sub.e, 0, 0)
        for t in range(sub.s):
            n = load(at(sub.new_C, t * sub.stride + first), i, k)
            squares = squares + n * n
        store(sub.per_atom, i, k, squares)
    return np.sqrt(squared_Q), np.sqrt(squared_N), l1_term


@helper
def _shrink_N(sub: Subproblem, first: int, k: int, kappa: float, threshold: float, step: Pointer, stride: int) -> None:
    """Turn the block's N into its new C_b, in `new_C`. Update Δ to match, and put the change of Δ in `step`."""
    for i in range(0, k, LANES):
        factors = kappa / (kappa * load(at(sub.e, first), i, k) + threshold)
        for t in range(sub.s):
            start, stop = t * sub.stride + first + i, t * sub.stride + first + k
            c = load(sub.new_C, start, stop) * factors
            delta = to_single(c - load(sub.C0, start, stop))
            store(at(step, t * stride), i, k, delta - load(sub.delta, start, stop))
            store(sub.delta, start, stop, delta)
            store(sub.new_C, start, stop, c)
