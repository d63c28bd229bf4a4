"""What the commands that run checks share: a seed, and a report as text, JSON or a page."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from bgsc import InputError
from bgsc.cli._output import require_writable, written
from bgsc.cli._signals import termination_raises
from bgsc.cli._terminal import Outcome


def add_reporting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the random seed for the generated problems (default 0)"
    )
    parser.add_argument("--cases", type=int, metavar="N", help="how many problems to generate for each check")
    parser.add_argument("--report", metavar="FILE.html", help="also write the report as a self-contained HTML page")


def reported(args: Namespace, title: str, run: Callable[[], Any], figure_rows: Iterable[Any] = ()) -> Outcome:
    require_writable(args, args.report or None, is_array=False)
    with termination_raises(), _hypothesis_elsewhere():  # A solver under test must be ended too.
        from bgsc.verification._html._page import page

        report = run()
        fields = report.as_dict()
        if args.report:
            html = page(report, title, figure_rows).encode(errors="replace")
            try:
                with written(args.report) as file:
                    file.write(html)
            except InputError as error:  # The text is still printed.
                fields["error"] = str(error)
    return Outcome(report.passed, str(report), fields)


@contextmanager
def _hypothesis_elsewhere() -> Iterator[None]:
    """Hypothesis would leave its caches in the user's folder."""
    from hypothesis.configuration import set_hypothesis_home_dir

    with TemporaryDirectory() as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)
