import numpy as np
from regression import Fit, Regression, require
from skglm import GroupLasso
from skglm.datafits import LogisticGroup, PoissonGroup, QuadraticGroup
from skglm.penalties import WeightedGroupL2, WeightedL1GroupL2
from skglm.solvers import GroupBCD, GroupProxNewton
from skglm.utils.data import grp_converter


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-8 * p.alpha, "max_iter": 100} if tight else {}
    blocks = [atoms.tolist() for atoms in p.members]
    indices, starts = grp_converter(blocks, len(p.blocks))
    if p.loss != "squares":
        require(not (p.l1.any() or p.nonnegative) and (p.loss == "poisson" or set(p.y) <= {0, 1}))
        y, fit = (p.y, PoissonGroup) if p.loss == "poisson" else (2 * p.y - 1, LogisticGroup)
        solver = GroupProxNewton(fit_intercept=p.intercept, **settings)
        penalty = WeightedGroupL2(p.alpha, p.weights, starts, indices)
        coef = solver.solve(np.asfortranarray(p.D), y.copy(), fit(starts, indices), penalty)[0]
        return coef[: len(p.blocks)], coef[-1] * p.intercept
    settings |= {"max_epochs": 5000} if tight else {}
    if p.l1.any():
        require(not (p.intercept or p.nonnegative))
        penalty = WeightedL1GroupL2(p.alpha, p.weights, p.l1, starts, indices)
        solver = GroupBCD(ws_strategy="fixpoint", **settings)
        return solver.solve(np.asfortranarray(p.D), p.y.copy(), QuadraticGroup(starts, indices), penalty)[0], 0
    model = GroupLasso(blocks, p.alpha, p.weights, positive=p.nonnegative, fit_intercept=p.intercept, **settings)
    model.fit(p.D, p.y)
    return model.coef_, model.intercept_
