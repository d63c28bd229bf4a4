"""The parts of a proof file, as docs/proofs.md describes them."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from bgsc import Problem
from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._decide import Decision
from bgsc.verification._proofs._rational import to_flint
from bgsc.verification._proofs._support import Support

FORMAT_VERSION = 1


def problem_fields(problem: Problem) -> dict[str, Any]:
    return {
        "D": problem.D.tolist(),
        "X": problem.X.reshape(len(problem.D), -1).tolist(),
        "blocks": problem.blocks.tolist(),
        "groups": problem.groups.tolist(),
        "lam": problem.lam,
        "max_residual": problem.max_residual,
        "p": _extended(problem.p),
        "reconstructed": problem.reconstructed,
        "weights": [_extended(weight) for weight in problem.weights.tolist()],
    }


def witness_fields(decision: Decision, supports: list[Support]) -> dict[str, Any]:
    if decision.infeasible:
        group, dual = decision.infeasible
        return {"witnesses": [], "infeasible": {"group": group, "dual": matrix(dual)}}
    return {"witnesses": list(map(_group_witnesses, decision.bounds, supports)), "infeasible": None}


def _group_witnesses(bounds: Bounds, support: Support) -> dict[str, Any]:
    labels = range(len(bounds.group.problem.weights))
    Z = bounds.dual.Z if bounds.group.problem.reconstructed else {}
    return {
        "dual": matrix(bounds.dual.Theta),
        "Z": [matrix(Z.get(label)) for label in labels],
        "best": matrix(bounds.best),
        "repair": None if bounds.repair is bounds.C or bounds.verdict() != "pass" else matrix(bounds.repair),
        "inverse": matrix(support.inverse),
    }


def fraction(value: Fraction | None) -> str | None:
    return None if value is None else f"{value.numerator:#x}/{value.denominator:#x}"


def matrix(M: np.ndarray | None) -> dict[str, Any] | None:
    """Hexadecimal, since Python is slow to read long decimals, and refuses the longest."""
    if M is None:
        return None
    numerators, denominator = to_flint(M).numer_denom()
    rows = [[hex(int(entry)) for entry in row] for row in numerators.tolist()]
    return {"numerators": rows, "denominator": hex(int(denominator))}


def _extended(value: float) -> float | str:
    return "inf" if value == math.inf else value
