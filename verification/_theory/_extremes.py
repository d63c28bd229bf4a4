"""The least and the greatest ‖Gy‖_t over real unit vectors y, for a matrix G that takes none of them to zero.

Most of these are NP-hard. One side of each is the value at some direction, and the other is a proved bound. At t = 1
and ∞ the extreme is at one of finitely many directions, and when they are few enough, all are tried.

That needs a real G. With a complex one the norm is that of the moduli, whose unit ball is never a polytope.
"""

from itertools import combinations, product
from math import comb
from typing import Any, NamedTuple

import numpy as np

from bgsc.verification._certificates._arithmetic._norms import conjugate

MAX_WORK = 2 * 10**6  # directions × entries of G
ASCENT_ROWS = 8
ASCENT_STEPS = 20
EXACT_WIDTH = 1e-12  # relative: bounds this close differ only by rounding


class Interval(NamedTuple):
    """The bounds `lower` ≤ constant ≤ `upper`, for a constant that may be too hard to compute exactly."""

    lower: float
    upper: float

    @property
    def exact(self) -> bool:
        """Whether the two bounds are equal, up to rounding."""
        return self.upper - self.lower <= EXACT_WIDTH * self.upper

    def __str__(self) -> str:
        return f"{self.upper:.6g}" if self.exact else f"between {self.lower:.6g} and {self.upper:.6g}"


def exactly(value: float) -> Interval:
    return Interval(float(value), float(value))


def greatest(G: np.ndarray, t: float) -> Interval:
    G = G[G.any(axis=1)]
    if np.isrealobj(G) and t == 1 and 2 ** (len(G) - 1) * G.size <= MAX_WORK:
        # ‖Gy‖₁ is the largest ⟨σ, Gy⟩ over signs σ.
        return exactly(np.linalg.norm(_signs(len(G)) @ G, axis=1).max())
    lower = float(_values(G, t, _ascent(G, t)).max())
    return Interval(lower, max(lower, _upper_bound(G, t)))


def least(G: np.ndarray, t: float) -> Interval:
    """Its direction is a vertex of {y: ‖Gy‖_t ≤ 1}. There r − 1 entries of Gy are zero at t = 1, and r are ±1 at ∞."""
    G = G[G.any(axis=1)]
    n, r = G.shape
    if np.iscomplexobj(G):
        return _least_by_bounds(G, t)
    if t == 1 and 1 < r < n and comb(n, r - 1) * G.size <= MAX_WORK:
        vertices = np.linalg.svd(_row_subsets(G, r - 1)).Vh[:, -1]
    elif t == np.inf and comb(n, r) * 2 ** (r - 1) * G.size <= MAX_WORK:
        inverses = np.linalg.pinv(_row_subsets(G, r), rtol=0)
        vertices = (_signs(r) @ inverses.mT).reshape(-1, r)
    elif r == 1:
        vertices = np.ones((1, 1))
    else:
        return _least_by_bounds(G, t)
    return exactly(_values(G, t, vertices).min())


def _least_by_bounds(G: np.ndarray, t: float) -> Interval:
    """‖y‖² = ⟨G⁺ᵀy, Gy⟩, so Hölder's inequality gives a bound, which is attained if G is square."""
    inverse = np.linalg.pinv(_real_rows(G), rtol=0).T
    if np.iscomplexobj(G):
        inverse = from_real_rows(inverse)
    dual = conjugate(t)
    directions = _ascent(inverse, dual)
    directions = np.vstack([directions, _gradient_directions(inverse, dual, directions)])
    upper = float(_values(G, t, directions).min())
    lower = 1 / greatest(inverse, dual).upper
    if np.iscomplexobj(G) and G.shape[1] == 2:  # Along one complex line, only the phase of each entry changes.
        lower = max(lower, _norms(_row_singular_values(G)[None, :, 1], t)[0])
    return Interval(min(upper, float(lower)), upper)


def _real_rows(G: np.ndarray) -> np.ndarray:
    """A real matrix with the same ‖Gy‖₂."""
    return np.vstack([G.real, G.imag]) if np.iscomplexobj(G) else G


def from_real_rows(M: Any) -> Any:
    """The complex matrix whose real parts are the upper half of M, and whose imaginary parts are the lower."""
    half = M.shape[0] // 2
    return M[:half] + 1j * M[half:]


def _row_singular_values(G: np.ndarray) -> np.ndarray:
    """For each row g, those of the real map y ↦ (Re gy, Im gy). The first is the greatest |gy|."""
    return np.linalg.svd(np.stack([G.real, G.imag], axis=1), compute_uv=False)


def _row_subsets(G: np.ndarray, k: int) -> np.ndarray:
    """Every k rows of G, as a stack of matrices."""
    return G[np.array(list(combinations(range(len(G)), k)))]


def _upper_bound(G: np.ndarray, t: float) -> float:
    by_spectrum = len(G) ** max(0, 1 / t - 1 / 2) * np.linalg.norm(_real_rows(G), 2)
    by_rows = _norms(_row_singular_values(G)[None, :, 0], t)[0]
    return float(min(by_spectrum, by_rows))


def _ascent(G: np.ndarray, t: float) -> np.ndarray:
    """Local maxima, from the top singular vector and the longest rows."""
    rows = _real_rows(G)
    singular_vector = np.linalg.svd(rows, full_matrices=False).Vh[0]
    by_length = np.argsort(-np.linalg.norm(rows, axis=1))
    Y = np.vstack([singular_vector, rows[by_length[:ASCENT_ROWS]]])
    for _ in range(0 if t in (2, np.inf) else ASCENT_STEPS):
        Y = _gradient_directions(G, t, Y)
    return Y


def _gradient_directions(G: np.ndarray, t: float, Y: np.ndarray) -> np.ndarray:
    """The direction of the gradient of ‖Gy‖_t, for each row y."""
    Z = Y @ G.T
    largest = np.abs(Z).max(axis=1, keepdims=True)
    subgradients = np.sign(Z) * (np.abs(Z) / np.where(largest > 0, largest, 1)) ** (t - 1)
    return (subgradients.conj() @ G).real


def _values(G: np.ndarray, t: float, Y: np.ndarray) -> np.ndarray:
    Y = Y[Y.any(axis=1)]
    return _norms(Y @ G.T, t) / _norms(Y, 2)


def _norms(Z: np.ndarray, t: float) -> np.ndarray:
    """Of the rows, scaled so that no power overflows."""
    largest = np.abs(Z).max(axis=1)
    return largest * np.linalg.norm(Z / np.where(largest > 0, largest, 1)[:, None], t, axis=1)


def _signs(n: int) -> np.ndarray:
    """All vectors of ±1, up to a change of sign."""
    return np.array([(1, *rest) for rest in product((1.0, -1.0), repeat=n - 1)])
