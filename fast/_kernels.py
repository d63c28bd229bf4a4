"""The compiled inner loops. Signals are rows here, so C is s × m, and block b is columns starts[b] to starts[b + 1].

They share a file because Numba's cache notices a change only in the file of the function that was called. They use
plain loops over slices, which compile several times faster than array expressions and vectorise as well.
"""

import numpy as np
from numpy import ndarray

from bgsc.fast._compile import kernel

DEPTH = 5  # how many past steps Anderson acceleration mixes
SINGLE_REACH = 1e-7  # the most that steps in single precision can shrink a gap before it is measured afresh
FIRST = 4  # blocks in the first working set
NEAR = 0.95  # a block joins the working set if its score is over this part of λ
LOOSE = 0.03  # while blocks are still joining, a working set is solved to this part of the gap
RELAXATION = 1.6  # of the Douglas–Rachford step, which converges below 2
SETBACK = 2.0  # a mixed point is given up if the step from it is this many times longer than the last


@kernel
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


@kernel
def _inner(a: ndarray, b: ndarray) -> float:
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _block_norms(C: ndarray, starts: ndarray, norms: ndarray) -> float:
    """Fill in each block's Frobenius norm, and return their sum."""
    total = 0.0
    for b in range(len(starts) - 1):
        square = 0.0
        for t in range(len(C)):
            for value in C[t, starts[b] : starts[b + 1]]:
                square += value * value
        norms[b] = np.sqrt(square)
        total += norms[b]
    return total


@kernel
def _anderson_weights(changes: ndarray, step: ndarray, products: ndarray, count: int, weights: ndarray) -> int:
    """Least-squares weights of `step` on the last DEPTH of `count` changes of step. Returns how many there are."""
    size, newest = count if count < DEPTH else DEPTH, (count - 1) % DEPTH
    system = products[DEPTH:]
    for i in range(size):
        products[i, newest] = products[newest, i] = _inner(changes[i], changes[newest])
        weights[i] = _inner(changes[i], step)
    for i in range(size):
        for j in range(size):
            system[i, j] = products[i, j]
        system[i, i] = products[i, i] * (1 + 1e-6) + 1e-300  # the products are in single precision
    for i in range(size):
        for j in range(size):
            if j != i:
                ratio = system[j, i] / system[i, i]
                weights[j] -= ratio * weights[i]
                for k in range(size):
                    system[j, k] -= ratio * system[i, k]
    for i in range(size):
        weights[i] /= system[i, i]
    return size


@kernel
def _subtract(target: ndarray, weight: float, source: ndarray) -> None:
    for i in range(len(target)):
        target[i] -= weight * source[i]


@kernel
def _excess(C: ndarray, Q: ndarray, starts: ndarray, lam: float, primal: float, norms: ndarray) -> float:
    """A bound on the absolute duality gap from Q = RA alone. Leaves each block's ‖Q_b‖ in `norms`."""
    penalty, largest = lam * _block_norms(C, starts, norms), lam
    _block_norms(Q, starts, norms)
    for b in range(len(starts) - 1):
        largest = norms[b] if norms[b] > largest else largest
    shrink = lam / largest
    return penalty - shrink * _inner(C.ravel(), Q.ravel()) + primal * (1 - shrink) * (1 - shrink)


@kernel
def _sweep(gram: ndarray, e: ndarray, starts: ndarray, lam: float, C: ndarray, Q: ndarray, scratch: tuple) -> None:
    """Minimise exactly over each block in turn (Eq. 8 to 10), keeping Q = RA up to date."""
    squares, move_space, echo_space = scratch
    s, m = C.shape
    echo = echo_space[: s * m].reshape(s, m)
    for b in range(len(starts) - 1):
        low, high = starts[b], starts[b + 1]
        k, eb, old, total = high - low, e[low:high], 0.0, 0.0
        for i in range(k):
            squares[i] = 0.0
        for t in range(s):
            c, q = C[t, low:high], Q[t, low:high]
            for i in range(k):
                n = q[i] + eb[i] * c[i]
                squares[i] += n * n
                total += n * n
                old += c[i] * c[i]
        if total <= lam * lam and old == 0:
            continue
        kappa = secular_root(squares, eb, lam, np.sqrt(old)) if total > lam * lam else 0.0
        for i in range(k):
            squares[i] = kappa / (kappa * eb[i] + lam)
        move = move_space[: s * k].reshape(s, k)
        for t in range(s):
            c, q = C[t, low:high], Q[t, low:high]
            for i in range(k):
                new = squares[i] * (q[i] + eb[i] * c[i])
                move[t, i] = new - c[i]
                c[i] = new
        np.dot(move, gram[low:high], echo)
        _subtract(Q.ravel(), 1.0, echo_space)


