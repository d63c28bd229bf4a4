"""The step from any coefficients to exactly feasible ones nearby."""

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._rational import SCALE_BITS, ZERO, inner, product, root, round_up

OVERSHOOT = 1 + fmpq(1, 2**10)  # a step that is found from outside the bound has to cross it
MAX_NEWTON_STEPS = 100  # it needs a few for each scale of singular values


def repair(group: Group, C: np.ndarray) -> np.ndarray | None:
    """A feasible point near C, or None. Without C ≥ 0, the penalised coefficients move as little as they can."""
    C = refit_unpenalised(group, C)
    if group.is_feasible(C):
        return C
    if group.problem.nonnegative:
        return _within_cone(group, C)
    if group.squared_slack < 0:
        return None
    multiplier = _nearest_multiplier(group, group.residual(C) - group.outside)
    return refit_unpenalised(group, C + ridge_step(group, multiplier))


def refit_unpenalised(group: Group, C: np.ndarray) -> np.ndarray:
    """C without its excluded blocks and forbidden signs, and with the best unpenalised coefficients."""
    C = C - group.negative_part(C)
    C[group.penalty.excluded] = ZERO
    if (unpenalised := group.penalty.unpenalised).size:
        C[unpenalised] = group.by_fit(
            lambda fit, C, R: fit.unpenalised_cone.refit(C, R), C[unpenalised], group.residual(C)
        )
    return C


def ridge_multiplier(group: Group, R: np.ndarray, mu: fmpq) -> np.ndarray:
    return group.by_fit(lambda fit, R: fit.ridge_multiplier(R, mu), R)


def ridge_step(group: Group, multiplier: np.ndarray) -> np.ndarray:
    """The change in the penalised coefficients that goes with Λ."""
    return group.dictionary.coefficients(product(group.dictionary.unit_cost_atoms.T, group.W * multiplier))


def _nearest_multiplier(group: Group, R: np.ndarray) -> np.ndarray:
    """Λ of the ridge step whose residual just meets the bound, by Newton's method on 1/‖residual‖ over κ = 1/μ."""
    slack = root(group.squared_slack).low
    At = group.dictionary.unit_cost_atoms.T
    kappa = ZERO
    residual = damped = R  # (I + κAAᵀW)⁻¹R and (I + κAAᵀW)⁻²R
    for _ in range(MAX_NEWTON_STEPS if slack else 0):
        squared = group.squared_norm(residual)
        slope = inner(product(At, group.W * residual), product(At, group.W * damped))  # of −½‖residual‖² over κ
        # ‖residual‖/slack − 1, without the cancellation
        excess = (squared - group.squared_slack) / (slack * (root(squared).high + slack))
        kappa = round_up((kappa + excess * squared / slope) * OVERSHOOT)
        mu = 1 / kappa
        multiplier = ridge_multiplier(group, R, mu)
        residual = multiplier * mu
        if group.squared_norm(residual) <= group.squared_slack:
            return multiplier
        damped = ridge_multiplier(group, residual, mu) * mu
    return ridge_multiplier(group, R, ZERO)


def _within_cone(group: Group, C: np.ndarray) -> np.ndarray | None:
    """From C ≥ 0 along a segment in the cone: towards 2C, or else towards the least residual.

    Near an optimum, all steps that keep the support add the same, least penalty per unit of residual. Scaling is one.
    """
    if group.bound and (scaled := _first_feasible(group, C, refit_unpenalised(group, C * 2))) is not None:
        return refit_unpenalised(group, scaled)
    closest = group.by_fit(lambda fit, C, R: fit.cone.refit(C, R), C, group.residual(C))
    if not group.is_feasible(closest):
        return None
    first = _first_feasible(group, C, closest) if group.bound else None
    return closest if first is None else refit_unpenalised(group, first)


def _first_feasible(group: Group, start: np.ndarray, end: np.ndarray) -> np.ndarray | None:
    """Just past the least root θ of ‖R − θF‖² = ε², where R is the residual at the start and F the change of fit."""
    R = group.residual(start)
    F = R - group.residual(end)
    excess = group.squared_norm(R) - group.bound**2
    slope = inner(group.W * R, F)
    discriminant = slope**2 - excess * group.squared_norm(F)
    if slope <= 0 or discriminant < 0:
        return None
    theta = round_up(excess / (slope + root(discriminant).low), SCALE_BITS)
    C = start + (end - start) * theta
    return C if group.is_feasible(C) else None
