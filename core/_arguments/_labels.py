"""Match values to blocks by their labels, and refuse labelled data that could be matched in two ways."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bgsc._arguments._frames import as_numpy, labels_of
from bgsc._arguments._partition import Partition
from bgsc._display._wording import listed
from bgsc._errors import InputError
from bgsc._fields import FIELDS


class Series(NamedTuple):
    """Values with an index, as in a pandas Series. The index may hold the blocks' labels, or just row numbers."""

    keys: list
    values: list


def by_block(name: str, value: Any, blocks: Partition) -> Any:
    """A dict or a series as a list in the order of the sorted labels. Anything else is in that order already."""
    if value is None:
        return None
    if name == "weights" and isinstance(value, str) and value == "sqrt":
        return np.sqrt(np.bincount(blocks.parts))
    labels = blocks.labels.tolist()
    if (mapping := _as_mapping(name, value, blocks)) is not None:
        if missing := [label for label in labels if label not in mapping]:
            raise InputError(
                f"{name} must list every block, but lacks {listed(list(map(repr, missing)))}. You gave only "
                f"{listed(list(map(repr, mapping)))}. Add the others, or give a list in the order of the sorted labels."
            )
        return [mapping[label] for label in labels]
    values = value.values if isinstance(value, Series) else value
    if _is_out_of_order(blocks) and len(np.unique(as_numpy(name, values))) > 1:
        raise InputError(
            f"The order of {name} is ambiguous: it may follow the blocks' categories or keys, or their sorted labels "
            f"({listed(list(map(repr, labels)))}). Give a dict from label to value."
        )
    return values


def mappings(blocks: Partition, **arguments: Any) -> dict[str, dict]:
    """A copy of each argument that was given by label."""
    found = {name: _as_mapping(name, value, blocks) for name, value in arguments.items() if value is not None}
    return {name: dict(mapping) for name, mapping in found.items() if mapping is not None}


def _as_mapping(name: str, value: Any, blocks: Partition) -> Mapping | None:
    """A mapping from label to value, or None if the values are to be matched to the blocks by position."""
    if isinstance(value, Mapping):
        return value
    if not isinstance(value, Series):
        (index,) = labels_of(value, n_axes=1)
        if not index or (array := as_numpy(name, value)).size != len(index):
            return None
        value = Series(index, array.ravel().tolist())
    labels = blocks.labels.tolist()
    spelled = {str(label): label for label in labels}
    keys = [spelled.get(str(key), key) for key in value.keys]
    is_order_moot = len(keys) == len(labels) and len(set(value.values)) == 1
    if not (set(keys) >= set(labels) or (_should_match(keys, blocks) and not is_order_moot)):
        return None
    if len(set(keys)) < len(keys):
        raise InputError(f"{name} has a label more than once in its index. Give one entry for each block.")
    return dict(zip(keys, value.values, strict=True))


def _should_match(keys: list, blocks: Partition) -> bool:
    """Whether an index must be read as the blocks' labels. An index 0, 1, … or 1, 2, … is just row numbers."""
    is_counting = keys in (list(range(len(keys))), list(range(1, len(keys) + 1)))
    is_numbered = blocks.labels.tolist() == list(range(len(blocks.labels)))
    return not is_counting and blocks.stated_order is not None and not (is_numbered and isinstance(keys[0], str))


def _is_out_of_order(blocks: Partition) -> bool:
    if blocks.stated_order is None or blocks.stated_order is blocks.labels:
        return False
    labels = blocks.labels.tolist()
    in_use = set(labels)
    return [label for label in blocks.stated_order if label in in_use] != labels


def require_frames_alike(arguments: Mapping[str, Any], names: Mapping[str, str] | None = None) -> None:
    """Check that labelled arguments agree in order along each axis. `names` renames them for the message."""
    indices: dict[str, dict[str, list | None]] = {}
    for field in FIELDS:
        if field.axes and field.axes != ("blocks",) and field.name in arguments:
            for axis, index in zip(field.axes, labels_of(arguments[field.name], len(field.axes)), strict=True):
                indices.setdefault(axis, {})[(names or {}).get(field.name, field.name)] = index
    for along, own in indices.items():
        require_one_order((names or {}).get(along, along), own)


def require_one_order(axis: str, indices: Mapping[str, list | None]) -> None:
    """Refuse two arguments whose labels are the same, or partly the same text, but in different orders."""
    labelled = [(name, index) for name, index in indices.items() if index]
    for place, (first, order) in enumerate(labelled):
        for second, index in labelled[place + 1 :]:
            if index == order or len(index) != len(order):
                continue
            shared = set(index) & set(order)
            may_match = shared == set(index) == set(order) or isinstance(index[0], str)
            if may_match and [key for key in index if key in shared] != [key for key in order if key in shared]:
                raise InputError(
                    f"{first} and {second} label their {axis} alike, but in different orders. To match them by label, "
                    "put them in one order, as pandas' reindex does. To match them by position, drop the labels."
                )
