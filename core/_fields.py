"""The one table of a problem's fields. Whatever copies, stores, sends or cuts a problem goes through it."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np

from bgsc._errors import InputError

Axis = Literal["rows", "atoms", "signals", "blocks"]


class Field(NamedTuple):
    """An argument of `Problem`, and the attribute of the same name.

    Attributes:
        kind: "labels" are a size, or one label for each place along the axis. "amounts" are one number, or one each.
            "named" are for the user's own model, and no route reads them.
        axes: What an array has one entry for, along each of its dimensions.
        neutral: The value at which a program that does not know the field is still right. None if it is left out.
        help: Its line in the command line's help.
    """

    name: str
    kind: Literal["array", "labels", "amounts", "number", "flag", "word", "named"]
    axes: tuple[Axis, ...] = ()
    neutral: Any = None
    help: str = ""


FIELDS = (
    Field("D", "array", ("rows", "atoms"), help="the dictionary, with atoms as columns"),
    Field("X", "array", ("rows", "signals"), help="the signals, as columns"),
    Field("blocks", "labels", ("atoms",), help="a block size, or an array with one label per atom"),
    Field(
        "groups", "labels", ("signals",), neutral=0, help="a group size, 'all', or an array with one label per signal"
    ),
    Field("lam", "number", help="lambda, for the penalised form"),
    Field("max_residual", "number", help="for the bounded form; with neither, the form is exact"),
    Field("p", "number", neutral=2, help="the norm within a block, from 1 to inf (default 2)"),
    Field("reconstructed", "flag", neutral=False, help="penalise D_b C_b in place of C_b"),
    Field("weights", "array", ("blocks",), neutral=1, help="an array with one weight per block, or sqrt"),
    Field("l1", "amounts", ("atoms",), neutral=0, help="the weight of an l1 term: a number, or an array by atom"),
    Field(
        "ridge", "amounts", ("blocks",), neutral=0, help="the weight of a ridge term: a number, or an array by block"
    ),
    Field("nonnegative", "flag", neutral=False, help="require C >= 0"),
    Field("intercept", "flag", neutral=False, help="fit an unpenalised constant for each signal"),
    Field(
        "fit_weights",
        "array",
        ("rows", "signals"),
        neutral=1,
        help="an array with a weight for each row or entry of X; 0 marks a missing one",
    ),
    Field("loss", "word", neutral="squares", help="squares (the default), logistic, multinomial or poisson"),
    Field("offset", "array", ("rows", "signals"), neutral=0, help="an array to add to DC, by row or shaped as X"),
    Field("params", "named", help="for a variant and its solver: NAME=NUMBER, or an .npz file of named arrays"),
)
PLAIN = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")  # the paper's problem


def names() -> list[str]:
    return [field.name for field in FIELDS]


def array_names() -> list[str]:
    """The fields that have a shape."""
    return [field.name for field in FIELDS if field.axes]


def further(problem: Any, known: Collection[str] = PLAIN) -> list[str]:
    """The other fields that a problem uses, and "complex" if its data are."""
    others = [field for field in FIELDS if field.name not in known and field.kind != "named"]
    used = [field.name for field in others if np.count_nonzero(getattr(problem, field.name) != field.neutral)]
    return used + ["complex"] * (problem._is_complex and "complex" not in known)


def require_known(problem: Any, known: Collection[str], route: str, remedy: str) -> None:
    """Refuse a problem that uses a field which a route does not list, so that no route can drop a term silently."""
    if unknown := further(problem, known):
        names = {"complex": "complex data", "loss": f"the {problem.loss} loss"}
        raise InputError(f"{route} does not take {names.get(unknown[0], unknown[0])}. {remedy}")
