"""The paper's closed forms, on their own: the two block updates, and the atom update of ICS-DL."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike

from bgsc._arguments._inputs import number
from bgsc._atom import atom_problem
from bgsc._errors import IllPosedWarning
from bgsc._problem import Problem
from bgsc.fast._kernels._secular import secular_roots
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import double_double, rounded
from bgsc.fast._model._rank import cut_blocks
from bgsc.fast._presolve._rows import double_double_rows, whole_range

SHORT_OF_SPHERE = 1e-12  # a squared length that is this far under 1 is not so by rounding


def bgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The C that minimises ½‖X − DC‖² + λ‖C‖_F, for one block D (n × k) and the residual X (n × s) without it.

    With D = USVᵀ, e = S² and N = VᵀDᵀX, it is zero if ‖N‖ ≤ λ. Otherwise κ = ‖C‖ solves
    Σ_i ‖N_i‖² / (κe_i + λ)² = 1, and row i of VᵀC is κN_i / (κe_i + λ).
    """
    problem, X, lam = _block_problem(D, X, lam)
    atoms = double_double(problem.D)
    unit_atoms = atoms * reciprocal(np.linalg.norm(problem.D, axis=0))
    rows = double_double_rows(atoms, whole_range(unit_atoms))  # Its dictionary is SVᵀ.
    S = np.linalg.norm(rows.A, axis=1)
    V = rows.A.T * reciprocal(S)
    XtU, _ = rows.split(double_double(X.T))
    N = S[:, None] * XtU.T
    return (V @ _shrink(N, S**2, lam)).reshape(-1, *problem.X.shape[1:])


def rbgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The least-norm C that minimises ½‖X − DC‖² + λ‖DC‖_F, for one block D and the residual X without it.

    With D = USVᵀ at its numerical rank, C = (1 − λ/‖UᵀX‖)₊ V S⁻¹ UᵀX (Eq. 8 to 10).
    """
    problem, X, lam = _block_problem(D, X, lam)
    cut = cut_blocks(problem.D[None], problem._precision)
    if cut.unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    coordinates = rounded(cut.basis.mT @ X)[0]
    shrink = 1 - lam / max(lam, float(np.linalg.norm(coordinates)))
    return (shrink * cut.least_norm[0] @ coordinates).reshape(-1, *problem.X.shape[1:])


def atom_update(nu: ArrayLike, t: float, others: ArrayLike, *, beta: float, gamma: float | None = None) -> np.ndarray:
    """The atom d that minimises ½dᵀ(tI + βΦ)d − νᵀd + γ‖d‖, or with no `gamma` the same on the sphere ‖d‖ = 1.

    With c the atom's row of C, t = ‖c‖² and ν = (the residual without the atom)·c. The k − 1 columns of `others`
    are the other atoms of its block, and Φ = others·othersᵀ. Only a k × k matrix is factored (Eq. 11 and 12).
    """
    nu, t, others, beta, gamma = atom_problem(nu, t, others, beta, gamma)
    # An orthonormal basis that holds ν too: the supplement's eigenvectors of Φ alone would lose part of it.
    Q, R = np.linalg.qr(np.column_stack([others, nu]))
    e, U = np.linalg.eigh(beta * R[:, :-1] @ R[:, :-1].T)
    v = U.T @ R[:, -1]
    y = _on_sphere(v, e - e[0]) if gamma is None else _shrink(v[:, None], t + np.maximum(e, 0), gamma)[:, 0]
    return Q @ (U @ y)


def _shrink(N: np.ndarray, e: np.ndarray, lam: float) -> np.ndarray:
    """The Y that minimises ½Σ_i e_i‖Y_i‖² − ⟨N, Y⟩ + λ‖Y‖, where Y_i is row i."""
    (kappa,) = secular_roots((N**2).sum(axis=1)[None], e, lam)
    return N * (kappa / (kappa * e + lam))[:, None]


def _on_sphere(v: np.ndarray, e: np.ndarray) -> np.ndarray:
    """Minimise ½Σe_i y_i² − vᵀy on the sphere, where e ≥ e_0 = 0: y = v/(e + σ), for the σ ≥ 0 that makes it unit.

    No |y_i| exceeds 1, so σ ≥ σ₀ = max(|v| − e)₊. With d = 1/(e + σ₀), κ = σ − σ₀ solves Σ(v_i d_i)²/(κd_i + 1)² = 1.
    """
    d = reciprocal(e + max((np.abs(v) - e).max(), 0))
    (kappa,) = secular_roots((v * d)[None] ** 2, d, 1.0)
    y = v * d / (kappa * d + 1)
    shortfall = 1 - y @ y
    if shortfall > SHORT_OF_SPHERE:  # Even σ = 0 falls short, and the direction that costs nothing makes up the length.
        y[0] = np.copysign(np.sqrt(shortfall + y[0] ** 2), v[0])
    return y / np.linalg.norm(y)


def _block_problem(D: ArrayLike, X: ArrayLike, lam: float) -> tuple[Problem, np.ndarray, float]:
    """The validated problem, its X with two axes, and λ."""
    problem = Problem(D, X, blocks=1, groups="all", lam=number("lam", lam))
    return problem, problem.X.reshape(len(problem.D), -1), float(lam)
