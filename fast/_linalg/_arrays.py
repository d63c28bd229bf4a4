"""Small operations on arrays, most of them groups × signals × columns."""

import math

import numpy as np


def times(Z: np.ndarray, M: np.ndarray) -> np.ndarray:
    """ZM for all groups in one matrix product."""
    return (Z.reshape(math.prod(Z.shape[:-1]), Z.shape[-1]) @ M).reshape(*Z.shape[:-1], M.shape[1])


def blockwise(Z: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Split the last axis of Z evenly among a stack of matrices, and multiply each part by its own."""
    count, rows, columns = matrices.shape
    out = np.empty((*Z.shape[:-1], count * columns))
    np.matmul(Z.reshape(-1, count, rows).swapaxes(0, 1), matrices, out=out.reshape(-1, count, columns).swapaxes(0, 1))
    return out


def inner(Y: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """⟨Y, Z⟩ for each group."""
    products = np.vecdot(Y, Z)
    return products[..., 0] if products.shape[-1] == 1 else products.sum(axis=-1)


def frobenius(Z: np.ndarray) -> np.ndarray:
    """‖Z‖ for each group."""
    return np.sqrt(inner(Z, Z))


def per_group(values: np.ndarray) -> np.ndarray:
    """One value per group, shaped to multiply groups × signals × columns."""
    return values[..., None, None]


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1/values, with zero for zero."""
    return np.divide(1, values, out=np.zeros(np.shape(values)), where=values != 0)


def used_columns(C: np.ndarray) -> np.ndarray:
    """Those that are not zero in every signal of every group."""
    return np.flatnonzero(C.any(axis=(0, 1)))


def as_slice(indices: np.ndarray) -> np.ndarray | slice:
    """The indices as a slice if they are consecutive, which spares NumPy a slow gather."""
    is_run = len(indices) and indices[-1] - indices[0] == len(indices) - 1 and (indices[1:] > indices[:-1]).all()
    return slice(indices[0], indices[-1] + 1) if is_run else indices
