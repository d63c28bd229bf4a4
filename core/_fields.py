"""The one table of a problem's fields. Whatever copies, stores, sends or cuts a problem goes through it."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np

from bgsc._errors import InputError

Axis = Literal["rows", "atoms", "signals", "blocks"]


class Field(NamedTuple):
    """An argument of `Problem`, and the attribute of the same name.

    Attributes:
        kind: "labels" are a size, or one label for each place along the axis.
        axes: What an array has one entry for, along each of its dimensions.
        neutral: The value at which a program that does not know the field is still right. None if it is left out.
    """

    name: str
    kind: Literal["array", "labels", "number", "flag"]
    axes: tuple[Axis, ...] = ()
    neutral: Any = None


FIELDS = (
    Field("D", "array", ("rows", "atoms")),
    Field("X", "array", ("rows", "signals")),
    Field("blocks", "labels", ("atoms",)),
    Field("groups", "labels", ("signals",), neutral=0),
    Field("lam", "number"),
    Field("max_residual", "number"),
    Field("p", "number", neutral=2),
    Field("reconstructed", "flag", neutral=False),
    Field("weights", "array", ("blocks",), neutral=1),
)


def require_known(problem: Any, known: Collection[str], route: str, remedy: str) -> None:
    """Refuse a problem that uses a field which a route does not list, so that no route can drop a term silently."""
    for field in FIELDS:
        if field.name not in known and np.any(getattr(problem, field.name) != field.neutral):
            raise InputError(f"{route} does not take {field.name}. {remedy}")
