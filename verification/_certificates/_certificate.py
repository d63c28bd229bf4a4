"""A verdict, with its reason and its caveats in words."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from bgsc._display._notebook import card
from bgsc._display._wording import printable, with_caveats
from bgsc.verification._certificates._arithmetic._norms import Bounds
from bgsc.verification._certificates._judgement import Judgement
from bgsc.verification._certificates._optimum import Optimum

Verdict = Literal["pass", "fail", "undecided"]

BLOCK_CUT = (
    "Atoms whose coefficients cost nothing are dependent to within rounding, and were cut to their numerical rank."
)
RANGE_CUT = "The range of D has directions that rounding could have made, and was cut to its numerical rank."
PROJECTED = "X may be outside what the atoms reach, by no more than rounding, and was projected onto that."
UNPROVED_FIT = "Products cannot prove a point feasible, so the verdict is for a signal within {:.1e} of X in norm."
DEPENDENT = "Some equations of the cone program follow from the others to within rounding, and were taken to."
NEARBY_SIGNAL = "The optimum may be zero, so the answer was judged for a signal within a few ulps of X in each entry."


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate:
    """The verdict on some coefficients. It is true only on a pass.

    Attributes:
        verdict: "pass", "fail" or "undecided".
        reason: Why, in one sentence.
        objective: The objective of the coefficients, summed over groups.
        gap: The worst group's relative duality gap, or its relative excess over the constraint if that is larger.
        dual: The best dual feasible point that was found, rounded to floats and shaped as X. It witnesses a pass.
            For a variant or a program it is a vector, with a multiplier for each row of the cone program.
        better: On a fail, its witness: feasible coefficients that do better. If nothing is feasible, the closest fit.
            From `certify_program` it is a dict, with a value for each variable.
        evidence: "floating", with every rounding error bounded, or "exact" if that took rational arithmetic.
            For those two it is "conic": the errors are bounded, but CVXPY's rewriting is checked only at some points.
            For an operator it is "operator": each entry of a product Dv is trusted to 64 epsilons of ‖D‖‖v‖.
        caveats: A sentence for each change to the numbers that the verdict needs. With none, it is about them as given.
    """

    verdict: Verdict
    reason: str
    objective: float
    gap: float
    dual: np.ndarray = field(repr=False)
    better: Any = field(repr=False)
    evidence: Literal["floating", "exact", "conic", "operator"] = "floating"
    caveats: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return printable(f"Certificate({with_caveats(f'{self.verdict}: {self.reason}', self.caveats)})")

    def _repr_html_(self) -> str:
        facts = {
            "reason": self.reason,
            "caveats": "\n".join(self.caveats),
            "objective": f"{self.objective:.10g}",
            "relative gap": f"{self.gap:.1e}",
            "evidence": self.evidence,
        }
        return card(f"Certificate: {self.verdict}", facts, self.verdict)


def certificate(judgement: Judgement) -> Certificate:
    """What floating point has proved."""
    optimum = judgement.optimum
    tail = optimum.cut.problem.X.shape[1:]
    gap, needs_nearby = judgement.worst_gap()
    verdict: Verdict
    if judgement.fails().any():
        verdict = "fail"
        reason, caveats = _why_it_fails(judgement)
    else:
        verdict = "pass" if judgement.passes().all() else "undecided"
        reason = passed(gap) if verdict == "pass" else _why_it_is_undecided(judgement)
        caveats = changes(optimum, judgement.moved) + (NEARBY_SIGNAL,) * needs_nearby
    has_better = verdict == "fail" and (np.isfinite(optimum.upper) | judgement.is_infeasible).all()
    return Certificate(
        verdict=verdict,
        reason=reason,
        objective=judgement.objective(),
        gap=gap,
        dual=optimum.cut.from_real(optimum.Theta).reshape(-1, *tail),
        better=optimum.cut.user_coefficients(optimum.best).reshape(-1, *tail) if has_better else None,
        caveats=caveats,
    )


def passed(gap: float) -> str:
    return f"A dual point proves every group to be within {gap:.1e} of its optimum."


def changes(optimum: Optimum, moved: np.ndarray | float = 0.0) -> tuple[str, ...]:
    """How the problem that the bounds are about may differ from the user's. `moved` is that of a point."""
    constraint = optimum.constraint
    if optimum.cut.is_operator and np.any(moved):
        return (*changes(optimum), UNPROVED_FIT.format(np.max(moved)))
    applies = {
        BLOCK_CUT: optimum.cut.changed or optimum.cut.has_cut_face,
        RANGE_CUT: constraint and constraint.is_changed,
        PROJECTED: constraint and (constraint.is_projected | (moved > 0)).any(),
    }
    return tuple(caveat for caveat, is_needed in applies.items() if is_needed)


def _infeasible(judgement: Judgement) -> str:
    """Why the answer is not feasible, or nothing."""
    if judgement.uses_excluded.any():
        return f"In group {judgement.uses_excluded.argmax()} it uses an excluded block."
    if judgement.is_negative.any():
        g = judgement.is_negative.argmax()
        least = judgement.C[:, judgement.optimum.cut.groups.labels == g].min()
        return f"In group {g} a coefficient is negative: {least:.3g}."
    if judgement.breaks_constraint.any():
        g = judgement.breaks_constraint.argmax()
        return f"In group {g} the residual exceeds its bound by {judgement.excess[g]:.3g}."
    return ""


def _beaten(g: np.intp, value: Bounds, judgement: Judgement) -> str:
    better = judgement.optimum.upper[g]
    return f"In group {g} the objective is {value.lower[g]:.10g}, and a feasible point has {better:.10g}."


def _why_it_fails(judgement: Judgement) -> tuple[str, tuple[str, ...]]:
    """The reason and its caveats. A reason that needs none comes first."""
    optimum = judgement.optimum
    if reason := _infeasible(judgement):
        return reason, ()
    as_given = bool(judgement.is_beaten(as_given=True).any())
    reason = _beaten(
        judgement.is_beaten(as_given).argmax(), judgement.value if as_given else judgement.cut_value, judgement
    )
    return reason, () if as_given and optimum.constraint is None else changes(optimum, optimum.moved)


def _why_it_is_undecided(judgement: Judgement) -> str:
    optimum = judgement.optimum
    g = judgement.passes().argmin()
    if optimum.constraint and judgement.is_infeasible[g]:
        least = optimum.constraint.distance.estimate()[g]
        return f"In group {g} nothing is feasible: the least residual is {least:.3g}. Give a max_residual above that."
    if optimum.constraint and np.isinf(optimum.upper[g]):
        return f"In group {g} no feasible point was found, so X may be out of reach. Give a larger max_residual."
    value = judgement.value.estimate()[g]
    bounds = (
        f"In group {g} the objective is {value:.10g}, or at most {judgement.repaired[g]:.10g} once made feasible, and "
        f"the optimum lies between {optimum.lower[g]:.10g} and {optimum.upper[g]:.10g}."
    )
    if value < optimum.lower[g]:
        return f"{bounds} The answer meets its constraint only to tol, and is cheaper than every feasible point."
    if optimum.is_nearby()[g]:
        return f"{bounds} Rounding X could change the optimum by {optimum.gain_by_rounding()[g]:.2g}."
    return bounds
