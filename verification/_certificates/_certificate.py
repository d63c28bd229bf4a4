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

BLOCK_TRUNCATED = "Some atoms are linearly dependent to within rounding, and were truncated to their numerical rank."
RANGE_TRUNCATED = (
    "The range of D has directions that may be only rounding error. It was truncated to its numerical rank."
)
PROJECTED = "X may lie outside the set of possible fits DC, by no more than rounding. It was projected onto that set."
UNPROVED_FIT = "An operator's products cannot prove feasibility, so the verdict is for a signal within {:.1e} of X."
DEPENDENT = (
    "Some equations of the cone program follow from the others to within rounding, and were treated as redundant."
)
NEARBY_SIGNAL = "The optimum may be zero, so the answer was judged for a signal within a few ulps of X in each entry."


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate:
    """The result of `certify`, `certify_program` or `certify_recovery`. `bool(certificate)` is true only on a pass.

    Attributes:
        verdict: "pass", "fail" or "undecided".
        reason: The reason for the verdict, in words.
        objective: The objective of the answer, summed over groups.
        gap: The worst group's relative duality gap, or its relative excess over the constraint if that is larger.
            It is an upper bound on the answer's error, and can be far above that error, so do not rank answers by it.
        dual: The best dual feasible point that was found, rounded to floats and shaped as X. It is the witness of a
            pass. For a variant or a CVXPY program it is a vector, with a multiplier for each row of the cone program.
        better: The witness of a fail: feasible coefficients that do better, or the closest fit if nothing is feasible.
            From `certify_program` it is a dict, with a value for each variable. None unless the verdict is a fail.
        evidence: What the verdict rests on. "floating" is floating point with every rounding error bounded. "exact" is
            rational arithmetic. "conic" is for a variant or a CVXPY program: rounding errors are bounded, but CVXPY's
            rewriting as a cone program is checked only at some points. "operator" assumes that each entry of an
            operator's product Dv is right to 64 machine epsilons of ‖D‖‖v‖.
        caveats: A sentence for each way in which the judged problem differs from the given one, such as a rank
            truncation. With no caveats, the verdict is about the numbers exactly as given.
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
    """The certificate for what the floating-point bounds have proved."""
    optimum = judgement.optimum
    tail = optimum.truncated.problem.X.shape[1:]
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
        dual=optimum.truncated.from_real(optimum.Theta).reshape(-1, *tail),
        better=optimum.truncated.user_coefficients(optimum.best).reshape(-1, *tail) if has_better else None,
        caveats=caveats,
    )


def passed(gap: float) -> str:
    return f"A dual point proves that the objective is within a relative {gap:.1e} of the optimum."


def changes(optimum: Optimum, moved: np.ndarray | float = 0.0) -> tuple[str, ...]:
    """The caveats: how the problem that the bounds are about may differ from the user's.

    `moved` is how far X had to move for some point to be feasible, in each group.
    """
    constraint = optimum.constraint
    if optimum.truncated.is_operator and np.any(moved):
        return (*changes(optimum), UNPROVED_FIT.format(np.max(moved)))
    applies = {
        BLOCK_TRUNCATED: optimum.truncated.changed or optimum.truncated.has_truncated_face,
        RANGE_TRUNCATED: constraint and constraint.is_changed,
        PROJECTED: constraint and (constraint.is_projected | (moved > 0)).any(),
    }
    return tuple(caveat for caveat, is_needed in applies.items() if is_needed)


def _infeasible(judgement: Judgement) -> str:
    """Why the answer is not feasible, or "" if it is not proved infeasible."""
    if judgement.uses_excluded.any():
        return f"In group {judgement.uses_excluded.argmax()} the answer uses an excluded block."
    if judgement.is_negative.any():
        g = judgement.is_negative.argmax()
        least = judgement.C[:, judgement.optimum.truncated.groups.labels == g].min()
        return f"In group {g} a coefficient is negative: {least:.3g}."
    if judgement.breaks_constraint.any():
        g = judgement.breaks_constraint.argmax()
        return f"In group {g} the residual exceeds its bound by {judgement.excess[g]:.3g}."
    return ""


def _beaten(g: np.intp, value: Bounds, judgement: Judgement) -> str:
    better = judgement.optimum.upper[g]
    return f"In group {g} the objective is {value.lower[g]:.10g}, and a feasible point has {better:.10g}."


def _why_it_fails(judgement: Judgement) -> tuple[str, tuple[str, ...]]:
    """The reason and its caveats. A reason that needs no caveat is preferred."""
    optimum = judgement.optimum
    if reason := _infeasible(judgement):
        return reason, ()
    as_given = bool(judgement.is_beaten(as_given=True).any())
    reason = _beaten(
        judgement.is_beaten(as_given).argmax(), judgement.value if as_given else judgement.truncated_value, judgement
    )
    return reason, () if as_given and optimum.constraint is None else changes(optimum, optimum.moved)


def _why_it_is_undecided(judgement: Judgement) -> str:
    optimum = judgement.optimum
    g = judgement.passes().argmin()
    if optimum.constraint and judgement.is_infeasible[g]:
        least = optimum.constraint.distance.estimate()[g]
        return f"In group {g} nothing is feasible: the least residual is {least:.3g}. Give a max_residual above that."
    if optimum.constraint and np.isinf(optimum.upper[g]):
        return f"In group {g} no feasible point was found: the atoms may not fit X so well. Give a larger max_residual."
    value = judgement.value.estimate()[g]
    bounds = (
        f"In group {g} the objective is {value:.10g}, or at most {judgement.repaired[g]:.10g} once made feasible, and "
        f"the optimum lies between {optimum.lower[g]:.10g} and {optimum.upper[g]:.10g}."
    )
    if value < optimum.lower[g]:
        return f"{bounds} The answer meets its constraint only to within tol, and its objective is below the optimum."
    if optimum.is_nearby()[g]:
        return f"{bounds} Rounding X could change the optimum by {optimum.gain_by_rounding()[g]:.2g}."
    return bounds
