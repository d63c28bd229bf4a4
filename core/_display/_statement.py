"""A problem in words and symbols, for its `repr` and for a notebook."""

from typing import Any

import numpy as np

from bgsc import _fields
from bgsc._display._wording import counted, listed


def summary(problem: Any) -> str:
    """The form, and the options that are not at their defaults."""
    options = [f"{name}={getattr(problem, name):g}" for name in ("lam", "max_residual") if getattr(problem, name)]
    options += [f"p={problem.p:g}"] * (problem.p != 2)
    options += _fields.further(problem, known=set(_fields.PLAIN) - {"reconstructed", "weights"})
    options = [problem.loss if option == "loss" else option for option in options]
    options += ["sparse"] * problem._is_sparse + ["operator"] * problem._is_operator
    return ", ".join([problem.form, *options, *(_param(name, value) for name, value in problem.params.items())])


def _param(name: str, value: Any) -> str:
    return f"{name} of shape {value.shape}" if np.ndim(value) else f"{name}={value:g}"


def shapes(problem: Any) -> dict[str, str]:
    n, m = problem._D.shape
    return {
        "D": f"{n} × {m} in {counted(len(problem.block_labels), 'block')}",
        "X": f"{n} × {len(problem.groups)} in {counted(len(problem.group_labels), 'group')}",
    }


def program(problem: Any) -> str:
    """What each group solves, with only the terms that are in use."""
    used = _fields.further(problem, known=set(_fields.PLAIN) - {"weights"})
    part = "D_b C_b" if problem.reconstructed else "C_b"
    terms = [f"Σ_b {'w_b ' * ('weights' in used)}‖{part}‖_{problem.p:g}".replace("inf", "∞")]
    terms += ["Σ_j τ_j ‖c_j‖_1"] * ("l1" in used) + ["½ Σ_b ρ_b ‖C_b‖²"] * ("ridge" in used)
    penalty = " + ".join(terms)
    residual = "X − DC" + " − 1μᵀ" * problem.intercept + " − offset" * ("offset" in used)
    if "fit_weights" in used:
        residual = f"√W ∘ ({residual})"
    constraints = ["C ≥ 0"] * problem.nonnegative
    if problem.lam:
        eta = "DC" + " + 1μᵀ" * problem.intercept + " + offset" * ("offset" in used)
        fit = f"½‖{residual}‖²" if problem.loss == "squares" else f"½ {problem.loss} deviance of X at η = {eta},"
        objective = f"{fit} + λ " + (penalty if len(terms) == 1 else f"({penalty})")
    else:
        objective = penalty
        constraints.insert(0, f"‖{residual}‖ ≤ {problem.max_residual:g}" if problem.max_residual else f"{residual} = 0")
    return f"minimise {objective}" + (f" subject to {' and '.join(constraints)}" if constraints else "")


def block_names(problem: Any) -> str:
    """The blocks' labels, each with its number of atoms. Empty if the blocks were given by a size."""
    if "blocks" in problem._shorthand:
        return ""
    sizes = np.bincount(problem.blocks)
    return listed([f"{label} ({size})" for label, size in zip(problem.block_labels, sizes, strict=True)])
