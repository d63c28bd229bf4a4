import copt
import copt.loss
import copt.penalty
import numpy as np
from regression import Fit, Regression

CONSECUTIVE = True


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-7 * p.alpha, "max_iter": 10**7} if tight else {}
    fit, penalty = copt.loss.SquareLoss(p.D, p.y), copt.penalty.GroupL1(p.alpha, p.members)
    result = copt.minimize_proximal_gradient(fit.f_grad, np.zeros(p.D.shape[1]), penalty.prox, jac=True, **settings)
    return result.x, 0
