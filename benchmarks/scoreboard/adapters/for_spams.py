import numpy as np
import spams
from regression import Fit, Regression


def solve(p: Regression, tight: bool) -> Fit:
    """An intercept is the coefficient of a last column of ones. The line search only ever raises `L0`."""
    D = np.column_stack([p.D, np.ones(len(p.D))]) if p.intercept else p.D
    labels = np.append(p.blocks, len(p.weights)) if p.intercept else p.blocks
    settings = {"tol": 1e-9, "max_it": 200_000, "it0": 10, "L0": np.mean(D**2) or 1.0} if tight else {}
    coef = spams.fistaFlat(
        np.asfortranarray(p.X),
        np.asfortranarray(D),
        np.zeros((D.shape[1], 1), order="F"),
        loss="square",
        regul="group-lasso-l2",
        groups=(labels + 1).astype(np.int32),
        lambda1=p.lam,
        intercept=p.intercept,
        numThreads=1,
        **settings,
    )
    return (coef[:-1], coef[-1]) if p.intercept else (coef, 0)
