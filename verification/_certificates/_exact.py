"""Turn to exact arithmetic for the groups that floating point leaves open, if they are small enough."""

from dataclasses import replace
from typing import Any

import numpy as np

from bgsc import Problem
from bgsc.verification._certificates._certificate import NEARBY_SIGNAL, PROJECTED, Certificate, changes, passed
from bgsc.verification._certificates._judgement import Judgement
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._proofs._decide import Decision, decide
from bgsc.verification._proofs._problem import RationalProblem, is_small
from bgsc.verification._proofs._rational import exact, float_above, rational, to_array, to_flint, to_float
from bgsc.verification._proofs._reasons import reason

MAX_TRUNCATED_ENTRIES = 400  # of D. A block that is truncated exactly has entries of thousands of digits.


def applies(problem: Problem) -> bool:
    """A logarithm is not rational, and an operator has no entries."""
    return problem.loss == "squares" and not problem._is_operator


def on_truncated_problem(judgement: Judgement, floating: Certificate) -> Certificate:
    """Decide the open groups, on the problem that the floating-point bounds are about."""
    optimum = judgement.optimum
    groups = judgement.is_open()
    if not groups.any() or not is_small(optimum.part(groups)):
        return floating
    problem = RationalProblem.of(optimum.part(groups))
    if not changes(optimum):
        decided = _merged(judgement, floating, _decide(judgement, problem, groups), groups)
        return decided if decided is floating else replace(decided, caveats=_caveats(judgement, decided, ~groups))
    if not _can_truncate_exactly(optimum):
        return floating

    decision = _decide(judgement, _truncate_exactly(optimum, problem), groups, is_truncated=True)
    if decision.verdict == "pass" and _fits_as_given(judgement, decision.gap)[groups].all():
        return _merged(judgement, floating, decision, groups, as_given=False)
    if decision.verdict == "fail" and _is_still_beaten(judgement, decision, groups):
        return _merged(judgement, floating, decision, groups, as_given=False)
    return floating


def _caveats(judgement: Judgement, decided: Certificate, others: np.ndarray) -> tuple[str, ...]:
    """After a decision on the numbers as given, only a pass of the other groups can need any."""
    caveats = (PROJECTED,) * bool(judgement.moved[others].any()) + (NEARBY_SIGNAL,) * judgement.worst_gap(others)[1]
    return caveats if decided else ()


def as_given(judgement: Judgement, certificate: Certificate) -> Certificate:
    """Do without the caveats where that matters: an answer that is right for the numbers as given must not fail.

    A pass keeps its caveats, which saves the time, unless the answer seems to fit X exactly.
    """
    optimum = judgement.optimum
    seems_exact = NEARBY_SIGNAL in certificate.caveats and not judgement.R.centre.any()
    if not certificate.caveats or (certificate and not seems_exact) or not is_small(optimum.truncated.problem):
        return certificate
    groups = np.ones(optimum.truncated.groups.count, dtype=bool)
    decision = _decide(judgement, RationalProblem.of(optimum.truncated.problem), groups)
    may_fail = certificate.verdict == "fail" or certificate.caveats == (PROJECTED,)  # No rank is in question.
    if decision.verdict == "pass" or (decision.verdict == "fail" and may_fail):
        return replace(_merged(judgement, certificate, decision, groups), caveats=())
    return certificate


def _decide(judgement: Judgement, problem: RationalProblem, groups: np.ndarray, is_truncated: bool = False) -> Decision:
    """If `is_truncated`, the intercept is an atom, and the bounds are made tight for `_is_still_beaten`."""
    optimum, truncated = judgement.optimum, judgement.optimum.truncated
    signals = groups[truncated.groups.labels]
    atoms = len(problem.blocks)
    C, best = (truncated.from_real(M[:, signals])[:atoms] for M in (judgement.coefficients, optimum.best))
    intercept = None if is_truncated or judgement.intercept is None else judgement.intercept[signals]
    duals = [truncated.from_real(optimum.Theta[:, signals])]
    return decide(problem, C, judgement.tol, duals, [best], intercept=intercept, enclose=is_truncated)


