"""The dictionaries that are never made into an array: a sparse matrix, and an operator. They serve one group."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from bgsc._arguments._precision import DOUBLE
from bgsc._operator import Operator
from bgsc.fast._kernels._sparse_sweep import Columns
from bgsc.fast._model._dictionary import Dictionary, cached
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._span import Span

LEAST_OUTSIDE = 100 * DOUBLE  # ‖Pa‖² is a difference, which is known only to this part of ‖a‖²
MAX_LSMR_STEPS = 5000
MAX_PROJECTIONS = 10  # each on the atoms that the one before left with a positive correlation
MAX_CLIPPINGS = 5  # in one least-squares fit
ORTHOGONAL = 1000 * DOUBLE  # the cosine that rounding may leave between Θ and an atom that it was projected off


def implicit_dictionary(A: Any, span: Span) -> "ImplicitDictionary":
    return OperatorDictionary(A, span) if isinstance(A, Operator) else SparseDictionary(A, span)


class ImplicitDictionary(Dictionary):
    """What can be done with products, and with the squared norms of the atoms as each signal sees them."""

    span: Span

    def squared_norms(self) -> np.ndarray:
        raise NotImplementedError

    def take(self, groups: np.ndarray | slice) -> "ImplicitDictionary":
        return self

    def take_columns(self, columns: np.ndarray) -> "ImplicitDictionary":
        return type(self)(self.A[:, columns], self.span)

    def feasible_for_unpenalised(self, penalty: Penalty, Theta: np.ndarray, C: np.ndarray) -> np.ndarray:
        """Θ, moved to have a correlation of 0 with them, or of at most 0 under C ≥ 0. Failing that, it is zero."""
        atoms = self.take_columns(penalty.unpenalised)
        is_tight = (C[..., penalty.unpenalised] > 0) | (not penalty.nonnegative)
        for _ in range(MAX_PROJECTIONS):
            Theta = Theta - atoms.image(atoms.least_squares(Theta, is_tight)[0])
            Z = atoms.correlations(Theta)
            is_violated = np.where(is_tight, np.abs(Z), Z) > ORTHOGONAL * atoms.norms() * np.linalg.norm(Theta)
            if not is_violated.any():
                return Theta
            is_tight |= is_violated
        return np.zeros_like(Theta)

    def least_squares(
        self, R: np.ndarray, where: np.ndarray | bool = True, enough: float = DOUBLE
    ) -> tuple[np.ndarray, bool]:
        """The C that best fits R, and is zero but `where`, by LSMR on unit atoms, and whether that converged.

        It stops early if the residual falls to `enough` times R.
        """
        shape = *R.shape[:2], self.A.shape[1]
        scale = np.broadcast_to(where / np.sqrt(self.squared_norms()), shape)
        if not scale.any():
            return np.zeros(shape), True
        operator = LinearOperator(
            (R.size, scale.size),
            matvec=lambda C: self.image(scale * C.reshape(shape)).ravel(),
            rmatvec=lambda Y: (scale * self.correlations(self.span.project_off(Y.reshape(R.shape)))).ravel(),
            dtype=float,
        )
        size = np.linalg.norm(R) or 1.0
        C, _, steps, *_ = lsmr(operator, R.ravel() / size, atol=DOUBLE, btol=enough, conlim=0, maxiter=MAX_LSMR_STEPS)
        return size * scale * C.reshape(shape), steps < MAX_LSMR_STEPS

    def refitted(self, X: np.ndarray, C: np.ndarray, where: np.ndarray | bool, nonnegative: bool) -> np.ndarray:
        """C after the shortest step, in the entries `where`, that fits X best. Under C ≥ 0 they stop at 0."""
        for _ in range(MAX_CLIPPINGS):
            C = C + self.least_squares(X - self.image(C), where)[0]
            if not nonnegative or C.min(initial=0) >= 0:
                break
            C, where = np.maximum(C, 0), where & (C >= 0)
        return C

    @cached
    def _transposed(self) -> Any:
        """Aᵀ. It shares its entries with A, but SciPy takes as long to make it as to multiply by a small one."""
        return self.A.T

    def _times(self, Theta: np.ndarray) -> np.ndarray:
        return _product(self._transposed(), Theta)

    def _times_transpose(self, C: np.ndarray) -> np.ndarray:
        return _product(self.A, C)


class OperatorDictionary(ImplicitDictionary):
    """The norms of its atoms would cost a product each, so one typical norm stands for them all.

    Attributes:
        step: The last that a gradient method took.
    """

    step = 1.0

    def squared_norms(self) -> np.ndarray:
        return self.norms() ** 2

    @cached
    def norms(self) -> np.ndarray:
        return np.full(self.A.shape[1], typical_norm(self.A) * self.span.roots.max())


class SparseDictionary(ImplicitDictionary):
    """No column of A is empty."""

    def squared_norms(self) -> np.ndarray:
        return self.for_kernel().squared_norms

    @cached
    def norms(self) -> np.ndarray:
        return np.sqrt(self._column_sums(self.A.data**2)) * self.span.roots.max()

    @cached
    def for_kernel(self) -> Columns:
        A, roots, basis = self.A, self.span.roots[0], self.span.basis[0]
        values = roots.take(A.indices, axis=1) * A.data if self.span.is_weighted else A.data[None].copy()
        coordinates = self._times(roots[:, None] * basis).mT if basis.size else np.empty((len(basis), A.shape[1], 0))
        whole = self._column_sums(values**2)
        outside = np.maximum(whole - np.vecdot(coordinates, coordinates), LEAST_OUTSIDE * whole)
        return Columns(
            A.indptr.astype(np.uintp),  # Unsigned indices spare the kernel a test for each entry.
            A.indices.astype(np.uint32),
            np.ascontiguousarray(values),
            np.ascontiguousarray(coordinates),
            np.ascontiguousarray(np.where(whole > 0, outside, 1)),
        )

    def _column_sums(self, entries: np.ndarray) -> np.ndarray:
        return np.add.reduceat(entries, self.A.indptr[:-1], axis=-1)


def typical_norm(A: Operator) -> float:
    """About the root mean square of the atoms' norms, from one product. It is 1 if they are zero."""
    return float(np.sqrt(np.mean((A.T @ np.random.default_rng(0).normal(size=A.shape[0])) ** 2))) or 1.0


def _product(matrix: Any, vectors: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    if not vectors.size:
        return np.zeros((*vectors.shape[:-1], matrix.shape[0]))
    columns = vectors.reshape(-1, vectors.shape[-1]).T
    return np.ascontiguousarray((matrix @ columns).T).reshape(*vectors.shape[:-1], matrix.shape[0])
