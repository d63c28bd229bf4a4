"""The compiled inner loops: block descent, the step of splitting, and the Anderson acceleration of both.

They share a file because Numba's cache notices a change only in the file of the function that was called. They use
plain loops over slices, which compile several times faster than array expressions and vectorise as well.
"""

import numpy as np
from numpy import ndarray

from bgsc.fast._compile import blas_helper, helper, kernel

DEPTH = 5  # how many past steps Anderson acceleration mixes
SETBACK = 2.0  # a mixed point is given up if the step from it is this many times longer than the last
SINGLE_REACH = 1e-7  # the most that steps in single precision can shrink a gap before it is measured afresh
SET_REACH = 1e-5  # the same for one working set, whose sweeps add up their rounding
FIRST = 4  # blocks in the first working set
NEAR = 0.95  # a block joins the working set if its score is over this part of λ
LOOSE = 0.1  # while blocks are still joining, a working set is solved to this part of the gap
ONE = np.float32(1)
LANES = 32  # vectors are padded to a multiple of this, so that their loops have no scalar tail
RELAXATION = 1.6  # of the Douglas–Rachford step, which converges below 2


def memory(count: int, size: int) -> tuple[ndarray, ndarray]:
    """What Anderson acceleration remembers, for each of several iterations.

    The vectors are the changes of the iterate, the last move, the changes of the plain step, and the last plain step.
    The notes are the products of the latter changes, room to solve for the weights, and a last row with the number of
    changes seen (−1 starts afresh) and the length of the last plain step.
    """
    notes = np.zeros((count, 2 * DEPTH + 2, DEPTH))
    notes[:, -1, :2] = -1, np.inf
    return np.zeros((count, 2 * DEPTH + 2, size), np.float32), notes


@helper
def secular_root(squares: ndarray, e: ndarray, lam: float, kappa: float) -> float:
    """The κ > 0 with Σ_i squares_i / (κe_i + λ)² = 1, given that Σ squares > λ², from a first guess.

    The sum to the power −½ is concave in κ, and linear when all e_i are equal, so Newton's method on it converges
    from any guess, and quadratically: after a relative step of 1e-8 only rounding is left.
    """
    for _ in range(100):
        total, slope = 0.0, 0.0
        for i in range(len(e)):
            inverse = 1 / (kappa * e[i] + lam)
            term = squares[i] * inverse * inverse
            total += term
            slope += term * inverse * e[i]
        step = total * (np.sqrt(total) - 1) / slope
        kappa = kappa + step if kappa + step > 0 else 0.0
        if not abs(step) > 1e-8 * kappa or abs(total - 1) < 1e-15:
            break
    return kappa


