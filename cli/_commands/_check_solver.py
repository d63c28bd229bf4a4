"""Test your own solver, in Python or any other language, against certified optima."""

from argparse import ArgumentParser, Namespace
from typing import Any

from bgsc import InputError, Problem
from bgsc.cli._arguments import read_params
from bgsc.cli._reports import add_reporting, reported
from bgsc.cli._terminal import Outcome
from bgsc.cli._user_code import add_variant, imported, output_as_errors, read_variant


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "solver",
        nargs="?",
        metavar="module:function",
        help="your solver: a Python function that takes a Problem and returns C",
    )
    parser.add_argument(
        "--command", help="test this program instead; it gets a folder of CSV files as its last argument"
    )
    parser.add_argument(
        "--timeout", type=float, default=30, metavar="SECONDS", help="the time limit for each call (default 30)"
    )
    parser.add_argument(
        "--path",
        action="store_true",
        help="test a path solver: it takes a Problem and lams, and returns one C per lambda",
    )
    parser.add_argument(
        "--supports",
        action="extend",
        nargs="+",
        default=[],
        metavar="WORD",
        help="what the solver handles; by default, the penalised group lasso with one signal. "
        "To test more: groups, weights, reconstructed, exact, bounded, p1, any-p, "
        "l1, ridge, nonnegative, intercept, fit-weights, complex, sparse, offset. "
        "To choose the losses: squares (the default), logistic, multinomial, poisson. "
        "To test less: only-equal-blocks, only-lasso, only-identity, no-penalised",
    )
    parser.add_argument(
        "--tol", type=float, default=1e-6, help="the largest relative duality gap that passes (default 1e-6)"
    )
    parser.add_argument("--check", action="append", metavar="NAME", help="run only this check; it may be repeated")
    parser.add_argument(
        "--expect-failure",
        action="append",
        nargs=2,
        default=[],
        metavar=("CHECK", "REASON"),
        help="mark a check as known to fail, with the reason; it may be repeated",
    )
    parser.add_argument(
        "--save-to",
        default="bgsc-failures",
        metavar="FOLDER",
        help="where to save the problems that the solver fails on (default bgsc-failures)",
    )
    parser.add_argument("--problem", metavar="FILE.npz", help="run only this saved problem, such as one from --save-to")
    add_variant(parser)
    parser.add_argument(
        "--params",
        action="append",
        metavar="module:function",
        help="side data for --variant: a function that takes a Problem and a NumPy Generator and returns a dict; "
        "or fixed values, as NAME=NUMBER or an .npz file",
    )
    add_reporting(parser)


def run(args: Namespace) -> Outcome:
    if (args.solver is None) == (args.command is None):
        raise InputError("Name one solver: either module:function, or --command.")
    if args.problem and (args.path or args.check or args.params):
        raise InputError(
            "--problem replays one problem as it was saved, so it takes neither --path, --check nor --params."
        )
    from bgsc.verification import Command
    from bgsc.verification._checker._check_solver import check_path, check_solver, replay

    def check() -> Any:
        solve: Any = imported(args.solver, "solver") if args.command is None else Command(args.command)
        variant = read_variant(args)
        supports = " ".join(args.supports).replace(",", " ").split()
        if args.problem:
            return replay(solve, Problem.load(args.problem), args.tol, variant, supports, args.timeout)
        return (check_path if args.path else check_solver)(
            solve,
            supports=supports,
            tol=args.tol,
            seed=args.seed,
            cases=args.cases,
            expected_failures=dict(args.expect_failure),
            save_to=args.save_to,
            variant=variant,
            params=_params(args.params),
            timeout=args.timeout,
            checks=args.check,
            verbose=True,
        )

    title = f"bgsc check-solver {args.solver or args.command}" + (f" --variant {args.variant}" if args.variant else "")
    with output_as_errors():
        return reported(args, title, check)


def _params(arguments: list[str] | None) -> Any:
    """What --params names: a function that draws the params, or a dict of fixed values."""
    if arguments and len(arguments) == 1 and ":" in arguments[0] and not arguments[0].endswith(".npz"):
        return imported(arguments[0], "function that draws the params")
    return arguments and read_params(arguments)
