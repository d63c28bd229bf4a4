"""Check the fast, reference and lifted solvers against one another."""

from argparse import ArgumentParser, Namespace

from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seeds the generated problems (default 0)")
    parser.add_argument("--cases", type=int, metavar="N", help="how many problems to generate for each property")


def run(args: Namespace) -> Outcome:
    from bgsc.verification import verify

    report = verify(seed=args.seed, cases=args.cases)
    return Outcome(report.passed, str(report), report.as_dict())
