"""Problems like a given one, but in rounder numbers. They are the last steps by which a failure shrinks."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from bgsc import Problem
from bgsc.verification._generate._subproblems import is_feasible
from bgsc.verification._generate._symmetries import rescaled

DIGITS = (1, 2, 3)  # that the largest entry of an array keeps
NEAR_UNIT = 10
ROUNDED = ("D", "X", "lam", "max_residual", "l1", "ridge", "fit_weights", "offset")


def at_unit_size(problem: Problem, is_identity: bool) -> Iterator[Problem]:
    """If D or X is far from it, they are multiplied by powers of ten that put their largest entries from 1 to 10."""
    a, b = 1 if is_identity else 1 / _magnitude(problem.D), 1 / _magnitude(problem.X)
    b = b if problem.loss == "squares" else 1
    if not (1 / NEAR_UNIT <= a <= NEAR_UNIT and 1 / NEAR_UNIT <= b <= NEAR_UNIT):
        yield rescaled(problem, a, b)


def rounded(problem: Problem, names: tuple[str, ...]) -> Iterator[Problem]:
    """These fields with ever more digits, but fewer than they have. No atom or signal becomes zero."""
    values = {name: getattr(problem, name) for name in names if np.any(getattr(problem, name))}
    if problem.loss == "multinomial":  # Its rows must keep their sums.
        values.pop("X", None)
    for digits in DIGITS:
        changes = {name: _rounded(value, digits) for name, value in values.items()}
        if all(np.array_equal(changes[name], value) for name, value in values.items()):
            return
        if not all(_keeps_columns(name, changes[name], value) for name, value in values.items()):
            continue
        if problem._is_sparse and "D" in changes:
            changes["D"] = sparse.csc_array(changes["D"])
        if is_feasible(candidate := problem.replace(**changes)):
            yield candidate


def _magnitude(values: np.ndarray) -> float:
    return 10.0 ** int(np.floor(np.log10(np.abs(values).max() or 1)))


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.round(values, digits - 1 - round(np.log10(_magnitude(values)))) + 0.0  # Adding zero turns −0 into 0.


def _keeps_columns(name: str, new: np.ndarray, old: np.ndarray) -> bool:
    """Of D and X. In the other fields a zero has a meaning of its own, so no entry may become one."""
    if name in ("D", "X"):
        return np.array_equal(new.any(axis=0), old.any(axis=0))
    return np.array_equal(new != 0, old != 0)
