"""The problem as every part of the fast solver sees it. It has all the terms, and those that are absent are neutral.

Complex data are made real. The unpenalised atoms and the intercept go into a `Span`, which is projected out. The other
atoms are sorted by block, and each block is scaled so that a coefficient of 1 has a penalty of about 1. These scaled
atoms are the model's columns.

Some unpenalised atoms cannot be projected out: those under C ≥ 0, and those of an implicit D if they are too many. They
stay among the columns, and `Penalty.unpenalised` lists them.
"""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bgsc import _rank
from bgsc._operator import Operator
from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import as_slice, frobenius, reciprocal, times, used_columns
from bgsc.fast._linalg._double_double import DoubleDouble, double_double
from bgsc.fast._model._bases import Bases
from bgsc.fast._model._dictionary import cached
from bgsc.fast._model._implicit import SparseDictionary, typical_norm
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._real import RealData
from bgsc.fast._model._span import MIN_REMAINDER, Span
from bgsc.fast._threads import blas_threads_for

# The unpenalised atoms of an implicit D must be made dense to be projected out, so there are limits on their size.
MAX_PROJECTED_ATOMS = 200
MAX_PROJECTED_ENTRIES = 2**22
FEW_ACTIVE = 0.05  # If at most this fraction of the columns is in use, those are gathered before a product.
SAMPLED_SIGNALS = 32  # This many are used to estimate the typical size of a signal.


class Signals(NamedTuple):
    """A batch of groups of one size. `X` and `remainder` are groups × signals × rows."""

    indices: np.ndarray  # groups × signals
    X: np.ndarray
    span: Span
    remainder: np.ndarray  # P(√W∘X), where P projects off `span`

    def take(self, groups: np.ndarray | slice) -> "Signals":
        return Signals(self.indices[groups], self.X[groups], self.span.take(groups), self.remainder[groups])

    def size_of_terms(self) -> np.ndarray:
        """For each group, ‖√W∘(|X| + |D||C|)‖ at the best fit by the span's atoms. The rounding of X scales with it."""
        span = self.span
        span_coef = span.coefficients(span.coordinates(span.weighted(self.X)))
        return frobenius(span.weighted(np.abs(self.X) + times(np.abs(span_coef), np.abs(span.atoms).T)))


