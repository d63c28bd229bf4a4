"""Partitions of atoms into blocks and of signals into groups, held as one number 0, 1, … per column."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from bgsc._arguments._frames import categories_of
from bgsc._arguments._inputs import count, read_only
from bgsc._errors import InputError


class Partition(NamedTuple):
    """A partition of columns into parts (blocks or groups), with the user's label for each part.

    Attributes:
        parts: For each column, the index of its part in `labels`.
        labels: The distinct labels, sorted. They are 0, 1, … if none were given.
        stated_order: The labels in the order of their categories or keys, or else sorted. None if none were given.
    """

    parts: np.ndarray
    labels: np.ndarray
    stated_order: Collection | None = None


def partition(name: str, value: Any, length: int, unit: str) -> np.ndarray:
    """The read-only part 0, 1, … of each of `length` columns."""
    return labelled_partition(name, value, length, unit).parts


def labelled_partition(name: str, value: Any, length: int, unit: str) -> Partition:
    """From a part size, from one label per column, or from each part's indices, as a list or by label."""
    if isinstance(value, Mapping):
        by_key = _from_indices(name, list(value.values()), length, unit)
        keys = np.fromiter(value, dtype=object)
        return _from_labels(name, keys[by_key.parts], unit)._replace(stated_order=keys)
    try:
        given = np.asarray(value)
    except ValueError:  # lists of different lengths
        return _from_indices(name, value, length, unit)
    if given.ndim == 0 and given.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a size, or a list with one label per {unit}, not {value!r}.")
    if given.ndim == 0:
        return _from_size(name, count(name, value), length, unit)
    if given.size == length == max(given.shape):
        return _from_labels(name, value, unit)
    if given.size and _may_be_indices(given):
        return _from_indices(name, given, length, unit)
    raise InputError(f"{name} must have one label for each of the {length} {unit}s, not shape {given.shape}.")


def _may_be_indices(given: np.ndarray) -> bool:
    if given.ndim == 1:
        return isinstance(given[0], list | set | range | np.ndarray)
    return given.ndim == 2 and min(given.shape) > 1 and given.dtype.kind in "iu"


def _from_size(name: str, size: int, length: int, unit: str) -> Partition:
    if length % size:
        raise InputError(
            f"{name}={size} does not divide the {length} {unit}s. Give a size that does, or one label per {unit}."
        )
    return Partition(read_only(np.arange(length) // size), read_only(np.arange(length // size)))


def _from_labels(name: str, value: Any, unit: str) -> Partition:
    given = np.asarray(value).ravel()
    # Among text, NumPy has made a NaN into the word "nan".
    originals = np.asarray(value, dtype=object).ravel() if given.dtype.kind in "SU" else given
    is_missing = list(map(_is_missing, originals)) if originals.dtype == object else originals != originals
    if np.any(is_missing) or np.ma.is_masked(value):
        raise InputError(f"{name} holds NaN or another missing value. Every {unit} needs a label.")
    try:
        labels, parts = np.unique(given, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a size, or one label per {unit}, all of one sortable type.") from error
    if labels.dtype == object and {type(label) for label in labels} in ({str}, {int}):
        labels = np.array(labels.tolist())
    return Partition(read_only(parts), read_only(labels), categories_of(value) or labels)


def _is_missing(label: Any) -> bool:
    """None, NaN and NaT, and pandas' NA, which compares as itself."""
    is_same = label == label
    return label is None or not isinstance(is_same, bool | np.bool_) or not is_same


def _from_indices(name: str, lists: Any, length: int, unit: str) -> Partition:
    """Part i has the columns in list i."""
    members = [np.array(list(indices)) if isinstance(indices, Collection) else np.empty(0) for indices in lists]
    if not members or not all(indices.ndim == 1 and indices.size and indices.dtype.kind in "iu" for indices in members):
        raise InputError(
            f"{name} must be a size, a list with one label per {unit}, or lists of whole indices, none of them empty. "
            f"Those lists may be the values of a dict. They hold the {unit}s' positions, and not their names."
        )
    indices = np.concatenate(members).astype(int)
    for_labels = f"If you meant labels, give one for each of the {length} {unit}s, in one row."
    if (is_outside := (indices < 0) | (indices >= length)).any():
        raise InputError(
            f"{name} was read as lists of {unit}s. It lists {unit} {indices[is_outside][0]}, but they count from 0 to "
            f"{length - 1}. {for_labels}"
        )
    uses = np.bincount(indices, minlength=length)
    if uses.max() > 1:
        raise InputError(
            f"{name} lists {unit} {uses.argmax()} more than once, but {name} may not overlap. For overlaps, write "
            f"a model and pass it as variant=. {for_labels}"
        )
    if uses.min() == 0:
        raise InputError(f"{name} leaves out {unit} {uses.argmin()}. Every {unit} must be in one of the lists.")
    parts = np.empty(length, dtype=int)
    parts[indices] = np.repeat(np.arange(len(members)), [len(part) for part in members])
    return Partition(read_only(parts), read_only(np.arange(len(members))))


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
