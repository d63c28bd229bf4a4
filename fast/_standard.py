"""One standard form for all twelve cases. Signals are rows, Ω is a `Penalty`, and for each group it is

minimise Ω(C) + f(X − CAᵀ),    f(R) = ‖R‖²/2μ,  or R = 0,  or ‖R‖ ≤ ε.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bgsc.fast._kernels._secular import secular_roots
from bgsc.fast._linalg._svd import Spectrum, diagonalise
from bgsc.fast._penalty import Penalty

T = TypeVar("T")


def cached(make: Callable[["StandardForm"], T]) -> Callable[["StandardForm"], T]:
    """Keeps the result. Two threads may both make it, to the same effect: there is no lock for a fork to inherit."""

    def get(self: "StandardForm") -> T:
        if make.__name__ not in self.cache:
            self.cache[make.__name__] = make(self)
        return self.cache[make.__name__]

    return get


@dataclass(frozen=True, eq=False)
class StandardForm:
    """What all groups share. In the exact and bounded forms the rows of A are orthogonal and not zero."""

    A: np.ndarray
    penalty: Penalty
    cache: dict[str, Any] = field(default_factory=dict, repr=False)
    n_signals: int = 1  # in all the batches, which share the cost of what is cached

    def with_orthogonal_rows(self, A: np.ndarray) -> "StandardForm":
        """The same penalty, over a dictionary that is its own spectrum."""
        spectrum = Spectrum(np.eye(len(A)), A, np.einsum("nm,nm->n", A, A))
        return StandardForm(A, self.penalty, {"spectrum": spectrum})

    @cached
    def spectrum(self) -> Spectrum:
        return diagonalise(self.A)

    @cached
    def single_spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The spectrum's dictionary and its transpose, in single precision. BLAS is quickest with each by rows."""
        return self.spectrum().A.astype(np.float32, order="C"), self.spectrum().A.T.astype(np.float32, order="C")

    @cached
    def single_atoms(self) -> np.ndarray:
        """Aᵀ, in single precision."""
        return self.A.T.astype(np.float32, order="C")

    @cached
    def gram(self) -> np.ndarray:
        return self.A.T @ self.A

    @cached
    def single_gram(self) -> np.ndarray:
        """AᵀA, in single precision."""
        return self.single_atoms() @ self.single_atoms().T

    @cached
    def squared_atom_norms(self) -> np.ndarray:
        return np.einsum("nm,nm->m", self.A, self.A)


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


class Answer(NamedTuple):
    """The answer to a batch, which each transform of presolve maps back in turn. One entry per group."""

    C: np.ndarray
    Theta: np.ndarray
    objective: np.ndarray
    gap: np.ndarray  # relative
    iterations: np.ndarray


def ridge_for_bound(R: np.ndarray, e: np.ndarray, eps: np.ndarray) -> np.ndarray:
    """Each group's ρ with ‖Rρ/(ρ + e)‖ = ε. The shortest step that brings the residual R within ε is R/(ρ + e)·A.

    With κ = ε/ρ this is the secular equation. ρ is infinite if R is within ε already, and zero if ε is.
    """
    if not eps.any():
        return np.zeros(len(R))
    kappa = secular_roots(np.einsum("gsn,gsn->gn", R, R), e, np.where(eps > 0, eps, np.inf))
    return np.divide(eps, kappa, out=np.where(eps > 0, np.inf, 0), where=kappa > 0)
