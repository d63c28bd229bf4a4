"""The dictionary A as the methods see it: its two products, and what is worth keeping between them.

Signals are rows, so the fit is CAᵀ and the correlations are ΘA. Arrays are groups × signals × columns.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._linalg._arrays import times
from bgsc.fast._linalg._nnls import ROUNDING_UNITS, nnls
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._span import Span

T = TypeVar("T")


def cached(make: Callable[[Any], T]) -> Callable[[Any], T]:
    """Keeps the result. Two threads may both make it, to the same effect: there is no lock for a fork to inherit."""

    def get(self: Any) -> T:
        if make.__name__ not in self.cache:
            self.cache[make.__name__] = make(self)
        return self.cache[make.__name__]

    return get


class Dictionary:
    """A is rows × columns, or a stack of those with one for each signal of a single group.

    With a `span`, each signal sees P(√W∘A), which is never formed. `norms` are those of the columns before any
    projection, to which their rounding errors are in proportion.
    """

    has_orthogonal_rows = False

    def __init__(self, A: Any, span: Span | None = None, norms: np.ndarray | None = None) -> None:
        self.A = A
        self.span = span
        self.cache: dict[str, Any] = {} if norms is None else {"norms": norms}

    @property
    def is_shared(self) -> bool:
        """Whether all signals see the same matrix."""
        return self.A.ndim == 2 and (self.span is None or self.span.is_shared)

    def take(self, groups: np.ndarray | slice) -> "Dictionary":
        return self if self.span is None else type(self)(self.A, self.span.take(groups), self.norms())

    def image(self, C: np.ndarray) -> np.ndarray:
        """CAᵀ."""
        fit = self._times_transpose(C)
        return fit if self.span is None else self.span.project_off(self.span.weighted(fit))

    def correlations(self, Theta: np.ndarray) -> np.ndarray:
        """ΘA, for a Θ that P leaves as it is."""
        return self._times(Theta if self.span is None else self.span.weighted(Theta))

    def of_signal(self, signal: int) -> "Dictionary":
        """The matrix that one signal of the first group sees."""
        if self.span is None:
            return self if self.is_shared else Dictionary(self.A[signal], norms=self.norms())
        place = 0, signal % self.span.roots.shape[1]
        weighted, basis = self.A.T * self.span.roots[place], self.span.basis[place]
        return Dictionary((weighted - weighted @ basis.T @ basis).T, norms=self.norms())

    def feasible_for_unpenalised(self, penalty: Penalty, Theta: np.ndarray, C: np.ndarray) -> np.ndarray:
        """The nearest Θ with ΘA ≤ 0, up to rounding, on the unpenalised atoms. No multiple of Θ need have that."""
        norms = self.norms()[penalty.unpenalised]
        rounding = ROUNDING_UNITS * DOUBLE * np.linalg.norm(Theta, axis=2, keepdims=True) * norms
        is_violated = (self.correlations(Theta)[..., penalty.unpenalised] > rounding).any(axis=2)
        Theta = Theta.copy()
        for group, signal in np.argwhere(is_violated):
            A = self.take(slice(group, group + 1)).of_signal(signal).A
            Theta[group, signal] = nnls(A[:, penalty.unpenalised], Theta[group, signal], norms)[1]
        return Theta

    def nonnegative_fit(self, X: np.ndarray, columns: np.ndarray, enough: np.ndarray | float = 0.0) -> np.ndarray:
        """The C ≥ 0 on these columns that fits each signal best, or to a residual that is small `enough`."""
        C = np.zeros((*X.shape[:2], self.A.shape[-1]))
        enough = np.broadcast_to(enough, len(X))
        for group, signal in np.ndindex(X.shape[:2]) if columns.size and X.size else ():
            A = self.take(slice(group, group + 1)).of_signal(signal).A
            C[group, signal, columns] = nnls(A[:, columns], X[group, signal], self.norms()[columns], enough[group])[0]
        return C

    @cached
    def norms(self) -> np.ndarray:
        norms = np.sqrt(np.einsum("...nm,...nm->...m", self.A, self.A)).reshape(-1, self.A.shape[-1]).max(axis=0)
        return norms if self.span is None else norms * self.span.roots.max()

    @cached
    def gram(self) -> np.ndarray:
        return self.A.T @ self.A

    def _times(self, Theta: np.ndarray) -> np.ndarray:
        return times(Theta, self.A) if self.A.ndim == 2 else (Theta[..., None, :] @ self.A)[..., 0, :]

    def _times_transpose(self, C: np.ndarray) -> np.ndarray:
        return times(C, self.A.T) if self.A.ndim == 2 else (self.A @ C[..., None])[..., 0]


class OrthogonalRows(Dictionary):
    """A dictionary after presolve. Each row's rounding errors are in proportion to that row, however small it is."""

    has_orthogonal_rows = True

    @cached
    def e(self) -> np.ndarray:
        """The squared norms of the rows. In a stack, a signal of lower rank has rows of zeros at the end."""
        return np.einsum("...nm,...nm->...n", self.A, self.A)

    @cached
    def in_single_precision(self) -> tuple[np.ndarray, np.ndarray]:
        """A and its transpose. BLAS is quickest with each by rows."""
        return self.A.astype(np.float32, order="C"), self.A.T.astype(np.float32, order="C")
