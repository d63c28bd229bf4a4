"""Check the coefficients C in exact arithmetic, and write a proof that can be checked without bgsc."""

from argparse import ArgumentParser, Namespace

from bgsc.cli._arguments import add_problem, read_coefficients, read_problem, with_shapes
from bgsc.cli._output import require_writable, written
from bgsc.cli._reading import Reader
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("C", help="the coefficients, with one row per atom and one column per signal")
    parser.add_argument(
        "--tol", type=float, default=1e-6, help="the largest relative duality gap that passes (default 1e-6)"
    )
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
    lower, upper = proof._decimal_bounds()
    lines = [f"{proof.verdict}: {proof.reason}", *(f"{name:<10}{fact}" for name, fact in proof._facts().items())]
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
