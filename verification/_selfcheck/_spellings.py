"""One problem can be spelt in several ways. Each route must give them all the same optimum, verdict and error."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, Problem, Solution, fast, reference
from bgsc._arguments._precision import as_given
from bgsc.verification._certificates._certify import certify
from bgsc.verification._checker._results import Violation, within
from bgsc.verification._proofs._problem import is_small
from bgsc.verification._proofs._prove import prove
from bgsc.verification._selfcheck._properties import AGREEMENT, has_no_relative_gap, is_for_fast

WEIGHT = 4  # Its root is exact, so the problem is the same to the last bit.
WRONG = 1.01  # the factor that makes the wrong answer from the right one


class Spelt(NamedTuple):
    """A problem and an answer to it. Its objective is that of the first spelling times `factor`."""

    problem: Problem
    answer: Solution
    factor: float = 1


def with_constant_weights(spelt: Spelt) -> Spelt:
    problem = spelt.problem
    weighted = problem.replace(
        fit_weights=WEIGHT * problem.fit_weights,
        lam=problem.lam and WEIGHT * problem.lam,
        max_residual=problem.max_residual and np.sqrt(WEIGHT) * problem.max_residual,
    )
    factor = WEIGHT if problem.lam else 1
    return Spelt(weighted, replace(spelt.answer, dual=factor * spelt.answer.dual), factor * spelt.factor)


def with_complex_type(spelt: Spelt) -> Spelt:
    problem = spelt.problem
    if problem.nonnegative or problem._is_complex:
        return spelt
    return spelt._replace(problem=problem.replace(D=as_given(problem._D.astype(complex), problem._precision)))


def with_other_storage(spelt: Spelt) -> Spelt:
    problem = spelt.problem
    D = as_given(problem.D, problem._precision)
    return spelt._replace(problem=problem.replace(D=D if problem._is_sparse else sparse.csr_array(D)))


def with_intercept_as_atom(spelt: Spelt) -> Spelt:
    """C ≥ 0 would hold that atom too, so there the intercept stays."""
    problem, answer, _ = spelt
    if not problem.intercept or problem.nonnegative:
        return spelt
    wider = problem.replace(
        D=as_given(np.column_stack([problem.D, np.ones(len(problem.X))]), problem._precision),
        blocks=np.append(problem.blocks, len(problem.weights)),
        intercept=False,
        **{name: np.append(getattr(problem, name), 0) for name in ("weights", "l1", "ridge")},
    )
    coef = np.concatenate([answer.coef, np.broadcast_to(answer.intercept, (1, *problem.X.shape[1:]))])
    return Spelt(wider, replace(answer, coef=coef, intercept=0.0), spelt.factor)


def with_lasso_as_l1(spelt: Spelt) -> Spelt:
    problem = spelt.problem
    if problem.p != 1 or problem.reconstructed:
        return spelt
    moved = np.where(np.isfinite(problem.weights), problem.weights, 0)
    lasso = problem.replace(weights=problem.weights - moved, l1=problem.l1 + moved[problem.blocks], p=2)
    return spelt._replace(problem=lasso)


Spelling = Callable[[Spelt], Spelt]
SPELLINGS = (with_lasso_as_l1, with_intercept_as_atom, with_constant_weights, with_complex_type, with_other_storage)


class Outcome(NamedTuple):
    """What each solver makes of a problem, and what each judge says of a right answer and of a wrong one."""

    errors: dict[str, str]
    optima: dict[str, float]
    verdicts: dict[str, str]
    may_be_zero: bool


def spellings_agree(problem: Problem) -> float:
    """The problem is spelt again in some of the ways at once, which its own numbers choose."""
    first, second = outcomes(problem, chosen_spellings(problem))
    for said, other in (first.errors, second.errors), (first.verdicts, second.verdicts):
        for name in said.keys() & other.keys():
            if said[name] != other[name]:
                raise Violation(f"{name} is '{said[name]}' in one spelling, and '{other[name]}' in another.")
    if first.may_be_zero:  # The objective is then rounding, which need not agree.
        return 0.0
    optima = [*first.optima.values(), *second.optima.values()]
    return within(np.ptp(optima) / (max(optima) or 1), AGREEMENT, "The optima of two spellings differ")


def chosen_spellings(problem: Problem) -> list[Spelling]:
    """The first two apply to few problems, so they are always taken. Of the others, at least one is."""
    rng = np.random.default_rng(np.frombuffer(problem.X.tobytes(), np.uint32))
    return [*SPELLINGS[:2], *rng.permutation(np.array(SPELLINGS[2:]))[: rng.integers(1, 4)]]


def outcomes(problem: Problem, spellings: Iterable[Spelling]) -> tuple[Outcome, Outcome]:
    """As it is given, and in all of these spellings at once. The judges get the same answers in both."""
    solved = _by_each_solver(problem)
    solution = solved["the reference"][1]
    wrong = replace(solution, coef=WRONG * solution.coef)
    first = second = [Spelt(problem, solution), Spelt(problem, wrong)]
    for spelling in spellings:
        second = [spelling(each) for each in second]
    return _judged(solved, first), _judged(_by_each_solver(second[0].problem), second)


def _by_each_solver(problem: Problem) -> dict[str, tuple[str, Solution]]:
    solved = {"the reference": _solved(reference.solve, problem)}
    return solved | {"the fast solver": _solved(fast.solve, problem)} if is_for_fast(problem) else solved


def _solved(solve: Callable[[Problem], Solution], problem: Problem) -> tuple[str, Solution]:
    """The name of the solver's error, if any, and its best answer. That is zero if nothing is feasible."""
    try:
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning):
            return "no error", solve(problem)
    except ConvergenceError as error:
        return "ConvergenceError", error.solution
    except InfeasibleError:
        zeros = np.zeros((len(problem.blocks), *problem.X.shape[1:]))
        return "InfeasibleError", Solution(coef=zeros, objective=0.0, gap=0.0, dual=0 * problem.X, active_blocks=zeros)


def _judged(solved: dict[str, tuple[str, Solution]], answers: list[Spelt]) -> Outcome:
    errors = {f"The outcome of {name}": error for name, (error, _) in solved.items()}
    optima = {f"The outcome of {name}": each.objective / answers[0].factor for name, (_, each) in solved.items()}
    verdicts: dict[str, str] = {}
    may_be_zero = False
    for name, (problem, answer, _) in zip(("the reference's answer", "a wrong answer"), answers, strict=True):
        certificate = certify(problem, answer, tol=AGREEMENT)
        may_be_zero |= has_no_relative_gap(certificate)
        verdicts[f"The verdict of certify on {name}"] = certificate.verdict
        if is_small(problem):
            verdicts[f"The verdict of prove on {name}"] = prove(problem, answer, tol=AGREEMENT).verdict
    return Outcome(errors, optima, verdicts, may_be_zero)
