"""Judge anyone's coefficients: seek witnesses, the cheapest first, until the verdict is proved."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import Problem, Solution, fast, reference
from bgsc._arguments import _inputs
from bgsc._fields import PLAIN, require_known
from bgsc._problem import posed, require_problem, with_matrix
from bgsc._rank import NEARBY_FACTORS
from bgsc.reference._cost import announce
from bgsc.reference._variant import Variant
from bgsc.verification._certificates import _exact
from bgsc.verification._certificates._certificate import Certificate, certificate
from bgsc.verification._certificates._conic._variant import VariantJudge
from bgsc.verification._certificates._fit import MAX_DENSE_ENTRIES
from bgsc.verification._certificates._judgement import Judgement
from bgsc.verification._certificates._optimum import WITNESS_MARGIN, Optimum

BUILT_MATRIX = "The verdict is about the matrix that the operator's products with unit vectors make."
ILL_POSED = (
    "The problem is ill-posed: its atoms have no clear numerical rank, and the verdict depends on where it is cut. "
    "Give a max_residual well above their rounding errors."
)


def certify(
    problem: Problem,
    coef: ArrayLike | Solution,
    *,
    dual: ArrayLike | None = None,
    tol: float = 1e-6,
    variant: Variant | None = None,
) -> Certificate:
    """Decide whether `coef` solves `problem` to a relative `tol` in every group.

    A pass needs a dual point whose value is within `tol` of the objective, both at `coef` and at the nearest feasible
    point. A fail needs a feasible point that is better by more than `tol`, or a constraint exceeded by more than its
    allowance: tol times what the unpenalised atoms and the intercept leave of X, and a few units in X's last place.
    Anything else is undecided. Solvers may be called to find these witnesses, but they are checked here, with every
    rounding error bounded. If that cannot decide and the problem is small, exact arithmetic does.

    Args:
        problem: In any form, with any p.
        coef: Atoms × signals, which are judged with the best intercept for them, or a `Solution`, with its own.
        dual: A dual point to try first, shaped as X. It saves time, and cannot make a wrong answer pass.
        tol: The relative duality gap to allow.
        variant: As for `reference.solve`. It is judged as one program, by a conic dual point, and `dual` is not used.
    """
    require_supported(problem)
    intercept = None
    if isinstance(coef, Solution):
        dual = coef.dual if dual is None else dual
        intercept = _inputs.intercepts(coef.intercept, problem.X, problem._is_complex) if problem.intercept else None
        coef = coef.coef
    C = _inputs.coefficients("coef", coef, problem._D, problem.X)
    hint = None if dual is None else _inputs.shaped("dual", dual, problem.X.shape, "as X has", problem._is_complex)
    tol = _inputs.tolerance(tol)
    if variant is not None:
        announce(problem, "Certifying a variant", is_variant=True)
        return VariantJudge(problem, variant).certify(C, tol, intercept)
    if not problem._is_operator:
        return _certify(problem, C, intercept, hint, tol)
    verdict = None if problem.reconstructed else _certify(problem, C, intercept, hint, tol)
    if verdict is None or (verdict.verdict == "undecided" and problem._D.size <= MAX_DENSE_ENTRIES):
        verdict = _certify(with_matrix(problem), C, intercept, hint, tol)
        verdict = replace(verdict, caveats=(*verdict.caveats, BUILT_MATRIX))
    return replace(verdict, evidence="operator")


@np.errstate(all="ignore")  # An overflow ends as infinity or NaN, and neither proves anything.
def _certify(problem: Problem, C: np.ndarray, intercept: Any, hint: np.ndarray | None, tol: float) -> Certificate:
    judgement = Judgement(Optimum(posed(problem)), C, tol, intercept)
    verdict = _decide(judgement, None if hint is None else judgement.optimum.cut.to_real(hint))
    if verdict.verdict != "undecided" and not _holds_for_nearby_cuts(judgement, verdict):
        verdict = replace(verdict, verdict="undecided", reason=ILL_POSED, better=None)
    return _exact.as_given(judgement, verdict) if _exact.applies(problem) else verdict


def require_supported(problem: Problem) -> None:
    require_problem(problem)
    known = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex", "loss", "offset")
    require_known(problem, known, "certify", "Try prove, or compare the objective with reference.solve's.")


def _decide(judgement: Judgement, hint: np.ndarray | None) -> Certificate:
    """The verdict for one cut."""
    optimum = judgement.optimum
    if hint is not None:
        optimum.update_lower(hint)
    if optimum.constraint is None and judgement.is_open().any():
        loss = optimum.cut.loss
        optimum.update_lower(loss.residual(-judgement.R) if loss else optimum.cut.W * judgement.R.centre)
    for solver in (fast,) if optimum.cut.is_operator else (fast, reference):
        # On a fail, a group that has no feasible point yet still needs one to show.
        groups = np.isinf(optimum.upper) & ~judgement.is_infeasible if judgement.fails().any() else judgement.is_open()
        if not groups.any():
            return certificate(judgement)
        if witnesses := optimum.ask(solver.solve, groups, judgement.tol / WITNESS_MARGIN):
            _try_witnesses(judgement, *witnesses)
    floating = certificate(judgement)
    return _exact.on_cut_problem(judgement, floating) if _exact.applies(optimum.cut.problem) else floating


def _try_witnesses(judgement: Judgement, C: np.ndarray, Theta: np.ndarray) -> None:
    optimum = judgement.optimum
    optimum.update_upper(C)
    if judgement.is_open().any():
        optimum.update_lower(Theta)
    if judgement.is_open().any():
        optimum.update_lower(Theta, relaxed=True)
    if judgement.is_open().any() and optimum.cut.is_free.any():  # A solver need not reach an optimum of 0.
        optimum.update_upper(optimum.remainder.C)


def _holds_for_nearby_cuts(judgement: Judgement, verdict: Certificate) -> bool:
    """Where singular values fall smoothly through the threshold, the cut is arbitrary."""
    optimum = judgement.optimum
    if optimum.has_clear_rank() or (verdict and not verdict.caveats):
        return True
    seen = {optimum.ranks()}
    for threshold_factor in NEARBY_FACTORS:
        other = Optimum(optimum.cut.problem, threshold_factor)
        if other.ranks() not in seen:
            seen.add(other.ranks())
            other.update_upper(optimum.best)
            again = Judgement(other, judgement.C, judgement.tol, judgement.intercept)
            if _decide(again, optimum.Theta).verdict != verdict.verdict:
                return False
    return True
