"""Steps 2 and 4: state a reduced problem's program in units in which everything is near 1, and solve it.

A conic solver's tolerances are partly absolute, and only in such units do they mean the same for every problem. The
rows still differ in size, so the residual R is a variable of its own, and each row of AY + R = B is scaled alone. That
equation's multiplier is the dual point.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference import _program
from bgsc.reference._complex import as_real, constant, joined, variable
from bgsc.reference._penalty import Penalty, p_norm
from bgsc.reference._solver._backends import Backend, attempt
from bgsc.reference._solver._reduced import Reduced
from bgsc.reference._truncation._span import atom_norms


class Units:
    """The sizes of Ω, of each row of Y, of the residual, and of each entry of AY + R = B, near a point Y."""

    def __init__(self, reduced: Reduced, Y: np.ndarray, objective: float) -> None:
        self.penalty = objective / (reduced.lam or 1)
        self.coef = reduced.sizes(self.penalty, Y)

        self.residual = np.sqrt(objective) if reduced.lam else reduced.max_residual
        if reduced.zero_nearly_fits:  # R is then the residual's change from B.
            self.residual = reduced.excess / p_norm(reduced.B, 2)
        self.rows = np.zeros(reduced.B.shape)
        for places, A in reduced.parts:
            self.rows[:, places] = p_norm(A * self.coef, 2, axis=1)[:, None] + self.residual
        self.rows[self.rows == 0] = 1


class Found(NamedTuple):
    """A solver's coefficients, the fit B − R that it takes them to have, and its dual point. None is checked."""

    Y: np.ndarray
    fit: np.ndarray
    theta: np.ndarray


def solve_scaled(reduced: Reduced, units: Units, atoms: np.ndarray, backend: Backend, lifted: bool) -> Found | None:
    """Over these rows of Y, with the others at zero. It is None if the solver fails."""
    is_complex = np.iscomplexobj(reduced.B)
    sizes = units.coef[atoms]
    if not (0 < units.penalty < np.inf and np.isfinite(units.rows).all()):
        return None
    Y = _program.coefficients(len(atoms), reduced.B.shape[1], is_complex, lifted)
    R = variable(reduced.B.shape, is_complex, "R")
    penalty, shares = _scaled_penalty(reduced.penalty.take(atoms), sizes, units.penalty)
    C = Y if (shares == 1).all() else sparse.diags_array(shares) @ Y
    Omega = _program.cost(replace(penalty, approx=backend.approx), C, lifted)
    objective, constraints = _form(reduced, units, R, Omega)
    if reduced.nonnegative:
        constraints.append(Y >= 0)
        is_idle = (reduced.lengths[atoms] == 0) & reduced.truncated.is_unpenalised[reduced.truncated.atoms[atoms], None]
        # These atoms change neither the fit nor the penalty, so nothing else would keep them from growing.
        if is_idle.any():
            objective += cp.sum(cp.multiply(is_idle, Y))

    fits = []
    for places, A in reduced.parts:
        scaled = A[:, atoms] * sizes / units.rows[:, places[:1]]
        fits.append(_program.fit(scaled, Y[:, places] if len(reduced.parts) > 1 else Y, lifted))
    AY = joined(fits, [places for places, _ in reduced.parts])
    B = reduced.B * (not reduced.zero_nearly_fits)
    difference = AY + cp.multiply(units.residual / units.rows, R) - constant(B / units.rows)
    definition = as_real(difference) == 0
    if not attempt(cp.Problem(cp.Minimize(objective), [definition, *constraints]), backend):
        return None

    multiplier = -np.reshape(definition.dual_value, (len(reduced.B), 1 + is_complex, -1))
    theta = multiplier[:, 0] + 1j * multiplier[:, 1] if is_complex else multiplier[:, 0]
    coef = np.zeros_like(reduced.origin)
    coef[atoms] = (np.maximum(Y.value, 0) if reduced.nonnegative else Y.value) * sizes[:, None]
    objective_unit = units.residual**2 if reduced.lam else units.penalty
    return Found(coef, B - R.value * units.residual, theta * (objective_unit / units.rows))


def _scaled_penalty(penalty: Penalty, sizes: np.ndarray, unit: float) -> tuple[Penalty, np.ndarray]:
    """Ω(sizes ∘ Y)/unit, as a function of shares ∘ Y, and those shares. What is under one norm has one unit."""
    if penalty.D is None:
        block_units = penalty.block_norms(sizes[:, None], np.inf)
        units = np.where(penalty.penalised[penalty.blocks], block_units[penalty.blocks], sizes)
        D = None
    else:
        units = sizes
        block_units = atom_norms(penalty.block_norms((p_norm(penalty.D, 2, axis=0) * sizes)[:, None], np.inf)[None])
        D = penalty.D * (sizes / block_units[penalty.blocks])
    l1 = penalty.l1 * units / unit
    ridge = penalty.ridge * units * (units / unit)
    return Penalty(penalty.blocks, penalty.weights * block_units / unit, penalty.p, l1, ridge, D), sizes / units


def _form(reduced: Reduced, units: Units, R: Any, Omega: Any) -> tuple[Any, list[cp.Constraint]]:
    if reduced.zero_nearly_fits:  # ‖B + change‖ ≤ ε, multiplied out, so that nothing large cancels
        size = p_norm(reduced.B, 2)
        B, change = as_real(constant(reduced.B / size)), as_real(R)
        return Omega, [
            cp.sum_squares(change * np.sqrt(units.residual / size)) + 2 * cp.sum(cp.multiply(B, change)) <= -1
        ]
    lam = reduced.lam and reduced.lam * units.penalty / units.residual**2
    one_group = _program.Form(lam, max_residual=np.sign(reduced.max_residual), groups=np.zeros(1, int))
    return _program.form(one_group, R, Omega, project=lambda R: R)
