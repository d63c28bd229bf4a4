"""`verify`: check the solvers against one another, on generated problems and real data, and check the paper."""

import math
import sys
from collections.abc import Callable
from functools import partial
from unittest import SkipTest

import numpy as np
from tqdm import tqdm

from bgsc import Problem, Solution, _fields, fast
from bgsc._arguments import _inputs
from bgsc._problem import take
from bgsc.verification import strategies
from bgsc.verification._checker._check_solver import check_solver
from bgsc.verification._checker._report import Check, Report, run_checks
from bgsc.verification._checker._results import on_each
from bgsc.verification._checker._search import search
from bgsc.verification._generate._spec import FURTHER, LOSSES, WIDENING
from bgsc.verification._generate._symmetries import SYMMETRIES
from bgsc.verification._selfcheck import _properties
from bgsc.verification._selfcheck._digits import digit_problem
from bgsc.verification._selfcheck._findings import check_claim
from bgsc.verification._selfcheck._formulations import formulations_agree, well_scaled_problems
from bgsc.verification._selfcheck._reductions import reducible_problems, reductions_agree
from bgsc.verification._selfcheck._report import MEANINGS, SelfCheckReport
from bgsc.verification._selfcheck._spellings import spellings_agree
from bgsc.verification._selfcheck._ways import every_way_is_right
from bgsc.verification._theory._claims import CLAIMS

DEFAULT_CASES = 20
CASES_PER_REPEAT = 15  # A check that has many kinds of problem takes one of each for this many cases.
SPELLINGS = "one problem in two spellings"
WAYS = "every way of the fast solver"
COSTS = {
    SPELLINGS: 3,
    WAYS: 2,
    "fast = reference = lifted, with other losses": 2,
}  # Each of their problems is solved several times, so it counts as this many cases.
FAST = WIDENING - {"any-p"}

# Each property, and the problems that it is asked of.
PROPERTIES = {
    "fast = reference = lifted": (_properties.routes_agree, strategies.problems(FAST)),
    "reference = lifted, at other p": (
        _properties.routes_agree,
        strategies.problems(WIDENING).filter(lambda problem: problem.p not in (1, 2)),
    ),
    "fast = reference = lifted, with further terms": (
        _properties.routes_agree,
        strategies.problems(FAST | FURTHER).filter(_fields.further),
    ),
    "fast = reference = lifted, with other losses": (
        _properties.routes_agree,
        strategies.problems(LOSSES | FURTHER - {"complex"} | {"groups", "weights", "reconstructed", "p1", "offset"}),
    ),
    SPELLINGS: (spellings_agree, strategies.problems(FAST | FURTHER)),
    WAYS: (every_way_is_right, strategies.problems(FAST | FURTHER).filter(_properties.is_for_fast)),
    "optimality conditions": (_properties.optimality_conditions, strategies.problems(FAST)),
    **{
        f"{name} the data": (_properties.respects(change), strategies.problems(FAST))
        for name, change in SYMMETRIES.items()
    },
    "the lift keeps subspace coherences": (_properties.lift_keeps_coherences, strategies.problems({"groups"})),
}


def verify(*, seed: int = 0, cases: int | None = None, verbose: bool = False) -> Report:
    """Check this installation of bgsc, and the claims of the paper.

    The solvers are compared and certified on generated problems and on handwritten digits. Then each claim of the paper
    is tested. `bgsc verify` does the same from the command line.

    Args:
        seed: The seed of the generated problems.
        cases: How many problems to generate for each property: 20 by default. Slow properties use fewer.
        verbose: Whether to print a line to standard error as each check ends.

    Returns:
        A `Report`, which is true if every check passed and every claim got its documented verdict. Printing it shows
        the checks and the paper's errata.
    """
    seed = _inputs.count("seed", seed, least=0)
    cases = DEFAULT_CASES if cases is None else _inputs.count("cases", cases)
    repeats = math.ceil(cases / CASES_PER_REPEAT)
    well_scaled = well_scaled_problems(seed, repeats)
    reducible = reducible_problems(seed, repeats)
    digits = digit_problem(seed)
    few_digits = _both_penalties(_few_signals(digits))
    all_digits = _both_penalties(digits) + _both_penalties(digits.replace(groups=1))
    checks: list[Callable[[], Check]] = [
        *(partial(check_property, name, cases, seed) for name in PROPERTIES),
        partial(on_each, "formulate = formulate over D′ = fast", formulations_agree, well_scaled),
        partial(on_each, "further terms = their plain statements", reductions_agree, reducible),
        partial(_fast_passes_check_solver, seed, repeats),
        partial(on_each, "digits: fast = reference = lifted", _properties.routes_agree, few_digits),
        partial(on_each, f"digits: all {len(digits.groups)} certified", _certified, all_digits),
        *(partial(check_claim, claim, seed) for claim in CLAIMS),
    ]
    if _inputs.flag("verbose", verbose):
        checks = [partial(_announced, check, f"{i}/{len(checks)}") for i, check in enumerate(checks, 1)]
    return SelfCheckReport(checks=run_checks(checks, seed).checks, seed=seed)


def check_property(name: str, cases: int, seed: int) -> Check:
    return search(name, *PROPERTIES[name], math.ceil(cases / COSTS.get(name, 1)), seed)


def _announced(run: Callable[[], Check], place: str) -> Check:
    check = run()
    tqdm.write(
        f"{place} {MEANINGS.get(check.name, check.name)}: {'done' if check.passed else 'FAILED'}", file=sys.stderr
    )
    return check


def _few_signals(digits: Problem) -> Problem:
    """A group of three and a group of one, which the lifted program solves quickly."""
    threes = np.flatnonzero(digits.groups == 3)
    eights = np.flatnonzero(digits.groups == 8)
    return take(digits, signals=np.append(threes[:3], eights[0]))


def _fast_where_promised(problem: Problem) -> Solution:
    if not _properties.is_for_fast(problem):
        raise SkipTest("The reconstructed penalty has l1, ridge and nonnegative only in the reference.")
    return fast.solve(problem)


def _fast_passes_check_solver(seed: int, cases: int) -> Check:
    report = check_solver(_fast_where_promised, supports=FAST | FURTHER, seed=seed, cases=cases)
    return Check(
        name="fast.solve passes check_solver",
        cases=sum(check.cases for check in report.checks),
        worst_error=max(check.worst_error or 0 for check in report.checks),
        verdict="pass" if report else "fail",
        passed=report.passed,
        detail="" if report else str(report),
    )


def _both_penalties(problem: Problem) -> list[Problem]:
    return [problem, problem.replace(reconstructed=True)]


def _certified(problem: Problem) -> float:
    return _properties.proved(problem, fast.solve(problem).coef, "the fast answer").gap
