"""Block descent on growing working sets. `_sweep.py` has the problem, the notation and the step. For each group:

    measure the gap → choose a working set → copy it out → sweep it, with Anderson acceleration → update C and Q

and again, until the gap is small or the group's budget is spent. Work is counted in multiplications per signal.
Without a Gram matrix, updating Q takes a pass over all the atoms. Several groups then take turns, and share each pass.
"""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._anderson import COUNT, N_SCALARS, RESTART, accelerate, history_length
from bgsc.fast._kernels._blas import CACHE_LINE, aligned_rows, axpy, clear, copy, dot, gemm_nt, total
from bgsc.fast._kernels._compile import Pointer, at, helper, kernel
from bgsc.fast._kernels._sweep import PANEL, Subproblem, estimated_gap, panel_end, sweep
from bgsc.fast._kernels._team import ADDS, SETS, Team, new_mailboxes, product
from bgsc.fast._kernels._terms import GroupTerms, Terms, group_terms, soft_threshold
from bgsc.fast._kernels._vectors import LANES, load, store, sum_of

MIN_JOINING_BLOCKS = 3  # may join a working set at once, or as many as are active if that is more
MAX_KEPT_ENTRIES = 20_000  # With so few, allocating a workspace would be a tenth of a solve.
EXPECTED_SWEEPS = 30  # a larger working set is not begun without the work left for these
MIN_SWEEP_WORK = 2000  # a sweep has overheads, and takes as long as this many multiplications however small it is
MIN_PANEL_SIGNALS = 4  # with fewer, a panel saves less than its Gram matrix costs to form
PASS_SIGNALS = 24  # share a pass, which then runs at the speed of arithmetic and not of memory
MAX_IDLE_SWEEPS = 100  # that find no lower gap. Single precision has then reached its limit, and the call ends.
MAX_NET_FAILURES = 2  # the call gives up once so many more groups have run out of work than have not

NOT_BEGUN = -1.0  # in place of a group's floor for the gap

# Factors by which the gap is to shrink:
GROWING_SET_REDUCTION = 0.1  # on a working set that blocks have just joined, as more may follow
SETTLED_SET_REDUCTION = 1e-5  # on any other, after which the sweeps have added up too much rounding
CALL_REDUCTION = 1e-7  # in one call, after which Q has to be formed afresh in double precision


class Atoms(NamedTuple):
    gram_or_atoms: np.ndarray  # AᵀA, or else Aᵀ, in single precision
    is_gram: bool
    e: np.ndarray  # the squared norm of each atom, or a bound as `_sweep.py` has it
    terms: Terms


class Groups(NamedTuple):
    """One entry for each group. `descend` updates all but the first three in place."""

    mu: np.ndarray
    ridge: np.ndarray  # the factor on ρ
    metrics: np.ndarray  # groups × signals × (W, and then the columns of U) × rows. It is empty for the identity.
    C: np.ndarray  # groups × signals × atoms
    Q: np.ndarray  # (X − CAᵀ)A
    fit: np.ndarray  # ½‖X − CAᵀ‖²
    work_left: np.ndarray
    sweeps_left: np.ndarray


class Group(NamedTuple):
    """One group's problem on all the blocks. The fields are those of `Groups` and `Atoms`."""

    s: int  # signals
    m: int  # atoms
    C: Pointer
    Q: Pointer
    gram_or_atoms: Pointer
    row_length: int  # of that matrix
    is_gram: bool
    e: Pointer
    starts: Pointer
    terms: GroupTerms
    metrics: Pointer
    metric_rows: int


