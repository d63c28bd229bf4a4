"""The compiled kernel of block descent. Signals are rows, and block b is columns starts[b] to starts[b + 1].

A working set has a copy of its blocks' C and Q = RA, and the sweeps move a point in single precision. For each signal
the point holds Δ, the change in C. If there is no Gram matrix, ΔAᵀ follows it.
"""

import numpy as np

from bgsc.fast._compile import Pointer, at, helper, kernel
from bgsc.fast._loops import LANES, SEEN, accelerate, add, aligned, clear, copy, inner, memory, pull, push, total

FIRST = 3  # blocks in the first working set
LOOSE = 0.1  # while blocks are still joining, a working set is solved to this part of the gap
SET_REACH = 1e-5  # the most that one working set can shrink the gap, as its sweeps add up their rounding
SINGLE_REACH = 1e-7  # the most that all of them can, before the gap has to be measured afresh
EXPECTED_SWEEPS = 30  # a working set is not begun without the work left for these


@helper
def secular_root(squares: Pointer, e: Pointer, k: int, lam: float, kappa: float) -> float:
    """The κ > 0 with Σ_(i<k) squares_i / (κe_i + λ)² = 1, given that Σ squares > λ², from a first guess.

    The sum to the power −½ is concave in κ, and linear when all e_i are equal, so Newton's method on it converges
    from any guess, and quadratically: after a relative step of 1e-8 only rounding is left.
    """
    for _ in range(100):
        value, slope = 0.0, 0.0
        for i in range(k):
            inverse = 1 / (kappa * e[i] + lam)
            term = squares[i] * inverse * inverse
            value += term
            slope += term * inverse * e[i]
        step = value * (np.sqrt(value) - 1) / slope
        kappa = kappa + step if kappa + step > 0 else 0.0
        if not abs(step) > 1e-8 * kappa or abs(value - 1) < 1e-15:
            break
    return kappa


@helper
def _sweep(layout: tuple, edges: Pointer, lam: float, working: tuple, spare: tuple) -> float:
    """Minimise exactly over each block of the working set in turn, and estimate the gap/λ on the way."""
    (count, s, columns, stride, offset), (matrix, C, Q, es, point, kappas), (echo, news, squares) = (
        layout,
        working,
        spare,
    )
    penalty, agreement, largest = 0.0, 0.0, lam * lam
    for b in range(count):
        low, k = edges[b], edges[b + 1] - edges[b]
        rows, e, delta, size, score, pressure = at(matrix, low * columns), at(es, low), at(point, low), 0.0, 0.0, 0.0
        pull(rows, k, columns, at(point, offset), stride, s, echo)
        N = at(news, low * s)  # It ends as the new C_b, in double precision.
        for t in range(s):
            for i in range(k):
                c, q = C[low * s + t * k + i] + delta[t * stride + i], Q[low * s + t * k + i] - echo[t * k + i]
                N[t * k + i] = n = q + e[i] * c
                squares[i] = n * n + (squares[i] if t else 0.0)
                size, score, pressure, agreement = size + c * c, score + q * q, pressure + n * n, agreement + c * q
        kappas[b] = kappa = secular_root(squares, e, k, lam, np.sqrt(size)) if pressure > lam * lam else 0.0
        penalty, largest = penalty + np.sqrt(size), score if score > largest else largest
        if kappa + size == 0:
            continue
        for i in range(k):
            squares[i] = kappa / (kappa * e[i] + lam)
        for t in range(s):
            for i in range(k):
                N[t * k + i] *= squares[i]
                new = np.float32(N[t * k + i] - C[low * s + t * k + i])
                echo[t * k + i], delta[t * stride + i] = new - delta[t * stride + i], new
        if offset:
            push(rows, k, columns, at(point, offset), stride, s, echo, k)
    return penalty - agreement / np.sqrt(largest)


@helper
def _choose(C: Pointer, Q: Pointer, s: int, starts: Pointer, n_blocks: int, lam: float, spare: tuple) -> tuple:
    """List the first atom and the edge of the active blocks, then of those that score over λ, up to as many again.

    Returns the number of blocks, whether any is new, Σ‖C_b‖, and λ over the largest score.
    """
    m, (sizes, scores, firsts, edges) = starts[n_blocks], spare
    for t in range(s):
        for i in range(m):
            c, q = C[t * m + i], Q[t * m + i]
            sizes[i], scores[i] = c * c + (sizes[i] if t else 0.0), q * q + (scores[i] if t else 0.0)
    count, entering, penalty, largest = 0, False, 0.0, lam
    for b in range(n_blocks):
        low, k = starts[b], starts[b + 1] - starts[b]
        size, score = np.sqrt(total(at(sizes, low), k)), np.sqrt(total(at(scores, low), k))
        penalty, largest, scores[b] = penalty + size, score if score > largest else largest, 0.0 if size else score
        firsts[count], count = b, count + (size > 0)
    for _ in range(count if count > FIRST else FIRST):
        best = 0
        for b in range(n_blocks):
            best = b if scores[b] > scores[best] else best
        if not scores[best] > lam:
            break
        firsts[count], scores[best], count, entering = best, 0.0, count + 1, True
    edges[0] = 0
    for j in range(count):
        b = firsts[j]
        firsts[j], edges[j + 1] = starts[b], edges[j] + starts[b + 1] - starts[b]
    return count, entering, penalty, lam / largest


