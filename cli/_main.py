"""Choose the command, and turn its outcome or its error into output and an exit status."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from tqdm import tqdm

from bgsc import ConvergenceError, InfeasibleError, InputError
from bgsc._display._wording import printable
from bgsc.cli._commands import _certify, _check_solver, _coherence, _learn, _prove, _solve, _verify
from bgsc.cli._signals import Terminated
from bgsc.cli._terminal import Outcome, as_json, progress_bars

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
ENDED_BY_SIGNAL = 128  # plus its number, as in a shell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status: 0 for success, 1 if not passed or solved, 2 for bad input."""
    if sys.stdout is None:
        _say("bgsc: Cannot write the result: standard output is closed.")
        return BAD_INPUT
    try:
        args = _parse(sys.argv[1:] if argv is None else list(argv))
    except SystemExit:  # after the help, the version, or a usage error
        if not _has_printed(""):
            return BAD_INPUT
        raise
    status, outcome = _run(args)
    text = as_json(args.name, outcome) if args.json else outcome.text
    return status if _has_printed(text and f"{text}\n") else BAD_INPUT


def _run(args: argparse.Namespace) -> tuple[int, Outcome]:
    def show_warning(message: Warning | str, *origin: object) -> None:
        _say(f"bgsc {args.name}: warning: {message}")

    try:
        with progress_bars(args.name), warnings.catch_warnings():
            warnings.showwarning = show_warning  # type: ignore[assignment]
            outcome = COMMANDS[args.name].run(args)
    except (InputError, InfeasibleError, ConvergenceError, MemoryError, KeyboardInterrupt) as error:
        status, cause = _status_and_cause(error)
        message = " ".join([cause, *getattr(error, "__notes__", [])])
        _say(f"bgsc {args.name}: {message}")
        return status, Outcome(False, "", {"error": message})
    if error_after := outcome.fields.get("error"):  # There is a result, but its file could not be written.
        _say(f"bgsc {args.name}: {error_after}")
        return BAD_INPUT, outcome
    return SUCCESS if outcome.success else NOT_PASSED, outcome


def _status_and_cause(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        number = error.number if isinstance(error, Terminated) else signal.SIGINT
        return ENDED_BY_SIGNAL + number, str(error) or "Interrupted."
    if isinstance(error, InputError):
        return BAD_INPUT, str(error)
    return NOT_PASSED, str(error) or "Out of memory."


def _say(line: str) -> None:
    if sys.stderr:
        tqdm.write(line, file=sys.stderr)


def _has_printed(text: str) -> bool:
    """Write to standard output, or else say why not."""
    try:
        print(printable(text), end="", flush=True)
    except OSError as error:
        _say(f"bgsc: Cannot write the result to standard output: {error.strerror}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would try again as it exits.
        return False
    return True


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bgsc",
        description="Solve and verify block- and group-sparse coding (the group lasso).",
        epilog="Exit status: 0 for success, 1 if not passed or not solved, 2 for bad input.",
    )
    parser.add_argument("--version", action="version", version=f"bgsc {version('bgsc')}")
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    if argv and argv[0] in COMMANDS:  # Only a command's own parser can take options between the arrays.
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], argparse.Namespace(name=argv[0]))
    return parser.parse_args(argv)
