"""One standard form for all twelve cases. Signals are rows, and for each group it is

    minimise Σ_cells ‖(CLᵀ)_cell‖₂ + f(X − CAᵀ),    f(R) = ‖R‖²/2μ,  or R = 0,  or ‖R‖ ≤ ε.

At p = 2 a cell is a block across the group's signals, and at p = 1 it is one entry. L is the identity, except for the
reconstructed penalty at p = 1, where it holds an orthonormal basis of each block.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bgsc.fast._factor import reciprocal, right_svd

T = TypeVar("T")


class Spectrum(NamedTuple):
    """A = PÂ, where P has orthonormal columns and ÂÂᵀ = diag(e)."""

    P: np.ndarray
    A: np.ndarray
    e: np.ndarray


def on_demand(make: Callable[["Standard"], T]) -> Callable[["Standard"], T]:
    """Keeps the result. Two threads may both make it, to the same effect: there is no lock for a fork to inherit."""

    def get(self: "Standard") -> T:
        if make.__name__ not in self.made:
            self.made[make.__name__] = make(self)
        return self.made[make.__name__]

    return get


@dataclass(eq=False)
class Standard:
    """The dictionary of the standard form. In the exact and bounded forms its rows are orthogonal and not zero."""

    A: np.ndarray
    starts: np.ndarray  # block b is columns starts[b] to starts[b + 1]
    entrywise: bool  # whether a cell is one entry
    L: np.ndarray | None = None  # blocks × n × width
    made: dict[str, Any] = field(default_factory=dict, repr=False)

    @on_demand
    def spectrum(self) -> Spectrum:
        return diagonalise(self.A)

    @on_demand
    def single(self) -> np.ndarray:
        """The spectrum's dictionary, in single precision."""
        return self.spectrum().A.astype(np.float32)

    @on_demand
    def atoms(self) -> np.ndarray:
        """Aᵀ, in single precision."""
        return self.A.T.astype(np.float32, order="C")

    @on_demand
    def gram(self) -> np.ndarray:
        """AᵀA, in single precision."""
        return (self.A.T @ self.A).astype(np.float32)

    @on_demand
    def squares(self) -> np.ndarray:
        """The diagonal of AᵀA."""
        return np.einsum("nm,nm->m", self.A, self.A)

    def cells(self) -> np.ndarray:
        """Where each cell starts, for one signal."""
        return np.arange(self.A.shape[1] + 1) if self.entrywise else self.starts

    def analyse(self, C: np.ndarray) -> np.ndarray:
        """CLᵀ, along the last axis."""
        return C if self.L is None else blockwise(C, self.L.mT)

    def synthesise(self, Z: np.ndarray) -> np.ndarray:
        """ZL, along the last axis."""
        return Z if self.L is None else blockwise(Z, self.L)

    def norms(self, Z: np.ndarray) -> np.ndarray:
        """The norm of each cell, one row per group, from groups × signals × columns."""
        if self.entrywise:
            return np.abs(Z).reshape(len(Z), -1)
        return np.sqrt(np.add.reduceat(np.einsum("gsm,gsm->gm", Z, Z), self.starts[:-1], axis=1))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """One value per cell, as from `norms`, shaped to multiply groups × signals × columns."""
        if self.entrywise:
            return values.reshape(len(values), -1, self.A.shape[1])
        return np.repeat(values, np.diff(self.starts), axis=1)[:, None]


class Batch(NamedTuple):
    """Groups of one size. Every array has one entry per group along its first axis."""

    X: np.ndarray  # groups × signals × rows, each group of norm 1 or 0
    mu: np.ndarray  # zero unless penalised
    eps: np.ndarray  # zero unless bounded

    @property
    def penalised(self) -> bool:
        return bool(self.mu.any())

    def take(self, index: np.ndarray | slice) -> "Batch":
        return Batch(*(array[index] for array in self))


def diagonalise(A: np.ndarray) -> Spectrum:
    (S,), (P,) = right_svd(A.T[None])
    return Spectrum(P, P.T @ A, S**2)


def ridge(R: np.ndarray, e: np.ndarray, eps: np.ndarray) -> np.ndarray:
    """Each group's ρ with ‖Rρ/(ρ + e)‖ = ε. The shortest step that brings the residual R within ε is R/(ρ + e)·A."""
    if not eps.any():
        return np.zeros(len(R))
    squares, t, goal = np.einsum("gsn,gsn->gn", R, R), np.zeros(len(R)), np.where(eps > 0, eps, np.inf)
    for _ in range(100):  # Newton's method on 1/‖·‖, which is concave in t = 1/ρ
        inverse = 1 / (1 + t[:, None] * e)
        left = squares * inverse**2
        excess = np.maximum(np.sqrt(left.sum(axis=1)) / goal - 1, 0)
        if not excess.max() > 1e-15:
            break
        t += excess * left.sum(axis=1) * reciprocal((left * inverse) @ e)
    return np.where(eps > 0, np.where(t > 0, reciprocal(t), np.inf), 0)


def blockwise(Z: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Split the last axis of Z evenly among a stack of matrices, and multiply each part by its own."""
    count, rows, columns = matrices.shape
    out = np.empty((*Z.shape[:-1], count * columns))
    np.matmul(Z.reshape(-1, count, rows).swapaxes(0, 1), matrices, out=out.reshape(-1, count, columns).swapaxes(0, 1))
    return out


def times(Z: np.ndarray, M: np.ndarray) -> np.ndarray:
    """ZM for all groups in one matrix product."""
    return (Z.reshape(Z.shape[0] * Z.shape[1], Z.shape[2]) @ M).reshape(*Z.shape[:-1], M.shape[1])


def inner(Y: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """⟨Y, Z⟩ for each group."""
    return np.einsum("gsn,gsn->g", Y, Z)


def each(values: np.ndarray) -> np.ndarray:
    """One value per group, shaped to multiply groups × signals × columns."""
    return values[:, None, None]
