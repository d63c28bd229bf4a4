"""Prove a verdict in exact arithmetic, and save the proof."""

import json
import os
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import Problem, Solution, _inputs
from bgsc._problem import require_problem
from bgsc._storage import replacing
from bgsc.verification._proofs import _format
from bgsc.verification._proofs._bounds import Verdict
from bgsc.verification._proofs._decide import decide
from bgsc.verification._proofs._problem import MAX_SECONDS, RationalProblem, estimated_seconds, require_provable
from bgsc.verification._proofs._rational import ZERO, float_above, norm, round_down, round_up, to_fraction
from bgsc.verification._proofs._support import support

BOUND_BITS = 128  # the bounds are rounded outwards, or they would run to thousands of digits


@dataclass(frozen=True, eq=False, kw_only=True)
class Proof:
    """What exact arithmetic proves about an answer, for the numbers exactly as given. It is true only on a pass.

    Attributes:
        verdict: "pass", "fail" or "undecided".
        reason: Why, in words.
        lower: At most the optimum, summed over groups. None if the problem is infeasible.
        upper: At least that optimum. None if the problem is infeasible.
        zero_blocks: Blocks × groups: true where the block is proved zero at every optimum.
        nonzero_blocks: Blocks × groups: true where the block is proved non-zero at every optimum.
        unique: Whether the optimum is proved unique. False says nothing.
        radius: If so, a bound on the Frobenius distance from the answer to the optimum. Otherwise None.
    """

    verdict: Verdict
    reason: str
    lower: Fraction | None
    upper: Fraction | None
    zero_blocks: np.ndarray = field(repr=False)
    nonzero_blocks: np.ndarray = field(repr=False)
    unique: bool
    radius: float | None
    _problem: Problem = field(repr=False)
    _coef: np.ndarray = field(repr=False)
    _tol: float = field(repr=False)
    _witnesses: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the problem, the answer, the witnesses and the claims for check_proof.py, whole or not at all."""
        with replacing(path) as file:
            file.write(self._json())

    def _json(self) -> bytes:
        document = {
            "format_version": _format.FORMAT_VERSION,
            "claims": {
                "verdict": self.verdict,
                "tol": self._tol,
                "lower": _format.fraction(self.lower),
                "upper": _format.fraction(self.upper),
                "zero_blocks": self.zero_blocks.tolist(),
                "nonzero_blocks": self.nonzero_blocks.tolist(),
                "unique": self.unique,
                "radius": None if self.radius == np.inf else self.radius,
            },
            "problem": _format.problem_fields(self._problem),
            "coef": self._coef.tolist(),
            **self._witnesses,
        }
        return json.dumps(document, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def prove(problem: Problem, coef: ArrayLike | Solution, *, tol: float = 1e-6) -> Proof:
    """Decide in exact rational arithmetic whether `coef` solves `problem` to a relative `tol` in every group.

    The verdicts mean what they do for `certify`, but nothing is rounded and no rank is cut. A problem that is
    infeasible as given is undecided. Solvers propose the witnesses, and only their exact values count.

    Args:
        problem: In any form, with either penalty. p is infinite, or a fraction with a numerator of at most 16.
        coef: Atoms × signals, or a `Solution`, whose dual point is tried first.
        tol: The relative duality gap to allow.

    Raises:
        InputError: p is not covered, or the problem is too large for exact arithmetic.
    """
    require_problem(problem)
    duals = []
    if isinstance(coef, Solution):
        duals = [coef.dual] if np.size(coef.dual) == problem.X.size else []
        coef = coef.coef
    C = _inputs.coefficients("coef", coef, problem.D, problem.X).copy()
    tol = _inputs.tolerance(tol)
    require_provable(problem)

    affordable = estimated_seconds(problem, cone_program=True) <= MAX_SECONDS
    decision = decide(RationalProblem.of(problem), C, tol, duals, enclose=True, cone_program=affordable)
    supports = [support(bounds) for bounds in decision.bounds]
    zero, nonzero = np.zeros((2, len(problem.weights), problem.groups.max() + 1), dtype=bool)
    for g, claims in enumerate(supports):
        zero[claims.zero, g] = nonzero[claims.nonzero, g] = True
    unique = bool(supports) and all(claims.radius is not None for claims in supports)
    lower = sum((round_down(bounds.dual.value, BOUND_BITS) for bounds in decision.bounds), ZERO)
    upper = sum((round_up(bounds.upper, BOUND_BITS) for bounds in decision.bounds), ZERO)
    return Proof(
        verdict=decision.verdict,
        reason=decision.reason,
        lower=None if decision.infeasible else to_fraction(lower),
        upper=None if decision.infeasible else to_fraction(upper),
        zero_blocks=zero,
        nonzero_blocks=nonzero,
        unique=unique,
        radius=float_above(norm(np.array([claims.radius for claims in supports])).high) if unique else None,
        _problem=problem,
        _coef=C,
        _tol=tol,
        _witnesses=_format.witness_fields(decision, supports),
    )
