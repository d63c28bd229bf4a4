"""The options that say how to read each array, and a record of what was read."""

import codecs
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import InputError, _fields
from bgsc._arguments import _inputs, _terms
from bgsc._arguments._precision import as_given, precision_of
from bgsc._display._wording import counted
from bgsc.cli._files._arrays import read_labels, read_table
from bgsc.cli._files._lines import TextOptions
from bgsc.cli._files._table import Table
from bgsc.cli._files._text_labels import WrongCount
from bgsc.cli._terminal import Outcome

ARRAYS = (*_fields.array_names(), "C", "dual", "labels", "init")  # the arguments that may name a file of numbers
NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def _delimiter(value: str) -> str:
    delimiter = NAMED_DELIMITERS.get(value, value)
    if len(delimiter) != 1 or delimiter in '"\r\n.+-' or delimiter.isalnum():
        raise ValueError
    return delimiter


def _decimal(value: str) -> str:
    if value not in (".", ","):
        raise ValueError
    return value


def _count(value: str) -> int:
    if not value.isdecimal():
        raise ValueError
    return int(value)


def _encoding(value: str) -> str:
    "".encode(value)  # It raises LookupError unless this is a text encoding.
    return "utf-8-sig" if codecs.lookup(value).name == "utf-8" else value


TEXT_OPTIONS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "header_rows": (_count, "N", "the number of header rows, not counting blank lines and comments"),
    "index_columns": (_count, "N", "the number of columns on the left that are not data, such as row names"),
    "delimiter": (_delimiter, "MARK", "the separator of cells: one character, or tab, or space"),
    "decimal": (_decimal, "MARK", "the decimal mark: a point or a comma"),
    "encoding": (_encoding, "CODEC", "the text encoding, such as utf-16 or cp1252 (default utf-8)"),
}


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading files",
        "An array is a file (.npy, .mtx, .csv, .tsv, .txt) or a variable (data.npz:X, data.mat:D, data.mat:s.D). "
        "NAME says which array an option is for, as in --header-rows X=1. Without NAME=, it is for every text file.",
    )
    many: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "--transpose", metavar="NAME,...", help="transpose these arrays, whose atoms or signals are rows", **many
    )
    group.add_argument(
        "--normalise", "--normalize", metavar="NAME,...", help="scale the columns of these arrays to unit norm", **many
    )
    for option, (_, metavar, text) in TEXT_OPTIONS.items():
        group.add_argument("--" + option.replace("_", "-"), metavar=f"[NAME=]{metavar}", help=text, **many)


class Reader:
    """Reads a command's arrays by the names of their arguments."""

    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.tables: dict[str, Table] = {}
        self._transposed = self._names("transpose", ("D", "X", "C", "dual", "fit_weights", "offset", "init"))
        self._normalised = self._names("normalise", ("D", "X", "init"))
        self._text_options = {option: self._by_name(option) for option in TEXT_OPTIONS}

    def array(self, name: str, vector: int | None = None, argument: str | None = None, **allowances: bool) -> Any:
        table = read_table(argument or getattr(self.args, name), vector, self.text_options(name), **allowances)
        self.tables[name] = table
        array = table.array.T if name in self._transposed else table.array
        return _normalised(name, array) if name in self._normalised else array

    def labels(self, name: str, columns_of: str, shape: tuple[int, ...]) -> np.ndarray:
        """Read the argument `name` as one label per column of the array `columns_of`, which has this shape."""
        count = shape[1] if len(shape) > 1 else 1
        hint = f" If the labels are for the rows of {columns_of}, give --transpose {columns_of}."
        try:
            labels = read_labels(getattr(self.args, name), count, self.text_options(name))
        except WrongCount as error:
            raise InputError(f"{error}{hint}") from error
        if labels.size != count and labels.size == shape[0]:
            raise InputError(f"--{name} has {labels.size} labels, but {columns_of} has {count} columns.{hint}")
        return labels

    def row_names(self, name: str) -> list[str] | None:
        """The names that a text file gave along the array's first axis, after any transposition."""
        array, header, index = self.tables.get(name, Table(None))
        if array is None or array.ndim == 1 or 1 in array.shape:
            return next((names for names in (index, header) if names and len(names) == array.size), None)
        return header if name in self._transposed else index

    def text_options(self, name: str) -> TextOptions:
        given = {option: values.get(name, values.get("")) for option, values in self._text_options.items()}
        return TextOptions(name.replace("_", "-"), **{key: value for key, value in given.items() if value is not None})

    def reported(self, outcome: Outcome, **arrays: tuple[tuple[int, ...], int | None, str]) -> Outcome:
        """End a result with each array's shape, and its number of blocks or groups if that is known."""
        descriptions = []
        read: dict[str, Any] = {}
        for name, (shape, count, part) in arrays.items():
            rows, columns = (*shape, 1)[:2]
            parts = "" if count is None else f" in {counted(count, part)}"
            descriptions.append(f"{name} {rows} x {columns}{parts}{self._changes(name)}")
            read |= {name: [rows, columns], f"{part}s": count}
        text = f"{outcome.text}\nread      {', '.join(descriptions)}"
        return Outcome(outcome.success, text, outcome.fields | {"read": read})

    def _changes(self, name: str) -> str:
        table = self.tables.get(name, Table(None))
        is_made = {
            "header dropped": table.header,
            "index dropped": table.row_names,
            "transposed": name in self._transposed,
            "normalised": name in self._normalised,
        }
        changes = [change for change in is_made if is_made[change]]
        return f" ({', '.join(changes)})" if changes else ""

    def _names(self, option: str, allowed: tuple[str, ...]) -> set[str]:
        names = ",".join(getattr(self.args, option)).split(",")
        return {self._argument(option, name, allowed) for name in names if name}

    def _by_name(self, option: str) -> dict[str, Any]:
        """The value for each argument that is named, and under "" the one for all others."""
        parse, _, expected = TEXT_OPTIONS[option]
        values = {}
        for given in getattr(self.args, option):
            named = re.fullmatch(r"([\w-]+)=(.+)", given, re.DOTALL)
            name = self._argument(option, named[1], ARRAYS) if named else ""
            try:
                values[name] = parse(named[2] if named else given)
            except (ValueError, LookupError):
                raise InputError(f"--{option.replace('_', '-')} cannot be {given!r}. It must be {expected}.") from None
        return values

    def _argument(self, option: str, name: str, allowed: tuple[str, ...]) -> str:
        given = [key for key in allowed if getattr(self.args, key, None) is not None]
        if name.replace("-", "_") not in given:
            choices = ", ".join(given).replace("_", "-") or "none of this command's arguments"
            raise InputError(f"--{option.replace('_', '-')} names {name}, but here it applies to {choices}.")
        return name.replace("-", "_")


def _normalised(name: str, value: Any) -> Any:
    """Scale the columns to unit norm. Zero columns, missing entries and single precision are kept as they are."""
    precision = precision_of(value)
    if sparse.issparse(value):
        array = _terms.dictionary(value).atoms
        norms = np.sqrt((abs(array) ** 2).sum(axis=0))
        return as_given(array @ sparse.diags_array(1 / np.where(norms == 0, 1, norms)), precision)
    array = _inputs.numeric_array(name, value, allow_complex=True)
    observed = _inputs.columns(name, np.where(np.isnan(array), 0, array), (1, 2), allow_complex=True)
    norms = np.linalg.norm(observed, axis=0)
    array /= np.where(norms == 0, 1, norms)
    return as_given(array, precision)
