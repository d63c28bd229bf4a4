"""Match values to blocks by their labels, and warn where labelled data are matched by position."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bgsc._errors import InputError
from bgsc._fields import FIELDS, Axis
from bgsc._frames import is_pandas
from bgsc._partition import Partition
from bgsc._wording import listed


class Series(NamedTuple):
    """Values beside an index, which may be the blocks' labels or only number them."""

    keys: list
    values: list


def by_block(name: str, value: Any, blocks: Partition) -> Any:
    """A dict or a series as a list in the order of the sorted labels. Anything else is in that order already."""
    if value is None:
        return None
    labels = blocks.labels.tolist()
    if isinstance(value, Mapping):
        return _looked_up(name, value, labels)
    if is_pandas(value) and value.size > 1 and (series := value.squeeze()).ndim == 1:
        value = Series(series.index.tolist(), series.tolist())
    if isinstance(value, Series):
        if _is_by_label(value.keys, blocks):
            if len(set(value.keys)) < len(value.keys):
                raise InputError(f"{name} has a label more than once in its index. Give one entry for each block.")
            return _looked_up(name, dict(zip(value.keys, value.values, strict=True)), labels)
        value = value.values
    _warn_if_out_of_order(name, value, blocks)
    return value


def _is_by_label(keys: list, blocks: Partition) -> bool:
    """Whether an index has all the labels, or else is of their kind and does more than count the entries."""
    labels = blocks.labels.tolist()
    if set(keys) >= set(labels):
        return True
    is_counting = keys in (list(range(len(keys))), list(range(1, len(keys) + 1)))
    is_same_kind = isinstance(keys[0], str) == isinstance(labels[0], str)
    return blocks.stated_order is not None and is_same_kind and not is_counting


def _looked_up(name: str, values: Mapping, labels: list) -> list:
    if missing := [label for label in labels if label not in values]:
        raise InputError(
            f"{name} has no entry for the block {missing[0]!r}. It has {listed(list(map(repr, values)))}. Give one for "
            "each block, or a plain list in the order of the sorted labels."
        )
    return [values[label] for label in labels]


def _warn_if_out_of_order(name: str, value: Any, blocks: Partition) -> None:
    if blocks.stated_order is None or blocks.stated_order is blocks.labels:
        return
    labels = blocks.labels.tolist()
    in_use = set(labels)
    values = np.ravel(np.asarray(value, dtype=object)).tolist()
    is_sorted = [label for label in blocks.stated_order if label in in_use] == labels
    if not is_sorted and len(values) == len(labels) and any(entry != values[0] for entry in values):
        pairs = listed([f"{label!r}: {entry}" for label, entry in zip(labels, values, strict=True)])
        warnings.warn(
            f"{name} is matched to the sorted labels, as {{{pairs}}}, and not to the order in which blocks has them. "
            "Give a dict from label to value.",
            stacklevel=4,
        )


def warn_if_frames_differ(arguments: Mapping[str, Any], names: Mapping[str, str] | None = None) -> None:
    """Compare the pandas arguments of a problem along each axis. `names` are theirs, if the caller knows others."""
    indices: dict[Axis, dict[str, list]] = {}
    for field in FIELDS:
        if is_pandas(arguments.get(field.name)):
            for axis, index in zip(field.axes, arguments[field.name].axes, strict=False):
                indices.setdefault(axis, {})[(names or {}).get(field.name, field.name)] = index.tolist()
    for axis in indices.keys() - {"blocks"}:
        warn_if_reordered(axis, indices[axis], stacklevel=4)


def warn_if_reordered(axis: str, indices: Mapping[str, list], stacklevel: int = 2) -> None:
    """Where two arguments have the same labels in different orders."""
    (first, order), *others = indices.items()
    for name, index in others:
        if index != order and len(index) == len(order) and set(index) == set(order):
            warnings.warn(
                f"{first} and {name} label their {axis} alike, but in different orders. They are matched by position, "
                "and not by label. Put them in one order, as pandas' reindex does.",
                stacklevel=stacklevel,
            )
