"""The paper's closed forms as separate functions: the two block updates, and the atom update of ICS-DL."""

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
from bgsc.fast._model._rank import truncate_blocks
from bgsc.fast._presolve._rows import double_double_rows, whole_range

SHORT_OF_SPHERE = 1e-12  # A squared length that is this far below 1 is not explained by rounding.


def bgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """One step of block coordinate descent: the C that minimises ½‖X − DC‖² + λ‖C‖_F, for a single block D.

    With D = USVᵀ, e = S² and N = VᵀDᵀX, C is zero if ‖N‖ ≤ λ. Otherwise κ = ‖C‖ solves Σ_i ‖N_i‖² / (κe_i + λ)² = 1,
    and row i of VᵀC is κN_i / (κe_i + λ).

    Args:
        D: The block's atoms, n × k.
        X: The residual that the other blocks leave, n × s, or a vector of length n.
        lam: λ, times the block's weight if it has one.

    Returns:
        C, k × s, or a vector of length k if X is a vector.
    """
    problem, X, lam = _block_problem(D, X, lam)
    atoms = double_double(problem.D)
    unit_atoms = atoms * reciprocal(np.linalg.norm(problem.D, axis=0))
    rows = double_double_rows(atoms, whole_range(unit_atoms))  # rows.A is SVᵀ.
    S = np.linalg.norm(rows.A, axis=1)
    V = rows.A.T * reciprocal(S)
    XtU, _ = rows.split(double_double(X.T))
    N = S[:, None] * XtU.T
    return (V @ _shrink(N, S**2, lam)).reshape(-1, *problem.X.shape[1:])


def rbgsc_update(D: ArrayLike, X: ArrayLike, lam: float) -> np.ndarray:
    """The block update for the reconstructed penalty: the C that minimises ½‖X − DC‖² + λ‖DC‖_F, for a single block D.

    With D = USVᵀ truncated to its numerical rank, C = (1 − λ/‖UᵀX‖)₊ V S⁻¹ UᵀX (Eq. 8 to 10). If the atoms are
    dependent, this is the minimiser of least norm. The arguments and the result are shaped as in `bgsc_update`.

    Warns:
        IllPosedWarning: The numerical rank of D is unclear.
    """
    problem, X, lam = _block_problem(D, X, lam)
    truncated = truncate_blocks(problem.D[None], problem._precision)
    if truncated.unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    coordinates = rounded(truncated.basis.mT @ X)[0]
    shrink = 1 - lam / max(lam, float(np.linalg.norm(coordinates)))
    return (shrink * truncated.least_norm[0] @ coordinates).reshape(-1, *problem.X.shape[1:])


def atom_update(nu: ArrayLike, t: float, others: ArrayLike, *, beta: float, gamma: float | None = None) -> np.ndarray:
    """Update one atom in ICS-DL, the paper's dictionary learning (Eq. 11 and 12).

    With `gamma`, the atom d minimises ½dᵀ(tI + βΦ)d − νᵀd + γ‖d‖, where Φ = others·othersᵀ. Without `gamma`, it
    minimises the first two terms subject to ‖d‖ = 1. For a block of k atoms, only a k × k matrix is diagonalised.

    Args:
        nu: ν = Rc, a vector of length n. Here c is the atom's row of C, and R is the residual without this atom.
        t: ‖c‖². It must be positive if `gamma` is given.
        others: The other atoms of the block, n × (k − 1).
        beta: β ≥ 0, the weight on the atom's coherence with the others.
        gamma: γ, the weight on the atom's norm, or None to keep that norm at 1.

    Returns:
        The atom d, a vector of length n.
    """
    nu, t, others, beta, gamma = atom_problem(nu, t, others, beta, gamma)
    # The basis must span ν too. The eigenvectors of Φ alone, which the paper's supplement uses, would lose part of ν.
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
    if shortfall > SHORT_OF_SPHERE:  # Even σ = 0 gives too short a y, so the direction with e = 0 makes up the length.
        y[0] = np.copysign(np.sqrt(shortfall + y[0] ** 2), v[0])
    return y / np.linalg.norm(y)


def _block_problem(D: ArrayLike, X: ArrayLike, lam: float) -> tuple[Problem, np.ndarray, float]:
    """The validated problem, its X with two axes, and λ."""
    problem = Problem(D, X, blocks=1, groups="all", lam=number("lam", lam))
    return problem, problem.X.reshape(len(problem.D), -1), float(lam)
