"""Arrays from NumPy's and Matrix Market's files. Each declares its size first, and nothing is unpickled."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from bgsc._storage import open_npz
from bgsc.cli._files._table import checked_sparse, require_small

SPARSE_NPZ = {"format", "shape", "data"}  # among the variables that scipy.sparse.save_npz writes


def read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        _check_header(file)
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def npz_contents(path: Path) -> list[str]:
    with open_npz(path) as archive:
        return archive.files


def read_npz(path: Path, variable: str | None) -> Any:
    """With no variable, it is a sparse matrix."""
    with open_npz(path) as archive:
        for part in [variable] if variable else archive.files:
            with archive.zip.open(f"{part}.npy") as member:
                _check_header(member)
        return archive[variable] if variable else checked_sparse(sparse.load_npz(path))


def _check_header(file: IO[bytes]) -> None:
    is_old = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    require_small(shape, dtype.itemsize)


def read_matrix_market(path: Path) -> Any:
    from scipy import io  # slow to import

    rows, columns, entries, layout, *_ = io.mminfo(path)
    require_small((rows, columns) if layout == "array" else (entries,), entry_bytes=8)
    array = io.mmread(path, spmatrix=False)
    return sparse.csc_array(checked_sparse(array)) if sparse.issparse(array) else array
