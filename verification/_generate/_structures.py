"""The coincidences that set off a solver's shortcuts. Each is a change to an array, so they combine freely.

An array's entries are first taken from a small set, then it gets one or two structures, and last it may get a flaw.
The same changes serve D with its blocks, and X with its groups.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.fft import dct

from bgsc._arguments._partition import members

ROUNDING = 1e-13  # of the largest entry. A smaller one was meant to be 0.

Rng = np.random.Generator
Structure = Callable[[np.ndarray, np.ndarray, Rng], np.ndarray]  # from an array, and the part of each column

ENTRIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # from standard normal numbers
    "normal": lambda z: z,
    "0 and 1": lambda z: 1.0 * (z > 0),
    "signs": lambda z: np.where(z > 0, 1.0, -1.0),
    "signs and 0": lambda z: np.sign(np.round(z * 1.2)),
    "small integers": lambda z: np.round(1.5 * z),
    "counts": lambda z: np.round(2 * np.abs(z)),
    "halves": lambda z: np.round(2 * z) / 2,
    "bytes": lambda z: np.round(100 * np.abs(z)),
    "16 bits": lambda z: np.round(40_000 * np.abs(z)),
    "mostly zeros": lambda z: z * (np.abs(z) > 1.2),
}


def with_entries(A: np.ndarray, name: str) -> np.ndarray:
    return ENTRIES[name](A.real) + 1j * ENTRIES[name](A.imag) if np.iscomplexobj(A) else ENTRIES[name](A)


def _unit_columns(A: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(A, axis=0)
    return A / np.where(norms > 0, norms, 1)


def _centred(A: np.ndarray) -> np.ndarray:
    """A constant column becomes exactly zero."""
    return np.where((A[:1] == A).all(axis=0), 0, A - A.mean(axis=0))


def _orthonormal(A: np.ndarray) -> np.ndarray:
    """In its columns if it is tall, and in its rows if it is wide."""
    U, _, Vh = np.linalg.svd(A, full_matrices=False)
    return U @ Vh


def _by_part(change: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Structure:
    """`change` gets the part, and the same columns of an orthonormal array."""

    def structure(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
        changed, Q = A.copy(), _orthonormal(A)
        for own in members(labels):
            changed[:, own] = change(A[:, own], Q[:, own])
        return changed

    return structure


def _masked(keeps: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Structure:
    """Only the entries (i, j) that it keeps are not zero."""
    return lambda A, labels, rng: A * keeps(*np.indices(A.shape))


def _gathered(place: Callable[..., np.ndarray]) -> Structure:
    """Entries (i, j) are equal if they have the same place. Its last argument is the longer side."""
    return lambda A, labels, rng: A.ravel()[place(*np.indices(A.shape), max(A.shape)) % A.size]


def _a_column(made_from: Callable[[np.ndarray, Rng], np.ndarray | float]) -> Structure:
    """The first, the last or any column is replaced by one that is made from the others."""

    def structure(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
        A, j = A.copy(), rng.choice([0, -1, int(rng.integers(A.shape[1]))])
        A[:, j] = made_from(np.delete(A, j, axis=1) if A.shape[1] > 1 else A, rng)
        return A

    return structure


def _a_row(made_from: Callable[[np.ndarray, Rng], np.ndarray | float]) -> Structure:
    return lambda A, labels, rng: _a_column(made_from)(A.T, labels, rng).T


def _repeated(others: np.ndarray, rng: Rng) -> np.ndarray:
    return rng.choice([1, 1, -1, 2]) * rng.choice(others, axis=1)


def _scales(count: int, rng: Rng) -> np.ndarray:
    return rng.choice([1, 2, 0.5, 3], count)


def _one_in_each_row(A: np.ndarray, rng: Rng) -> np.ndarray:
    return np.eye(A.shape[1])[rng.permutation(max(A.shape))[: len(A)] % A.shape[1]]


def _indicators(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    """Each part has those of a category's levels. A part of one has those of the first of two levels."""
    changed = np.zeros(A.shape)
    for own in members(labels):
        changed[:, own] = rng.permutation(len(A))[:, None] % max(len(own), 2) == np.arange(len(own))
    return changed


