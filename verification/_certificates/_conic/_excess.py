"""By how much an answer exceeds a program's constraints, as the optimum of one more cone program."""

from typing import Any, NamedTuple

import cvxpy as cp
from cvxpy.atoms.affine.wraps import nonneg_wrap
from cvxpy.constraints import Equality, NonNeg, Zero

from bgsc.reference._conic._cone_program import ConeProgram, compiled
from bgsc.reference._written._program import Written
from bgsc.reference._written._values import ENTRYWISE, Sizes


class Excess(NamedTuple):
    """An entry of size 0 is not relaxed, and nor is an atom's domain. With neither, the excess `is_finite`."""

    program: ConeProgram
    is_finite: bool
    has_norms: bool


def excess_program(written: Written, sizes: Sizes, norms: dict[int, float]) -> Excess:
    """Minimise the e for which every entry of every constraint holds, once it is relaxed by e times its size.

    A constraint whose index is in `norms` is relaxed as a whole instead, by a slack whose norm is e times that.
    """
    excess = cp.Variable()
    relaxed = [excess >= 0]
    for index, constraint in enumerate(written.constraints):
        if index in norms:
            slack, parts = _slack(constraint.expr)
            entries = cp.hstack([cp.vec(part, order="F") for part in parts])
            relaxed += [type(constraint)(constraint.expr, slack), cp.SOC(norms[index] * excess, entries)]
        elif isinstance(constraint, ENTRYWISE):
            relaxed += [side <= sizes[index][0] * excess for side in _at_most_zero(constraint)]
        else:
            slacks = [_slack(argument) for argument in constraint.args]
            terms = zip(constraint.args, sizes[index], slacks, strict=True)
            relaxed.append(
                constraint.copy([argument + cp.multiply(size, slack) for argument, size, (slack, _) in terms])
            )
            relaxed += [sign * part <= excess for _, parts in slacks for part in parts for sign in (1, -1)]
    has_sizes = all(index in norms or all(size.all() for size in own) for index, own in enumerate(sizes))
    has_domain = any(domain_of(side) for constraint in written.constraints for side in constraint.args)
    return Excess(compiled(written, nonneg_wrap(excess), relaxed), has_sizes and not has_domain, bool(norms))


def domain_of(expression: cp.Expression) -> list[cp.Constraint]:
    """What its atoms ask of the variables."""
    return [constraint for constraint in expression.domain if constraint.variables()]


def _at_most_zero(constraint: Any) -> list[cp.Expression]:
    """The real expressions that it keeps from being positive."""
    expression = constraint.expr
    if not isinstance(constraint, Equality | Zero):
        return [-expression if isinstance(constraint, NonNeg) else expression]
    parts = [cp.real(expression), cp.imag(expression)] if expression.is_complex() else [expression]
    return [*parts, *(-part for part in parts)]


def _slack(like: cp.Expression) -> tuple[cp.Expression, list[cp.Expression]]:
    """A variable of its shape and type, and the real variables that make it up."""
    real, imaginary = cp.Variable(like.shape), cp.Variable(like.shape)
    return (real + 1j * imaginary, [real, imaginary]) if like.is_complex() else (real, [real])
