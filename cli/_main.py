"""Choose the command, and turn its outcome or its error into output and an exit status."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from bgsc import ConvergenceError, InfeasibleError, InputError
from bgsc.cli._commands import _certify, _check_solver, _coherence, _learn, _prove, _solve, _verify
from bgsc.cli._terminal import Outcome, as_json, progress_bar

# Each has `configure` and `run`, and imports the solvers only when it runs, so that help and errors come quickly.
COMMANDS = {
    "verify": _verify,
    "solve": _solve,
    "certify": _certify,
    "prove": _prove,
    "coherence": _coherence,
    "check-solver": _check_solver,
    "learn": _learn,
}
SUCCESS = 0
NOT_PASSED = 1
BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status: 0 for success, 1 if not passed or solved, 2 for bad input."""
    args = _parse(sys.argv[1:] if argv is None else list(argv))
    try:
        with progress_bar(args.name):
            outcome = COMMANDS[args.name].run(args)
        status = SUCCESS if outcome.success else NOT_PASSED
    except (InputError, InfeasibleError, ConvergenceError, MemoryError, KeyboardInterrupt) as error:
        status, message = _status_and_message(error)
        print(f"bgsc {args.name}: {message}", file=sys.stderr)
        outcome = Outcome(False, "", {"error": message})
    text = as_json(args.name, outcome) if args.json else outcome.text
    if text:
        encoding = sys.stdout.encoding or "utf-8"  # The mathematics has letters that some terminals lack.
        with suppress(BrokenPipeError):
            print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return status


def _status_and_message(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, str(error) or "Interrupted."
    if isinstance(error, InputError):
        return BAD_INPUT, str(error)
    return NOT_PASSED, str(error) or "Out of memory."


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bgsc", description="Solve and verify block- and group-sparse coding.")
    parser.add_argument("--version", action="version", version=f"bgsc {version('bgsc')}")
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    if argv and argv[0] in COMMANDS:  # Only a command's own parser can take options between the arrays.
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], argparse.Namespace(name=argv[0]))
    return parser.parse_args(argv)
