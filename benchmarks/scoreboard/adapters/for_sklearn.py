from regression import Fit, Regression
from sklearn.linear_model import Lasso, MultiTaskLasso


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-12, "max_iter": 10**6} if tight else {}
    estimator = Lasso if p.y.ndim == 1 else MultiTaskLasso
    model = estimator(alpha=p.alpha, fit_intercept=p.intercept, **settings).fit(p.D, p.y)
    return model.coef_.T, model.intercept_
