"""The functions that CVXPY only approximates. A verdict is then about the approximation, and says so."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

BY_QUADRATURE = ("RelEntrConeQuad", "OpRelEntrConeQuad", "quantum_rel_entr")
EXPANDED = ("log_normcdf", "loggamma")  # These are not atoms. They leave only their fitted constants in an expression.
EXACT_EXPONENT = 1e-14  # A fraction that is as near as this is the exponent that the user meant.
MAX_FITTED_ENTRIES = 49  # of one such constant


def approximated(nodes: Iterable[Any]) -> list[str]:
    """Their names, from all the nodes of a program."""
    names, numbers = set(), set()
    for node in nodes:
        name = type(node).__name__
        if name in BY_QUADRATURE or getattr(node, "quad_approx", None):
            names.add(name)
        if getattr(node, "approx_error", 0) > EXACT_EXPONENT:
            names.add(f"{name.removesuffix('Approx').lower().replace('geomean', 'geo_mean')}, by rounding its exponent")
        numbers |= _fitted_numbers(node)
    return sorted(names | {name for name in EXPANDED if _signature(name) <= numbers})


def _fitted_numbers(node: Any) -> set[float]:
    if not isinstance(node, cp.Constant) or node.size > MAX_FITTED_ENTRIES:
        return set()
    value: Any = node.value
    return set(np.abs(value.toarray() if sparse.issparse(value) else value).ravel().tolist())


@cache
def _signature(name: str) -> set[float]:
    constants = getattr(cp, name)(cp.Variable()).constants()
    return {number for constant in constants for number in _fitted_numbers(constant) if 2 * number % 1}