@helper
def _inner(a: ndarray, b: ndarray) -> float:
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def _copy(target: ndarray, source: ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@helper
def _add(target: ndarray, weight: float, source: ndarray) -> None:
    for i in range(len(source)):
        target[i] += weight * source[i]


@blas_helper
def _product(matrix: ndarray, flat: ndarray, s: int, out: ndarray) -> None:
    """The matrix times the head of `flat`, read as s columns. The result is flat too, at the head of `out`."""
    rows, columns = matrix.shape
    np.dot(matrix, flat[: columns * s].reshape(columns, s), out[: rows * s].reshape(rows, s))


@helper
def _accelerate(d: ndarray, vectors: ndarray, notes: ndarray) -> None:
    """Replace the plain step d by the move that Anderson acceleration makes. The other two are its `memory`."""
    size, count = len(d), int(notes[-1, 0])
    move, step, length = vectors[DEPTH, :size], vectors[-1, :size], np.sqrt(_inner(d, d))
    if count > 0 and not length <= SETBACK * notes[-1, 1]:  # Undo the mixing, and take the plain step in its place.
        for i in range(size):
            d[i] = step[i] - move[i]
        notes[-1, 0] = -1
        return
    notes[-1, 0], notes[-1, 1], newest = count + 1, length, count % DEPTH
    moved, changed = vectors[newest, :size], vectors[DEPTH + 1 + newest, :size]
    for i in range(size):
        changed[i] = d[i] - step[i]
        moved[i] = move[i] + changed[i]
    _copy(step, d)

    # Least-squares weights of the step on its own changes, by elimination.
    used, products, system, weights = count + 1 if count < DEPTH else DEPTH, notes, notes[DEPTH:], notes[-2]
    for i in range(used):
        products[i, newest] = products[newest, i] = _inner(changed, vectors[DEPTH + 1 + i])
        weights[i] = _inner(step, vectors[DEPTH + 1 + i])
    for i in range(used):
        for j in range(DEPTH):
            system[i, j] = products[i, j]
        system[i, i] = products[i, i] * (1 + 1e-6) + 1e-300  # the products are in single precision
    for i in range(used):
        for j in range(used):
            ratio = system[j, i] / system[i, i] if j != i else 0.0
            weights[j] -= ratio * weights[i]
            for k in range(DEPTH):
                system[j, k] -= ratio * system[i, k]
    for i in range(used):
        _add(d, np.float32(-weights[i] / system[i, i]), vectors[i, :size])
    _copy(move, d)


def room(coupling: ndarray, s: int) -> tuple[ndarray, ...]:
    """The memory and the scratch space for `descend`."""
    m, size = len(coupling), sum(coupling.shape) * s + LANES
    single = np.empty(coupling.size, np.float32), np.empty((4, size), np.float32)
    (vectors,), (notes,) = memory(1, size)
    return (vectors, notes, *single, np.empty((6, 2 * m * s)), np.empty((2, m + 1), np.int64))


@helper
def _sweep(matrix: ndarray, is_gram: bool, edges: ndarray, lam: float, s: int, double: ndarray, single: ndarray) -> float:
    """Minimise exactly over each block of the working set in turn, and estimate the gap/λ on the way.

    `point` holds Δ, the change in C since the set was chosen. If the matrix is not a Gram matrix, AΔ lies below it.
    """
    echo, image, source = single[0], single[1, : matrix.shape[1] * s], single[2, 0 if is_gram else edges[-1] * s :]
    N, squares, kappas = double[3], double[4], double[5]
    penalty = agreement = 0.0
    largest = lam * lam
    for b in range(len(edges) - 1):
        low, k = edges[b], edges[b + 1] - edges[b]
        C, Q, e = double[0, low * s :], double[1, low * s :], double[2, low * s :]
        rows, delta = matrix[low : low + k], single[2, low * s :]
        _product(rows, source, s, echo)
        size = score = total = 0.0
        for i in range(k * s):
            c, q = C[i] + delta[i], Q[i] - echo[i]
            N[i] = n = q + e[i] * c
            size, score, total, agreement = size + c * c, score + q * q, total + n * n, agreement + c * q
        penalty, largest, kappa = penalty + np.sqrt(size), score if score > largest else largest, 0.0
        if total > lam * lam:
            for i in range(k):
                squares[i] = N[i] * N[i] if s == 1 else _inner(N[i * s : (i + 1) * s], N[i * s :])
                squares[k + i] = e[i * s]
            kappa = secular_root(squares, squares[k : 2 * k], lam, np.sqrt(size))
        kappas[b] = kappa
        for i in range(k * s):
            new = np.float32(kappa * N[i] / (kappa * e[i] + lam) - C[i])
            echo[i], delta[i] = new - delta[i], new
        if not is_gram and kappa + size > 0:
            _product(rows.T, echo, s, image)
            _add(source, ONE, image)
    return penalty - agreement / np.sqrt(largest)


@helper
def _choose(C: ndarray, Q: ndarray, starts: ndarray, lam: float, scores: ndarray, lists: ndarray) -> tuple:
    """List the first atom and the offset of the active blocks, then of the highest scores, which at most double them.

    Returns the number of blocks, whether one of them is due to enter, Σ‖C_b‖, and λ over the largest score.
    """
    s, count, entering, penalty, largest = len(C) // starts[-1], 0, False, 0.0, lam
    for b in range(len(starts) - 1):
        c, q = C[starts[b] * s : starts[b + 1] * s], Q[starts[b] * s : starts[b + 1] * s]
        size, score = np.sqrt(_inner(c, c)), np.sqrt(_inner(q, q))
        penalty, largest, scores[b] = penalty + size, score if score > largest else largest, 0 if size else score
        lists[0, count], count = b, count + (size > 0)
    for _ in range(count if count > FIRST else FIRST):
        best = 0
        for b in range(len(starts) - 1):
            best = b if scores[b] > scores[best] else best
        if not scores[best] > NEAR * lam:
            break
        entering |= scores[best] > lam
        lists[0, count], scores[best], count = best, 0, count + 1
    lists[1, 0] = 0
    for j in range(count):
        b = lists[0, j]
        lists[0, j], lists[1, j + 1] = starts[b], lists[1, j] + starts[b + 1] - starts[b]
    return count, entering, penalty, lam / largest


@kernel
def descend(
    coupling: ndarray,
    is_gram: bool,
    e: ndarray,
    starts: ndarray,
    Cs: ndarray,
    Qs: ndarray,
    facts: ndarray,
    tol: float,
    allowance: float,
    scratch: tuple,
) -> bool:
    """Accelerated block descent on growing working sets, in place, for one group after another.

    `coupling` is AᵀA, or else Aᵀ. Each row of `Cs` is a group's C and each of `Qs` its Q = AᵀR, flat with atoms
    outermost, and `e` is the diagonal of AᵀA in that layout. Each row of `facts` is a group's λ and ½‖R‖², and the
    work and the sweeps that it has left. A group stops at a relative gap of `tol`, and the call stops when it has
    used its `allowance` of work. Returns False if it gave up, as most groups so far ran out of work.
    """
    (m, n), s, lead = coupling.shape, len(e) // len(coupling), 2
    vectors, notes, space, single, double, lists = scratch
    firsts, edges, echo = lists[0], lists[1], single[0]
    for g in range(len(Cs)):
        C, Q, lam, fit, work, sweeps, reach = Cs[g], Qs[g], facts[g, 0], facts[g, 1], facts[g, 2], facts[g, 3], 0.0
        while work > 0 and sweeps > 0 and allowance > 0:
            count, entering, penalty, shrink = _choose(C, Q, starts, lam, double[3], lists)
            excess, enough = lam * penalty - shrink * _inner(C, Q) + fit * (1 - shrink) ** 2, tol * (fit + lam * penalty)
            if count == 0 or (reach and not (excess > enough and excess > reach)):
                break
            reach, goal = reach or SINGLE_REACH * abs(excess) + 1e-300, (LOOSE if entering else SET_REACH) * excess
            goal = (goal if goal > enough else enough) / lam

            width = edges[count]
            columns, height = (width, width) if is_gram else (n, width + n)
            matrix, cost = space[: width * columns].reshape(width, columns), width * (columns + height - width + 16)
            for j in range(count):
                at, low, high = edges[j], firsts[j], firsts[j] + edges[j + 1] - edges[j]
                _copy(double[0, at * s :], C[low * s : high * s])
                _copy(double[1, at * s :], Q[low * s : high * s])
                _copy(double[2, at * s :], e[low * s : high * s])
                for i in range(high - low):
                    target, source = matrix[at + i], coupling[low + i]
                    for other in range(count if is_gram else 1):
                        first, length = (firsts[other], edges[other + 1] - edges[other]) if is_gram else (0, n)
                        _copy(target[edges[other] :], source[first : first + length])

            size, notes[-1, 0] = (height * s + LANES - 1) // LANES * LANES, -1
            point, before, step = single[2, :size], single[3, :size], single[0, :size]
            for i in range(size):
                point[i] = before[i] = 0
            while True:
                gap = _sweep(matrix, is_gram, edges[: count + 1], lam, s, double, single)
                work, allowance, sweeps = work - cost, allowance - cost, sweeps - 1
                if not (gap > goal and work > 0 and allowance > 0 and sweeps > 0):
                    break
                for i in range(size):
                    step[i] = point[i] - before[i]
                _accelerate(step, vectors, notes)
                _add(before, ONE, step)
                _copy(point, before)

            # Q loses AᵀAΔ, one block's share at a time, or at once from AΔ. The fit loses ⟨Δ, the mean of both Q⟩.
            for j in range(count if is_gram else 1):
                if is_gram:
                    rows = coupling[firsts[j] : firsts[j] + edges[j + 1] - edges[j]]
                    _product(rows.T, point[edges[j] * s :], s, echo)
                else:
                    _product(coupling, point[width * s :], s, echo)
                for i in range(m * s):
                    Q[i] -= echo[i]
            for j in range(count):
                at, first = edges[j] * s, firsts[j] * s
                c, q, old, moves = C[first:], Q[first:], double[1, at:], point[at : edges[j + 1] * s]
                for i in range(len(moves)):
                    fit -= moves[i] * (q[i] + old[i]) / 2
                    c[i] = c[i] + moves[i] if double[5, j] > 0 else 0.0
            cost = (width if is_gram else m) * n
            work, allowance = work - cost, allowance - cost
        facts[g, 2], facts[g, 3], lead = work, sweeps, lead + (1 if work > 0 else -1)
        if lead == 0:  # The groups share a dictionary, so the rest would fare no better.
            return False
    return True


@kernel
def split(live: ndarray, starts: ndarray, t: ndarray, state: ndarray, delta: ndarray, scratch: tuple) -> None:
    """One accelerated Douglas–Rachford step for each live group. Signals are outermost in its flat vectors.

    `state` holds each group's S, Z and P. `delta` brings the change in P, and takes away the change in V = 2Z − S.
    """
    vectors, notes, factors = scratch
    size, m = delta.shape[1], starts[-1]
    for row in range(len(live)):
        g = live[row]
        S, Z, P, d = state[g, 0], state[g, 1], state[g, 2], delta[row]
        for i in range(size):
            P[i] += d[i]
            d[i] = RELAXATION * (Z[i] - S[i] + P[i])
        _accelerate(d, vectors[g], notes[g])
        for at in range(0, size, m):
            new, move = S[at:], d[at:]
            for i in range(m):
                new[i] += move[i]
                factors[i] = new[i] * new[i] + (factors[i] if at else 0.0)
        for b in range(len(starts) - 1):
            part, square = factors[starts[b] : starts[b + 1]], 0.0
            for i in range(len(part)):
                square += part[i]
            factor = 1 - t[g] / np.sqrt(square) if square > t[g] * t[g] else 0.0
            for i in range(len(part)):
                part[i] = factor
        for at in range(0, size, m):
            old, new, move = Z[at:], S[at:], d[at:]
            for i in range(m):
                z = factors[i] * new[i]
                move[i], old[i] = 2 * (z - old[i]) - move[i], z
