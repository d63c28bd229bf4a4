"""The least and the greatest ‖Gy‖_t over unit vectors y, for a matrix G of full column rank.

Most of these are NP-hard. One side of each is the value at some direction, and the other is a proved bound. At t = 1
and ∞ the extreme is at one of finitely many directions, and when they are few enough, all are tried.
"""

from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np

from bgsc.verification._certificates._arithmetic._norms import conjugate

MAX_WORK = 2 * 10**6  # directions × entries of G
ASCENT_STEPS = 20
SAME = 1e-12  # bounds this close, relatively, differ only by rounding


class Interval(NamedTuple):
    """Bounds on a constant that may be too hard to compute."""

    lower: float
    upper: float

    @property
    def exact(self) -> bool:
        """Whether the bounds meet."""
        return self.upper - self.lower <= SAME * self.upper

    def __str__(self) -> str:
        return f"{self.upper:.6g}" if self.exact else f"between {self.lower:.6g} and {self.upper:.6g}"


def greatest(G: np.ndarray, t: float) -> Interval:
    G = G[G.any(axis=1)]
    if t == 1 and 2 ** (len(G) - 1) * G.size <= MAX_WORK:  # ‖Gy‖₁ is the largest ⟨σ, Gy⟩ over signs σ
        return Interval(*[float(np.linalg.norm(_signs(len(G)) @ G, axis=1).max())] * 2)
    lower = float(_values(G, t, _ascent(G, t)).max())
    return Interval(lower, max(lower, _upper_bound(G, t)))


def least(G: np.ndarray, t: float) -> Interval:
    """Its direction is a vertex of {y: ‖Gy‖_t ≤ 1}. There r − 1 entries of Gy are zero at t = 1, and r are ±1 at ∞."""
    G = G[G.any(axis=1)]
    n, r = G.shape
    if t == 1 and 1 < r < n and comb(n, r - 1) * G.size <= MAX_WORK:
        vertices = np.linalg.svd(G[list(map(list, combinations(range(n), r - 1)))])[2][:, -1]
    elif t == np.inf and comb(n, r) * 2 ** (r - 1) * G.size <= MAX_WORK:
        vertices = (_signs(r) @ np.linalg.pinv(G[list(map(list, combinations(range(n), r)))], rtol=0).mT).reshape(-1, r)
    elif r == 1:
        vertices = np.ones((1, 1))
    else:
        # ‖y‖² = ⟨G⁺ᵀy, Gy⟩, so Hölder's inequality gives the bound, which is attained if G is square.
        inverse, dual = np.linalg.pinv(G, rtol=0).T, conjugate(t)
        directions = _ascent(inverse, dual)
        upper = float(_values(G, t, np.vstack([directions, _slope(inverse, dual, directions)])).min())
        return Interval(min(upper, 1 / greatest(inverse, dual).upper), upper)
    return Interval(*[float(_values(G, t, vertices).min())] * 2)


def _upper_bound(G: np.ndarray, t: float) -> float:
    by_spectrum = len(G) ** max(0, 1 / t - 1 / 2) * np.linalg.norm(G, 2)
    return float(min(by_spectrum, _norms(np.linalg.norm(G, axis=1)[None], t)[0]))


def _ascent(G: np.ndarray, t: float) -> np.ndarray:
    """Local maxima, from the top singular vector and the longest row."""
    Y = np.vstack([np.linalg.svd(G, full_matrices=False)[2][:1], G[np.argsort(-np.linalg.norm(G, axis=1))[:8]]])
    for _ in range(0 if t in (2, np.inf) else ASCENT_STEPS):
        Y = _slope(G, t, Y)
    return Y


def _slope(G: np.ndarray, t: float, Y: np.ndarray) -> np.ndarray:
    """The direction of the gradient of ‖Gy‖_t, for each row y."""
    Z = Y @ G.T
    largest = np.abs(Z).max(axis=1, keepdims=True)
    return np.sign(Z) * (np.abs(Z) / np.where(largest > 0, largest, 1)) ** (t - 1) @ G


def _values(G: np.ndarray, t: float, Y: np.ndarray) -> np.ndarray:
    Y = Y[Y.any(axis=1)]
    return _norms(Y @ G.T, t) / _norms(Y, 2)


def _norms(Z: np.ndarray, t: float) -> np.ndarray:
    """Of non-zero rows, scaled so that no power overflows."""
    largest = np.abs(Z).max(axis=1)
    return largest * np.linalg.norm(Z / largest[:, None], t, axis=1)


def _signs(n: int) -> np.ndarray:
    """All vectors of ±1, up to a change of sign."""
    return np.array([(1, *rest) for rest in product((1.0, -1.0), repeat=n - 1)])
