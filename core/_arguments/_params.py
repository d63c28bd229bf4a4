"""A problem's `params`: named numbers and arrays for a variant and its solver. The built-in models ignore them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from bgsc._arguments._frames import as_numpy
from bgsc._arguments._inputs import read_only
from bgsc._errors import InputError


class Params(Mapping[str, Any]):
    """A read-only mapping. Numbers become Python numbers, and arrays keep their dtype, so indices stay integers."""

    def __init__(self, given: Any = None) -> None:
        if not isinstance(given, Mapping | None):
            raise InputError(f"params must be a dict, such as {{'gamma': 0.3}}, not {type(given).__name__}.")
        self._values = {_name(name): _value(name, value) for name, value in (given or {}).items()}
        if len({name.lower() for name in self._values}) < len(self._values):
            raise InputError(
                "Two names in params differ only in their case, and would clash as file names. Rename one."
            )

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Mapping) and self.keys() == other.keys()
        return is_alike and all(np.array_equal(value, other[name], equal_nan=True) for name, value in self.items())  # type: ignore[index]

    def __repr__(self) -> str:
        return repr(self._values)


def _name(name: Any) -> str:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier() and name[0].isalpha()):
        raise InputError(f"A name in params must be a letter and then letters, digits or underscores, not {name!r}.")
    return name


def _value(name: str, value: Any) -> Any:
    if sparse.issparse(value) or np.ma.is_masked(value):
        raise InputError(f"params[{name!r}] is sparse or masked. Give a plain array, such as a graph's list of edges.")
    array = as_numpy(f"params[{name!r}]", value)
    if array.dtype.kind not in "biufc":
        raise InputError(f"params[{name!r}] must be a number or an array of numbers, not {array.dtype.name} values.")
    return read_only(array.copy()) if array.ndim else array.item()
