"""Save and load a problem's arguments as an .npz file, in the lowest format version that can hold them."""

import os
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import _fields
from bgsc._system._memory import require_memory
from bgsc._system._storage import open_npz, replacing

FORMAT_VERSIONS = (1, 2, 3, 4)
LOSS_FIELDS = {"loss", "offset"}  # of version 4
PARAM = "param_"  # begins the name under which version 3 stores each of the params
MAX_STORED_BYTES = 2**32
MAX_SMALL_ENTRIES = 2**20  # of a sparse D that is stored as an array, which every release can read
SPARSE_PARTS = ("D_data", "D_indices", "D_indptr", "D_shape")  # compressed columns


def write(path: str | os.PathLike[str], arguments: dict[str, Any], further: set[str]) -> None:
    """`further` names what the problem uses beyond version 1. A further field is left out if it is not used."""
    names = [*_fields.PLAIN, *further]
    arrays = {name: value for name, value in arguments.items() if name in names and value is not None}
    for name in ("blocks", "groups"):
        if arrays[name].dtype.kind not in "biufSUMm":  # Such labels could only be pickled.
            arrays[name] = np.unique(arrays[name], return_inverse=True)[1]
    D = arrays["D"]
    if sparse.issparse(D) and D.shape[0] * D.shape[1] <= MAX_SMALL_ENTRIES and not further:
        arrays["D"] = D.toarray()
    elif sparse.issparse(D):
        arrays |= dict(zip(SPARSE_PARTS, (D.data, D.indices, D.indptr, D.shape), strict=True))
        del arrays["D"]
    params = {PARAM + name: value for name, value in arguments["params"].items()}
    version = 4 if further & LOSS_FIELDS else 3 if params else 1 if "D" in arrays and not further else 2
    with replacing(path) as file:
        np.savez(file, format_version=version, **arrays, **params)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments. A ValueError or a MemoryError says what is wrong with the file."""
    with open_npz(path) as archive:
        stored_bytes = sum(entry.file_size for entry in archive.zip.infolist())
        if stored_bytes > MAX_STORED_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_STORED_BYTES / 2**30:g} GiB")
        parts = ("D",) if "D" in archive or SPARSE_PARTS[0] not in archive else SPARSE_PARTS
        if missing := [name for name in ("format_version", *parts, "X", "blocks") if name not in archive]:
            raise ValueError(f"it has no {missing[0]}, so Problem.save did not write it")
        version = archive["format_version"].item()
        if version not in FORMAT_VERSIONS:
            raise ValueError(f"its format version is {version}, not 1, 2, 3 or 4; upgrade bgsc")
        stored = [name for name in archive if name != "format_version"]
        params = [name for name in stored if name.startswith(PARAM) and version >= 3]
        known = _fields.PLAIN if version == 1 else {*_fields.names(), *parts, *params} - {"params"}
        if unknown := [name for name in stored if name not in known or (name in LOSS_FIELDS and version < 4)]:
            raise ValueError(
                f"it has the field {unknown[0]!r}, which format version {version} does not; remove it, or upgrade bgsc"
            )
        require_memory(2 * stored_bytes, "it")  # for the arrays as they are read, and for the problem's copies
        arguments = {name: archive[name][()] for name in stored}
    arguments["params"] = {name.removeprefix(PARAM): arguments.pop(name) for name in params}
    if parts == SPARSE_PARTS:
        arguments["D"] = _sparse(*(arguments.pop(name) for name in SPARSE_PARTS))
    return arguments


def _sparse(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: np.ndarray) -> sparse.csc_array:
    if np.shape(shape) != (2,) or any(np.asarray(part).dtype.kind != "i" for part in (indices, indptr, shape)):
        raise ValueError("its sparse D does not have whole numbers for its shape and indices")
    D = sparse.csc_array((data, indices, indptr), shape=tuple(shape))
    D.check_format(full_check=True)
    return D
