import numpy as np
from pylops import MatrixMult
from pyproximal import L2, L21
from pyproximal.optimization.primal import ProximalGradient
from regression import Fit, Regression


def solve(p: Regression, tight: bool) -> Fit:
    """`L21` reshapes its argument to `ndim` rows, and takes the norm of each column."""
    order = np.transpose(p.members).ravel()
    settings = {"niter": 3000, "acceleration": "fista"} if tight else {}
    fit, penalty = L2(Op=MatrixMult(p.D[:, order]), b=p.y), L21(ndim=len(p.members[0]), sigma=p.lam)
    step = 1 / (np.linalg.norm(p.D, 2) ** 2 or 1)
    coef = ProximalGradient(fit, penalty, np.zeros(len(order)), tau=step, **settings)
    return coef[np.argsort(order)], 0
