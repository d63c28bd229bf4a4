"""Validate what goes beyond the paper's problem: complex and sparse data, missing entries, and the further terms."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bgsc._arguments import _inputs
from bgsc._arguments._frames import as_sparse
from bgsc._arguments._inputs import LARGEST, SMALLEST
from bgsc._arguments._operators import checked_operator, is_operator
from bgsc._arguments._precision import precision_of
from bgsc._errors import InputError
from bgsc._operator import Operator
from bgsc._system._memory import require_memory

MAX_DENSE_ENTRIES = 2**30  # of a sparse D that is read as an array: 8 GiB


class Dictionary(NamedTuple):
    """A read-only copy of D in double precision, in the layout that it came in, and the epsilon that it came with."""

    atoms: Any  # an array, a `csc_array` or an `Operator`
    precision: float


def dictionary(value: Any) -> Dictionary:
    """Validate D. A `Dictionary` has been validated already, so it is shared and not copied."""
    if isinstance(value, Dictionary):
        return value
    if is_operator(value) or isinstance(value, Operator):
        D = value if isinstance(value, Operator) else checked_operator("D", value)
        return Dictionary(D, max(D.epsilon, precision_of(value)))
    if sparse.issparse(value):
        return Dictionary(_sparse_dictionary(value), precision_of(value))
    return Dictionary(_inputs.columns("D", value, allow_complex=True, order="K"), precision_of(value))


def _sparse_dictionary(value: Any) -> sparse.csc_array:
    """A read-only CSC copy of D, with sorted indices and no repeated or zero entries."""
    if value.ndim != 2 or 0 in value.shape:
        raise InputError(f"D must be 2-D and not empty, but its shape is {value.shape}.")
    D = as_sparse(value).astype(np.complex128 if value.dtype.kind == "c" else np.float64, copy=False)
    D.eliminate_zeros()
    atoms = np.repeat(np.arange(D.shape[1]), np.diff(D.indptr))
    if not np.isfinite(D.data).all():
        first = np.argmin(np.isfinite(D.data))
        place = (int(D.indices[first]), int(atoms[first]))
        raise InputError(f"D holds NaN or infinity, first at index {place}. Every entry must be finite.")
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.bincount(atoms, np.abs(D.data) ** 2, D.shape[1]))
    _inputs.require_workable("D", norms, is_zero=np.diff(D.indptr) == 0)
    for array in (D.data, D.indices, D.indptr):
        array.flags.writeable = False
    return D


def as_array(D: Any) -> np.ndarray:
    """D as a read-only array in C order."""
    if isinstance(D, Operator):
        return _inputs.columns("D", D, allow_complex=True)
    if not sparse.issparse(D):
        return D if D.flags.c_contiguous else _inputs.read_only(np.ascontiguousarray(D))
    if D.shape[0] * D.shape[1] > MAX_DENSE_ENTRIES:
        raise InputError(
            f"D is sparse, and as an array it would have {D.shape[0] * D.shape[1]:,} entries, where the limit is "
            f"{MAX_DENSE_ENTRIES:,}. Use fast.solve and certify, which keep D sparse."
        )
    require_memory(D.dtype.itemsize * D.shape[0] * D.shape[1], f"As an array, the sparse D of shape {D.shape}")
    return _inputs.read_only(D.toarray(order="C"))


def signals(X: Any, fit_weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """X with 0 for each NaN, the weights of the fit, and where the NaNs were, if anywhere."""
    if fit_weights is None:
        X = _inputs.columns("X", X, (1, 2), allow_complex=True, remedy=" For a missing entry, set fit_weights to 0.")
        return X, _inputs.read_only(np.ones(len(X))), None
    X = _inputs.numeric_array("X", X, allow_complex=True)
    W = _fit_weights(fit_weights, X.shape)
    is_missing = np.broadcast_to((W == 0).T, X.T.shape).T
    is_nan = np.isnan(X)
    if (is_nan & ~is_missing).any():
        place = tuple(np.argwhere(is_nan & ~is_missing)[0].tolist())
        raise InputError(f"X holds NaN at index {place}, where fit_weights is not 0. Set that weight to 0.")
    if (is_empty := np.atleast_1d(is_missing.all(axis=0))).any():
        raise InputError(f"Signal {is_empty.argmax()} of X has no entry left: all of its fit_weights are 0.")
    X[is_nan] = 0
    return _inputs.columns("X", X, (1, 2), allow_complex=True), W, is_nan if is_nan.any() else None


def _fit_weights(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    W = _inputs.real_array("fit_weights", value)
    if W.shape != shape and W.shape == (*shape[:1], 1):
        W = W[:, 0]
    if not shape or W.shape not in (shape, shape[:1]):
        raise InputError(f"fit_weights must have one entry per row of X, or its shape {shape}, but has {W.shape}.")
    return _amounts("fit_weights", W)


def one_or_each(name: str, value: Any, count: int, unit: str) -> np.ndarray:
    """One non-negative value per atom or block, from a single number or from an array of them."""
    if value is None:
        return _inputs.read_only(np.zeros(count))
    values = _inputs.real_array(name, value).squeeze()
    if values.shape not in ((), (count,)):
        raise InputError(
            f"{name} must be one number, or one for each of the {count} {unit}s, not shape {values.shape}."
        )
    return _amounts(name, np.full(count, values))


def _amounts(name: str, values: np.ndarray) -> np.ndarray:
    if not ((values >= 0) & (values < np.inf)).all():
        raise InputError(f"{name} must not be negative, NaN or infinite.")
    if not ((values == 0) | ((values >= SMALLEST) & (values <= LARGEST))).all():
        raise InputError(f"{name} must be 0, or between {SMALLEST:g} and {LARGEST:g}.")
    return _inputs.read_only(values)
