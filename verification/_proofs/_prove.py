"""Prove a verdict in exact arithmetic, and save the proof."""

import json
import math
import os
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import Problem, Solution, _inputs
from bgsc._problem import require_problem
from bgsc._storage import replacing
from bgsc.verification._proofs._bounds import Bounds, Verdict
from bgsc.verification._proofs._decide import Decision, decide
from bgsc.verification._proofs._problem import (
    MAX_SECONDS,
    PROVABLE_FIELDS,
    RationalProblem,
    estimated_seconds,
    require_provable,
)
from bgsc.verification._proofs._rational import ZERO, float_above, norm, round_down, round_up, to_flint, to_fraction
from bgsc.verification._proofs._support import Support, support

FORMAT_VERSION = 1  # of the file, which docs/proofs.md describes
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
            "format_version": FORMAT_VERSION,
            "claims": {
                "verdict": self.verdict,
                "tol": self._tol,
                "lower": _fraction(self.lower),
                "upper": _fraction(self.upper),
                "zero_blocks": self.zero_blocks.tolist(),
                "nonzero_blocks": self.nonzero_blocks.tolist(),
                "unique": self.unique,
                "radius": None if self.radius == np.inf else self.radius,
            },
            "problem": _problem_fields(self._problem),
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
    return _proof(problem, C, tol, decision)


def _proof(problem: Problem, C: np.ndarray, tol: float, decision: Decision) -> Proof:
    """Gather the claims of the groups."""
    supports = [support(bounds) for bounds in decision.bounds]
    zero, nonzero = np.zeros((2, len(problem.weights), problem.groups.max() + 1), dtype=bool)
    for g, claims in enumerate(supports):
        zero[claims.zero, g] = True
        nonzero[claims.nonzero, g] = True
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
        _witnesses=_witness_fields(decision, supports),
    )


def _problem_fields(problem: Problem) -> dict[str, Any]:
    fields = {name: np.asarray(getattr(problem, name)).tolist() for name in PROVABLE_FIELDS}
    fields["X"] = problem.X.reshape(len(problem.D), -1).tolist()
    fields["p"] = _spell_infinity(problem.p)
    fields["weights"] = [_spell_infinity(weight) for weight in fields["weights"]]
    return fields


def _witness_fields(decision: Decision, supports: list[Support]) -> dict[str, Any]:
    if decision.infeasible:
        group, dual = decision.infeasible
        return {"witnesses": [], "infeasible": {"group": group, "dual": _matrix(dual)}}
    return {"witnesses": list(map(_group_witnesses, decision.bounds, supports)), "infeasible": None}


def _group_witnesses(bounds: Bounds, support: Support) -> dict[str, Any]:
    labels = range(len(bounds.group.problem.weights))
    Z = bounds.dual.Z if bounds.group.problem.reconstructed else {}
    return {
        "dual": _matrix(bounds.dual.Theta),
        "Z": [_matrix(Z.get(label)) for label in labels],
        "best": _matrix(bounds.best),
        "repair": None if bounds.repair is bounds.C or bounds.verdict() != "pass" else _matrix(bounds.repair),
        "inverse": _matrix(support.inverse),
    }


def _fraction(value: Fraction | None) -> str | None:
    return None if value is None else f"{value.numerator:#x}/{value.denominator:#x}"


def _matrix(M: np.ndarray | None) -> dict[str, Any] | None:
    """Hexadecimal, since Python is slow to read long decimals, and refuses the longest."""
    if M is None:
        return None
    numerators, denominator = to_flint(M).numer_denom()
    rows = [[hex(int(entry)) for entry in row] for row in numerators.tolist()]
    return {"numerators": rows, "denominator": hex(int(denominator))}


def _spell_infinity(value: float) -> float | str:
    return "inf" if value == math.inf else value
