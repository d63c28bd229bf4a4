"""Prove a verdict in exact arithmetic, and save the proof."""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import InputError, Problem, Solution
from bgsc._arguments import _inputs
from bgsc._display._notebook import card
from bgsc._display._wording import printable
from bgsc._problem import require_problem, weights_by_entry
from bgsc._system._progress import progress
from bgsc._system._storage import replacing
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

FORMAT_VERSION = 3
BOUND_BITS = 128  # the bounds are rounded outwards, or they would run to thousands of digits


@dataclass(frozen=True, eq=False, kw_only=True)
class Proof:
    """The result of `prove`, about the numbers exactly as given. `bool(proof)` is true only on a pass.

    Attributes:
        verdict: "pass", "fail" or "undecided".
        reason: The reason for the verdict, in words.
        lower: A lower bound on the optimum, summed over groups. None if the problem is infeasible.
        upper: An upper bound on the same. None if the problem is infeasible.
        zero_blocks: Blocks × groups: true where the block is proved zero at every optimum.
        nonzero_blocks: Blocks × groups: true where the block is proved non-zero at every optimum.
        unique: Whether the optimal coefficients are proved unique. False means only that this was not proved.
        radius: If `unique`, a bound on the Frobenius distance from the answer to the optimal coefficients. Otherwise
            None.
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
    _intercept: np.ndarray | None = field(repr=False)
    _tol: float = field(repr=False)
    _witnesses: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return printable(f"Proof({self.verdict}: {self.reason})")

    def _repr_html_(self) -> str:
        return card(f"Proof: {self.verdict}", {"reason": self.reason, **self._facts()}, self.verdict)

    def _decimal_bounds(self) -> tuple[str | None, str | None]:
        return _decimal(self.lower, ROUND_FLOOR), _decimal(self.upper, ROUND_CEILING)

    def _facts(self) -> dict[str, str]:
        """What is proved beside the verdict, in words."""
        lower, upper = self._decimal_bounds()
        if lower is None:
            return {}
        zero = self.zero_blocks
        nonzero = self.nonzero_blocks
        radius = _decimal(self.radius, ROUND_CEILING, digits=2)
        return {
            "optimum": f"between {lower} and {upper}",
            "blocks": f"of {zero.size}, {zero.sum()} are zero and {nonzero.sum()} are non-zero at every optimum",
            "unique": f"yes, and within {radius} of the answer" if self.unique else "not proved",
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the proof as a JSON file, which `python -I check_proof.py FILE` checks without bgsc.

        The file holds the problem, the answer, the witnesses and the claims. A failed write leaves no partial file.
        """
        with replacing(path) as file:
            file.write(self._json())

    def _json(self) -> bytes:
        """The file of docs/proof-format.md."""
        problem = self._problem
        intercept = None if self._intercept is None else _numbers(self._intercept, problem)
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
            "problem": _problem_fields(problem),
            "coef": _numbers(self._coef, problem),
            "intercept": intercept,
            **self._witnesses,
        }
        return json.dumps(document, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def prove(problem: Problem, coef: ArrayLike | Solution, *, tol: float = 1e-6) -> Proof:
    """Decide in exact rational arithmetic whether `coef` solves `problem` to a relative `tol` in every group.

    The verdicts mean the same as for `certify`, but the numbers are taken exactly as given, with no rank truncation. So
    a problem that is infeasible by only a rounding error is undecided. Solvers propose the witnesses, which are then
    checked exactly.

    Args:
        problem: Any form, with the squared loss and no offset. p must be infinite, or a fraction with a numerator of at
            most 16.
        coef: The answer. An array of atoms × signals is judged with the best intercept for it. A `Solution` is judged
            with its own intercept, and its dual point is tried first.
        tol: The largest relative duality gap that passes.

    Returns:
        A `Proof`, which is true only on a pass. It also bounds the optimum, and says which blocks are zero there.

    Raises:
        InputError: The loss or p is not supported, or the problem is too large for exact arithmetic.
    """
    require_problem(problem)
    duals, intercept = [], None
    if isinstance(coef, Solution):
        duals = [coef.dual] if np.size(coef.dual) == problem.X.size else []
        intercept = _intercept(problem, coef.intercept) if problem.intercept else None
        coef = coef.coef
    C = _inputs.coefficients("coef", coef, problem._D, problem.X).copy()
    tol = _inputs.tolerance(tol)
    require_provable(problem)

    affordable = estimated_seconds(problem, cone_program=True) <= MAX_SECONDS
    rational = RationalProblem.of(problem)
    decision = decide(rational, C, tol, duals, intercept=intercept, enclose=True, cone_program=affordable)
    return _proof(problem, C, tol, decision, intercept)


def _intercept(problem: Problem, value: ArrayLike) -> np.ndarray:
    """One μ for each signal."""
    mu = _inputs.numeric_array("intercept", value, allow_complex=problem._is_complex).ravel()
    if mu.size not in (1, len(problem.groups)):
        raise InputError(f"intercept must have one entry for each of the {len(problem.groups)} signals, not {mu.size}.")
    _inputs.require_finite("intercept", mu)
    return np.resize(mu, len(problem.groups))


def _proof(
    problem: Problem, C: np.ndarray, tol: float, decision: Decision, intercept: np.ndarray | None = None
) -> Proof:
    """Gather the claims of the groups."""
    supports = []
    with progress(len(decision.bounds), "group", "supports") as advance:
        for bounds in decision.bounds:
            supports.append(support(bounds))
            advance(1)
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
        _intercept=intercept,
        _tol=tol,
        _witnesses=_witness_fields(decision, supports),
    )


