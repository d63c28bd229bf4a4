"""Block descent on growing working sets. `_sweep.py` has the problem, the notation and the step. For each group:

    measure the gap → choose a working set → copy it out → sweep it, with Anderson acceleration → update C and Q

and again, until the gap is small or the group's budget is spent. Work is counted in multiplications per signal.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._anderson import COUNT, N_SCALARS, RESTART, accelerate, history_length
from bgsc.fast._kernels._blas import CACHE_LINE, aligned_rows, axpy, clear, copy, gemm_add, gemm_nt, total
from bgsc.fast._kernels._compile import Pointer, at, helper, kernel
from bgsc.fast._kernels._sweep import PANEL, Subproblem, panel_end, sweep
from bgsc.fast._kernels._vectors import LANES, load, store, sum_of

MIN_JOINING_BLOCKS = 3  # may join a working set at once, or as many as are active if that is more
EXPECTED_SWEEPS = 30  # a larger working set is not begun without the work left for these
MIN_SWEEP_WORK = 2000  # a sweep has overheads, and takes as long as this many multiplications however small it is
MIN_PANEL_SIGNALS = 4  # with fewer, a panel saves less than its Gram matrix costs to form
MAX_NET_FAILURES = 2  # the call gives up once so many more groups have run out of work than have not

# Factors by which the gap is to shrink:
GROWING_SET_REDUCTION = 0.1  # on a working set that blocks have just joined, as more may follow
SETTLED_SET_REDUCTION = 1e-5  # on any other, after which the sweeps have added up too much rounding
CALL_REDUCTION = 1e-7  # in one call, after which Q has to be formed afresh in double precision


class Dictionary(NamedTuple):
    gram_or_atoms: np.ndarray  # AᵀA, or else Aᵀ, in single precision
    is_gram: bool
    e: np.ndarray  # the squared norm of each atom
    starts: np.ndarray  # block b is columns starts[b] to starts[b + 1]


class Groups(NamedTuple):
    """One entry for each group. `descend` updates all but μ in place."""

    C: np.ndarray  # groups × signals × atoms
    Q: np.ndarray  # (X − CAᵀ)A
    mu: np.ndarray
    fit: np.ndarray  # ½‖X − CAᵀ‖²
    work_left: np.ndarray
    sweeps_left: np.ndarray


class Group(NamedTuple):
    """One group's problem on all the blocks. The fields are those of `Groups` and `Dictionary`."""

    s: int  # signals
    m: int  # atoms
    C: Pointer
    Q: Pointer
    mu: float
    gram_or_atoms: Pointer
    row_length: int  # of that matrix
    is_gram: bool
    e: Pointer
    n_blocks: int
    starts: Pointer


class Workspace(NamedTuple):
    """Memory for one group at a time, so that the kernel allocates nothing. Each array has a row for each use."""

    indices: np.ndarray  # the working set's blocks, starts and first_rows
    double: np.ndarray  # e, C₀, Q₀, new_C and per_atom. Between working sets the first two hold each ‖C_b‖ and ‖Q_b‖.
    single: np.ndarray  # the point (Δ, ΔAᵀ), per_entry, and the point before the sweep
    rows: np.ndarray  # of a subproblem
    panel_grams: np.ndarray
    history_vectors: np.ndarray
    history_scalars: np.ndarray


def new_workspace(dictionary: Dictionary, s: int) -> Workspace:
    """For groups of s signals."""
    m, n = len(dictionary.e) + CACHE_LINE, dictionary.gram_or_atoms.shape[1] + CACHE_LINE
    size = s * (m + max(m, n))
    single, rows, grams, vectors = aligned_rows((3, size), (1, m * n), (m, PANEL), (1, history_length(s * (m + n))))
    return Workspace(np.empty((3, m), np.intp), np.empty((5, s * m)), single, rows, grams, vectors, np.empty(N_SCALARS))


