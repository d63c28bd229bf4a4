"""`certify`: decide whether anyone's coefficients solve a problem.

1. `Optimum` keeps a proved lower and upper bound on each group's optimum, with the dual and feasible points that give
   them.
2. `Judgement` compares the answer's objective with those bounds.
3. `_decide` tightens the bounds until the verdict is proved. It tries the caller's dual point, the answer's residual,
   the fast solver, the reference, and last exact arithmetic.

The solvers only propose points. Each point is checked here, so a wrong solver cannot cause a wrong verdict.
"""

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
from bgsc.verification._certificates._losses import LOSSES
from bgsc.verification._certificates._optimum import WITNESS_MARGIN, Optimum

BUILT_MATRIX = "The operator was turned into a matrix, by its products with unit vectors. The verdict is for that."
ILL_POSED = (
    "The problem is ill-posed: its atoms have no clear numerical rank, and the verdict depends on the rank at which "
    "they are truncated. Give a max_residual well above their rounding errors."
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

    - Pass: in every group a dual point proves (objective − optimum)/objective ≤ `tol`. If `coef` is slightly
      infeasible, this must hold both at `coef` and at a feasible point near it.
    - Fail: in some group a feasible point is better by more than `tol`, or a constraint is exceeded by more than its
      allowance. The allowance for the residual is tol·‖R₀‖ plus a few ulps of ‖X‖, where R₀ is the residual of the best
      fit by the unpenalised atoms and the intercept alone.
    - Undecided: neither was proved.

    Solvers may be called to find these points, but each point is checked with every rounding error bounded. If that
    does not decide and the problem is small, exact arithmetic is tried.

    Args:
        problem: The problem, in any form and with any p.
        coef: The answer. An array of atoms × signals is judged with the best intercept for it. A `Solution` is judged
            with its own intercept, and its dual point is the default for `dual`.
        dual: A dual point to try first, shaped as X. It saves time, and cannot make a wrong answer pass.
        tol: The largest relative duality gap that passes.
        variant: A model of your own, as for `reference.solve`. All groups are then judged as one cone program, and
            `dual` is not used.

    Returns:
        A `Certificate`, which is true only on a pass. Its `reason` explains the verdict.

    Raises:
        InputError: An argument has the wrong type, shape or range.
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


@np.errstate(all="ignore")  # Overflow is safe to ignore: a bound of infinity or NaN proves nothing.
def _certify(problem: Problem, C: np.ndarray, intercept: Any, hint: np.ndarray | None, tol: float) -> Certificate:
    """Judge the rank-truncated problem. Then try to remove any caveats, by exact arithmetic on the numbers as given."""
    judgement = Judgement(Optimum(posed(problem)), C, tol, intercept)
    verdict = _decide(judgement, None if hint is None else judgement.optimum.truncated.to_real(hint))
    if verdict.verdict != "undecided" and not _holds_at_nearby_thresholds(judgement, verdict):
        verdict = replace(verdict, verdict="undecided", reason=ILL_POSED, better=None)
    return _exact.as_given(judgement, verdict) if _exact.applies(problem) else verdict


def require_supported(problem: Problem) -> None:
    require_problem(problem)
    known = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex", "offset", *LOSSES)
    require_known(problem, known, "certify", "Try prove, or compare the objective with reference.solve's.")


def _decide(judgement: Judgement, hint: np.ndarray | None) -> Certificate:
    """The verdict at one rank threshold. Witnesses are tried from quickest to slowest. `hint` is a dual point."""
    optimum = judgement.optimum
    if hint is not None:
        optimum.update_lower(hint)
    if optimum.constraint is None and judgement.is_open().any():
        loss = optimum.truncated.loss
        optimum.update_lower(loss.residual(-judgement.R) if loss else optimum.truncated.W * judgement.R.centre)
    for solver in (fast,) if optimum.truncated.is_operator else (fast, reference):
        # After a fail, keep solving only the groups with no feasible point yet: `better` needs one for every group.
        groups = np.isinf(optimum.upper) & ~judgement.is_infeasible if judgement.fails().any() else judgement.is_open()
        if not groups.any():
            return certificate(judgement)
        if witnesses := optimum.ask(solver.solve, groups, judgement.tol / WITNESS_MARGIN):
            _try_witnesses(judgement, *witnesses)
    floating = certificate(judgement)
    return _exact.on_truncated_problem(judgement, floating) if _exact.applies(optimum.truncated.problem) else floating


def _try_witnesses(judgement: Judgement, C: np.ndarray, Theta: np.ndarray) -> None:
    """Tighten the bounds with a solver's coefficients and dual point, for as long as the verdict is open."""
    optimum = judgement.optimum
    optimum.update_upper(C)
    if judgement.is_open().any():
        optimum.update_lower(Theta)
    if judgement.is_open().any():
        optimum.update_lower(Theta, relaxed=True)
    # The optimum may be 0, which a solver only approaches. The fit by the unpenalised atoms alone attains it.
    if judgement.is_open().any() and optimum.truncated.is_unpenalised.any():
        optimum.update_upper(optimum.remainder.C)


def _holds_at_nearby_thresholds(judgement: Judgement, verdict: Certificate) -> bool:
    """Whether the verdict stays the same when the threshold for the numerical rank is moved a little.

    If singular values lie near the threshold, the rank is arbitrary, and a verdict must not depend on it.
    """
    optimum = judgement.optimum
    if optimum.has_clear_rank() or (verdict and not verdict.caveats):
        return True
    seen = {optimum.ranks()}
    for threshold_factor in NEARBY_FACTORS:
        other = Optimum(optimum.truncated.problem, threshold_factor)
        if other.ranks() not in seen:
            seen.add(other.ranks())
            other.update_upper(optimum.best)
            again = Judgement(other, judgement.C, judgement.tol, judgement.intercept)
            if _decide(again, optimum.Theta).verdict != verdict.verdict:
                return False
    return True