class Model:
    """The data that all groups and all λ share. Column j of the model is scales[j]·D[:, atoms[j]].

    Attributes:
        is_implicit: Whether D is a sparse matrix or an operator, and is never made dense.
        parts: For each signal, the label of the signals that it must be solved with: its group, or itself alone if no
            term ties the group's signals together.
        projected_out: The unpenalised atoms that are in `span`. Their coefficients are fitted last, by least squares.
        atoms: The other atoms, except the excluded ones, in the order of the model's columns.
        span: The span of `projected_out` and the intercept. It has the fit weights only if they are by row.
        bases: Under the reconstructed penalty, the blocks' orthonormal bases, which replace the atoms in D.
    """

    def __init__(self, problem: Problem, as_array: bool, signed: np.ndarray | bool = False) -> None:
        """The atoms marked in `signed` are released from C ≥ 0, if they are unpenalised."""
        self.problem = problem
        self.data = data = RealData(problem, as_array)
        self.is_implicit, self.is_operator = not isinstance(data.D, np.ndarray), isinstance(data.D, Operator)
        w, tau, rho = problem.weights[data.blocks], data.l1, problem.ridge[data.blocks]
        is_used = (w < np.inf) & (np.diff(data.D.indptr) > 0) if sparse.issparse(data.D) else w < np.inf
        # Adding a constant to all classes changes no multinomial mean, so unpenalised atoms can always meet C ≥ 0.
        is_coupled = problem.loss == "multinomial"
        signed = signed | is_coupled
        is_projected_out = (w + tau + rho == 0) & is_used & (signed if problem.nonnegative else True)
        if self.is_implicit and not self._can_project(int(is_projected_out.sum())):
            is_projected_out[:] = False
        (self.projected_out,) = is_projected_out.nonzero()
        W = data.W if data.W.ndim == 1 else np.ones(len(data.X))
        self.span = Span(self._span_atoms(), W, problem._precision)

        ties_signals = problem.max_residual or data.splits_signals or (problem.p == 2 and w.any(where=is_used))
        self.parts = data.groups if ties_signals or is_coupled else np.arange(len(data.groups))
        self.bases = None
        self.D: Any
        if problem.reconstructed:
            is_penalised = (problem.weights > 0) & (problem.weights < np.inf)
            with blas_threads_for(data.D.shape):
                self.bases = Bases(data.D, data.blocks, is_penalised, problem._precision, padded=problem.p == 1)
            self.D, self.atoms = self.bases.U, np.arange(self.bases.U.shape[1])
            penalty = self._reconstructed_penalty(self.bases)
        else:
            order = data.blocks.argsort(kind="stable")
            self.D, self.atoms = data.D, order[(is_used ^ is_projected_out)[order]]
            penalty = self._coefficient_penalty(w[self.atoms], tau[self.atoms], rho[self.atoms])
        self.columns = as_slice(self.atoms)
        self.penalty, self.scales = self._at_unit_cost(penalty)
        self.unclear = self.span.unclear or bool(self.bases and self.bases.unclear)
        self.cache: dict[str, Any] = {}
        self.atoms_cache: dict[str, Any] = {}  # for what does not depend on the weights
        if self.is_implicit:
            self.implicit_columns: Any = self._operator_columns() if self.is_operator else self._sparse_columns()

    def with_weights(self, W: np.ndarray) -> "Model":
        """The same columns and penalty, for a fit with other weights, by row or by entry."""
        other = copy(self)
        other.data = copy(self.data)
        other.data.W = W
        other.span = Span(self.span.atoms, W if W.ndim == 1 else np.ones(len(W)), self.problem._precision)
        other.cache = {}
        return other

    def signals(self, indices: np.ndarray) -> Signals:
        X, W = gather(self.data.X, indices), self.data.W
        span = self.span if W.ndim == 1 else Span(self.span.atoms, gather(W, indices), self.problem._precision)
        remainder = span.remainder(X)
        # A signal that is solved alone may be all rounding error, while its group is not.
        if span.atoms.size and indices.shape[1] == 1:
            for g in np.flatnonzero(X.any(axis=(1, 2)) & ~remainder.any(axis=(1, 2))):
                remainder[g] = self._remainder_within_group(indices[g, 0])
        return Signals(indices, X, span, remainder)

    def _remainder_within_group(self, signal: int) -> np.ndarray | float:
        label = self.data.groups[signal]
        group = np.flatnonzero(self.data.groups == label)
        if len(group) == 1:
            return 0.0
        if (key := f"remainder of group {label}") not in self.cache:
            self.cache[key] = self.signals(group[None]).remainder[0]
        return self.cache[key][np.searchsorted(group, signal)]

    def dense_columns(self, columns: np.ndarray) -> np.ndarray:
        """Some of the model's columns as the rows of an array, without their scales."""
        atoms = self.atoms[columns]
        return self.D[:, atoms].toarray().T if self.is_implicit else self.D.T[as_slice(atoms)]

    def exact_columns(self, columns: np.ndarray) -> DoubleDouble:
        """As `dense_columns`, in double-double, so that a basis lies exactly in the span of the user's atoms."""
        return self.bases.exact().mT[columns] if self.bases else double_double(self.dense_columns(columns))

    def projected(self, columns: np.ndarray) -> np.ndarray:
        """As `dense_columns`, weighted and projected off `span`.

        An unpenalised atom that leaves only round-off gets 0.
        """
        atoms = self.dense_columns(columns)
        projected = self.span.remainder(atoms[None], are_signals=False)[0]
        if self.penalty.unpenalised.size and self.span.atoms.size:
            norms = np.linalg.norm(self.span.weighted(atoms[None])[0], axis=1)
            projected[self.is_rounding(columns, projected, norms)] = 0
        return projected

    def is_rounding(self, columns: np.ndarray, projected: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """Which of these columns are unpenalised and numerically inside the span. `norms` are before projection."""
        noise = _rank.threshold(projected.shape[1], 2, 1, self.problem._precision)
        return np.isin(columns, self.penalty.unpenalised) & (np.linalg.norm(projected, axis=1) <= noise * norms)

    def coordinates(self, columns: np.ndarray) -> np.ndarray:
        """The coordinates of some columns in the basis of `span`, with one row for each column."""
        if self.is_implicit or len(columns) > FEW_ACTIVE * len(self.atoms):
            return self._all_coordinates()[columns]
        return self.dense_columns(columns) @ self.span.weighted(self.span.basis[0])[0].T * self.scales[columns, None]

    @cached
    def _all_coordinates(self) -> np.ndarray:
        return (self.D.T @ self.span.weighted(self.span.basis[0])[0].T)[self.columns] * self.scales[:, None]

    def raw_image(self, Y: np.ndarray) -> np.ndarray:
        """The fit of the model's coefficients, with no weights and no projection."""
        used = used_columns(Y)
        if not self.is_implicit and len(used) <= FEW_ACTIVE * self.D.shape[1]:
            return times(Y[..., used] * self.scales[used], self.dense_columns(used))
        C = np.zeros((*Y.shape[:2], self.D.shape[1]))
        C[..., self.columns] = Y * self.scales
        return (self.D @ C[0].T).T[None] if self.is_implicit else times(C, self.D.T)

    def from_user(self, C: np.ndarray) -> np.ndarray:
        """The model's coefficients, from the coefficients of `data`. Both are groups × signals × columns."""
        with np.errstate(over="ignore", invalid="ignore"):
            return (self.bases.from_user(C) if self.bases else C[..., self.columns]) / self.scales

    def to_user(self, Y: np.ndarray) -> np.ndarray:
        """The inverse of `from_user`. The atoms that are projected out get zeros."""
        if self.bases:
            return self.bases.to_user(Y * self.scales)
        if isinstance(self.columns, slice) and len(self.atoms) == self.data.D.shape[1]:
            return Y * self.scales
        C = np.zeros((*Y.shape[:2], self.data.D.shape[1]))
        C[..., self.columns] = Y * self.scales
        return C

    def carries_offset(self, C: np.ndarray) -> np.ndarray:
        """Under C ≥ 0, which unpenalised atoms make a large part of every signal. C is signals × atoms."""
        is_large = np.zeros(C.shape[1], bool)
        if self.problem.nonnegative:
            atoms = self.atoms[self.penalty.unpenalised]
            norms = np.sqrt(_squared_norms(self.D[:, atoms]))
            sizes = np.linalg.norm(self.data.X, axis=0)[:, None]
            is_large[atoms] = (C[:, atoms] * norms > MIN_REMAINDER * sizes).all(axis=0)
        return is_large

    def _can_project(self, count: int) -> bool:
        copies = 1 if self.data.W.ndim == 1 else np.bincount(self.data.groups).max()
        return bool(count <= MAX_PROJECTED_ATOMS and copies * count * len(self.data.X) <= MAX_PROJECTED_ENTRIES)

    def _span_atoms(self) -> np.ndarray:
        n, parts = len(self.data.X), self.data.parts
        atoms = np.empty((n, 0))
        if self.projected_out.size:
            atoms = (
                self.data.D[:, self.projected_out].toarray() if self.is_implicit else self.data.D[:, self.projected_out]
            )
        return np.hstack([atoms, np.tile(np.eye(parts), (n // parts, 1))]) if self.problem.intercept else atoms

    def _coefficient_penalty(self, w: np.ndarray, tau: np.ndarray, rho: np.ndarray) -> Penalty:
        """The penalty, from each column's terms. For a block of one entry, its norm and its ℓ1 term are merged."""
        parts = self.data.parts
        if self.problem.p == 1:
            w, tau = np.zeros(len(w)), tau + w
        labels = np.where(w > 0, self.data.blocks[self.atoms], -1 - self.atoms // parts)
        is_boundary = np.ones(len(labels) + 1, bool)
        is_boundary[1:-1] = labels[1:] != labels[:-1]
        (starts,) = is_boundary.nonzero()
        firsts, sizes = starts[:-1], starts[1:] - starts[:-1]
        w = w[firsts]
        if np.count_nonzero(tau) and self.parts.max() + 1 == len(self.parts):
            w, tau = w + tau[firsts] * (sizes == parts), tau * (sizes > parts).repeat(sizes)
        return Penalty(sizes, w, tau, rho, self.problem.nonnegative, parts)

    def _reconstructed_penalty(self, bases: Bases) -> Penalty:
        L = None
        if self.problem.p == 1 and bases.labels.size:
            L = np.ascontiguousarray(bases.U.reshape(len(bases.U), len(bases.labels), -1).swapaxes(0, 1))
        nothing = np.zeros(bases.U.shape[1])
        return Penalty(bases.sizes, self.problem.weights[bases.labels], nothing, nothing, L=L)

    def _at_unit_cost(self, penalty: Penalty) -> tuple[Penalty, np.ndarray]:
        """The penalty of the scaled blocks, and the scale of each column."""
        costs = penalty.w + penalty.by_block(np.maximum, penalty.tau) if penalty.has_l1 else penalty.w
        if penalty.has_ridge or penalty.unpenalised.size:
            costs = self._with_ridge_and_unpenalised(penalty, costs)
        scales = penalty.per_column(1 / costs)
        scaled = penalty.w / costs, penalty.tau * scales, penalty.rho * scales * scales
        return Penalty(penalty.sizes, *scaled, penalty.nonnegative, penalty.parts, penalty.L), scales

    def _with_ridge_and_unpenalised(self, penalty: Penalty, costs: np.ndarray) -> np.ndarray:
        """The `costs` by which to scale the blocks, when some have a ridge or no penalty.

        A ridge adds its slope at the point where its value is a typical Ω. An unpenalised atom is scaled to be as long
        as the longest column.
        """
        norms = np.sqrt(penalty.by_block(np.maximum, _squared_norms(self.D)[self.columns])) * np.sqrt(self.data.W.max())
        size = self._typical_size()
        rho, lengths = penalty.rho[penalty.starts[:-1]], size * reciprocal(norms)
        with np.errstate(over="ignore"):
            to_fit = costs * lengths + rho * lengths * lengths  # each block's penalty if it had to fit a signal alone
        Omega = to_fit.min(where=to_fit > 0, initial=size * size / self.problem.lam if self.problem.lam else 1e300)
        costs = costs + np.sqrt(rho) * np.sqrt(Omega)
        longest = (norms * reciprocal(costs)).max() or 1.0
        return np.where(costs > 0, costs, np.where(norms > 0, norms / longest, 1.0))

    def _typical_size(self) -> float:
        """The typical norm of a signal, once it is projected off the span."""
        remainder = self.signals(np.arange(min(len(self.parts), SAMPLED_SIGNALS))[None]).remainder
        return float(np.linalg.norm(remainder, axis=2).max()) or 1.0

    def _operator_columns(self) -> Operator:
        A = self.D if len(self.atoms) == self.D.shape[1] and isinstance(self.columns, slice) else self.D[:, self.atoms]
        return A if (self.scales == 1).all() else A * self.scales

    def _sparse_columns(self) -> sparse.csc_array:
        """The model's columns.

        A column that is nearly inside the span, as with a large mean, is projected explicitly.
        """
        A = self.D if len(self.atoms) == self.D.shape[1] and isinstance(self.columns, slice) else self.D[:, self.atoms]
        if self.span.atoms.size and self.atoms.size:
            columns = SparseDictionary(A, self.span).for_kernel()
            inside = np.vecdot(columns.coordinates[0], columns.coordinates[0])
            (replaced,) = (columns.squared_norms[0] < MIN_REMAINDER**2 * inside).nonzero()
            if replaced.size:
                dense = (self.projected(replaced) * reciprocal(self.span.roots[0])).T
                new = sparse.csc_array(np.ones(dense.shape))  # No column may be empty, even if it is zero.
                new.data = dense.ravel("F")
                order = np.arange(A.shape[1])
                order[replaced] = A.shape[1] + np.arange(len(replaced))
                A = sparse.hstack([A, new], format="csc")[:, order]
        data = A.data if (self.scales == 1).all() else A.data * self.scales.repeat(np.diff(A.indptr))
        index_type = sparse.get_index_dtype(maxval=max(A.nnz, *A.shape))
        return sparse.csc_array((data, *sparse.safely_cast_index_arrays(A, index_type)), A.shape)


def _squared_norms(D: Any) -> np.ndarray:
    if isinstance(D, Operator):
        return np.full(D.shape[1], typical_norm(D) ** 2 if D.size else 0)
    return (D**2).sum(axis=0) if sparse.issparse(D) else np.einsum("nm,nm->m", D, D)


def gather(columns: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """A batch's columns of X or C, as groups × signals × entries."""
    return np.ascontiguousarray(columns.T[signals])