@kernel
def descend(dictionary: Dictionary, groups: Groups, tol: float, max_work: float, workspace: Workspace) -> bool:
    """Bring one group after another to a relative gap of `tol`, until the call has done `max_work`.

    Returns False if it gave up, as most groups so far ran out of work: they share a dictionary, so the rest would too.
    """
    fit, work_left, sweeps_left = at(groups.fit, 0), at(groups.work_left, 0), at(groups.sweeps_left, 0)
    blocks = at(workspace.indices, 0)
    norms_C, norms_Q = at(workspace.double, 0), at(workspace.double, workspace.double.shape[1])
    net_failures = 0
    for g in range(len(groups.mu)):
        group = _group(dictionary, groups, g)
        is_first = True  # The first working set is always solved.
        gap_floor = 0.0  # Below it, single precision has added up too many errors for the gap to be believed.
        while max_work > 0 and work_left[g] > 0 and sweeps_left[g] > 0:
            primal, gap = _duality_gap(group, fit[g], norms_C, norms_Q)
            if is_first:
                is_first = False
                gap_floor = CALL_REDUCTION * abs(gap)
            elif not (gap > tol * primal and gap > gap_floor):
                break

            n_blocks, has_grown = _choose_working_set(group, norms_C, norms_Q, blocks)
            if n_blocks == 0:
                break
            sub = _subproblem(group, blocks, n_blocks, workspace)
            sweep_work, update_work = _work_needed(group, sub)
            if has_grown and EXPECTED_SWEEPS * sweep_work > work_left[g]:
                work_left[g] = 0
                break

            _copy_working_set(group, blocks, sub)
            _form_panel_grams(sub)
            goal = max((GROWING_SET_REDUCTION if has_grown else SETTLED_SET_REDUCTION) * gap, tol * primal)
            max_sweeps = min(sweeps_left[g], min(work_left[g], max_work) / sweep_work)
            sweeps = _sweep_until(sub, group.mu, goal, max_sweeps, workspace)
            fit[g] -= _update_group(group, blocks, sub)

            max_work -= sweeps * sweep_work + update_work
            work_left[g] -= sweeps * sweep_work + update_work
            sweeps_left[g] -= sweeps
        net_failures += -1 if work_left[g] > 0 else 1
        if net_failures == MAX_NET_FAILURES:
            return False
    return True


@helper
def _group(dictionary: Dictionary, groups: Groups, g: int) -> Group:
    _, s, m = groups.C.shape
    return Group(
        s=s,
        m=m,
        C=at(groups.C, g * s * m),
        Q=at(groups.Q, g * s * m),
        mu=groups.mu[g],
        gram_or_atoms=at(dictionary.gram_or_atoms, 0),
        row_length=dictionary.gram_or_atoms.shape[1],
        is_gram=dictionary.is_gram,
        e=at(dictionary.e, 0),
        n_blocks=len(dictionary.starts) - 1,
        starts=at(dictionary.starts, 0),
    )


@helper
def _duality_gap(group: Group, fit: float, norms_C: Pointer, norms_Q: Pointer) -> tuple[float, float]:
    """The objective, and its gap to the dual point α(X − CAᵀ), where α ≤ 1 brings every ‖αQ_b‖ within μ.

    It also fills in each ‖C_b‖ and ‖Q_b‖.
    """
    inner = zeros = load(norms_C, 0, 0)
    for i in range(0, group.m, LANES):  # At first they hold the squared norm of each column.
        squares_C = squares_Q = zeros
        for t in range(group.s):
            c, q = load(at(group.C, t * group.m), i, group.m), load(at(group.Q, t * group.m), i, group.m)
            squares_C = squares_C + c * c
            squares_Q = squares_Q + q * q
            inner = inner + c * q
        store(norms_C, i, group.m, squares_C)
        store(norms_Q, i, group.m, squares_Q)
    penalty = 0.0
    largest_Q = group.mu
    for b in range(group.n_blocks):  # Entry b can be overwritten, as no later block starts that early.
        first = group.starts[b]
        k = group.starts[b + 1] - first
        norms_C[b] = np.sqrt(total(at(norms_C, first), k))
        norms_Q[b] = np.sqrt(total(at(norms_Q, first), k))
        penalty += group.mu * norms_C[b]
        largest_Q = norms_Q[b] if norms_Q[b] > largest_Q else largest_Q
    alpha = group.mu / largest_Q
    gap = penalty - alpha * sum_of(inner) + (1 - alpha) * (1 - alpha) * fit
    return fit + penalty, gap


