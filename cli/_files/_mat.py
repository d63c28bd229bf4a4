"""A variable, or a field of a struct, from a MAT file. SciPy reads up to version 7, and mat-io reads 7.3 alike."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import InputError
from bgsc.cli._files._table import checked_sparse, require_small

ENTRY_BYTES = {"double": 8, "single": 4}  # A double may be stored in less, but is a double once it is in a problem.
AN_OBJECT = "an object, such as a string or a table. In MATLAB, save cellstr(labels), or table2array(T)."


def mat_contents(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and the class of each variable."""
    from scipy import io  # slow to import

    if _is_hdf5(path):
        return dict(_from_extra("matio").whosmat(str(path)))
    try:
        return {name: (shape, kind) for name, shape, kind in io.whosmat(str(path))}
    except TypeError:  # SciPy cannot list a MATLAB object, such as a string or a table, but it can read past one.
        variables = io.loadmat(str(path), spmatrix=False)
        return {name: ((), "") for name in variables if not name.startswith("__")}


def read_mat(path: Path, variable: str, fields: list[str], declared: tuple[tuple[int, ...], str]) -> Any:
    """`declared` is the variable's entry in the contents."""
    from scipy import io

    shape, kind = declared
    if _is_hdf5(path):
        is_single = _check_hdf5(path, variable, fields)
        value = _from_extra("matio").load_from_mat(str(path), variable_names=[variable], spmatrix=False)[variable]
    else:
        is_single = False
        if kind not in ("sparse", "logical"):  # SciPy lists a sparse logical as it does a full one.
            require_small(shape, ENTRY_BYTES.get(kind, 1))
        value = io.loadmat(str(path), variable_names=[variable], spmatrix=False)[variable]
        if _field(value, variable, fields, path).dtype == np.complex64 and io.matlab.matfile_version(str(path))[0]:
            value = _read_exactly(path, variable)
    value = _field(value, variable, fields, path)
    if sparse.issparse(value):
        return checked_sparse(value)
    array = np.asarray(value)
    return array.astype(np.complex64) if is_single and array.dtype.kind == "c" else array  # mat-io widens it.


def _read_exactly(path: Path, variable: str) -> Any:
    """SciPy rounds a complex double to single precision if it is stored in 32-bit integers. This widens those."""
    from scipy.io.matlab._mio5 import MatFile5Reader, VarReader5

    class Widening(VarReader5):
        def read_numeric(self, *options: Any) -> np.ndarray:
            part = super().read_numeric(*options)
            return part.astype(np.int64) if part.dtype.kind in "iu" else part

    class Reader(MatFile5Reader):
        def initialize_read(self) -> None:
            super().initialize_read()
            self._matrix_reader = Widening(self)

    with path.open("rb") as file:
        return Reader(file).get_variables([variable])[variable]


def _field(value: Any, name: str, fields: list[str], path: Path) -> Any:
    """A struct is an array with named fields."""
    for field in fields:
        names = _field_names(value)
        if field not in names:
            raise InputError(f"{name} has no field {field}" + (f", only {', '.join(names)}." if names else "."))
        if value.size != 1:
            raise InputError(f"{name} is an array of {value.size} structs. Save one of them alone.")
        value = value[field].item()
        name = f"{name}.{field}"
    if type(value).__name__ == "MatlabOpaque":
        raise InputError(f"{name} is {AN_OBJECT}")
    if names := _field_names(value):
        raise InputError(f"{name} is a struct ({', '.join(names)}). Name a field, as in {path}:{name}.{names[0]}.")
    return value


def _field_names(value: Any) -> tuple[str, ...]:
    return (value.dtype.names or ()) if isinstance(value, np.ndarray) else ()


def _is_hdf5(path: Path) -> bool:
    from scipy import io

    with path.open("rb") as file:
        if file.read(19) == b"# Created by Octave":
            raise InputError("it is in Octave's own text format, which is no MAT file. Save it again with save -v7.")
    return io.matlab.matfile_version(str(path))[0] == 2


def _check_hdf5(path: Path, variable: str, fields: list[str]) -> bool:
    """Hold each array in the variable to the limit. Say whether the one that is wanted is in single precision."""
    h5py = _from_extra("h5py")

    def check(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset):
            require_small(node.shape[::-1], node.dtype.itemsize)

    with h5py.File(path, "r") as file:
        check(variable, file[variable])
        if isinstance(file[variable], h5py.Group):
            file[variable].visititems(check)
        wanted = file.get("/".join([variable, *fields]))
        return wanted is not None and wanted.attrs.get("MATLAB_class") == b"single"


def _from_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            'it is a MAT v7.3 file, which needs the extra "files": run pip install ".[files]" in the folder of bgsc, '
            "or save it again with save -v7."
        ) from error
