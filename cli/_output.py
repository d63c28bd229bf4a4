"""Write results atomically, and report a bad path before the work starts."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bgsc import InputError, _fields
from bgsc._system._storage import replacing
from bgsc.cli._files._arrays import split
from bgsc.cli._signals import termination_raises

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
OTHER_INPUTS = ("C", "dual", "problem", "labels")  # the arguments that name a file to read, beside a problem's fields


class _Unwritten(Exception):
    """Raised to abandon a trial write, so that no file is left behind."""


def require_writable(args: Namespace, path: str | None, *, is_array: bool = True) -> None:
    """Check that `path` can be written. No file is left, so a process that is killed later leaves none either."""
    if path is None:
        return
    if is_array and Path(path).suffix.lower() not in (".npy", ".npz", ".mat", *SEPARATORS):
        raise InputError(f"Cannot write {path}: its name must end in .npy, .npz, .mat, .csv, .tsv or .txt.")
    arguments = [getattr(args, name, None) for name in (*_fields.array_names(), *OTHER_INPUTS)]
    arguments += getattr(args, "params", None) or []
    if Path(path).resolve() in [split(argument)[0].resolve() for argument in arguments if argument]:
        raise InputError(f"Cannot write {path}: it is one of the inputs. Name another file.")
    with suppress(_Unwritten), written(path):
        raise _Unwritten


def require_format(path: str | None, is_complex: bool) -> None:
    if is_complex and Path(path or "").suffix.lower() in SEPARATORS:
        raise InputError(
            f"Cannot write {path}: the result is complex, and text output is real. Use .npy, .npz or .mat."
        )


@contextmanager
def written(path: str) -> Iterator[BinaryIO]:
    with termination_raises(), replacing(path) as file:
        yield file


def write_array(path: str | None, **variables: Any) -> None:
    """Write all of the variables to .npz or .mat, or only the first to any other format."""
    if path is None:
        return
    array = next(iter(variables.values()))
    require_format(path, np.iscomplexobj(array))
    suffix = Path(path).suffix.lower()
    with written(path) as file:
        if suffix == ".npy":
            np.save(file, array)
        elif suffix == ".npz":
            np.savez(file, **variables)
        elif suffix == ".mat":
            from scipy.io import savemat  # slow to import

            savemat(file, variables, oned_as="column")
        else:
            np.savetxt(file, array, fmt="%s", delimiter=SEPARATORS[suffix])  # the fewest digits that read back exactly
