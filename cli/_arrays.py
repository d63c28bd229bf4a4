"""Read an array from the file, or the variable in a file, that an argument names."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import InputError
from bgsc._storage import open_npz
from bgsc.cli import _tables

MAX_ENTRIES = 2**28  # 2 GiB as float64
TEXT = (".csv", ".tsv", ".txt")
SPARSE_NPZ = {"format", "shape", "data"}  # among the variables that scipy.sparse.save_npz writes


def read_array(
    argument: str, vector: int | None = None, *, allow_holes: bool = False, stays_sparse: bool = False
) -> Any:
    """An array, which may be sparse. In formats that have no vectors, a line of `vector` numbers becomes one.

    With `allow_holes`, a hole in a text file is NaN. With `stays_sparse`, a sparse array may be too large to be dense.
    """
    path, variable = split(argument)
    with _explained(path):
        array = _tables.numbers(path, allow_holes) if path.suffix.lower() in TEXT else _binary(path, variable)
        if not stays_sparse:
            _require_small(array.shape)
    if path.suffix.lower() not in (".npy", ".npz") and array.shape in ((1, vector), (vector, 1)):
        return _dense(array).ravel()
    return array


def read_labels(argument: str, count: int) -> np.ndarray:
    """Numbers or text, of which `count` are expected."""
    path, variable = split(argument)
    with _explained(path):
        if path.suffix.lower() in TEXT:
            return _tables.labels(path, count)
        labels = _binary(path, variable)
        _require_small(labels.shape)
        labels = _dense(labels)
        if labels.dtype == object:  # a MATLAB cell array
            labels = np.array([np.asarray(cell).item() for cell in labels.flat]).reshape(labels.shape)
        return np.atleast_1d(labels)


def variables(argument: str) -> set[str]:
    """Those of the .npz or .mat file that an argument names as a whole."""
    path, variable = split(argument)
    with _explained(path):
        if variable or path.suffix.lower() not in (".npz", ".mat"):
            return set()
        if path.suffix.lower() == ".mat":
            return set(_mat_contents(path))
        with open_npz(path) as archive:
            return set(archive.files)


def split(argument: str) -> tuple[Path, str | None]:
    named = re.fullmatch(r"(.*\.(?:mat|npz)):([^/\\]*)", argument, re.IGNORECASE)
    return (Path(named[1]), named[2] or None) if named else (Path(argument), None)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        if path.suffix.lower() not in (*TEXT, ".npy", ".npz", ".mat"):
            raise InputError("it must be a .npy, .csv, .tsv or .txt file, or a variable such as data.mat:D.")
        if not path.is_file():
            raise InputError("there is no such file.")
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    except Exception as error:  # On a damaged file the libraries' readers raise errors of almost any type.
        advice = "with save -v7" if path.suffix.lower() == ".mat" else "as a plain array of numbers"
        raise InputError(
            f"Cannot read {path} ({error}). It may be truncated or in another format: save it again, {advice}."
        ) from error


def _binary(path: Path, variable: str | None) -> Any:
    if path.suffix.lower() == ".npy":
        return _read_npy(path)
    if path.suffix.lower() == ".npz":
        return _read_npz(path, variable)
    return _read_mat(path, variable)


def _read_npy(path: Path) -> np.ndarray:
    mapped = np.lib.format.open_memmap(path, mode="r")  # checks the length, and never unpickles
    _require_small(mapped.shape)
    return np.array(mapped)


def _read_npz(path: Path, variable: str | None) -> Any:
    with open_npz(path) as archive:
        if variable is None and set(archive.files) >= SPARSE_NPZ:
            for part in archive.files:
                _require_small(_declared_shape(archive, part))
            return _checked(sparse.load_npz(path))  # which never unpickles
        variable = _chosen(path, variable, archive.files)
        _require_small(_declared_shape(archive, variable))
        return archive[variable]


def _declared_shape(archive: Any, variable: str) -> tuple[int, ...]:
    with archive.zip.open(f"{variable}.npy") as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        return read_header(member)[0]


def _read_mat(path: Path, variable: str | None) -> Any:
    from scipy import io  # slow to import

    contents = _mat_contents(path)
    variable = _chosen(path, variable, list(contents))
    shape, kind = contents[variable]
    if kind != "sparse":
        _require_small(shape)
    array = io.loadmat(str(path), variable_names=[variable], spmatrix=False)[variable]
    return _checked(array) if sparse.issparse(array) else array


def _mat_contents(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and the class of each variable."""
    from scipy import io

    if io.matlab.matfile_version(str(path))[0] == 2:
        raise InputError("it is a MAT v7.3 file. Save it again with save -v7.")
    return {name: (shape, kind) for name, shape, kind in io.whosmat(str(path))}


def _checked(array: Any) -> Any:
    """SciPy's compiled code trusts the indices of a sparse array, and allocates by the length of its sides."""
    if max(array.shape) > MAX_ENTRIES:
        raise InputError(f"its shape is {array.shape}, past the limit of {MAX_ENTRIES:,} rows or columns.")
    if hasattr(array, "check_format"):
        array.check_format(full_check=True)
    return array


def _chosen(path: Path, variable: str | None, names: list[str]) -> str:
    if not names:
        raise InputError("it holds no variables.")
    if variable is None and len(names) > 1:
        raise InputError(f"it holds several variables ({', '.join(names)}). Name one, as in {path}:{names[0]}.")
    if variable not in (None, *names):
        raise InputError(f"it has no variable {variable}, only {', '.join(names)}.")
    return variable or names[0]


def _require_small(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(f"its shape is {shape}, past the limit of {MAX_ENTRIES:,} entries. Split it into parts.")


def _dense(array: Any) -> np.ndarray:
    return array.toarray() if hasattr(array, "toarray") else array
