"""Check whether the coefficients C from any solver are optimal: pass, fail or undecided."""

from argparse import ArgumentParser, Namespace

from bgsc.cli._arguments import add_problem, read_coefficients, read_problem, with_shapes
from bgsc.cli._output import require_format, require_writable, write_array
from bgsc.cli._reading import Reader
from bgsc.cli._terminal import Outcome, caveat_lines
from bgsc.cli._user_code import add_variant, output_as_errors, read_variant


def configure(parser: ArgumentParser) -> None:
    add_problem(parser)
    add_variant(parser)
    parser.add_argument("C", help="the coefficients, with one row per atom and one column per signal")
    parser.add_argument("--dual", metavar="THETA", help="a dual point to try first, as an array with the shape of X")
    parser.add_argument(
        "--tol", type=float, default=1e-6, help="the largest relative duality gap that passes (default 1e-6)"
    )
    parser.add_argument("--witness", metavar="FILE", help="where to write the dual point or, on a fail, a better C")


def run(args: Namespace) -> Outcome:
    require_writable(args, args.witness)
    reader = Reader(args)
    with output_as_errors():
        problem = read_problem(reader)
        require_format(args.witness, problem._is_complex)
        C = read_coefficients(reader, problem)
        dual = args.dual and reader.array("dual", vector=len(problem.X) if len(problem.groups) == 1 else None)

        from bgsc.verification import certify

        certificate = certify(problem, C, variant=read_variant(args), dual=dual, tol=args.tol)
    witness = certificate.better if certificate.verdict == "fail" else certificate.dual
    if witness is not None:  # An infeasible variant has no better point.
        write_array(args.witness, witness=witness)
    lines = [
        f"{certificate.verdict}: {certificate.reason}",
        *caveat_lines(certificate.caveats),
        f"objective {certificate.objective:.10g}",
        f"gap       {certificate.gap:.1e}",
        f"evidence  {certificate.evidence}",
    ]
    fields = ("verdict", "reason", "objective", "gap", "evidence", "caveats")
    outcome = Outcome(bool(certificate), "\n".join(lines), {name: getattr(certificate, name) for name in fields})
    return with_shapes(outcome, reader, problem)