@helper
def _choose_working_set(group: Group, norms_C: Pointer, norms_Q: Pointer, blocks: Pointer) -> tuple[int, bool]:
    """List the active blocks, and then the zero blocks that most violate their optimality condition ‖Q_b‖ ≤ μ.

    Returns how many there are, and whether any is new.
    """
    n_active = 0
    for b in range(group.n_blocks):
        if norms_C[b] > 0:
            blocks[n_active] = b
            n_active += 1
    n_listed = n_active
    for b in range(group.n_blocks):
        if norms_Q[b] > group.mu and not norms_C[b] > 0:
            blocks[n_listed] = b
            n_listed += 1

    # The violators become a heap that runs backwards from the end, so that each one popped lands next in the list.
    size = n_listed - n_active
    n_joining = n_active if n_active > MIN_JOINING_BLOCKS else MIN_JOINING_BLOCKS
    n_joining = n_joining if n_joining < size else size
    root = n_listed - 1
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(blocks, root, node, size, norms_Q)
    for last in range(size - 1, size - 1 - n_joining, -1):
        blocks[root], blocks[root - last] = blocks[root - last], blocks[root]
        _sift_down(blocks, root, np.intp(0), last, norms_Q)
    return n_active + n_joining, n_joining > 0


@helper
def _sift_down(heap: Pointer, root: int, node: int, size: int, keys: Pointer) -> None:
    """Restore a max-heap whose node i is heap[root − i]."""
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += child + 1 < size and keys[heap[root - child - 1]] > keys[heap[root - child]]
        if not keys[heap[root - child]] > keys[heap[root - node]]:
            return
        heap[root - node], heap[root - child] = heap[root - child], heap[root - node]
        node = child


