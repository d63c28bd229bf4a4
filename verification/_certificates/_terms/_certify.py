"""Seek witnesses for a problem with further terms, the cheapest first, and word the verdict."""

from dataclasses import replace
from typing import Any

import numpy as np

from bgsc import Problem, fast, reference
from bgsc.verification._certificates import _certificate as said
from bgsc.verification._certificates._certificate import Certificate, Verdict
from bgsc.verification._certificates._exact import exact_reason
from bgsc.verification._certificates._optimum import WITNESS_MARGIN, of_groups, proposal
from bgsc.verification._certificates._terms._judgement import TermsJudgement
from bgsc.verification._certificates._terms._optimum import TermsOptimum
from bgsc.verification._certificates._terms._repair import free_fit
from bgsc.verification._proofs._decide import decide
from bgsc.verification._proofs._problem import RationalProblem, is_small

NEARBY_FIT = "A feasible point was only shown to fit a signal within rounding of X, which may be just out of reach."


def certify_with_terms(
    problem: Problem, C: np.ndarray, intercept: Any, hint: np.ndarray | None, tol: float
) -> Certificate:
    optimum = TermsOptimum(problem)
    judgement = TermsJudgement(optimum, C, intercept, tol)
    if hint is not None:
        optimum.update_lower(optimum.fit.to_real(hint))
    if problem.lam and judgement.is_open().any():
        optimum.update_lower(optimum.fit.W * judgement.R.centre)
    for solver in () if problem.reconstructed else (fast, reference):
        if (groups := _wanting(judgement)).any():
            _ask(optimum, solver.solve, groups, tol / WITNESS_MARGIN)
    if (groups := _wanting(judgement) & (optimum.lower == 0)).any():  # An interior point never reaches an optimum of 0.
        optimum.update_upper(free_fit(optimum.fit), groups)
    for group in np.flatnonzero(_wanting(judgement)).tolist():
        steps = optimum.conic_steps(group)
        while _wanting(judgement)[group] and next(steps, True) is None:
            pass

    certificate = _certificate(judgement)
    is_settled = certificate or (certificate.verdict == "fail" and not certificate.caveats)
    return certificate if is_settled else _in_exact_arithmetic(judgement, certificate)


def _wanting(judgement: TermsJudgement) -> np.ndarray:
    """The groups that need more evidence: the open ones or, on a fail, those with no feasible point to show."""
    return np.isinf(judgement.optimum.upper) if judgement.fails().any() else judgement.is_open()


def _ask(optimum: TermsOptimum, solve: Any, groups: np.ndarray, tol: float) -> None:
    fit = optimum.fit
    if solution := proposal(solve, of_groups(optimum.problem, groups), tol):
        signals = groups[fit.groups.labels]
        C, Theta = optimum.best.copy(), np.zeros(optimum.Theta.shape)
        C[:, signals] = fit.coefficients(solution.coef.reshape(-1, signals.sum()), solution.intercept)
        Theta[:, signals] = fit.to_real(solution.dual.reshape(-1, signals.sum()))
        optimum.update_upper(C, groups)
        optimum.update_lower(Theta)


def _certificate(judgement: TermsJudgement) -> Certificate:
    optimum = judgement.optimum
    fit = optimum.fit
    tail = optimum.problem.X.shape[1:]
    gap, _ = judgement.worst_gap()
    verdict: Verdict
    if judgement.fails().any():
        verdict = "fail"
        why, caveats = _why_it_fails(judgement)
    else:
        verdict = "pass" if judgement.passes().all() else "undecided"
        why = said.passed(gap) if verdict == "pass" else said.undecided(judgement)
        caveats = _caveats(judgement, np.ones(fit.groups.count, dtype=bool))
    has_better = verdict == "fail" and np.isfinite(optimum.upper).all()
    return Certificate(
        verdict=verdict,
        reason=why,
        objective=judgement.objective(),
        gap=gap,
        dual=fit.from_real(optimum.Theta).reshape(-1, *tail),
        better=fit.user_coefficients(optimum.best).reshape(-1, *tail) if has_better else None,
        caveats=caveats,
    )


def _caveats(judgement: TermsJudgement, groups: np.ndarray) -> tuple[str, ...]:
    """Those that a pass of these groups needs."""
    caveats = [caveat for g in np.flatnonzero(groups) for caveat in judgement.optimum.lower_caveats[g]]
    caveats += [NEARBY_FIT] * bool(judgement.is_projected[groups].any())
    caveats += [said.NEARBY_SIGNAL] * judgement.worst_gap(groups)[1]
    return tuple(dict.fromkeys(caveats))


def _why_it_fails(judgement: TermsJudgement) -> tuple[str, tuple[str, ...]]:
    if judgement.is_negative.any():
        g = judgement.is_negative.argmax()
        least = judgement.C[:, judgement.optimum.problem.groups == g].min()
        return f"In group {g} a coefficient is negative: {least:.3g}.", ()
    if why := said.infeasible(judgement):
        return why, ()
    is_beaten = judgement.is_beaten(as_given=True)
    g = (is_beaten * (2 - judgement.optimum.is_projected)).argmax()  # one that needs no caveat, if there is any
    return said.beaten(g, judgement.value, judgement), (NEARBY_FIT,) * bool(judgement.optimum.is_projected[g])


def _in_exact_arithmetic(judgement: TermsJudgement, certificate: Certificate) -> Certificate:
    """Decide the groups that have not passed on the numbers as given, if they are small enough."""
    optimum = judgement.optimum
    groups = ~judgement.passes()
    part = of_groups(optimum.problem, groups)
    if not is_small(part):
        return certificate
    signals = groups[optimum.problem.groups]
    dual = optimum.fit.from_real(optimum.Theta).copy()
    better = optimum.fit.user_coefficients(optimum.best).copy()
    decision = decide(
        RationalProblem.of(part),
        judgement.C[:, signals],
        judgement.tol,
        duals=[dual[:, signals]],
        primals=[better[:, signals]],
        intercept=None if judgement.intercept is None else judgement.intercept[signals],
    )
    if decision.verdict == "undecided":
        return certificate
    dual[:, signals] = decision.dual
    gap = max(decision.gap, judgement.worst_gap(~groups)[0])
    decided = replace(certificate, gap=gap, dual=dual.reshape(certificate.dual.shape), evidence="exact")
    if decision.verdict == "pass":
        caveats = _caveats(judgement, ~groups)
        return replace(decided, verdict="pass", reason=said.passed(gap), better=None, caveats=caveats)
    better[:, signals] = decision.better
    why = exact_reason(decision, groups)
    return replace(decided, verdict="fail", reason=why, better=better.reshape(-1, *decided.dual.shape[1:]), caveats=())