def _equal_parts(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    """The last part is a multiple of the first, with its columns in their order or reversed."""
    first, last = (np.flatnonzero(labels == label) for label in (0, labels.max()))
    changed = A.copy()
    changed[:, last] = rng.choice([1, 1, -1, 2]) * A[:, np.resize(first[:: rng.choice([1, 1, -1])], len(last))]
    return changed


def _positive_definite(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    return np.eye(*A.shape) + (A @ A.conj().T / (np.abs(A).max() or 1) ** 2 / A.shape[1]) @ np.eye(*A.shape)


def _kronecker(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    n, m = A.shape
    factors = np.eye(2), A[: (n + 1) // 2, : (m + 1) // 2]
    return np.kron(*factors[:: rng.choice([1, -1])])[:n, :m]


def _two_bases(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    """Cosines and spikes, in either order."""
    bases = dct(np.eye(len(A)), norm="ortho"), np.eye(len(A))
    return np.hstack(bases[:: rng.choice([1, -1])]).take(np.arange(A.shape[1]), axis=1, mode="wrap")


# These keep most of another structure, so they may come second. They also suit a single signal.
LIGHT_STRUCTURES: dict[str, Structure] = {
    "non-negative": lambda A, labels, rng: np.abs(A),
    "non-positive": lambda A, labels, rng: -np.abs(A),
    "centred": lambda A, labels, rng: _centred(A),
    "standardised": lambda A, labels, rng: _unit_columns(_centred(A)) * np.sqrt(len(A) - rng.integers(2)),
    "unit columns": lambda A, labels, rng: _unit_columns(A),
    "columns that sum to 1": lambda A, labels, rng: np.abs(A) / np.maximum(np.abs(A).sum(axis=0), 1e-300),
    "sorted": lambda A, labels, rng: np.sort(A, axis=0),
    "mirrored": lambda A, labels, rng: A + rng.choice([1, -1]) * A[::-1],
    "shuffled": lambda A, labels, rng: rng.permutation(A),
    "a constant column": _a_column(lambda others, rng: rng.choice([1, 1, 2, -1])),
    "a zero column": _a_column(lambda others, rng: 0),
    "a repeated column": _a_column(_repeated),
    "a dependent column": _a_column(lambda others, rng: others[:, :2].sum(axis=1)),
    "a column with one entry": _a_column(lambda others, rng: 2 * (np.arange(len(others)) == rng.integers(len(others)))),
    "a zero row": _a_row(lambda others, rng: 0),
    "a repeated row": _a_row(_repeated),
    "equal parts": _equal_parts,
    "parts whose rows sum to 0": _by_part(lambda part, _: _centred(part.T).T if part.shape[1] > 1 else part),
    "parts of rank one": _by_part(lambda part, _: np.outer(part[:, 0], np.resize([1, 1, -2], part.shape[1]))),
    "parts of unit norm": _by_part(lambda part, _: part / (np.linalg.norm(part) or 1)),
}
STRUCTURES: dict[str, Structure] = LIGHT_STRUCTURES | {
    "the identity": lambda A, labels, rng: np.eye(*A.shape),
    "diagonal": lambda A, labels, rng: np.eye(*A.shape) * _scales(A.shape[1], rng) * rng.choice([1, 1, -1], A.shape[1]),
    "a unit diagonal": lambda A, labels, rng: np.where(np.eye(*A.shape), 1, A),
    "the identity first": lambda A, labels, rng: np.where(np.arange(A.shape[1]) < len(A), np.eye(*A.shape), A),
    "a 1 in each row": lambda A, labels, rng: _one_in_each_row(A, rng),
    "an entry in each row": lambda A, labels, rng: _one_in_each_row(A, rng) * np.where(A == 0, 1, A),
    "an entry in each column": lambda A, labels, rng: _one_in_each_row(A.T, rng).T * np.where(A == 0, 1, A),
    "indicators": _indicators,
    "lower triangular": _masked(lambda i, j: i >= j),
    "upper triangular": _masked(lambda i, j: i <= j),
    "banded": _masked(lambda i, j: abs(i - j) <= 1),
    "block diagonal": lambda A, labels, rng: A * (np.arange(len(A))[:, None] * (labels.max() + 1) // len(A) == labels),
    "two separate halves": _masked(lambda i, j: (2 * i > i.max()) == (2 * j > j.max())),
    "symmetric": _gathered(lambda i, j, size: np.minimum(i, j) * size + np.maximum(i, j)),
    "circulant": _gathered(lambda i, j, size: (i - j) % size),
    "Toeplitz": _gathered(lambda i, j, size: i - j),
    "Hankel": _gathered(lambda i, j, size: i + j),
    "positive definite": _positive_definite,
    "a Kronecker product": _kronecker,
    "rank one": lambda A, labels, rng: np.outer(A[:, 0], A[0]),
    "orthonormal": lambda A, labels, rng: _orthonormal(A),
    "orthogonal columns": lambda A, labels, rng: _orthonormal(A) * _scales(A.shape[1], rng),
    "orthogonal rows": lambda A, labels, rng: _orthonormal(A) * _scales(len(A), rng)[:, None],
    "orthonormal parts": _by_part(lambda part, _: _orthonormal(part)),
    "parts with orthogonal columns": _by_part(lambda part, _: _orthonormal(part) * (1 + np.arange(part.shape[1]))),
    "mutually orthogonal parts": _by_part(lambda part, Q: Q @ np.triu(np.ones(2 * part.shape[1:]))),
    "Hadamard": lambda A, labels, rng: linalg.hadamard(2 ** max(A.shape).bit_length())[: len(A), : A.shape[1]],
    "cosines and spikes": _two_bases,
}


def _one_entry(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    """The last, or any other, is larger by a half or by all of the largest."""
    A = A.copy()
    A.flat[rng.choice([-1, int(rng.integers(A.size))])] += rng.choice([0.5, 1]) * np.abs(A).max()
    return A


def _mixed_columns(A: np.ndarray, labels: np.ndarray, rng: Rng) -> np.ndarray:
    """One column leans towards another. If they were orthonormal, it keeps its norm."""
    A, (i, j) = A.copy(), rng.permutation([0, -1] if rng.integers(2) else np.resize(rng.permutation(A.shape[1]), 2))
    A[:, i] = 0.6 * A[:, i] + 0.8 * A[:, j]
    return A


# They leave a structure that a loose test, or one of a few entries, still finds.
FLAWS: dict[str, Structure] = {
    "one entry": _one_entry,
    "one column": _a_column(lambda others, rng: np.abs(others).max() * rng.normal(size=len(others))),
    "two columns mixed": _mixed_columns,
    "one row": _a_row(lambda others, rng: np.abs(others).max() * rng.normal(size=len(others))),
    "noise": lambda A, labels, rng: A + rng.choice([0.03, 0.004]) * np.abs(A).max() * rng.uniform(-1, 1, A.shape),
}


def structured(A: np.ndarray, labels: np.ndarray, rng: Rng, *names: str) -> np.ndarray:
    """With these structures and flaws in turn. An empty name changes nothing."""
    for name in filter(None, names):
        size = np.abs(A).max()
        A = (STRUCTURES | FLAWS)[name](A, labels, rng).astype(A.dtype)
        A[np.abs(A) <= ROUNDING * size] = 0
    return A


# For the weights, the amounts of a term and the offset, with the size of the block that each belongs to, or 1.
REGULARITIES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "all equal": lambda values, sizes: np.full(len(values), values[0]),
    "equal but for the last": lambda values, sizes: np.append(np.full(len(values) - 1, values[0]), values[-1]),
    "equal at the ends": lambda values, sizes: np.append(values[:-1], values[0]),
    "as the sizes": lambda values, sizes: values[0] * sizes,
    "as the roots of the sizes": lambda values, sizes: values[0] * np.sqrt(sizes),
    "whole": lambda values, sizes: np.ceil(np.abs(values)),
    "ones": lambda values, sizes: np.ones(len(values)),
    "a mean of 1": lambda values, sizes: values / np.abs(values).mean(),
    "a sum of 1": lambda values, sizes: values / np.abs(values).sum(),
    "sorted": lambda values, sizes: np.sort(values),
}


def regular(values: np.ndarray, name: str, sizes: np.ndarray | int = 1) -> np.ndarray:
    """Their zeros and infinities stay."""
    values, is_ordinary = values.copy(), np.isfinite(values) & (values != 0)
    if name and is_ordinary.any():
        values[is_ordinary] = REGULARITIES[name](values[is_ordinary], np.broadcast_to(sizes, values.shape)[is_ordinary])
    return values