def room(coupling: np.ndarray, s: int) -> tuple[np.ndarray, ...]:
    """The scratch space for `descend`."""
    m, n = (length + LANES for length in coupling.shape)
    single = aligned(1, m * n), aligned(3, (m + n) * s)
    return *memory(1, (m + n) * s), *single, np.empty((6, m * s)), np.empty((2, m), np.int64)


@kernel
def descend(
    coupling: np.ndarray,
    is_gram: bool,
    e: np.ndarray,
    starts: np.ndarray,
    Cs: np.ndarray,
    Qs: np.ndarray,
    facts: np.ndarray,
    tol: float,
    allowance: float,
    scratch: tuple,
) -> bool:
    """Accelerated block descent on growing working sets, in place, for one group after another.

    `coupling` is AᵀA, or else Aᵀ, and `e` is the diagonal of AᵀA. Each row of `facts` is a group's λ and ½‖R‖², and the
    work and the sweeps that it has left. A group stops at a relative gap of `tol`, and the call stops when it has used
    its `allowance` of work. Returns False if it gave up, as most groups so far ran out of work.
    """
    (m, n), (groups, s, _), lead = coupling.shape, Cs.shape, 2
    vectors, notes, matrix, single, double, lists = scratch
    vectors, notes, matrix, a, b = at(vectors, 0), at(notes, 0), at(matrix, 0), single.shape[1], double.shape[1]
    point, before, echo, firsts, edges = at(single, 0), at(single, a), at(single, 2 * a), at(lists, 0), at(lists, m + 1)
    own_C, own_Q, own_e, kappas = at(double, 0), at(double, b), at(double, 2 * b), at(double, 3 * b)
    working, N, squares = (matrix, own_C, own_Q, own_e, point, kappas), at(double, 4 * b), at(double, 5 * b)
    for g in range(groups):
        C, Q, fact = at(Cs, g * s * m), at(Qs, g * s * m), at(facts, 4 * g)
        lam, fit, work, sweeps, reach = fact[0], fact[1], fact[2], fact[3], 0.0
        while work > 0 and sweeps > 0 and allowance > 0:
            lots = (N, squares, firsts, edges)
            count, entering, penalty, shrink = _choose(C, Q, s, at(starts, 0), len(starts) - 1, lam, lots)
            excess = lam * penalty - shrink * inner(C, Q, s * m) + fit * (1 - shrink) * (1 - shrink)
            enough = tol * (fit + lam * penalty)
            if count == 0 or (reach and not (excess > enough and excess > reach)):
                break
            reach, goal = reach or SINGLE_REACH * abs(excess) + 1e-300, (LOOSE if entering else SET_REACH) * excess
            width = edges[count]
            padded = (width + LANES - 1) // LANES * LANES  # so that the loops are aligned, and have no tail
            columns, stride, offset = (padded, padded, 0) if is_gram else (n, padded + n, padded)
            cost, size = width * (columns if is_gram else 2 * n), s * stride
            if entering and EXPECTED_SWEEPS * cost > work:
                work = 0.0
                break

            for j in range(count):
                edge, low, k = edges[j], firsts[j], edges[j + 1] - edges[j]
                copy(at(own_e, edge), at(e, low), k)
                for t in range(s):
                    copy(at(own_C, edge * s + t * k), at(C, t * m + low), k)
                    copy(at(own_Q, edge * s + t * k), at(Q, t * m + low), k)
                for i in range(k):
                    row, source = at(matrix, (edge + i) * columns), at(coupling, (low + i) * n)
                    for other in range(count if is_gram else 1):
                        first, length = (firsts[other], edges[other + 1] - edges[other]) if is_gram else (0, n)
                        copy(at(row, edges[other]), at(source, first), length)
                    clear(at(row, width), (padded - width) * is_gram)
            clear(point, size)
            clear(before, size)
            notes[SEEN] = -1
            while True:
                gap = lam * _sweep((count, s, columns, stride, offset), edges, lam, working, (echo, N, squares))
                work, allowance, sweeps = work - cost, allowance - cost, sweeps - 1
                if not (gap > goal and gap > enough and work > 0 and allowance > 0 and sweeps > 0):
                    break
                add(point, -1.0, before, size)
                accelerate(point, size, vectors, notes)
                add(before, 1.0, point, size)
                copy(point, before, size)

            # Q loses ΔAᵀA, and the fit loses ⟨Δ, the mean of the old and the new Q⟩.
            clear(echo, s * m)
            if not is_gram:
                pull(at(coupling, 0), m, n, at(point, offset), stride, s, echo)
            for j in range(count * is_gram):
                push(at(coupling, firsts[j] * m), edges[j + 1] - edges[j], m, echo, m, s, at(point, edges[j]), stride)
            for j in range(count):
                for t in range(s):
                    first, k, delta = t * m + firsts[j], edges[j + 1] - edges[j], at(point, t * stride + edges[j])
                    for i in range(k):
                        fit -= delta[i] * (Q[first + i] - echo[first + i] / 2)
                        C[first + i] = N[edges[j] * s + t * k + i] if kappas[j] > 0 else 0.0
            for i in range(s * m):
                Q[i] -= echo[i]
            cost = (width if is_gram else m) * n
            work, allowance = work - cost, allowance - cost
        fact[2], fact[3], lead = work, sweeps, lead + (1 if work > 0 else -1)
        if lead == 0:  # The groups share a dictionary, so the rest would fare no better.
            return False
    return True
