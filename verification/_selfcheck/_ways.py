"""The fast solver picks its route and its methods by size, so small problems have to be sent along the others."""

from scipy import sparse

from bgsc import Problem, Solution
from bgsc._arguments._precision import as_given
from bgsc.fast._plan import Way
from bgsc.fast._solve import Options, solutions
from bgsc.verification._selfcheck._properties import proved

TOL = 1e-8
SUREST_ONLY = "descent", "only point", "box interior point", "splitting", "newton"

# Each way, and the forms in which it leads somewhere new.
WAYS = {
    "as a sparse matrix": (Way(keeps_implicit=True), {"penalised", "bounded", "exact"}),
    "on growing working sets": (Way(route="working sets"), {"penalised"}),
    "on the Gram matrix": (Way(route="fewer rows"), {"penalised"}),
    "by Newton's method": (Way(route="working sets", skipped=("descent",)), {"penalised"}),
    "as a root in λ": (Way(route="root in λ"), {"bounded"}),
    "by splitting": (Way(route="presolve", skipped=("only point", "newton")), {"penalised", "bounded", "exact"}),
    "by the interior point": (Way(route="presolve", skipped=SUREST_ONLY), {"penalised", "bounded", "exact"}),
}


def solve_by(way: Way, problem: Problem) -> Solution:
    if way.keeps_implicit:
        problem = problem.replace(D=as_given(sparse.csc_array(problem.D), problem._precision))
    return next(solutions(problem, [problem.lam or 0.0], None, Options(TOL, None, 1, way)))


def every_way_is_right(problem: Problem) -> float:
    """Each answer is certified."""
    gaps = [
        proved(problem, solve_by(way, problem), f"the fast answer {name}").gap
        for name, (way, forms) in WAYS.items()
        if problem.form in forms
    ]
    return max(gaps)
