"""Judge coefficients in exact arithmetic, and write a proof that anyone can check."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np

from bgsc.cli._arguments import add_problem, read_coefficients, read_problem
from bgsc.cli._output import file_output
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("C", help="the coefficients, with one row per atom and one column per signal")
    parser.add_argument("--tol", type=float, default=1e-6, help="the relative duality gap to allow (default 1e-6)")
    parser.add_argument("-o", "--output", metavar="proof.json", help="where to write the proof, whatever its verdict")


def run(args: Namespace) -> Outcome:
    with file_output(args, args.output) if args.output else nullcontext() as file:
        problem = read_problem(args)
        C = read_coefficients(args.C, problem)

        from bgsc.verification import prove

        proof = prove(problem, C, tol=args.tol)
        if file:
            file.write(proof._json())
    lower = _decimal(proof.lower, ROUND_FLOOR)
    upper = _decimal(proof.upper, ROUND_CEILING)
    lines = [f"{proof.verdict}: {proof.reason}"]
    if lower is not None:
        zero = proof.zero_blocks
        nonzero = proof.nonzero_blocks
        radius = _decimal(proof.radius, ROUND_CEILING, digits=2)
        lines += [
            f"optimum   between {lower} and {upper}",
            f"blocks    of {zero.size}, {zero.sum()} are zero and {nonzero.sum()} are non-zero at every optimum",
            f"unique    yes, and within {radius} of the answer" if proof.unique else "unique    not proved",
        ]
    fields = {
        "verdict": proof.verdict,
        "reason": proof.reason,
        "lower": lower,
        "upper": upper,
        "zero_blocks": proof.zero_blocks.tolist(),
        "nonzero_blocks": proof.nonzero_blocks.tolist(),
        "unique": proof.unique,
        "radius": proof.radius,
    }
    return Outcome(bool(proof), "\n".join(lines), fields)


def _decimal(bound: Fraction | float | None, rounding: str, digits: int = 17) -> str | None:
    """Rounded outwards, so that it is still a bound. A float could underflow."""
    if bound is None:
        return None
    if bound == np.inf:
        return "inf"
    return f"{Context(digits, rounding).divide(*bound.as_integer_ratio()):g}"
