"""Read an array from the file, or the variable in a file, that an argument names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bgsc import InputError
from bgsc.cli._files._lines import TextOptions
from bgsc.cli._files._mat import AN_OBJECT, mat_contents, read_mat
from bgsc.cli._files._numpy import SPARSE_NPZ, npz_contents, read_matrix_market, read_npy, read_npz
from bgsc.cli._files._table import Table, require_small
from bgsc.cli._files._text_labels import read_text_labels
from bgsc.cli._files._text_numbers import read_numbers

TEXT = (".csv", ".tsv", ".txt")
WITH_VECTORS = (".npy", ".npz")
BINARY = (*WITH_VECTORS, ".mat", ".mtx")
NO_OPTIONS = TextOptions()


def read_table(
    argument: str,
    vector: int | None = None,
    options: TextOptions = NO_OPTIONS,
    *,
    allow_holes: bool = False,
    stays_sparse: bool = False,
) -> Table:
    """Read an array. In formats without 1-D arrays, a single row or column of length `vector` becomes 1-D.

    With `allow_holes`, a missing value in a text file becomes NaN. With `stays_sparse`, a sparse array is exempt from
    the limit on dense size.
    """
    path, variable = split(argument)
    with _explained(path, options):
        table = read_numbers(path, options, allow_holes) if is_text(argument) else Table(_binary(path, variable))
        if is_text(argument) and vector and table.array.shape == (vector + 1, 1) and not table.header:
            flag = options.flag("header_rows", 1)
            raise InputError(f"it has {vector + 1} numbers, not {vector}. If the first is a header, give {flag}.")
        if not (stays_sparse and hasattr(table.array, "toarray")):
            require_small(table.array.shape, entry_bytes=0)
    if path.suffix.lower() in WITH_VECTORS or table.array.shape not in ((1, vector), (vector, 1)):
        return table
    return Table(_dense(table.array).ravel(), table.header, table.row_names)


def read_labels(argument: str, count: int, options: TextOptions = NO_OPTIONS) -> np.ndarray:
    """Numbers or text, of which `count` are expected."""
    path, variable = split(argument)
    with _explained(path, options):
        if is_text(argument):
            return read_text_labels(path, count, options)
        labels = _binary(path, variable)
        require_small(labels.shape)
        labels = _dense(labels)
        if labels.dtype == object:  # a MATLAB cell array
            if any(np.size(cell) != 1 for cell in labels.flat):
                raise InputError("each of its cells must hold one label. Save one label for each column.")
            cells = [np.asarray(cell).item() for cell in labels.flat]
            if any(cell != cell for cell in cells):
                raise InputError("it holds NaN. Every column needs a label.")
            labels = np.array(cells).reshape(labels.shape)
        return np.atleast_1d(labels)


def variables(argument: str) -> set[str]:
    """The variables in an .npz or .mat file. Empty if the argument names one variable, or another kind of file."""
    path, variable = split(argument)
    with _explained(path):
        if variable or path.suffix.lower() not in (".npz", ".mat"):
            return set()
        return set(mat_contents(path) if path.suffix.lower() == ".mat" else npz_contents(path))


def split(argument: str) -> tuple[Path, str | None]:
    named = re.fullmatch(r"(.*\.(?:mat|npz)):([^/\\]*)", argument, re.IGNORECASE)
    return (Path(named[1]), named[2] or None) if named else (Path(argument), None)


def is_text(argument: str) -> bool:
    return split(argument)[0].suffix.lower() in TEXT


@contextmanager
def _explained(path: Path, options: TextOptions = NO_OPTIONS) -> Iterator[None]:
    try:
        if path.suffix.lower() not in (*TEXT, *BINARY):
            raise InputError("it must be a .npy, .mtx, .csv, .tsv or .txt file, or a variable such as data.mat:D.")
        if not path.is_file():
            raise InputError("there is no such file.")
        yield
    except InputError as error:
        raise type(error)(f"Cannot read {path}: {error}") from error
    except MemoryError:
        raise
    except UnicodeError as error:
        example = options.flag("encoding", "utf-16-le")
        raise InputError(
            f"Cannot read {path} as {options.encoding} ({error}). Name its encoding, as in {example}."
        ) from error
    except Exception as error:  # On a damaged file the libraries' readers raise errors of almost any type.
        advice = "with save -v7" if path.suffix.lower() == ".mat" else "as a plain array of numbers"
        raise InputError(
            f"Cannot read {path} ({error}). It may be truncated or in another format: save it again, {advice}."
        ) from error


def _binary(path: Path, variable: str | None) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return read_npy(path)
    if suffix == ".mtx":
        return read_matrix_market(path)
    if suffix == ".npz":
        names = npz_contents(path)
        is_sparse = variable is None and set(names) >= SPARSE_NPZ
        return read_npz(path, None if is_sparse else _chosen(path, variable, names))
    contents = mat_contents(path)
    variable, *fields = (variable or "").split(".")
    if variable and variable not in contents and "None" in contents:  # SciPy gives every object that name.
        raise InputError(f"{variable} is not there, or is {AN_OBJECT}")
    variable = _chosen(path, variable or None, list(contents))
    return read_mat(path, variable, fields, contents[variable])


def _chosen(path: Path, variable: str | None, names: list[str]) -> str:
    if not names:
        raise InputError("it holds no variables.")
    if variable is None and len(names) > 1:
        raise InputError(f"it holds several variables ({', '.join(names)}). Name one, as in {path}:{names[0]}.")
    if variable not in (None, *names):
        raise InputError(f"it has no variable {variable}, only {', '.join(names)}.")
    return variable or names[0]


def _dense(array: Any) -> np.ndarray:
    return array.toarray() if hasattr(array, "toarray") else array
