"""Arrays from NumPy's and Matrix Market's files. Each declares its size first, and nothing is unpickled."""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from bgsc import InputError
from bgsc._system._storage import open_npz
from bgsc.cli._files._table import checked_sparse, require_small

SPARSE_NPZ = {"format", "shape", "data"}  # among the variables that scipy.sparse.save_npz writes
INDEX, INTEGER = rb"\d+", rb"[+-]?\d+"
REAL = rb"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)"
VALUES = {"pattern": [], "integer": [INTEGER], "unsigned-integer": [INDEX], "complex": [REAL, REAL]}  # or one REAL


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

    rows, columns, entries, layout, field, symmetry = io.mminfo(path)
    require_small((rows, columns) if layout == "array" else (entries,), entry_bytes=8)
    if symmetry != "general" and rows != columns:
        raise InputError(f"its header says {symmetry}, but it is {rows} x {columns}.")
    if symmetry != "general" and layout == "array":  # Only a triangle is stored.
        entries = rows * (rows - 1) // 2 + rows * (symmetry != "skew-symmetric")
    _require_entries(path, entries, [INDEX] * 2 * (layout != "array") + VALUES.get(field, [REAL]))
    array = io.mmread(path, spmatrix=False)
    matrix = sparse.csc_array(checked_sparse(array)) if sparse.issparse(array) else array
    if symmetry != "general" and layout != "array" and matrix.nnz < array.nnz:
        raise InputError(f"its header says {symmetry}, but an entry is given twice. Keep one triangle, or say general.")
    return matrix


def _require_entries(path: Path, count: int, cells: list[bytes]) -> None:
    """Check every line: SciPy ignores text after a number, may fill in missing lines, and may crash on partial ones."""
    entry = re.compile(rb"[ \t]*%b[ \t]*\r?\n" % rb"[ \t]+".join(cells), re.IGNORECASE)
    with path.open("rb") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip() and not line.startswith(b"%"))
        next(lines)  # the sizes
        for number, line in lines:
            count -= 1
            if not entry.fullmatch(line):
                raise InputError(
                    f"line {number} must be {len(cells)} plain numbers, of which indices are whole, and a line break. "
                    f"It is {line[:60].decode(errors='replace')!r}, so the file may be truncated or damaged."
                )
    if count:
        raise InputError(
            f"it has {'fewer' if count > 0 else 'more'} entries than its header says. It may be truncated."
        )
