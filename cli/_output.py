"""Write results whole or not at all, and report a bad path before the work starts."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bgsc import InputError, _fields
from bgsc._storage import replacing
from bgsc.cli._arrays import split

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
OTHER_INPUTS = ("C", "dual", "problem", "labels")  # the arguments that name a file to read, beside a problem's fields


class _Unwritten(Exception):
    """Leaves an output before anything is written."""


@contextmanager
def array_output(args: Namespace, path: str | None, name: str) -> Iterator[Callable[..., None]]:
    """Yields the function that saves the array, as the variable `name` where the format has variables.

    Its keywords are more variables, which are saved only in such a format.
    """
    if path is None:
        yield lambda array, **others: None
        return
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz", ".mat", *SEPARATORS):
        raise InputError(f"Cannot write {path}: its name must end in .npy, .npz, .mat, .csv, .tsv or .txt.")
    with file_output(args, path) as file:
        yield lambda array, **others: _write(file, path, array, {name: array, **others})


def file_output(args: Namespace, path: str) -> AbstractContextManager[BinaryIO]:
    arguments = [getattr(args, name, None) for name in (*_fields.array_names(), *OTHER_INPUTS)]
    inputs = [split(argument)[0].resolve() for argument in arguments if argument]
    if Path(path).resolve() in inputs:
        raise InputError(f"Cannot write {path}: it is one of the inputs. Name another file.")
    return replacing(path)


def require_writable(args: Namespace, path: str) -> None:
    """For work that writes more than once, or late."""
    with suppress(_Unwritten), array_output(args, path, ""):
        raise _Unwritten


def require_format(path: str | None, is_complex: bool) -> None:
    if is_complex and Path(path or "").suffix.lower() in SEPARATORS:
        raise InputError(f"Cannot write {path}: the result is complex, and text is not. Use .npy, .npz or .mat.")


def _write(file: BinaryIO, path: str, array: np.ndarray, variables: dict[str, Any]) -> None:
    require_format(path, np.iscomplexobj(array))
    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        np.save(file, array)
    elif suffix == ".npz":
        np.savez(file, **variables)
    elif suffix == ".mat":
        from scipy.io import savemat  # slow to import

        savemat(file, variables, oned_as="column")
    else:
        np.savetxt(file, array, fmt="%s", delimiter=SEPARATORS[suffix])  # the shortest digits that read back exactly