def _merged(
    judgement: Judgement, certificate: Certificate, decision: Decision, groups: np.ndarray, as_given: bool = True
) -> Certificate:
    """The certificate, with an exact decision on some of its groups."""
    optimum = judgement.optimum
    if decision.verdict == "undecided" or (decision.verdict == "pass" and not judgement.passes()[~groups].all()):
        return certificate
    signals = groups[optimum.truncated.groups.labels]
    dual, better = (
        optimum.truncated.from_real(optimum.Theta).copy(),
        optimum.truncated.user_coefficients(optimum.best).copy(),
    )
    dual[:, signals] = decision.dual
    gap = max(decision.gap, judgement.worst_gap(~groups)[0])
    objective = judgement.objective(~groups) + sum(to_float(bounds.value.low) for bounds in decision.bounds)
    if not (certificate.objective < np.inf and as_given):
        objective = certificate.objective
    decided = replace(
        certificate, objective=objective, gap=gap, dual=dual.reshape(certificate.dual.shape), evidence="exact"
    )
    if decision.better is None:
        return replace(decided, verdict="pass", reason=passed(gap), better=None)
    better[:, signals] = decision.better[: len(better)]
    why = _reason(decision, groups)
    return replace(decided, verdict="fail", reason=why, better=better.reshape(-1, *certificate.dual.shape[1:]))


def _reason(decision: Decision, groups: np.ndarray) -> str:
    """Why some of the groups fail, by their numbers in the whole problem."""
    place = [bounds.verdict() for bounds in decision.bounds].index("fail")
    return reason(int(np.flatnonzero(groups)[place]), decision.bounds[place])


def _fits_as_given(judgement: Judgement, gap: float) -> np.ndarray:
    """Where an answer that has this gap on the truncated problem is still within tol with the user's own D."""
    is_feasible = judgement.violation <= judgement.tol
    if not judgement.optimum.truncated.changed:
        return is_feasible
    value, truncated_value = judgement.value.upper, judgement.truncated_value.lower
    return is_feasible & (value - truncated_value <= (judgement.tol - gap) / 2 * truncated_value)


def _is_still_beaten(judgement: Judgement, decision: Decision, groups: np.ndarray) -> bool:
    """With the exact bounds in place of its own, floating point allows for the rounding of X and of the intercept."""
    optimum = judgement.optimum
    signals = groups[optimum.truncated.groups.labels]
    optimum.Theta[:, signals] = optimum.truncated.to_real(decision.dual)
    optimum.lower[groups] = [-float_above(-bounds.dual.value) for bounds in decision.bounds]
    optimum.upper[groups] = [float_above(bounds.upper) for bounds in decision.bounds]
    optimum.moved[groups] = 0
    return bool(judgement.is_beaten(as_given=False).any())


def _can_truncate_exactly(optimum: Optimum) -> bool:
    """One dictionary must serve all the signals. The intercept becomes an atom, which C ≥ 0 would then hold too."""
    truncated = optimum.truncated
    has_signed_atom = truncated.problem.intercept and truncated.problem.nonnegative
    has_one_dictionary = len(truncated.patterns) == 1 and not truncated.has_truncated_face
    return truncated.problem.D.size <= MAX_TRUNCATED_ENTRIES and has_one_dictionary and not has_signed_atom


def _truncate_exactly(optimum: Optimum, problem: RationalProblem) -> RationalProblem:
    """The same truncation as in floating point. X is projected in the exact form only: a bound ε absorbs that."""
    truncated = optimum.truncated
    (pattern,) = truncated.patterns
    A = exact(truncated.A)
    for block in truncated.changed:
        T, W = rational(block.T), rational(block.W)
        rows = np.arange(len(A))[pattern.rows if block is pattern.unpenalised else slice(None)]
        A[np.ix_(rows, block.atoms)] = to_array(rational(block.D) * T * (W * T).solve(W))
    problem = replace(problem, D=to_flint(A))
    if problem.intercept:
        zero_for_it: dict[str, Any] = {
            name: np.append(getattr(problem, name), 0) for name in ("weights", "l1", "ridge")
        }
        problem = replace(
            problem, blocks=np.append(problem.blocks, len(problem.weights)), intercept=False, **zero_for_it
        )
    constraint = optimum.constraint
    if constraint is None or constraint.ranges[0].span is None:
        return problem
    P = problem.D * rational(constraint.ranges[0].spanning)
    weighted = to_flint(to_array(P) * exact(truncated.W[:, :1])).transpose()
    coordinates = (weighted * P).solve(weighted)
    X = problem.X if constraint.eps.any() else P * (coordinates * problem.X)
    return replace(problem, D=P * (coordinates * problem.D) if constraint.is_changed else problem.D, X=X)
