"""Write files atomically, and read .npz files without unpickling."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bgsc._errors import InputError


@contextmanager
def open_npz(path: str | os.PathLike[str]) -> Iterator[Any]:
    """Unlike `np.load`, this takes nothing but an archive."""
    with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        yield archive


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the `with` block succeeds. A bad path is reported on entry."""
    target = Path(path).resolve()
    # Beside the target, so that the rename is atomic. A file of `tempfile`'s would be for its owner only.
    temporary = target.parent / f".bgsc-{secrets.token_hex(8)}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with temporary.open("xb") as file:
            yield file
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
