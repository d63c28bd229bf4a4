"""Partitions of atoms into blocks and of signals into groups, held as one label 0, 1, … per column."""

from typing import Any

import numpy as np

from bgsc._errors import InputError
from bgsc._inputs import count, read_only


def partition(name: str, value: Any, length: int, unit: str) -> np.ndarray:
    """Read-only labels for `length` columns, from a part size or from any sortable labels."""
    try:
        given = np.asarray(value)
        if given.ndim:
            distinct, labels = np.unique(given.ravel(), return_inverse=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a size, or one label per {unit}, all of one sortable type.") from error
    if given.ndim == 0:
        size = count(name, value)
        if length % size:
            raise InputError(
                f"{name}={size} does not divide the {length} {unit}s. Give a size that does, or one label per {unit}."
            )
        labels = np.arange(length) // size
    elif given.size != length or max(given.shape) != length:
        raise InputError(f"{name} must have one label for each of the {length} {unit}s, not shape {given.shape}.")
    elif (distinct != distinct).any():
        raise InputError(f"{name} holds NaN. Every {unit} needs a label.")
    return read_only(labels)


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The column indices of each part, in the order of the labels."""
    order = np.argsort(labels, kind="stable")
    ends = np.cumsum(np.bincount(labels))
    return np.split(order, ends[:-1])


def members_by_size(labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size of part: the labels of the parts of that size, and their column indices, one row per part."""
    order = labels.argsort(kind="stable")
    sizes = np.bincount(labels)
    if sizes.max() * len(sizes) == len(labels):  # All have one size, as they mostly do.
        return [(np.arange(len(sizes)), order.reshape(len(sizes), -1))]
    starts = np.cumsum(sizes) - sizes
    parts_by_size = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    return [(parts, order[starts[parts, None] + np.arange(sizes[parts[0]])]) for parts in parts_by_size]
