"""Answer two questions: is bgsc right on this machine, and is the paper right?"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from bgsc.cli._reports import add_reporting, reported
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    add_reporting(parser)


def run(args: Namespace) -> Outcome:
    from bgsc.verification import verify

    figures: Iterable = ()
    if args.report:
        from bgsc.verification._html._figures import figure_rows

        figures = figure_rows(args.seed)
    is_log = sys.stderr is not None and not sys.stderr.isatty()  # A terminal has the line of progress.
    return reported(args, "bgsc verify", lambda: verify(seed=args.seed, cases=args.cases, verbose=is_log), figures)
