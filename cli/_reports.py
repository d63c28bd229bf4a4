"""What the commands that run checks share: a seed, and a report as text, JSON or a page."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

from bgsc._storage import replacing
from bgsc.cli._terminal import Outcome


def add_reporting(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seeds the generated problems (default 0)")
    parser.add_argument("--cases", type=int, metavar="N", help="how many problems to generate for each property")
    parser.add_argument("--report", metavar="FILE.html", help="also write a page that works offline")


def reported(args: Namespace, title: str, run: Callable[[], Any], plates: Iterable[Any] = ()) -> Outcome:
    from bgsc.verification._page import page

    with replacing(args.report) if args.report else nullcontext() as file:
        report = run()
        if file:
            file.write(page(report, title, plates).encode(errors="replace"))
    return Outcome(report.passed, str(report), report.as_dict())
