"""Example variants: common models beyond the group lasso, written in CVXPY. Copy one, and change it.

bgsc check-solver my.py:solve --variant examples/variants.py:fused

A variant takes the `Problem` and `pieces`, which holds that problem's CVXPY variable, residual, penalty, objective and
constraints. It returns a `cvxpy.Problem`.

In the formulas, Ω is the problem's own penalty, and g runs over the groups of signals. S is a set of atoms, which the
cited papers call a group, and ‖C_Sg‖ is the Frobenius norm of the coefficients of S in g. The residual X − DC includes
the problem's fit weights and intercept.

Each variant either uses every term of its problem or raises ValueError. If it ignored a term, it would certify answers
to a different model.
"""

import cvxpy as cp
import numpy as np

from bgsc import Problem
from bgsc.reference import Formulation


def nonnegative_sparse_group(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λΩ(C) + ½λ‖C‖₁, subject to C ≥ 0.

    The penalty is from Simon, Friedman, Hastie and Tibshirani (2013), "A sparse-group lasso".
    """
    _require(problem, real=True)
    l1 = cp.sum(cp.abs(pieces.coef))  # On a matrix, cp.norm(C, 1) is the largest column sum.
    objective = pieces.objective + problem.lam / 2 * l1
    return cp.Problem(cp.Minimize(objective), [*pieces.constraints, pieces.coef >= 0])


def overlapping(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λ Σ_g Σ_S ‖C_Sg‖, where each S is a block joined with the next. The zeros are a union of such sets.

    Jenatton, Audibert and Bach (2011), "Structured variable selection with sparsity-inducing norms".
    """
    _require(problem, plain_penalty=True)
    C = _matrix(pieces.coef)
    penalty = sum(_group_norms(problem, C[atoms]) for atoms in _neighbours(problem))
    objective = cp.sum_squares(pieces.residual) / 2 + problem.lam * penalty
    return cp.Problem(cp.Minimize(objective), pieces.constraints)


def latent(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λ Σ_g Σ_S ‖V_Sg‖, subject to C = Σ_S V_S, where V_S is zero outside S. The support is a union of S.

    The sets are those of `overlapping`. Jacob, Obozinski and Vert (2009), "Group lasso with overlap and graph lasso".
    """
    _require(problem, plain_penalty=True)
    C = _matrix(pieces.coef)
    sets = _neighbours(problem)
    parts = [cp.Variable((len(atoms), C.shape[1]), complex=C.is_complex()) for atoms in sets]
    total = sum(np.eye(C.shape[0])[:, atoms] @ V for atoms, V in zip(sets, parts, strict=True))
    penalty = sum(_group_norms(problem, V) for V in parts)
    objective = cp.sum_squares(pieces.residual) / 2 + problem.lam * penalty
    return cp.Problem(cp.Minimize(objective), [*pieces.constraints, total == C])


def tree(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λΩ(C) + λ Σ_g Σ_S ‖C_Sg‖, where each S is an inner node of a binary tree whose leaves are blocks.

    Jenatton, Mairal, Obozinski and Bach (2011), "Proximal methods for hierarchical sparse coding".
    """
    _require(problem)
    C = _matrix(pieces.coef)
    nodes = _inner_nodes(np.unique(problem.blocks))
    penalty = sum(_group_norms(problem, C[_atoms(problem, node)]) for node in nodes)
    return cp.Problem(cp.Minimize(pieces.objective + problem.lam * penalty), pieces.constraints)


def fused(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λΩ(C) + λ Σ_j ‖C_{j+1} − C_j‖₁, where C_j is the row of atom j.

    Tibshirani, Saunders, Rosset, Zhu and Knight (2005), "Sparsity and smoothness via the fused lasso".
    """
    _require(problem)
    C = pieces.coef
    variation = cp.sum(cp.abs(C[1:] - C[:-1])) if C.shape[0] > 1 else 0
    return cp.Problem(cp.Minimize(pieces.objective + problem.lam * variation), pieces.constraints)


def low_rank(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λΩ(C) + λ‖C‖_*, the sum of the singular values of the whole of C. This couples the groups.

    Richard, Savalle and Vayatis (2012), "Estimation of simultaneously sparse and low rank matrices", have Ω = ℓ1.
    """
    _require(problem)
    nuclear = cp.normNuc(_matrix(pieces.coef))
    return cp.Problem(cp.Minimize(pieces.objective + problem.lam * nuclear), pieces.constraints)


def simplex(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λΩ(C), subject to C ≥ 0 and 1ᵀC = 1ᵀ: each signal is a mixture of atoms.

    The constraints are from Heinz and Chang (2001), "Fully constrained least squares linear spectral mixture analysis
    method for material quantification in hyperspectral imagery".
    """
    _require(problem, real=True, penalised=False)
    C = pieces.coef
    return cp.Problem(cp.Minimize(pieces.objective), [*pieces.constraints, C >= 0, cp.sum(C, axis=0) == 1])


def huber(problem: Problem, pieces: Formulation) -> cp.Problem:
    """Σ h(X − DC) + λΩ(C), where h(r) is ½r² up to |r| = δ, and then δ|r| − ½δ². δ is half the root mean square of X.

    With fit weights, r and X are multiplied by √W. Huber (1964), "Robust estimation of a location parameter".
    """
    _require(problem, real=True)
    W = _fit_weights(problem)
    delta = np.sqrt(np.mean(W[W > 0] * problem.X[W > 0] ** 2)) / 2
    fit = cp.sum(cp.huber(pieces.residual, delta)) / 2  # CVXPY's function is 2h.
    return cp.Problem(cp.Minimize(fit + problem.lam * pieces.penalty), pieces.constraints)


def logistic(problem: Problem, pieces: Formulation) -> cp.Problem:
    """Σ W∘log(1 + exp(−X∘(DC + μ))) + λΩ(C), where X holds the labels ±1, and each row of D is a sample.

    Meier, van de Geer and Bühlmann (2008), "The group lasso for logistic regression".
    """
    _require(problem, real=True)
    W = _fit_weights(problem)
    labels = np.unique(problem.X[W > 0])
    if len(labels) > 1 and labels[0] >= 0 and not (labels % 1).any():
        raise ValueError("The labels must be −1 and 1. If they are 0 and 1, give 2 * X − 1.")
    margins = cp.multiply(np.where(W > 0, problem.X, 0), problem.D @ pieces.coef + pieces.intercept)
    fit = cp.sum(cp.multiply(W[W > 0], cp.logistic(-margins[W > 0])))
    return cp.Problem(cp.Minimize(fit + problem.lam * pieces.penalty), pieces.constraints)


def square_root(problem: Problem, pieces: Formulation) -> cp.Problem:
    """Σ_g ‖X_g − DC_g‖ + λΩ(C). At a fixed λ the answer scales with X, so λ does not depend on the noise level.

    Bunea, Lederer and She (2014), "The group square-root lasso: theoretical properties and fast algorithms".
    """
    _require(problem)
    fit = _group_norms(problem, _matrix(pieces.residual))
    return cp.Problem(cp.Minimize(fit + problem.lam * pieces.penalty), pieces.constraints)


def graph_guided(problem: Problem, pieces: Formulation) -> cp.Problem:
    """½‖X − DC‖² + λΩ(C) + λγ Σ_e ‖C_i − s_e·C_j‖₁, over the edges e = (i, j) of a graph on the atoms.

    The params are `gamma`, `edges` with a row (i, j) for each edge, and `signs` with s_e = ±1 for each edge.
    """
    _require(problem)
    C, (i, j), signs = _matrix(pieces.coef), problem.params["edges"].T, problem.params["signs"]
    fusion = cp.sum(cp.abs(C[i] - cp.multiply(signs[:, None], C[j]))) if len(signs) else 0
    objective = pieces.objective + problem.lam * problem.params["gamma"] * fusion
    return cp.Problem(cp.Minimize(objective), pieces.constraints)


def _require(problem: Problem, *, real: bool = False, plain_penalty: bool = False, penalised: bool = True) -> None:
    """Raise ValueError for a term that the variant would ignore. A variant that replaces Ω sets `plain_penalty`."""
    is_used = {
        "the exact or bounded form": penalised and problem.lam is None,
        "complex data": real and (np.iscomplexobj(problem.D) or np.iscomplexobj(problem.X)),
        "a p other than 2": plain_penalty and problem.p != 2,
        "the reconstructed penalty": plain_penalty and problem.reconstructed,
        "weights other than 1 and inf": plain_penalty and not np.isin(problem.weights, [1, np.inf]).all(),
        "l1": plain_penalty and problem.l1.any(),
        "ridge": plain_penalty and problem.ridge.any(),
    }
    if refused := [name for name, used in is_used.items() if used]:
        raise ValueError(f"This variant does not take {refused[0]}.")


def _fit_weights(problem: Problem) -> np.ndarray:
    """W, shaped as X."""
    return np.broadcast_to(problem.fit_weights.T, problem.X.T.shape).T


def _matrix(M: cp.Expression) -> cp.Expression:
    """M with a column for each signal, even if X is 1-D."""
    return M[:, None] if M.ndim == 1 else M


def _group_norms(problem: Problem, M: cp.Expression) -> cp.Expression:
    """Σ_g ‖M_g‖, where M_g is the columns of group g."""
    return sum(cp.norm(M[:, np.flatnonzero(problem.groups == g)], "fro") for g in np.unique(problem.groups))


def _atoms(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """The atoms of these blocks."""
    return np.flatnonzero(np.isin(problem.blocks, labels))


def _neighbours(problem: Problem) -> list[np.ndarray]:
    """The atoms of each block and the next. A lone block stands by itself."""
    labels = np.unique(problem.blocks)
    return [_atoms(problem, labels[b : b + 2]) for b in range(max(len(labels) - 1, 1))]


def _inner_nodes(labels: np.ndarray) -> list[np.ndarray]:
    """The blocks under each inner node of the tree that halves them again and again."""
    if len(labels) == 1:
        return []
    left, right = np.array_split(labels, 2)
    return [labels, *_inner_nodes(left), *_inner_nodes(right)]