class Workspace(NamedTuple):
    """Memory for one group at a time, so that the kernel allocates nothing. Each array has a row for each use."""

    indices: np.ndarray  # the working set's blocks, starts and first_rows
    double: np.ndarray  # e, C₀, Q₀, new_C and per_atom, or between working sets those of `_duality_gap`
    single: np.ndarray  # the point (Δ, ΔAᵀ), per_entry, and the point before the sweep
    rows: np.ndarray  # of a subproblem
    panel_grams: np.ndarray
    history_vectors: np.ndarray
    history_scalars: np.ndarray
    mailboxes: np.ndarray  # of the threads that share the products: see `_team.py`

    # For the groups that share a pass.
    live: np.ndarray  # those that are not finished
    gap_floors: np.ndarray
    images: np.ndarray  # each ΔAᵀ, and then each ΔAᵀA


def new_workspace(atoms: Atoms, s: int, n_groups: int = 1, n_threads: int = 1) -> Workspace:
    """For groups of s signals. A small one is this thread's last of that shape, so it serves one descent at a time."""
    m, n = len(atoms.e) + CACHE_LINE, atoms.gram_or_atoms.shape[1] + CACHE_LINE
    n_sharing = 1 if atoms.is_gram else max(min(n_groups, PASS_SIGNALS // s), 1)
    if m * n * s * n_sharing <= MAX_KEPT_ENTRIES:
        return _kept_workspace(threading.get_ident(), m, n, s, n_sharing, n_threads)
    return _allocate(m, n, s, n_sharing, n_threads)


@lru_cache(maxsize=8)
def _kept_workspace(thread: int, *shape: int) -> Workspace:
    return _allocate(*shape)


def _allocate(m: int, n: int, s: int, n_sharing: int, n_threads: int) -> Workspace:
    length = s * (m + max(m, n)) + n
    single, rows, panel_grams, history_vectors, images = aligned_rows(
        (3, length), (1, m * n), (m, PANEL), (1, history_length(s * (m + n))), (n_sharing, length)
    )
    return Workspace(
        indices=np.empty((3, m), np.intp),
        double=np.empty((5, max(s, 2) * m)),
        single=single,
        rows=rows,
        panel_grams=panel_grams,
        history_vectors=history_vectors,
        history_scalars=np.empty(N_SCALARS),
        mailboxes=new_mailboxes(s, n_threads),
        live=np.empty(n_sharing, np.intp),
        gap_floors=np.empty(n_sharing),
        images=images,
    )


@kernel
def descend(atoms: Atoms, groups: Groups, tol: float, max_work: float, workspace: Workspace) -> bool:
    """Bring the groups to a relative gap of `tol`, in their order, until the call has done `max_work`.

    Returns False if it gave up, as most groups so far ran out of work: they share a dictionary, so the rest would too.
    """
    live, gap_floors, work_left = at(workspace.live, 0), at(workspace.gap_floors, 0), at(groups.work_left, 0)
    count, s, m = groups.C.shape
    n = atoms.gram_or_atoms.shape[1]
    images = at(workspace.images, 0)
    gradient_changes = at(images, len(workspace.live) * s * n)
    net_failures = last = 0
    while last < count:
        first = last
        last = min(count, first + min(len(workspace.live), first + MAX_NET_FAILURES))  # few, until some succeed
        n_live = last - first
        for i in range(n_live):
            live[i] = first + i
            gap_floors[i] = NOT_BEGUN
        while n_live > 0:
            n_turns, n_live = n_live, 0
            for i in range(n_turns):
                g = live[i]
                image = at(images, n_live * s * n)
                work = _advance(atoms, groups, g, tol, at(gap_floors, g - first), max_work, workspace, image)
                max_work -= work
                live[n_live] = g
                n_live += work > 0
            if not atoms.is_gram:
                rows = at(atoms.gram_or_atoms, 0)
                product(_team(workspace), SETS, n_live * s, m, n, images, rows, gradient_changes, m)
                for i in range(n_live):
                    axpy(at(groups.Q, live[i] * s * m), -1.0, at(gradient_changes, i * s * m), s * m)
        for g in range(first, last):
            net_failures += -1 if work_left[g] > 0 else 1
        if net_failures >= MAX_NET_FAILURES:
            return False
    return True


@helper
def _advance(
    atoms: Atoms,
    groups: Groups,
    g: int,
    tol: float,
    gap_floor: Pointer,
    max_work: float,
    workspace: Workspace,
    image: Pointer,
) -> float:
    """Solve a group's next working set, and return the work, which is zero if the group is finished.

    Without a Gram matrix, Q is left as it was and `image` gets ΔAᵀ. Below `gap_floor[0]`, single precision has added up
    too many errors for the gap to be believed.
    """
    fit, work_left, sweeps_left = at(groups.fit, g), at(groups.work_left, g), at(groups.sweeps_left, g)
    if not (max_work > 0 and work_left[0] > 0 and sweeps_left[0] > 0):
        return 0.0
    group = _group(atoms, groups, g)
    norms_C, excesses = at(workspace.double, 0), at(workspace.double, workspace.double.shape[1])
    primal, gap = _duality_gap(group, fit[0], norms_C, excesses, at(workspace.double, 2 * workspace.double.shape[1]))
    if gap_floor[0] == NOT_BEGUN:  # The first working set is always solved.
        gap_floor[0] = CALL_REDUCTION * abs(gap)
    elif not (gap > tol * primal and gap > gap_floor[0]):
        return 0.0

    blocks = at(workspace.indices, 0)
    n_blocks, has_grown = _choose_working_set(group.terms.n_blocks, norms_C, excesses, blocks)
    if n_blocks == 0:
        return 0.0
    sub = _subproblem(group, blocks, n_blocks, workspace)
    sweep_work, update_work = _work_needed(group, sub)
    if has_grown and EXPECTED_SWEEPS * sweep_work > work_left[0]:
        work_left[0] = 0
        return 0.0

    _copy_working_set(group, blocks, sub)
    _form_panel_grams(sub)
    goal = max((GROWING_SET_REDUCTION if has_grown else SETTLED_SET_REDUCTION) * gap, tol * primal)
    max_sweeps = min(float(sweeps_left[0]), min(work_left[0], max_work) / sweep_work)
    sweeps, has_stalled = _sweep_until(sub, goal, max_sweeps, workspace)
    if has_stalled:
        gap_floor[0] = np.inf

    _update_C(group, blocks, sub)
    slope = _inner_with_Q(group, blocks, sub)
    if group.is_gram:
        _update_Q(group, blocks, sub)
        fit[0] -= (slope + _inner_with_Q(group, blocks, sub)) / 2
    else:
        copy(image, sub.image, group.s * sub.row_length)
        fit[0] -= slope - _squared_change_of_fit(sub) / 2

    work = sweeps * sweep_work + update_work
    work_left[0] -= work
    sweeps_left[0] -= sweeps
    return work


@helper
def _team(workspace: Workspace) -> Team:
    return Team(len(workspace.mailboxes), at(workspace.mailboxes, 0))


@helper
def _group(atoms: Atoms, groups: Groups, g: int) -> Group:
    _, s, m = groups.C.shape
    _, _, metric_rows, n = groups.metrics.shape
    return Group(
        s=s,
        m=m,
        C=at(groups.C, g * s * m),
        Q=at(groups.Q, g * s * m),
        gram_or_atoms=at(atoms.gram_or_atoms, 0),
        row_length=atoms.gram_or_atoms.shape[1],
        is_gram=atoms.is_gram,
        e=at(atoms.e, 0),
        starts=at(atoms.terms.starts, 0),
        terms=group_terms(atoms.terms, groups.mu[g], groups.ridge[g]),
        metrics=at(groups.metrics, g * s * metric_rows * n),
        metric_rows=metric_rows,
    )


@helper
def _duality_gap(group: Group, fit: float, norms_C: Pointer, excesses: Pointer, row: Pointer) -> tuple[float, float]:
    """The objective and its `estimated_gap`. It also fills in each ‖C_b‖, and each ‖Q_b‖ − μw. `row` is workspace."""
    terms, m = group.terms, group.m
    inner = ridge_term = load(norms_C, 0, 0)
    penalty = unweighted = excess = 0.0
    for t in range(group.s):  # At first they hold the squared norm of each column.
        C, Q, filled = at(group.C, t * m), at(group.Q, t * m), m if t else 0
        if terms.is_entrywise:
            copy(row, C, m)
            penalty += soft_threshold(terms, row, np.intp(0), m)
        for i in range(0, m, LANES):
            c = load(C, i, m)
            ridge_gradient = terms.ridge * load(terms.rho, i, m) * c
            q = load(Q, i, m) - ridge_gradient
            store(row, i, m, q)
            store(norms_C, i, m, load(norms_C, i, filled) + c * c)
            inner = inner + c * q
            ridge_term = ridge_term + c * ridge_gradient
        if terms.is_entrywise:
            soft_threshold(terms, row, np.intp(0), m)
        for i in range(0, m, LANES):
            q = load(row, i, m)
            store(excesses, i, m, load(excesses, i, filled) + q * q)
    for b in range(terms.n_blocks):  # Entry b can be overwritten, as no later block starts that early.
        first = group.starts[b]
        k = group.starts[b + 1] - first
        norms_C[b] = np.sqrt(total(at(norms_C, first), k))
        excesses[b] = np.sqrt(total(at(excesses, first), k)) - terms.mu * terms.w[b]
        penalty += terms.w[b] * norms_C[b]
        unweighted += (1 - terms.w[b]) * norms_C[b]
        excess = excesses[b] if excesses[b] > excess else excess
    fit += sum_of(ridge_term) / 2
    return fit + terms.mu * penalty, estimated_gap(terms.mu, penalty, sum_of(inner), unweighted, excess, fit)


@helper
def _choose_working_set(n_blocks: int, norms_C: Pointer, excesses: Pointer, blocks: Pointer) -> tuple[int, bool]:
    """List the active blocks, and then the zero blocks that most violate their optimality condition ‖Q_b‖ ≤ μw.

    Returns how many there are, and whether any is new.
    """
    n_active = 0
    for b in range(n_blocks):
        if norms_C[b] > 0:
            blocks[n_active] = b
            n_active += 1
    n_listed = n_active
    for b in range(n_blocks):
        if excesses[b] > 0 and not norms_C[b] > 0:
            blocks[n_listed] = b
            n_listed += 1

    # The violators become a heap that runs backwards from the end, so that each one popped lands next in the list.
    size = n_listed - n_active
    n_joining = n_active if n_active > MIN_JOINING_BLOCKS else MIN_JOINING_BLOCKS
    n_joining = n_joining if n_joining < size else size
    root = n_listed - 1
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(blocks, root, node, size, excesses)
    for last in range(size - 1, size - 1 - n_joining, -1):
        blocks[root], blocks[root - last] = blocks[root - last], blocks[root]
        _sift_down(blocks, root, np.intp(0), last, excesses)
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
    # Without panels, the atoms are read where they are.
    has_panels = group.is_gram or (group.s >= MIN_PANEL_SIGNALS and not group.metric_rows)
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
        blocks=blocks,
        terms=group.terms,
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
        metrics=group.metrics,
        metric_rows=group.metric_rows,
        panel_width=panel_width,
        panel_grams=at(workspace.panel_grams, 0),
        per_atom=at(workspace.double, 4 * length),
        per_entry=at(workspace.single, workspace.single.shape[1]),
        team=_team(workspace),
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
        for i in range(k):
            sub.e[own_first + i] = group.e[first + i] + group.terms.ridge * group.terms.rho[first]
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
def _sweep_until(sub: Subproblem, goal: float, max_sweeps: float, workspace: Workspace) -> tuple[int, bool]:
    """Sweep from Δ = 0 until the estimated gap is within the goal. Returns how often, and whether it stalled instead.

    A sweep is a map of the point (Δ, ΔAᵀ), and every sweep but the last is accelerated.
    """
    size = sub.s * (sub.stride if sub.is_gram else sub.stride + sub.row_length)
    point = sub.delta
    previous = at(workspace.single, 2 * workspace.single.shape[1])
    vectors, scalars = at(workspace.history_vectors, 0), at(workspace.history_scalars, 0)
    scalars[COUNT] = RESTART
    clear(point, size)
    sweeps = idle_sweeps = 0
    least_gap = np.inf
    while True:
        copy(previous, point, size)
        gap = sweep(sub)
        sweeps += 1
        idle_sweeps = 0 if gap < least_gap else idle_sweeps + 1
        least_gap = gap if gap < least_gap else least_gap
        if not (gap > goal and sweeps < max_sweeps and idle_sweeps < MAX_IDLE_SWEEPS):
            return sweeps, idle_sweeps == MAX_IDLE_SWEEPS
        axpy(point, -1.0, previous, size)  # point = previous + accelerate(point − previous)
        accelerate(point, size, vectors, scalars)
        axpy(point, 1.0, previous, size)


@helper
def _update_C(group: Group, blocks: Pointer, sub: Subproblem) -> None:
    for t in range(group.s):
        for j in range(sub.n_blocks):
            C = at(group.C, t * group.m + group.starts[blocks[j]])
            copy(C, at(sub.new_C, t * sub.stride + sub.starts[j]), sub.starts[j + 1] - sub.starts[j])


@helper
def _inner_with_Q(group: Group, blocks: Pointer, sub: Subproblem) -> float:
    """⟨Δ, Q⟩. Its mean before and after the update of Q is the fall of the fit."""
    products = load(group.Q, 0, 0)
    for t in range(group.s):
        for j in range(sub.n_blocks):
            k = sub.starts[j + 1] - sub.starts[j]
            Q, delta = at(group.Q, t * group.m + group.starts[blocks[j]]), at(sub.delta, t * sub.stride + sub.starts[j])
            for i in range(0, k, LANES):
                products = products + load(delta, i, k) * load(Q, i, k)
    return sum_of(products)


@helper
def _squared_change_of_fit(sub: Subproblem) -> float:
    """⟨ΔAᵀ, image⟩. Unless there is a metric, the two are the same."""
    n = sub.row_length
    if not sub.metric_rows:
        return dot(sub.image, sub.image, sub.s * n)
    square = 0.0
    for j in range(sub.n_blocks):
        k = sub.starts[j + 1] - sub.starts[j]
        gemm_nt(sub.s, k, n, sub.image, at(sub.rows, sub.first_rows[j] * n), sub.per_entry, k)
        for t in range(sub.s):
            square += dot(at(sub.per_entry, t * k), at(sub.delta, t * sub.stride + sub.starts[j]), k)
    return square


@helper
def _update_Q(group: Group, blocks: Pointer, sub: Subproblem) -> None:
    """With a Gram matrix, subtract ΔAᵀA from Q, for all the atoms. This overwrites the subproblem's rows."""
    s, m = group.s, group.m
    gradient_change = sub.per_entry
    clear(gradient_change, s * m)
    for j in range(sub.n_blocks):
        first, k = sub.starts[j], sub.starts[j + 1] - sub.starts[j]
        rows = at(group.gram_or_atoms, group.starts[blocks[j]] * m)
        if s < MIN_PANEL_SIGNALS:
            product(sub.team, ADDS, s, k, m, gradient_change, rows, at(sub.delta, first), sub.stride)
        else:  # Side by side, the rows need only one product.
            copy(at(sub.rows, first * m), rows, k * m)
    if s >= MIN_PANEL_SIGNALS:
        product(sub.team, ADDS, s, sub.starts[sub.n_blocks], m, gradient_change, sub.rows, sub.delta, sub.stride)
    axpy(group.Q, -1.0, gradient_change, s * m)
