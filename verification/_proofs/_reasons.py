"""Say in a sentence why a group has its verdict."""

from decimal import Context, Decimal

from flint import fmpq

from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._rational import root, round_down


def reason(g: int, bounds: Bounds) -> str:
    """Why group g has its verdict, in a sentence."""
    verdict = bounds.verdict()
    if verdict == "pass":
        return f"In exact arithmetic, a dual point puts every group within {decimal(bounds.gap(), 2)} of its optimum."
    if bounds.uses_excluded:
        return f"Group {g} uses an excluded block."
    if bounds.violates_constraint():
        excess = bounds.residual_norm.low - bounds.group.bound
        return f"In group {g} the residual exceeds its bound by {decimal(excess, 3)}."
    if bounds.violates_sign():
        share = decimal(bounds.negativity.low, 3)
        return f"In group {g} the coefficients break C ≥ 0, by {share} of their scale."
    value = decimal(bounds.value.high)
    upper = decimal(bounds.upper)
    if verdict == "fail":
        return f"In group {g} the objective is {value}, and an exactly feasible point has {upper}."
    optimum = f"the optimum lies between {decimal(bounds.dual.value)} and {upper}"
    if bounds.repair is bounds.C:
        return f"In group {g} the objective is {value}, and it is only known that {optimum}."
    return (
        f"In group {g} the answer is only nearly feasible. Its objective is {value}, the nearest feasible point has "
        f"{decimal(bounds.group.objective(bounds.repair).high)} and lies {decimal(bounds.distance, 3)} away in the "
        f"penalty's norm, and {optimum}."
    )


def infeasible_reason(g: int, group: Group) -> str:
    least_residual = root(group.squared_norm(group.least_residual)).high
    where = " in the non-negative cone" if group.problem.nonnegative else ""
    return (
        f"With the numbers exactly as given, nothing is feasible in group {g}: the least possible residual{where} is "
        f"{decimal(least_residual, 6)}. Give a max_residual above that."
    )


def decimal(value: fmpq, digits: int = 10) -> str:
    """Also for a number that would underflow or overflow a float."""
    context = Context(prec=digits)
    short = round_down(value, 128)
    quotient = context.divide(Decimal(int(short.p)), Decimal(int(short.q)))
    return f"{float(quotient):.{digits}g}" if abs(quotient.adjusted()) < 300 else f"{quotient.normalize(context):e}"
