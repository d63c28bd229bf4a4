"""The arguments that state a problem, which several commands share."""

import zipfile
import zlib
from argparse import ArgumentParser
from typing import Any

import numpy as np

from bgsc import InputError, Problem, _fields
from bgsc._arguments._labels import Series, require_one_order
from bgsc._arguments._partition import labelled_partition
from bgsc._fields import Field
from bgsc._system._storage import open_npz
from bgsc.cli._files._arrays import split, variables
from bgsc.cli._files._text_labels import label_array
from bgsc.cli._reading import Reader, add_reading
from bgsc.cli._terminal import Outcome

POSITIONAL = ("D", "X")


def add_problem(parser: ArgumentParser) -> None:
    """An argument for each field of a problem, and --problem for all of them at once."""
    parser.add_argument(
        "--problem", metavar="FILE.npz", help="a file from Problem.save, in place of D, X and the problem's options"
    )
    for field in _fields.FIELDS:
        if field.name in POSITIONAL:
            parser.add_argument(field.name, nargs="?", help=field.help)
        else:
            add_option(parser, field)
    add_reading(parser)


def add_option(parser: ArgumentParser, field: Field) -> None:
    """Add the option for one field. It defaults to None, so that `Problem`'s own default applies."""
    flags = ["--" + field.name.replace("_", "-")]
    if len(field.name) == 1:
        flags.append("-" + field.name)
    if field.kind == "flag":
        parser.add_argument(*flags, action="store_true", default=None, help=field.help)
    elif field.kind == "named":
        parser.add_argument(*flags, action="append", metavar="NAME=NUMBER", help=f"{field.help}; it may be repeated")
    elif field.kind == "word":
        parser.add_argument(*flags, help=field.help)
    elif field.kind == "number":
        parser.add_argument(*flags, type=float, help=field.help)
    else:
        parser.add_argument(*flags, metavar=field.name[0].upper(), help=field.help)


def read_problem(reader: Reader) -> Problem:
    args = reader.args
    if args.problem:
        if extra := [name for name in _fields.names() if getattr(args, name) is not None]:
            raise InputError(f"--problem states the whole problem, so leave out {extra[0]}.")
        return Problem.load(args.problem)
    if args.X is None:
        raise InputError("Give the arrays D and X, or a saved problem with --problem.")
    D = reader.array("D", stays_sparse=True)
    X = reader.array("X", vector=_rows(D), allow_holes=args.fit_weights is not None)
    _require_same_rows(D.shape, X.shape)
    options = read_options(reader, D, X)
    require_one_order("rows", {name: reader.row_names(name) for name in ("D", "X", "fit_weights", "offset")})
    return Problem(D, X, **options)


def _require_same_rows(D: tuple[int, ...], X: tuple[int, ...]) -> None:
    """Say which transposition would mend it. `Problem` refuses the shapes that none would."""
    if len(D) != 2 or len(X) not in (1, 2) or D[0] == X[0]:
        return
    rows_after = {"D": (D[1], X[0]), "X": (D[0], X[-1]), "D,X": (D[1], X[-1])}
    if names := next((names for names, rows in rows_after.items() if rows[0] == rows[1]), None):
        raise InputError(
            f"D has shape {D} and X has shape {X}, but they need the same number of rows: atoms and signals are "
            f"columns. The rows would match if {names} were transposed: try --transpose {names}."
        )


def read_coefficients(reader: Reader, problem: Problem) -> Any:
    """The answer for `certify` or `prove`: C, with the intercept if the file holds both, as `solve` writes them."""
    vector = len(problem.blocks) if len(problem.groups) == 1 else None
    if variables(reader.args.C) != {"C", "intercept"}:
        return reader.array("C", vector)
    from bgsc.verification._checker._call._answer import Answer, for_a_judge, read_answer

    path, _ = split(reader.args.C)
    answer = Answer(reader.array("C", vector, f"{path}:C"), reader.array("intercept", None, f"{path}:intercept"))
    return for_a_judge(problem, read_answer(problem, answer))


def _rows(D: Any) -> int | None:
    return D.shape[0] if D.ndim else None


def read_options(reader: Reader, D: Any, X: Any = None) -> dict[str, Any]:
    """The fields that were given as options, as keywords."""
    if reader.args.blocks is None:
        raise InputError("--blocks is required: a block size, or an array with one label per atom.")
    if D.ndim != 2:
        raise InputError(f"D must be 2-D, but its shape is {D.shape}.")
    options: dict[str, Any] = {"blocks": read_partition(reader, "blocks", "D", D)}
    labels = labelled_partition("blocks", options["blocks"], D.shape[1], "atom").labels
    lengths = {"rows": D.shape[0], "atoms": D.shape[1], "blocks": len(labels)}
    for field in _fields.FIELDS:
        value = getattr(reader.args, field.name, None)
        if value is None or field.name in (*POSITIONAL, "blocks"):
            continue
        if field.kind == "labels" and value != "all":
            value = read_partition(reader, field.name, "X", X)
        elif field.kind == "named":
            value = read_params(value)
        elif field.kind == "amounts" and _is_number(value):
            value = float(value)
        elif field.kind in ("array", "amounts") and (field.name, value) != ("weights", "sqrt"):
            value = reader.array(field.name, vector=lengths.get(field.axes[0]))
            value = _by_label(reader, field.name, value) if field.axes == ("blocks",) else value
        options[field.name] = value
    return options


def read_params(arguments: list[str]) -> dict[str, Any]:
    """Each argument is NAME=NUMBER, or an .npz file, whose arrays keep their names and their types."""
    params: dict[str, Any] = {}
    for argument in arguments:
        name, _, number = argument.partition("=")
        if _is_number(number):
            given = {name: int(number) if number.removeprefix("-").isdecimal() else float(number)}
        else:
            try:
                with open_npz(argument) as archive:
                    given = dict(archive)
            except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(
                    f"--params takes NAME=NUMBER or an .npz file, and cannot read {argument}: {error}"
                ) from error
        if repeated := params.keys() & given.keys():
            raise InputError(f"--params gives {min(repeated)} twice.")
        params |= given
    return params


def _is_number(argument: str) -> bool:
    try:
        float(argument)
    except ValueError:
        return False
    return True


def _by_label(reader: Reader, name: str, values: np.ndarray) -> Any:
    """Pair the values with the row names of their file, if it has any, so that they are matched by label."""
    names = reader.row_names(name)
    if names is None or len(names) != values.size:
        return values
    return Series(label_array(names, reader.text_options(name)).tolist(), values.ravel().tolist())


def read_partition(reader: Reader, name: str, columns_of: str, columns: Any) -> float | np.ndarray:
    """A size, or the labels of the columns."""
    argument = getattr(reader.args, name)
    if _is_number(argument):
        return int(argument) if argument.isdecimal() else float(argument)
    return reader.labels(name, columns_of, columns.shape)


def with_shapes(outcome: Outcome, reader: Reader, problem: Problem) -> Outcome:
    """Append the shapes of D and X to a result, so that the user sees what was read."""
    D = (problem._D.shape, len(problem.block_labels), "block")
    X = (problem.X.shape, len(problem.group_labels), "group")
    return reader.reported(outcome, D=D, X=X)
