"""Arrays from NumPy's and Matrix Market's files. Each declares its size first, and nothing is unpickled."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from bgsc import InputError
from bgsc._system._storage import open_npz
from bgsc.cli._files._table import checked_sparse, require_small

SPARSE_NPZ = {"format", "shape", "data"}  # among the variables that scipy.sparse.save_npz writes
INTEGER_BYTES = b"0123456789+- \t\r\n"
NUMBER_BYTES = INTEGER_BYTES + b".eEinfINFatyATY"  # with infinity and NaN
CHUNK_BYTES = 2**22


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

    rows, columns, entries, layout, field, _ = io.mminfo(path)
    require_small((rows, columns) if layout == "array" else (entries,), entry_bytes=8)
    _require_plain_numbers(path, INTEGER_BYTES if field == "integer" else NUMBER_BYTES)
    array = io.mmread(path, spmatrix=False)
    return sparse.csc_array(checked_sparse(array)) if sparse.issparse(array) else array


def _require_plain_numbers(path: Path, allowed: bytes) -> None:
    """SciPy ignores what follows a number that it can parse, and may crash on a last line that does not end."""
    with path.open("rb") as file:
        chunk = next(line for line in file if line.strip() and not line.startswith(b"%"))
        while chunk:
            if other := chunk.translate(None, allowed):
                raise InputError(f"it has {chr(other[0])!r} among its numbers, which its header does not allow.")
            has_ended = chunk.endswith(b"\n")
            chunk = file.read(CHUNK_BYTES)
    if not has_ended:
        raise InputError("its last line does not end, so it may be truncated. If it is whole, add a line break.")