def _problem_fields(problem: Problem) -> dict[str, Any]:
    fields = {name: np.asarray(getattr(problem, name)).tolist() for name in PROVABLE_FIELDS}
    fields["D"] = _numbers(problem.D, problem)
    fields["X"] = _numbers(problem.X.reshape(len(problem.D), -1), problem)
    fields["p"] = _spell_infinity(problem.p)
    fields["weights"] = [_spell_infinity(weight) for weight in fields["weights"]]
    fields.update(fit_weights=weights_by_entry(problem).tolist(), complex=problem._is_complex)
    return fields


def _numbers(M: np.ndarray, problem: Problem) -> list[Any]:
    """In a complex problem, each is a pair of its real and imaginary parts."""
    return (np.stack([M.real, M.imag], axis=-1) if problem._is_complex else M).tolist()


def _witness_fields(decision: Decision, supports: list[Support]) -> dict[str, Any]:
    if decision.infeasible:
        group, dual = decision.infeasible
        return {"witnesses": [], "infeasible": {"group": group, "dual": _matrix(dual)}}
    return {"witnesses": list(map(_group_witnesses, decision.bounds, supports)), "infeasible": None}


def _group_witnesses(bounds: Bounds, support: Support) -> dict[str, Any]:
    """The checker finds the best intercept for each point, and Z where that is all of D_bᵀΘ."""
    problem = bounds.group.problem
    labels = range(len(problem.weights))
    blocks = [
        block for block in bounds.group.penalty.blocks if block.cost and (block.reconstructed or not block.is_plain)
    ]
    Z = {block.label: bounds.dual.splits[block.label].Z for block in blocks}
    best, repair, unpenalised = (C[: problem.D.ncols()] for C in (bounds.best, bounds.repair, bounds.unpenalised))
    needs_allowance = problem.lam is None or bounds.group.negative_part(bounds.C).any()
    return {
        "dual": _matrix(bounds.dual.Theta),
        "Z": [_matrix(Z.get(label)) for label in labels],
        "best": _matrix(best),
        "repair": None if bounds.repair is bounds.C or bounds.verdict() != "pass" else _matrix(repair),
        "inverse": _matrix(support.inverse),
        "free": _matrix(unpenalised) if needs_allowance and unpenalised.any() else None,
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


def _decimal(bound: Fraction | float | None, rounding: str, digits: int = 17) -> str | None:
    """Rounded outwards, so that it is still a bound. A float could underflow."""
    if bound is None:
        return None
    if bound == np.inf:
        return "inf"
    return f"{Context(digits, rounding).divide(*bound.as_integer_ratio()):g}"
