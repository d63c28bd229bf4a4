"""Import the user's solver or variant, and keep what it prints apart from the result."""

import importlib.util
import os
import pkgutil
import sys
import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from bgsc import InputError


def add_variant(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--variant",
        metavar="module:function",
        help="your own model: a function that takes a Problem and its CVXPY pieces, and returns a cvxpy.Problem",
    )


def read_variant(args: Namespace) -> Any:
    if args.variant is None:
        return None
    variant = imported(args.variant, "variant")
    if not callable(variant):  # None would stand for the plain problem.
        raise InputError(f"The variant must be a function, but {args.variant} is {type(variant).__name__}.")
    return variant


@contextmanager
def output_as_errors() -> Iterator[None]:
    """Send what the user's code prints, from Python or from C, to standard error, away from the result."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def imported(name: str, role: str) -> Any:
    """A function of a module, which may be in the current folder, or of a file."""
    module, _, function = name.rpartition(":")
    if not module or not function:
        raise InputError(f"Name the {role} as module:function or file.py:function, not as {name}.")
    file = Path(module).resolve() if module.endswith(".py") else None
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:
        return pkgutil.resolve_name(f"{_load(file) if file else module}:{function}")
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {name}: {type(error).__name__}: {error}") from error


def _load(file: Path) -> str:
    """Import a file and return the module's name: the file's stem if possible, so that pickle can find it again."""
    if file.stem.isidentifier():
        if Path(str(importlib.import_module(file.stem).__file__)).resolve() != file:
            raise ImportError(f"another module is called {file.stem}, so rename the file")
        return file.stem
    name = f"bgsc_file_{zlib.crc32(bytes(file)):x}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return name
