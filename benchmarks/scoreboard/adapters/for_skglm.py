from regression import Fit, Regression
from skglm import GroupLasso


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-8 * p.alpha, "max_iter": 100, "max_epochs": 5000} if tight else {}
    blocks = [atoms.tolist() for atoms in p.members]
    model = GroupLasso(blocks, p.alpha, p.weights, positive=p.nonnegative, fit_intercept=p.intercept, **settings)
    model.fit(p.D, p.y)
    return model.coef_, model.intercept_
