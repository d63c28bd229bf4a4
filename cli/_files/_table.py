"""An array as it was read, and the limit on its size."""

import math
from typing import Any, NamedTuple

from bgsc import InputError
from bgsc._system._memory import require_memory

MAX_ENTRIES = 2**28  # 2 GiB as float64


class Table(NamedTuple):
    """An array, which may be sparse, with what a text file had above it and on its left."""

    array: Any
    header: list[str] | None = None
    row_names: list[str] | None = None


def require_small(shape: tuple[int, ...], entry_bytes: int = 1) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(f"its shape is {shape}, past the limit of {MAX_ENTRIES:,} entries. Split it into parts.")
    require_memory(math.prod(shape) * entry_bytes, f"Reading an array of shape {shape}")


def checked_sparse(array: Any) -> Any:
    """SciPy's compiled code trusts the indices of a sparse array, and allocates by the length of its sides."""
    if max(array.shape) > MAX_ENTRIES:
        raise InputError(f"its shape is {array.shape}, past the limit of {MAX_ENTRIES:,} rows or columns.")
    if hasattr(array, "check_format"):
        array.check_format(full_check=True)
    return array
