import numpy as np
from mne.inverse_sparse.mxne_optim import mixed_norm_solver
from regression import Fit, Regression


def solve(p: Regression, tight: bool) -> Fit:
    """Its tolerance is on the absolute gap, and it returns only the active rows."""
    settings = {"tol": 1e-12 * np.sum(p.X**2), "maxit": 20_000} if tight else {}
    rows, active, _ = mixed_norm_solver(
        p.X, p.D, p.lam, n_orient=len(p.members[0]), solver="bcd", debias=False, verbose=False, **settings
    )
    coef = np.zeros((p.D.shape[1], p.X.shape[1]))
    coef[active] = rows
    return coef, 0
