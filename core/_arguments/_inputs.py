"""Turn arguments into numbers and arrays, or say by name what is wrong with them."""

import math
from typing import Any, Literal

import numpy as np

from bgsc._arguments._frames import as_numpy
from bgsc._arguments._operators import checked_operator, is_operator
from bgsc._errors import InputError
from bgsc._system._memory import require_memory

# Products of four such magnitudes, as in ‖DᵀX‖², neither overflow nor underflow a float64.
SMALLEST = 1e-60
LARGEST = 1e60

Order = Literal["C", "K"]


def real_array(name: str, value: Any, *, copy: bool = True) -> np.ndarray:
    """`value` as a float64 array in C order. It may hold NaN or infinity."""
    return numeric_array(name, value, copy=copy, allow_complex=False)


def numeric_array(name: str, value: Any, *, copy: bool = True, allow_complex: bool, order: Order = "C") -> np.ndarray:
    """`value` as a float64 or complex128 array. The order "K" keeps its layout, which saves transposing it."""
    if is_operator(value):
        value = checked_operator(name, value)
    if hasattr(type(value), "toarray"):
        value = value.toarray()
    array = as_numpy(name, value)
    if array.dtype.kind == "c" and not allow_complex:
        raise InputError(f"{name} holds complex numbers, but must be real.")
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name} values.")
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {array.shape}.")
    dtype = np.dtype(np.complex128 if array.dtype.kind == "c" else np.float64)
    if copy or array.dtype != dtype:
        require_memory(array.size * dtype.itemsize, f"A copy of {name} in double precision")
    return array.astype(dtype, order=order, copy=copy)


def read_only(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array


def require_finite(name: str, array: np.ndarray, remedy: str = "") -> None:
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise InputError(
            f"{name} holds NaN or infinity, first at index {place}. Every entry must be finite, and not masked.{remedy}"
        )


def columns(
    name: str,
    value: Any,
    ndims: tuple[int, ...] = (2,),
    *,
    allow_complex: bool = False,
    remedy: str = "",
    order: Order = "C",
) -> np.ndarray:
    """A read-only copy, in double precision, of a finite array whose columns are zero or of a workable size."""
    array = numeric_array(name, value, allow_complex=allow_complex, order=order)
    if array.ndim not in ndims:
        raise InputError(f"{name} must be {' or '.join(f'{n}-D' for n in ndims)}, but its shape is {array.shape}.")
    matrix = array.reshape(len(array), -1)
    squares = np.einsum("ij,ij->j", matrix, matrix.conj()).real  # It overflows without a warning.
    if not SMALLEST**2 <= squares[squares.argmin()] <= squares[squares.argmax()] <= LARGEST**2:
        if not np.isfinite(squares).all():
            require_finite(name, array, remedy)
        is_zero = squares == 0
        is_zero[is_zero] = ~matrix[:, is_zero].any(axis=0)  # The others underflowed.
        require_workable(name, np.sqrt(squares), is_zero)
    return read_only(array)


def require_workable(name: str, norms: np.ndarray, is_zero: np.ndarray) -> None:
    out_of_range = np.flatnonzero(~((norms >= SMALLEST) & (norms <= LARGEST) | is_zero))
    if out_of_range.size:
        raise InputError(
            f"Column {out_of_range[0]} of {name} has a norm outside {SMALLEST:g} to {LARGEST:g}. "
            "Rescale it, or set it to zero."
        )


def coefficients(name: str, value: Any, D: Any, X: np.ndarray) -> np.ndarray:
    """Finite coefficients of X over D, as a matrix with one column per signal. They are complex if D or X is."""
    is_complex = np.iscomplexobj(D) or np.iscomplexobj(X)
    return shaped(name, value, (D.shape[1], *X.shape[1:]), "one row per atom and one column per signal", is_complex)


def intercepts(value: Any, X: np.ndarray, is_complex: bool) -> np.ndarray:
    """One intercept per signal of X, from an array of them or from a single number."""
    count = X.size // len(X)
    value = np.full(count, value) if np.ndim(value) == 0 else value
    return shaped("intercept", value, (count,), "one for each signal", is_complex)[:, 0]


def shaped(name: str, value: Any, shape: tuple[int, ...], meaning: str, is_complex: bool = False) -> np.ndarray:
    """A finite array of the given shape and kind, as a matrix. A vector and a single column are the same thing."""
    array = numeric_array(name, value, copy=False, allow_complex=is_complex)
    if is_complex:
        array = array.astype(np.complex128, copy=False)
    if (*array.shape, 1)[:2] != (*shape, 1)[:2] or array.ndim not in (1, 2):
        hint = " It looks transposed." if array.shape[::-1] == (*shape, 1)[:2] else ""
        raise InputError(f"{name} must have shape {shape}, {meaning}, but has {array.shape}.{hint}")
    require_finite(name, array)
    return array.reshape(len(array), -1)


def number(name: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "iuf" or math.isnan(array.item()):
        raise InputError(f"{name} must be one real number, not {value!r}.")
    return float(array.item())


def amount(name: str, value: Any, *, zero: bool = False) -> float:
    """A finite number that is positive, or zero if that is allowed."""
    size = number(name, value)
    if not (0 < size < np.inf or (zero and size == 0)):
        raise InputError(f"{name} must be finite and {'not negative' if zero else 'positive'}, not {size:g}.")
    return size


def count(name: str, value: Any, least: int = 1) -> int:
    amount = number(name, value)
    if not amount.is_integer() or amount < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(amount)


def tolerance(value: Any) -> float:
    tol = number("tol", value)
    if not 0 < tol < 1:
        raise InputError(f"tol is a relative duality gap, so it must lie between 0 and 1, not {tol:g}.")
    return tol


def exponent(value: Any) -> float:
    p = number("p", value)
    if p < 1:
        raise InputError(f"p must be at least 1, not {p:g}: below 1 the penalty is not convex.")
    return p


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def block_weights(value: Any, n_blocks: int) -> np.ndarray:
    if value is None:
        return read_only(np.ones(n_blocks))
    weights = np.atleast_1d(real_array("weights", value).squeeze())
    if weights.shape != (n_blocks,):
        raise InputError(f"weights must have one entry for each of the {n_blocks} blocks, not shape {weights.shape}.")
    if not (weights >= 0).all():
        raise InputError("weights must not be negative or NaN. Use 0 for an unpenalised block, and inf to exclude one.")
    if not ((weights == 0) | np.isinf(weights) | ((weights >= SMALLEST) & (weights <= LARGEST))).all():
        raise InputError(f"weights must be 0, inf, or between {SMALLEST:g} and {LARGEST:g}.")
    return read_only(weights)
