"""The arguments that state a problem, which several commands share."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

import numpy as np

from bgsc import InputError, Problem, _fields
from bgsc._fields import Field
from bgsc.cli._arrays import read_array, read_labels, split, variables

ARRAYS = "An array is a file (.npy, .csv, .tsv, .txt) or a variable in one (data.mat:D, data.npz:X)."
POSITIONAL = ("D", "X")


def add_problem(parser: ArgumentParser) -> None:
    """An argument for each field of a problem, and --problem for all of them at once."""
    parser.add_argument("--problem", metavar="FILE.npz", help="a saved problem, in place of D, X and their options")
    for field in _fields.FIELDS:
        if field.name in POSITIONAL:
            parser.add_argument(field.name, nargs="?", help=field.help)
        else:
            add_option(parser, field)


def add_option(parser: ArgumentParser, field: Field) -> None:
    """Its value is None if it is left out, so that the default is the one in Python."""
    parser.epilog = ARRAYS
    flags = ["--" + field.name.replace("_", "-")]
    if len(field.name) == 1:
        flags.append("-" + field.name)
    if field.kind == "flag":
        parser.add_argument(*flags, action="store_true", default=None, help=field.help)
    elif field.kind == "number":
        parser.add_argument(*flags, type=float, help=field.help)
    else:
        parser.add_argument(*flags, metavar=field.name[0].upper(), help=field.help)


def read_problem(args: Namespace) -> Problem:
    if args.problem:
        if extra := [name for name in _fields.names() if getattr(args, name) is not None]:
            raise InputError(f"--problem states the whole problem, so leave out {extra[0]}.")
        return Problem.load(args.problem)
    if args.X is None:
        raise InputError("Give the arrays D and X, or a saved problem with --problem.")
    D = read_array(args.D, stays_sparse=True)
    X = read_array(args.X, vector=_rows(D), allow_holes=args.fit_weights is not None)
    return Problem(D, X, **read_options(args, D, X))


def read_coefficients(argument: str, problem: Problem) -> Any:
    """What a judge takes: the coefficients, with the intercept if the file has both, as `solve` writes them."""
    vector = len(problem.blocks) if len(problem.groups) == 1 else None
    if variables(argument) != {"C", "intercept"}:
        return read_array(argument, vector)
    from bgsc.verification._checker._call._answer import Answer, for_a_judge, read_answer

    path, _ = split(argument)
    answer = Answer(read_array(f"{path}:C", vector), read_array(f"{path}:intercept"))
    return for_a_judge(problem, read_answer(problem, answer))


def _rows(D: Any) -> int | None:
    return D.shape[0] if D.ndim else None


def read_options(args: Namespace, D: Any, X: Any = None) -> dict[str, Any]:
    """The fields that were given as options, as keywords."""
    if args.blocks is None:
        raise InputError("--blocks is required: a block size, or an array with one label per atom.")
    options = {}
    for field in _fields.FIELDS:
        value = getattr(args, field.name, None)
        if value is None or field.name in POSITIONAL:
            continue
        if field.kind == "array":
            value = read_array(value, vector=_rows(D) if "rows" in field.axes else None)
        elif field.kind == "amounts":
            value = read_amounts(value)
        elif field.kind == "labels" and (field.name, value) != ("groups", "all"):
            value = read_partition(value, D if field.axes == ("atoms",) else X)
        options[field.name] = value
    return options


def read_amounts(argument: str) -> float | np.ndarray:
    """One number, or an array of them."""
    with suppress(ValueError):
        return float(argument)
    return read_array(argument)


def read_partition(argument: str, columns: Any) -> float | np.ndarray:
    """A size, or the labels of the columns."""
    with suppress(ValueError):
        return int(argument) if argument.isdecimal() else float(argument)
    return read_labels(argument, columns.shape[1] if columns.ndim > 1 else 1)
