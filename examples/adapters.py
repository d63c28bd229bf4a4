"""Wrap other libraries' estimators as solvers, so that `bgsc check-solver` can test them.

Their features are `problem.D`, and their y is `problem.X`. All of them divide the loss by the number of rows n, so
their alpha is λ / n. `--supports` says which problems each one can solve:

bgsc check-solver examples/adapters.py:sklearn_lasso --supports only-lasso
bgsc check-solver examples/adapters.py:sklearn_multitask --supports only-lasso groups
bgsc check-solver examples/adapters.py:skglm_group_lasso --supports weights
bgsc check-solver examples/adapters.py:celer_group_lasso --supports weights
"""

import numpy as np

from bgsc import Problem

TIGHT = {"fit_intercept": False, "tol": 1e-10}


def sklearn_lasso(problem: Problem) -> np.ndarray:
    from sklearn.linear_model import Lasso

    model = Lasso(alpha=problem.lam / len(problem.D), max_iter=10**6, **TIGHT)
    return model.fit(problem.D, problem.X.ravel()).coef_


def sklearn_multitask(problem: Problem) -> np.ndarray:
    from sklearn.linear_model import MultiTaskLasso

    model = MultiTaskLasso(alpha=problem.lam / len(problem.D), max_iter=10**6, **TIGHT)
    X = problem.X.reshape(len(problem.D), -1)
    C = np.empty((problem.D.shape[1], X.shape[1]))
    for group in np.unique(problem.groups):
        signals = problem.groups == group
        C[:, signals] = model.fit(problem.D, X[:, signals]).coef_.T
    return C


def skglm_group_lasso(problem: Problem) -> np.ndarray:
    from skglm import GroupLasso

    return _group_lasso(GroupLasso, problem, tol=1e-8 * problem.lam / len(problem.D))  # skglm's tol is absolute.


def celer_group_lasso(problem: Problem) -> np.ndarray:
    from celer import GroupLasso

    return _group_lasso(GroupLasso, problem, tol=1e-10)


def _group_lasso(estimator: type, problem: Problem, tol: float) -> np.ndarray:
    """Fit skglm's or celer's GroupLasso. What they call a group is a block in bgsc."""
    blocks = [np.flatnonzero(problem.blocks == block).tolist() for block in range(len(problem.weights))]
    alpha = problem.lam / len(problem.D)
    model = estimator(
        blocks, alpha=alpha, weights=problem.weights, max_iter=100, max_epochs=10_000, fit_intercept=False, tol=tol
    )
    return model.fit(problem.D, problem.X.ravel()).coef_