@helper
def _subproblem(group: Group, blocks: Pointer, n_blocks: int, workspace: Workspace) -> Subproblem:
    """Lay the working set out in the workspace. ΔAᵀ follows Δ, so that the two can be accelerated as one vector."""
    starts = at(workspace.indices, workspace.indices.shape[1])
    first_rows = at(workspace.indices, 2 * workspace.indices.shape[1])
    has_panels = group.is_gram or group.s >= MIN_PANEL_SIGNALS  # Otherwise the atoms are read where they are.
    starts[0] = 0
    for j in range(n_blocks):
        starts[j + 1] = starts[j] + group.starts[blocks[j] + 1] - group.starts[blocks[j]]
        first_rows[j] = starts[j] if has_panels else group.starts[blocks[j]]
    stride = (starts[n_blocks] + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE  # so that loops are aligned, with no tail
    length = workspace.double.shape[1]
    rows = at(workspace.rows, 0) if has_panels else group.gram_or_atoms
    image_offset, row_length = (0, stride) if group.is_gram else (group.s * stride, group.row_length)
    panel_width = PANEL if has_panels else 1
    return Subproblem(
        s=group.s,
        stride=stride,
        n_blocks=n_blocks,
        starts=starts,
        e=at(workspace.double, 0),
        C0=at(workspace.double, length),
        Q0=at(workspace.double, 2 * length),
        delta=at(workspace.single, 0),
        new_C=at(workspace.double, 3 * length),
        is_gram=group.is_gram,
        image=at(workspace.single, image_offset),
        rows=rows,
        row_length=row_length,
        first_rows=first_rows,
        panel_width=panel_width,
        panel_grams=at(workspace.panel_grams, 0),
        per_atom=at(workspace.double, 4 * length),
        per_entry=at(workspace.single, workspace.single.shape[1]),
    )


@helper
def _work_needed(group: Group, sub: Subproblem) -> tuple[int, int]:
    """For one sweep, and for the update of Q that follows the last."""
    width = sub.starts[sub.n_blocks]
    sweep_work = (1 if group.is_gram else 2) * width * sub.row_length
    update_work = (width if group.is_gram else group.m) * group.row_length
    return sweep_work if sweep_work > MIN_SWEEP_WORK else MIN_SWEEP_WORK, update_work


@helper
def _copy_working_set(group: Group, blocks: Pointer, sub: Subproblem) -> None:
    """Fill in the subproblem's e, C₀, Q₀ and rows."""
    width = sub.starts[sub.n_blocks]
    for j in range(sub.n_blocks):
        first = group.starts[blocks[j]]
        own_first = sub.starts[j]
        k = sub.starts[j + 1] - own_first
        copy(at(sub.e, own_first), at(group.e, first), k)
        for t in range(group.s):
            copy(at(sub.C0, t * sub.stride + own_first), at(group.C, t * group.m + first), k)
            copy(at(sub.Q0, t * sub.stride + own_first), at(group.Q, t * group.m + first), k)
        for i in range(k):
            row = at(sub.rows, (own_first + i) * sub.row_length)
            source = at(group.gram_or_atoms, (first + i) * group.row_length)
            if group.is_gram:  # Only the working set's columns are wanted.
                for other in range(sub.n_blocks):
                    size = sub.starts[other + 1] - sub.starts[other]
                    if size == 1:
                        row[sub.starts[other]] = source[group.starts[blocks[other]]]
                    else:
                        copy(at(row, sub.starts[other]), at(source, group.starts[blocks[other]]), size)
                clear(at(row, width), sub.row_length - width)
            elif sub.panel_width > 1:
                copy(row, source, sub.row_length)


@helper
def _form_panel_grams(sub: Subproblem) -> None:
    end = np.intp(0)
    while end < sub.n_blocks:
        begin, end = end, panel_end(sub.starts, sub.n_blocks, sub.panel_width, end)
        if end == begin + 1:
            continue
        first = sub.starts[begin]
        width = sub.starts[end] - first
        rows, gram = at(sub.rows, first * sub.row_length), at(sub.panel_grams, first * PANEL)
        clear(gram, width * PANEL)
        if sub.is_gram:
            for i in range(width):
                copy(at(gram, i * PANEL), at(rows, i * sub.row_length + first), width)
        else:
            gemm_nt(width, width, sub.row_length, rows, rows, gram, np.intp(PANEL))


@helper
def _sweep_until(sub: Subproblem, mu: float, goal: float, max_sweeps: float, workspace: Workspace) -> int:
    """Sweep from Δ = 0 until the estimated gap is within the goal, and return how often.

    A sweep is a map of the point (Δ, ΔAᵀ), and every sweep but the last is accelerated.
    """
    size = sub.s * (sub.stride if sub.is_gram else sub.stride + sub.row_length)
    point = sub.delta
    previous = at(workspace.single, 2 * workspace.single.shape[1])
    vectors, scalars = at(workspace.history_vectors, 0), at(workspace.history_scalars, 0)
    scalars[COUNT] = RESTART
    clear(point, size)
    sweeps = 0
    while True:
        copy(previous, point, size)
        gap = sweep(sub, mu)
        sweeps += 1
        if not (gap > goal and sweeps < max_sweeps):
            return sweeps
        axpy(point, -1.0, previous, size)  # point = previous + accelerate(point − previous)
        accelerate(point, size, vectors, scalars)
        axpy(point, 1.0, previous, size)


@helper
def _update_group(group: Group, blocks: Pointer, sub: Subproblem) -> float:
    """Copy the new C back, and take ΔAᵀA off Q. Returns the fall of the fit, ⟨Δ, the mean of the old and the new Q⟩."""
    s, m = group.s, group.m
    gradient_change = sub.per_entry  # ΔAᵀA, for the atoms outside the working set too
    if group.is_gram:
        clear(gradient_change, s * m)
        for j in range(sub.n_blocks):
            k = sub.starts[j + 1] - sub.starts[j]
            rows = at(group.gram_or_atoms, group.starts[blocks[j]] * m)
            gemm_add(s, k, m, at(sub.delta, sub.starts[j]), sub.stride, rows, gradient_change)
    else:
        gemm_nt(s, m, group.row_length, sub.image, group.gram_or_atoms, gradient_change, m)
    fall = load(group.Q, 0, 0)
    for t in range(s):
        for j in range(sub.n_blocks):
            k = sub.starts[j + 1] - sub.starts[j]
            first, own_first = t * m + group.starts[blocks[j]], t * sub.stride + sub.starts[j]
            for i in range(0, k, LANES):
                store(at(group.C, first), i, k, load(at(sub.new_C, own_first), i, k))
                mean_Q = load(at(group.Q, first), i, k) - 0.5 * load(at(gradient_change, first), i, k)
                fall = fall + load(at(sub.delta, own_first), i, k) * mean_Q
    axpy(group.Q, -1.0, gradient_change, s * m)
    return sum_of(fall)
