"""The compiled loops that both kernels use: vector arithmetic, and Anderson acceleration."""

import numpy as np

from bgsc.fast._compile import Pointer, at, helper

DEPTH = 7  # how many past steps Anderson acceleration mixes
SETBACK = 2.0  # a mixed point is given up if the step from it is this many times longer than the last
LANES = 16  # single-precision numbers in a cache line
SEEN, LENGTH = 0, 1  # places in its notes: how many changes it has seen (−1 starts afresh), and the last plain step


@helper
def inner(a: Pointer, b: Pointer, size: int) -> float:
    total = np.float32(0)  # double precision takes over if the vectors have it
    for i in range(size):
        total += a[i] * b[i]
    return float(total)


@helper
def total(values: Pointer, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += values[i]
    return result


@helper
def copy(target: Pointer, source: Pointer, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@helper
def clear(target: Pointer, size: int) -> None:
    for i in range(size):
        target[i] = 0


@helper
def add(target: Pointer, weight: float, source: Pointer, size: int) -> None:
    for i in range(size):
        target[i] += np.float32(weight) * source[i]


@helper
def pull(rows: Pointer, k: int, n: int, source: Pointer, stride: int, s: int, out: Pointer) -> None:
    """out[t, i] = ⟨rows[i], source[t]⟩, for k × n `rows`. Four rows at a time, this beats BLAS on such thin shapes."""
    for i in range(0, k, 4):
        i1, i2, i3 = i + (i + 1 < k), i + 2 * (i + 2 < k), i + 3 * (i + 3 < k)
        for t in range(s):
            a = b = c = d = np.float32(0)
            for j in range(n):
                x = source[t * stride + j]
                a, b = a + rows[i * n + j] * x, b + rows[i1 * n + j] * x
                c, d = c + rows[i2 * n + j] * x, d + rows[i3 * n + j] * x
            out[t * k + i], out[t * k + i1], out[t * k + i2], out[t * k + i3] = a, b, c, d


@helper
def push(rows: Pointer, k: int, n: int, target: Pointer, stride: int, s: int, weights: Pointer, apart: int) -> None:
    """target[t] += Σ_i weights[t, i]·rows[i], where the rows of `weights` lie `apart` entries apart."""
    for i in range(0, k, 4):
        i1, i2, i3 = i + (i + 1 < k), i + 2 * (i + 2 < k), i + 3 * (i + 3 < k)
        for t in range(s):
            x, w = at(target, t * stride), at(weights, t * apart)
            a, b, c, d = w[i], w[i1] * np.float32(i1 > i), w[i2] * np.float32(i2 > i), w[i3] * np.float32(i3 > i)
            for j in range(n):
                x[j] += a * rows[i * n + j] + b * rows[i1 * n + j] + c * rows[i2 * n + j] + d * rows[i3 * n + j]


def aligned(rows: int, size: int) -> np.ndarray:
    """Zeros in single precision, with each row padded so that it starts a cache line."""
    size = -(-size // LANES) * LANES
    spare = np.zeros(rows * size + LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % LANES :][: rows * size].reshape(rows, size)


def memory(count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The vectors and the notes that `accelerate` keeps, for each of several iterations."""
    notes = np.zeros((count, 2 + DEPTH + 2 * DEPTH**2))
    notes[:, SEEN], notes[:, LENGTH] = -1, np.inf
    return aligned(count, (2 * DEPTH + 2) * size), notes


@helper
def accelerate(d: Pointer, size: int, vectors: Pointer, notes: Pointer) -> None:
    """Replace the plain step d by the move of Anderson acceleration: d, less a mix of the past changes of x + d."""
    move, step, moves, changes = vectors, at(vectors, size), at(vectors, 2 * size), at(vectors, (2 + DEPTH) * size)
    weights, products, system = at(notes, 2), at(notes, 2 + DEPTH), at(notes, 2 + DEPTH + DEPTH**2)
    seen, length = int(notes[SEEN]), np.sqrt(inner(d, d, size))
    if seen > 0 and not length <= SETBACK * notes[LENGTH]:  # Undo the mixing, and take the plain step in its place.
        copy(d, step, size)
        add(d, -1.0, move, size)
        notes[SEEN] = -1
        return
    notes[SEEN], notes[LENGTH], new, used = seen + 1, length, seen % DEPTH, seen + 1 if seen < DEPTH else DEPTH
    moved, changed = at(moves, new * size), at(changes, new * size)
    for i in range(size):
        changed[i] = d[i] - step[i]
        moved[i] = move[i] + changed[i]
    copy(step, d, size)

    # The weights fit the step by its own changes, in least squares, by elimination.
    for i in range(used):
        products[i * DEPTH + new] = products[new * DEPTH + i] = inner(changed, at(changes, i * size), size)
        weights[i] = inner(step, at(changes, i * size), size)
    for i in range(used * DEPTH):
        system[i] = products[i] * (1 + 1e-6) + 1e-300 if i % (DEPTH + 1) == 0 else products[i]  # single precision
    for i in range(used):
        for j in range(used):
            ratio = system[j * DEPTH + i] / system[i * DEPTH + i] if j != i else 0.0
            weights[j] -= ratio * weights[i]
            for k in range(i, used):
                system[j * DEPTH + k] -= ratio * system[i * DEPTH + k]
    for i in range(used):
        add(d, -weights[i] / system[i * DEPTH + i], at(moves, i * size), size)
    copy(move, d, size)
