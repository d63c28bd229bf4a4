"""Turn to exact arithmetic for the groups that floating point leaves open, if they are small enough."""

from dataclasses import replace

import numpy as np

from bgsc.verification._certificates._certificate import NEARBY_SIGNAL, Certificate, changes, passed
from bgsc.verification._certificates._judgement import Judgement
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._proofs._decide import Decision, decide
from bgsc.verification._proofs._problem import RationalProblem, is_small
from bgsc.verification._proofs._rational import exact, rational, to_array, to_flint
from bgsc.verification._proofs._reasons import reason

MAX_CUT_ENTRIES = 400  # of D. An exact cut has entries of thousands of digits.


def on_cut_problem(judgement: Judgement, floating: Certificate) -> Certificate:
    """Decide the open groups, on the problem that the floating-point bounds are about."""
    optimum = judgement.optimum
    groups = judgement.is_open()
    caveats = changes(optimum)
    if not groups.any() or not is_small(optimum.part(groups)) or (caveats and optimum.cut.D.size > MAX_CUT_ENTRIES):
        return floating
    problem = RationalProblem.of(optimum.part(groups))
    decision = _decide(judgement, _cut_exactly(optimum, problem) if caveats else problem, groups)
    if decision.verdict == "pass" and caveats and not _fits_as_given(judgement, decision.gap)[groups].all():
        return floating
    return _merged(judgement, floating, decision, groups)


def as_given(judgement: Judgement, certificate: Certificate) -> Certificate:
    """Do without the caveats where that matters: an answer that is right for the numbers as given must not fail.

    A pass keeps its caveats, which saves the time, unless the answer seems to fit X exactly.
    """
    optimum = judgement.optimum
    seems_exact = NEARBY_SIGNAL in certificate.caveats and not judgement.R.centre.any()
    if not certificate.caveats or (certificate and not seems_exact) or not is_small(optimum.cut.problem):
        return certificate
    groups = np.ones(optimum.cut.groups.count, dtype=bool)
    decision = _decide(judgement, RationalProblem.of(optimum.cut.problem), groups)
    if decision.verdict == "pass" or decision.verdict == certificate.verdict == "fail":
        return replace(_merged(judgement, certificate, decision, groups), caveats=())
    return certificate


def _decide(judgement: Judgement, problem: RationalProblem, groups: np.ndarray) -> Decision:
    optimum = judgement.optimum
    signals = groups[optimum.cut.groups.labels]
    C, Theta, best = (M[:, signals] for M in (judgement.C, optimum.Theta, optimum.best))
    return decide(problem, C, judgement.tol, duals=[Theta], primals=[best])


def _merged(judgement: Judgement, certificate: Certificate, decision: Decision, groups: np.ndarray) -> Certificate:
    """The certificate, with an exact decision on some of its groups."""
    optimum = judgement.optimum
    if decision.verdict == "undecided" or (decision.verdict == "pass" and not judgement.passes()[~groups].all()):
        return certificate
    signals = groups[optimum.cut.groups.labels]
    dual, better = optimum.Theta.copy(), optimum.best.copy()
    dual[:, signals] = decision.dual
    gap = max(decision.gap, judgement.worst_gap(~groups)[0])
    decided = replace(certificate, gap=gap, dual=dual.reshape(certificate.dual.shape), evidence="exact")
    if decision.better is None:
        return replace(decided, verdict="pass", reason=passed(gap), better=None)
    better[:, signals] = decision.better
    why = exact_reason(decision, groups)
    return replace(decided, verdict="fail", reason=why, better=better.reshape(-1, *certificate.dual.shape[1:]))


def exact_reason(decision: Decision, groups: np.ndarray) -> str:
    """Why some of the groups fail, by their numbers in the whole problem."""
    place = [bounds.verdict() for bounds in decision.bounds].index("fail")
    return reason(int(np.flatnonzero(groups)[place]), decision.bounds[place])


def _fits_as_given(judgement: Judgement, gap: float) -> np.ndarray:
    """Where an answer that has this gap on the cut problem is still within tol with the user's own D."""
    is_feasible = judgement.violation <= judgement.tol
    if not judgement.optimum.cut.changed:
        return is_feasible
    value, cut_value = judgement.value.upper, judgement.cut_value.lower
    return is_feasible & (value - cut_value <= (judgement.tol - gap) / 2 * cut_value)


def _cut_exactly(optimum: Optimum, problem: RationalProblem) -> RationalProblem:
    """The same cuts as in floating point. X is projected in the exact form, and in the bounded one ε absorbs it."""
    D = exact(optimum.cut.D)
    for block in optimum.cut.changed:
        T, W = rational(block.T), rational(block.W)
        D[:, block.atoms] = to_array(rational(block.D) * T * (W * T).solve(W))
    problem = replace(problem, D=to_flint(D))
    constraint = optimum.constraint
    if constraint is None or constraint.range is None:
        return problem
    P = problem.D * rational(constraint.spanning)
    coordinates = (P.transpose() * P).solve(P.transpose())
    X = problem.X if constraint.eps.any() else P * (coordinates * problem.X)
    return replace(problem, D=P * (coordinates * problem.D), X=X)
