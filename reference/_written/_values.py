"""The user's own expressions at a point, in floating point. They are used to check CVXPY's rewriting."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._written._errors import quoted
from bgsc.reference._written._program import Written
from bgsc.reference._written._unknown import value_of

ENTRYWISE = (Equality, Inequality, Zero, NonNeg, NonPos)  # The others are cones, whose arguments are affine.
SAMPLES = 4  # of random steps, each taken both ways
SECANT = 1e-6  # the part of each number's size over which a slope is measured
LAST_PLACES = 4 * DOUBLE
SAFETY = 8  # times the largest change that those samples show

Sizes = list[list[np.ndarray]]  # for each constraint: one array if it is entrywise, and otherwise one for each argument


@np.errstate(all="ignore")
def evaluated(expression: cp.Expression) -> np.ndarray:
    """NaN stands for no value, as outside a domain."""
    try:
        value = value_of(expression)
    except (ValueError, np.linalg.LinAlgError):
        value = None
    return np.broadcast_to(np.nan, expression.shape) if value is None else np.reshape(value, expression.shape)


def entrywise_excess(constraint: Any) -> np.ndarray:
    """By how much each entry breaks it. That is negative where an inequality has room."""
    value = evaluated(constraint.expr)
    if isinstance(constraint, Equality | Zero):
        return np.abs(value)
    return -value if isinstance(constraint, NonNeg) else value


def term_sizes(written: Written, z: np.ndarray, magnitudes: np.ndarray) -> Sizes:
    """For each entry of each side g of a constraint, the larger of |g(z)| and its slope times z's `magnitudes`.

    z is the optimum. The sizes do not depend on the answer, so an answer with huge entries gets no larger allowance.
    """
    sides = [side for constraint in written.constraints for side in constraint.args]
    values = _at(written, sides, z)
    changes = _largest_changes(written, sides, z, SECANT * magnitudes)
    found = (np.fmax(_finite(np.abs(value)), change / SECANT) for value, change in zip(values, changes, strict=True))
    sizes = [[next(found) for _ in constraint.args] for constraint in written.constraints]
    return [
        [np.max(np.broadcast_arrays(*own), axis=0)] if isinstance(constraint, ENTRYWISE) else own
        for constraint, own in zip(written.constraints, sizes, strict=True)
    ]


def objective_noise(written: Written, z: np.ndarray, precision: float = LAST_PLACES) -> float:
    """How far the objective moves when z does by this part of each number."""
    return float(_largest_changes(written, [written.objective], z, precision * np.abs(z))[0].max())


def objective_disagrees(written: Written, z: np.ndarray, lower: float, upper: float, tol: float) -> str:
    """A sentence, if the objective as written is not between the cone program's bounds on it. Otherwise nothing."""
    value = float(_at(written, [written.objective], z)[0].real.item())
    outside = max(lower - value, value - upper) - tol * abs(value)
    if not (0 < outside < np.inf and outside > SAFETY * (objective_noise(written, z) + LAST_PLACES * abs(value))):
        return ""
    rewritten = written.sign * (upper if value > upper else lower)
    return (
        f"CVXPY's rewriting changes the objective, {quoted(written.objective)}, from {written.sign * value:.10g} to "
        f"{rewritten:.10g}. Write it in another way. The CVXPY functions in it are: {_atoms(written.objective)}."
    )


def constraint_disagrees(
    written: Written, z: np.ndarray, allowed: float, sizes: Sizes | None = None, among: Iterable[int] | None = None
) -> str:
    """A sentence, if a constraint as written is exceeded by more than the `allowed` part of its size.

    Without `sizes`, z is proved to meet the rewritten constraints, so the size is only that of the sides there.
    """
    written.move_to(z)
    for index in range(len(written.constraints)) if among is None else among:
        constraint = written.constraints[index]
        if not isinstance(constraint, ENTRYWISE) or constraint.expr.is_affine():  # Nothing is rewritten in those.
            continue
        value = entrywise_excess(constraint)
        size = sizes[index][0] if sizes else sum(np.abs(evaluated(side)) for side in constraint.args)
        excess = _finite(value - allowed * size)
        if (excess > 0).any():
            (noise,) = _largest_changes(written, [constraint.expr], z, LAST_PLACES * np.abs(z))
            if (excess > SAFETY * noise).any():
                return (
                    f"CVXPY's rewriting changes {written.name(index)} which is exceeded by {np.nanmax(value):.3g} at a "
                    "point that the rewritten program accepts. Write the constraint in another way. "
                    f"The CVXPY functions in it are: {_atoms(constraint)}."
                )
            written.move_to(z)
    return ""


def _at(written: Written, expressions: list[Any], z: np.ndarray) -> list[np.ndarray]:
    written.move_to(z)
    return [evaluated(expression) for expression in expressions]


@np.errstate(all="ignore")
def _largest_changes(written: Written, expressions: list[Any], z: np.ndarray, steps: np.ndarray) -> list[np.ndarray]:
    """Of each entry, over random steps of these sizes. A step that leaves the domain does not count."""
    values = _at(written, expressions, z)
    changes = [np.zeros(value.shape) for value in values]
    rng = np.random.default_rng(0)
    for direction in (*rng.choice([-1, 1], (SAMPLES - 1, len(z))) * rng.uniform(0.5, 1, (SAMPLES - 1, len(z))), 1):
        for sign in (-1, 1):
            moved = _at(written, expressions, z + sign * direction * steps)
            changes = [
                np.fmax(old, _finite(np.abs(new - value)))
                for old, new, value in zip(changes, moved, values, strict=True)
            ]
    return changes


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _atoms(term: Any) -> str:
    """The names of the CVXPY functions in a term that are not affine. CVXPY calls its functions atoms."""
    kinds = {kind.__name__ for kind in term.atoms() if not issubclass(kind, cp.atoms.affine.affine_atom.AffAtom)}
    return ", ".join(sorted(kinds)) or "affine"