@kernel
def _accelerated_sweeps(
    gram: ndarray,
    e: ndarray,
    starts: ndarray,
    lam: float,
    CQ: ndarray,
    primal: float,
    goal: float,
    most: int,
    scratch: tuple,
) -> int:
    """Sweep until the gap is within `goal`, or `most` times. CQ stacks C on Q. Returns the number of sweeps."""
    C, Q, point = CQ[0], CQ[1], CQ.ravel()
    size = C.size
    mixed, last, norms = np.empty(CQ.shape), np.empty(2 * size), np.empty(len(starts))
    mix = mixed.ravel()
    moves, changes = np.empty((DEPTH, 2 * size), np.float32), np.empty((DEPTH + 1, size), np.float32)
    step, products, weights = changes[DEPTH], np.empty((2 * DEPTH, DEPTH)), np.empty(DEPTH)
    for sweeps in range(most):
        for i in range(size):
            mix[i] = point[i]
        _sweep(gram, e, starts, lam, C, Q, scratch)
        if _excess(C, Q, starts, lam, primal, norms) <= goal or sweeps + 1 == most:
            break
        move, change = moves[(sweeps - 1) % DEPTH], changes[(sweeps - 1) % DEPTH]
        for i in range(size):
            change[i] = point[i] - mix[i] - step[i]
            step[i] = point[i] - mix[i]
        for i in range(2 * size):
            move[i] = point[i] - last[i]
            last[i] = mix[i] = point[i]
        if sweeps == 0:
            continue
        for j in range(_anderson_weights(changes, step, products, sweeps, weights)):
            _subtract(mix, weights[j], moves[j])
        rise = lam * (_block_norms(mixed[0], starts, norms) - _block_norms(C, starts, norms))
        for i in range(size):
            rise -= (mix[i] - point[i]) * (mix[size + i] + point[size + i]) / 2
        if rise < 0:
            for i in range(2 * size):
                point[i] = mix[i]
    return sweeps + 1


