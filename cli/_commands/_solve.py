"""Solve a problem, and print the objective and the duality gap."""

from argparse import ArgumentParser, Namespace

from bgsc import InputError
from bgsc.cli._arguments import add_problem, read_problem
from bgsc.cli._output import array_output
from bgsc.cli._terminal import Outcome
from bgsc.cli._user_code import add_variant, output_as_errors, read_variant


def configure(parser: ArgumentParser) -> None:
    add_problem(parser)
    add_variant(parser)
    parser.add_argument("-o", "--output", metavar="C.npy", help="where to write the coefficients")
    parser.add_argument("--tol", type=float, default=1e-8, help="the relative duality gap to reach (default 1e-8)")
    parser.add_argument(
        "--route",
        choices=("fast", "reference", "lifted"),
        help="the solver (default: fast if p is 1 or 2, with no variant)",
    )


def run(args: Namespace) -> Outcome:
    if args.variant is not None and args.route == "fast":
        raise InputError("The fast solver takes no variant. Leave out --route, or choose reference or lifted.")
    with array_output(args, args.output, "C") as save, output_as_errors():
        problem = read_problem(args)
        variant = read_variant(args)
        route = args.route or ("fast" if problem.p in (1, 2) and variant is None else "reference")
        if route == "fast":
            from bgsc import fast

            solution = fast.solve(problem, tol=args.tol)
        else:
            from bgsc import reference

            solution = reference.solve(problem, variant=variant, lifted=route == "lifted", tol=args.tol)
        save(solution.coef)
    n_blocks, n_groups = solution.active_blocks.shape
    active = float(solution.active_blocks.sum(axis=0).mean())
    average = f", on average over {n_groups} groups" if n_groups > 1 else ""
    lines = [
        f"objective {solution.objective:.10g}",
        f"gap       {solution.gap:.1e}",
        f"active    {active:.3g} of {n_blocks} blocks{average}",
    ]
    fields = {"objective": solution.objective, "gap": solution.gap, "mean_active_blocks": active, "route": route}
    return Outcome(True, "\n".join(lines), fields)
