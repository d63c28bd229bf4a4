"""Solve a problem, and print the objective and the duality gap."""

from argparse import ArgumentParser, Namespace

import numpy as np

from bgsc import InputError, Problem
from bgsc._display._wording import counted, listed
from bgsc.cli._arguments import add_problem, read_problem, with_shapes
from bgsc.cli._output import require_format, require_writable, write_array
from bgsc.cli._reading import Reader
from bgsc.cli._terminal import Outcome
from bgsc.cli._user_code import add_variant, output_as_errors, read_variant


def configure(parser: ArgumentParser) -> None:
    add_problem(parser)
    add_variant(parser)
    parser.add_argument(
        "-o", "--output", metavar="C.npy", help="where to write the coefficients; .npz and .mat also hold any intercept"
    )
    parser.add_argument("--tol", type=float, default=1e-8, help="stop at this relative duality gap (default 1e-8)")
    parser.add_argument(
        "--route",
        choices=("fast", "reference", "lifted"),
        help="the solver: fast, reference (CVXPY), or lifted (the reference, with each group as one long signal). "
        "The default is fast if it supports the problem, and otherwise reference",
    )


def run(args: Namespace) -> Outcome:
    if args.variant is not None and args.route == "fast":
        raise InputError("The fast solver takes no variant. Leave out --route, or choose reference or lifted.")
    require_writable(args, args.output)
    reader = Reader(args)
    with output_as_errors():
        problem = read_problem(reader)
        require_format(args.output, problem._is_complex)
        variant = read_variant(args)
        route = args.route or ("fast" if variant is None and _fast_takes(problem) else "reference")
        if route == "fast":
            from bgsc import fast

            solution = fast.solve(problem, tol=args.tol)
        else:
            from bgsc import reference

            solution = reference.solve(problem, variant=variant, lifted=route == "lifted", tol=args.tol)
    write_array(args.output, C=solution.coef, **({"intercept": solution.intercept} if problem.intercept else {}))
    n_blocks, n_groups = solution.active_blocks.shape
    active = float(solution.active_blocks.sum(axis=0).mean())
    average = f", on average over {n_groups} groups" if n_groups > 1 else ""
    is_named = n_groups == 1 and active and "blocks" not in problem._shorthand
    names = f": {listed(list(map(str, solution.active_labels)))}" if is_named else ""
    lines = [
        f"objective {solution.objective:.10g}",
        f"gap       {solution.gap:.1e}",
        f"active    {active:.3g} of {counted(n_blocks, 'block')}{average}{names}",
    ]
    fields = {"objective": solution.objective, "gap": solution.gap, "mean_active_blocks": active, "route": route}
    fields["active_labels"] = list(map(str, solution.active_labels))
    if problem.intercept:
        mu = np.ravel(solution.intercept)
        lines.append("intercept " + listed([f"{entry:.10g}" for entry in mu]))
        fields |= {"intercept": mu.real.tolist()} | (
            {"intercept_imag": mu.imag.tolist()} if problem._is_complex else {}
        )
    return with_shapes(Outcome(True, "\n".join(lines), fields), reader, problem)


def _fast_takes(problem: Problem) -> bool:
    from bgsc.fast._solve import require_supported

    try:
        require_supported(problem)
    except InputError:
        return False
    return True
