"""Match values to blocks by their labels, and warn where labelled data are matched by position."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bgsc._arguments._frames import is_pandas
from bgsc._arguments._partition import Partition
from bgsc._display._wording import listed
from bgsc._errors import InputError
from bgsc._fields import FIELDS, Axis


class Series(NamedTuple):
    """Values beside an index, which may be the blocks' labels or only number them. A file's may be any names."""

    keys: list
    values: list
    is_from_file: bool = False


def by_block(name: str, value: Any, blocks: Partition) -> Any:
    """A dict or a series as a list in the order of the sorted labels. Anything else is in that order already."""
    if value is None:
        return None
    if (mapping := _as_mapping(name, value, blocks)) is not None:
        return _looked_up(name, mapping, blocks.labels.tolist())
    if (series := _as_series(value)) is None:
        _warn_by_position(name, value, blocks, _is_out_of_order(blocks))
        return value
    _warn_by_position(name, series.values, blocks, _is_out_of_order(blocks) or _should_match(series.keys, blocks))
    return series.values


def mappings(blocks: Partition, **arguments: Any) -> dict[str, dict]:
    """A copy of each argument that was given by label."""
    found = {name: _as_mapping(name, value, blocks) for name, value in arguments.items() if value is not None}
    return {name: dict(mapping) for name, mapping in found.items() if mapping is not None}


def _as_mapping(name: str, value: Any, blocks: Partition) -> Mapping | None:
    """The values by label, if they were given so: with all the labels, or with an index that should have had them."""
    if isinstance(value, Mapping):
        return value
    if (series := _as_series(value)) is None:
        return None
    labels = blocks.labels.tolist()
    spelled = {str(label): label for label in labels}
    keys = [spelled.get(str(key), key) for key in series.keys]
    is_same_kind = not series.is_from_file and isinstance(keys[0], str) == isinstance(labels[0], str)
    is_mismatched = _should_match(keys, blocks) and (is_same_kind or not set(keys).isdisjoint(labels))
    if not (set(keys) >= set(labels) or is_mismatched):
        return None
    if len(set(keys)) < len(keys):
        raise InputError(f"{name} has a label more than once in its index. Give one entry for each block.")
    return dict(zip(keys, series.values, strict=True))


def _as_series(value: Any) -> Series | None:
    if not is_pandas(value):
        return value if isinstance(value, Series) else None
    if value.ndim == 2 and 1 in value.shape:
        value = value.iloc[:, 0] if value.shape[1] == 1 else value.iloc[0]
    if value.ndim != 1 or value.empty:
        return None
    index = value.index.get_level_values(0) if value.index.nlevels == 1 else value.index
    return Series(index.tolist(), value.tolist())


def _should_match(keys: list, blocks: Partition) -> bool:
    """Whether an index does more than count, and the blocks have names or it has numbers."""
    is_counting = keys in (list(range(len(keys))), list(range(1, len(keys) + 1)))
    is_numbered = blocks.labels.tolist() == list(range(len(blocks.labels)))
    return not is_counting and blocks.stated_order is not None and not (is_numbered and isinstance(keys[0], str))


def _looked_up(name: str, values: Mapping, labels: list) -> list:
    if missing := [label for label in labels if label not in values]:
        raise InputError(
            f"{name} has no entry for the block {missing[0]!r}. It has {listed(list(map(repr, values)))}. Give one for "
            "each block, or a plain list in the order of the sorted labels."
        )
    return [values[label] for label in labels]


def _is_out_of_order(blocks: Partition) -> bool:
    if blocks.stated_order is None or blocks.stated_order is blocks.labels:
        return False
    labels = blocks.labels.tolist()
    in_use = set(labels)
    return [label for label in blocks.stated_order if label in in_use] != labels


def _warn_by_position(name: str, value: Any, blocks: Partition, is_doubtful: bool) -> None:
    values = np.ravel(np.asarray(value, dtype=object)).tolist() if is_doubtful else []
    if len(values) == len(blocks.labels) and any(entry != values[0] for entry in values):
        pairs = listed([f"{label!r}: {entry}" for label, entry in zip(blocks.labels.tolist(), values, strict=True)])
        warnings.warn(
            f"{name} is matched by position to the sorted labels, as {{{pairs}}}. Give a dict from label to value, "
            "or in a file put each label beside its value.",
            stacklevel=4,
        )


def warn_if_frames_differ(arguments: Mapping[str, Any], names: Mapping[str, str] | None = None) -> None:
    """Compare the pandas arguments of a problem along each axis. `names` are theirs, if the caller knows others."""
    if "pandas" not in sys.modules:
        return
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
