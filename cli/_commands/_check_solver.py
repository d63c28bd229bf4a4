"""Test your own solver, in Python or any other language, against certified optima."""

import importlib
import os
import pkgutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from bgsc import InputError, Problem
from bgsc.cli._reports import add_reporting, reported
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("solver", nargs="?", metavar="module:function", help="takes a Problem, and returns C")
    parser.add_argument("--command", help="a program to test instead, which is given a folder of CSV files")
    parser.add_argument("--timeout", type=float, default=30, metavar="SECONDS", help="for each call of it (default 30)")
    parser.add_argument(
        "--supports",
        action="extend",
        nargs="+",
        default=[],
        metavar="WORD",
        help="beyond the plain group lasso: groups, weights, reconstructed, exact, bounded, p1, any-p; "
        "or less: only-equal-blocks, only-lasso",
    )
    parser.add_argument("--tol", type=float, default=1e-6, help="the relative duality gap to allow (default 1e-6)")
    parser.add_argument(
        "--expect-failure",
        action="append",
        nargs=2,
        default=[],
        metavar=("CHECK", "REASON"),
        help="a check that is known to fail",
    )
    parser.add_argument(
        "--save-to",
        default="bgsc-failures",
        metavar="FOLDER",
        help="for the problems that fail (default bgsc-failures)",
    )
    parser.add_argument("--problem", metavar="FILE.npz", help="replay this one saved problem")
    add_reporting(parser)


def run(args: Namespace) -> Outcome:
    if (args.solver is None) == (args.command is None):
        raise InputError("Name one solver: either module:function, or --command.")
    from bgsc.verification import Command
    from bgsc.verification._checker._check_solver import check_solver, replay

    def check() -> Any:
        solve = _imported(args.solver) if args.command is None else Command(args.command, timeout=args.timeout)
        if args.problem:
            return replay(solve, Problem.load(args.problem), args.tol)
        return check_solver(
            solve,
            supports=" ".join(args.supports).replace(",", " ").split(),
            tol=args.tol,
            seed=args.seed,
            cases=args.cases,
            expected_failures=dict(args.expect_failure),
            save_to=args.save_to,
        )

    with _output_as_errors():
        return reported(args, f"bgsc check-solver {args.solver or args.command}", check)


@contextmanager
def _output_as_errors() -> Iterator[None]:
    """What the solver prints, from Python or from C, is no part of the result."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _imported(name: str) -> Any:
    """A function of a module, which may be in the current folder, or of a file."""
    module, _, function = name.rpartition(":")
    if not module or not function:
        raise InputError(f"Name the solver as module:function or file.py:function, not as {name}.")
    file = Path(module).resolve() if module.endswith(".py") else None
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:  # A file is imported as a module too, so that Numba's cache and pickle can find it again.
        if file:
            module = file.stem
            found = importlib.import_module(module).__file__
            if Path(str(found)).resolve() != file:
                raise ImportError(f"another module is called {module}, so rename the file")
        return pkgutil.resolve_name(f"{module}:{function}")
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {name}: {type(error).__name__}: {error}") from error
