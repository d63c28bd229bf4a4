from celer import GroupLasso
from regression import Fit, Regression

REFUSALS = ("0 or negative weights are not supported",)


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-12} if tight else {}
    blocks = [atoms.tolist() for atoms in p.members]
    model = GroupLasso(blocks, alpha=p.alpha, weights=p.weights, fit_intercept=p.intercept, **settings).fit(p.D, p.y)
    return model.coef_, model.intercept_
