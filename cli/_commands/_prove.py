"""Judge coefficients in exact arithmetic, and write a proof that anyone can check."""

from argparse import ArgumentParser, Namespace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np

from bgsc.cli._arguments import add_problem, read_coefficients, read_problem, with_shapes
from bgsc.cli._output import require_writable, written
from bgsc.cli._reading import Reader
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("C", help="the coefficients, with one row per atom and one column per signal")
    parser.add_argument("--tol", type=float, default=1e-6, help="the relative duality gap to allow (default 1e-6)")
    parser.add_argument("-o", "--output", metavar="proof.json", help="where to write the proof, whatever its verdict")


def run(args: Namespace) -> Outcome:
    require_writable(args, args.output or None, is_array=False)
    reader = Reader(args)
    problem = read_problem(reader)
    C = read_coefficients(reader, problem)

    from bgsc.verification import prove

    proof = prove(problem, C, tol=args.tol)
    if args.output:
        text = proof._json()
        with written(args.output) as file:
            file.write(text)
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
    return with_shapes(Outcome(bool(proof), "\n".join(lines), fields), reader, problem)


def _decimal(bound: Fraction | float | None, rounding: str, digits: int = 17) -> str | None:
    """Rounded outwards, so that it is still a bound. A float could underflow."""
    if bound is None:
        return None
    if bound == np.inf:
        return "inf"
    return f"{Context(digits, rounding).divide(*bound.as_integer_ratio()):g}"