@kernel
def _copy(target: ndarray, source: ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def descend(
    gram: ndarray,
    e: ndarray,
    starts: ndarray,
    lam: float,
    C: ndarray,
    Q: ndarray,
    primal: float,
    tol: float,
    work: float,
    most: int,
    space: ndarray,
) -> tuple[int, bool]:
    """Block descent for one group, on growing working sets, in place. `e` is the diagonal of the Gram matrix.

    Stops at a relative gap of `tol`, or after `most` sweeps or `work` multiplications per signal. Returns the number
    of sweeps and whether it got there.
    """
    (s, m), n_blocks = C.shape, len(starts) - 1
    scratch = (np.empty(m), np.empty(s * m, np.float32), np.empty(s * m, np.float32))
    sizes, scores, sub_e = np.empty(n_blocks), np.empty(n_blocks), np.empty(m)
    chosen, edges = np.empty(n_blocks, np.int64), np.empty(n_blocks + 1, np.int64)
    sweeps, reach = 0, SINGLE_REACH * _excess(C, Q, starts, lam, primal, scores)
    while True:
        excess, enough = _excess(C, Q, starts, lam, primal, scores), tol * primal if tol * primal > reach else reach
        if (sweeps and not excess > enough) or work <= 0 or sweeps >= most:
            return sweeps, excess <= enough

        # The working set: the active blocks, then the highest scores, which at most double it.
        _block_norms(C, starts, sizes)
        count = 0
        for b in range(n_blocks):
            if sizes[b] > 0:
                chosen[count], scores[b] = b, 0.0
                count += 1
        entering = 0
        for _ in range(count if count > FIRST else FIRST):
            best = 0
            for b in range(n_blocks):
                best = b if scores[b] > scores[best] else best
            if scores[best] <= NEAR * lam:
                break
            entering += scores[best] > lam
            chosen[count], scores[best] = best, 0.0
            count += 1
        if count == 0:
            return sweeps, True
        edges[0] = 0
        for j in range(count):
            edges[j + 1] = edges[j] + starts[chosen[j] + 1] - starts[chosen[j]]
        width = edges[count]
        sub_gram, CQ = space[: width * width].reshape(width, width), np.empty((2, s, width))
        for j in range(count):
            low, high, at = starts[chosen[j]], starts[chosen[j] + 1], edges[j]
            _copy(sub_e[at:], e[low:high])
            for t in range(s):
                _copy(CQ[0, t, at:], C[t, low:high])
                _copy(CQ[1, t, at:], Q[t, low:high])
            for i in range(low, high):
                row, sub_row = gram[i], sub_gram[at + i - low]
                for other in range(count):
                    _copy(sub_row[edges[other] :], row[starts[chosen[other]] : starts[chosen[other] + 1]])

        goal = LOOSE * excess if entering and LOOSE * excess > enough else enough * 0.7
        affordable = int(work / (width * width)) + 1
        limit = affordable if affordable < most - sweeps else most - sweeps
        done = _accelerated_sweeps(sub_gram, sub_e, edges[: count + 1], lam, CQ, primal, goal, limit, scratch)
        sweeps, work = sweeps + done, work - width * (done * width + m)

        for j in range(count):
            low, high = starts[chosen[j]], starts[chosen[j] + 1]
            move, before, after = scratch[1][: s * (high - low)].reshape(s, high - low), 0.0, 0.0
            for t in range(s):
                c, q, new = C[t, low:high], Q[t, low:high], CQ[0, t, edges[j] :]
                for i in range(high - low):
                    move[t, i] = new[i] - c[i]
                    primal -= move[t, i] * (q[i] - e[low + i] * move[t, i] / 2)
                    before, after, c[i] = before + c[i] * c[i], after + new[i] * new[i], new[i]
            primal += lam * (np.sqrt(after) - np.sqrt(before))
            if before + after > 0:
                np.dot(move, gram[low:high], scratch[2].reshape(s, m))
                _subtract(Q.ravel(), 1.0, scratch[2])


@kernel
def split(
    live: ndarray,
    starts: ndarray,
    t: ndarray,
    state: ndarray,
    delta: ndarray,
    history: ndarray,
    products: ndarray,
    counts: ndarray,
    lengths: ndarray,
) -> None:
    """One accelerated Douglas–Rachford step for each live group.

    `state` holds each group's S, Z and P. `delta` brings the change in P, and takes away the change in V = 2Z − S.
    `history` holds the changes of the iterate and of the plain step, and then the last move and the last plain step.
    """
    s, m = delta.shape[1:]
    weights, factors, norms = np.empty(DEPTH), np.empty(m), np.empty(m)
    for row in range(len(live)):
        g = live[row]
        S, Z, P, d = state[g, 0].ravel(), state[g, 1].ravel(), state[g, 2].ravel(), delta[row].ravel()
        moves, changes, count = history[g, 0], history[g, 1], counts[g]
        move, step, moved, changed = moves[DEPTH], changes[DEPTH], moves[count % DEPTH], changes[count % DEPTH]
        for i in range(s * m):
            P[i] += d[i]
            d[i] = RELAXATION * (Z[i] - S[i] + P[i])
        length = np.sqrt(_inner(d, d))
        if count > 0 and not length <= SETBACK * lengths[g]:  # Undo the mixing, and take the plain step in its place.
            for i in range(s * m):
                move[i] = step[i] - move[i]
            counts[g] = -1
        else:
            for i in range(s * m):
                changed[i] = d[i] - step[i]
                moved[i] = move[i] + changed[i]
            for i in range(s * m):
                move[i] = step[i] = d[i]
            counts[g], lengths[g] = count + 1, length
            for j in range(_anderson_weights(changes, step, products[g], count + 1, weights) if count >= 0 else 0):
                weight, earlier = np.float32(weights[j]), moves[j]
                for i in range(s * m):
                    move[i] -= weight * earlier[i]

        for i in range(s * m):
            S[i] += move[i]
        _block_norms(state[g, 0], starts, norms)
        for b in range(len(starts) - 1):
            factor, part = 1 - t[g] / norms[b] if norms[b] > t[g] else 0.0, factors[starts[b] : starts[b + 1]]
            for i in range(len(part)):
                part[i] = factor
        for at in range(0, s * m, m):
            old, new, own, out = Z[at:], S[at:], move[at:], d[at:]
            for i in range(m):
                z = factors[i] * new[i]
                out[i], old[i] = 2 * (z - old[i]) - own[i], z
