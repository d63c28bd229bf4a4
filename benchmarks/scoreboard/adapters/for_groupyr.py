from groupyr import SGL
from regression import Fit, Regression


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-7 * p.alpha, "max_iter": 3000} if tight else {}
    model = SGL(l1_ratio=0, alpha=p.alpha, groups=p.members, scale_l2_by=None, fit_intercept=p.intercept, **settings)
    model.fit(p.D, p.y)
    return model.coef_, model.intercept_
