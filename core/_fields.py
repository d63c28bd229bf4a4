"""The table of a problem's fields. All code that copies, saves, sends or slices a problem reads this table."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np

from bgsc._errors import InputError

Axis = Literal["rows", "atoms", "signals", "blocks"]


class Field(NamedTuple):
    """An argument of `Problem`, and the attribute of the same name.

    Attributes:
        kind: How the value is given. "labels" is a size, or one label per index of the axis. "amounts" is one number,
            or one per index. "named" is side data for a variant, which the built-in models do not read.
        axes: What each dimension of the array runs over. For example, D has ("rows", "atoms").
        neutral: The value at which the field has no effect, such as 0 for l1. Code that does not support the field may
            take a problem only at this value. None means that the argument is left out.
        help: The field's line in the command line's --help.
    """

    name: str
    kind: Literal["array", "labels", "amounts", "number", "flag", "word", "named"]
    axes: tuple[Axis, ...] = ()
    neutral: Any = None
    help: str = ""


FIELDS = (
    Field("D", "array", ("rows", "atoms"), help="the dictionary (design matrix), with atoms (features) as columns"),
    Field("X", "array", ("rows", "signals"), help="the signals (responses), as columns"),
    Field(
        "blocks",
        "labels",
        ("atoms",),
        help="the atoms that are selected together: a block size, or an array with one label per atom",
    ),
    Field(
        "groups",
        "labels",
        ("signals",),
        neutral=0,
        help="the signals that share their blocks: a group size, 'all', or an array with one label per signal",
    ),
    Field("lam", "number", help="lambda: minimise loss + lambda * penalty (the penalised form)"),
    Field(
        "max_residual",
        "number",
        help="minimise the penalty subject to ||X - DC|| <= this; with neither this nor --lam, require DC = X",
    ),
    Field("p", "number", neutral=2, help="the norm within a block, from 1 to inf (default 2)"),
    Field("reconstructed", "flag", neutral=False, help="penalise each block's fit D_b C_b in place of C_b"),
    Field(
        "weights",
        "array",
        ("blocks",),
        neutral=1,
        help="an array with one penalty weight per block, or sqrt for the square root of each block's size",
    ),
    Field(
        "l1", "amounts", ("atoms",), neutral=0, help="the weight of an l1 term: a number, or an array with one per atom"
    ),
    Field(
        "ridge",
        "amounts",
        ("blocks",),
        neutral=0,
        help="the weight of a ridge term: a number, or an array with one per block",
    ),
    Field("nonnegative", "flag", neutral=False, help="require C >= 0"),
    Field("intercept", "flag", neutral=False, help="fit an unpenalised constant for each signal"),
    Field(
        "fit_weights",
        "array",
        ("rows", "signals"),
        neutral=1,
        help="sample weights: an array with one per row or per entry of X; 0 marks a missing entry",
    ),
    Field("loss", "word", neutral="squares", help="squares (the default), logistic, multinomial or poisson"),
    Field(
        "offset",
        "array",
        ("rows", "signals"),
        neutral=0,
        help="an array to add to DC, with one entry per row or the shape of X",
    ),
    Field("params", "named", help="side data for --variant: NAME=NUMBER, or an .npz file of named arrays"),
)
PLAIN = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")  # the paper's problem


def names() -> list[str]:
    return [field.name for field in FIELDS]


def array_names() -> list[str]:
    """The names of the fields that can be arrays."""
    return [field.name for field in FIELDS if field.axes]


def further(problem: Any, known: Collection[str] = PLAIN) -> list[str]:
    """The fields outside `known` that are not at their neutral values, and "complex" if the data are complex.

    `known` may name single losses in place of the field "loss". A route that computes a loss must list them so.
    """
    known = [*known, "loss"] if problem.loss in known else known
    others = [field for field in FIELDS if field.name not in known and field.kind != "named"]
    used = [field.name for field in others if np.count_nonzero(getattr(problem, field.name) != field.neutral)]
    return used + ["complex"] * (problem._is_complex and "complex" not in known)


def require_known(problem: Any, known: Collection[str], route: str, remedy: str) -> None:
    """Raise InputError if the problem uses a field outside `known`, so that no solver can silently ignore a term.

    `route` names the caller in the message, and `remedy` says what to use instead.
    """
    if unknown := further(problem, known):
        names = {"complex": "complex data", "loss": f"the {problem.loss} loss"}
        raise InputError(f"{route} does not take {names.get(unknown[0], unknown[0])}. {remedy}")
