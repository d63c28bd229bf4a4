"""Check this installation of bgsc, and the claims of the paper."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from bgsc.cli._reports import add_reporting, reported
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    add_reporting(parser)
    parser.add_argument("--errata", action="store_true", help="also list the paper's claims and explain each erratum")


def run(args: Namespace) -> Outcome:
    from bgsc.verification import verify

    figures: Iterable = ()
    if args.report:
        from bgsc.verification._html._figures import figure_rows

        figures = figure_rows(args.seed)
    is_log = sys.stderr is not None and not sys.stderr.isatty()  # A terminal shows a progress bar instead.
    report: Any = cache(partial(verify, seed=args.seed, cases=args.cases, verbose=is_log))  # The checks run once.
    outcome = reported(args, "bgsc verify", report, figures)
    return outcome if args.errata else outcome._replace(text=report()._brief_text())
