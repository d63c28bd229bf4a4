import numpy as np
from regression import Fit, Regression, require
from sklearn.linear_model import ElasticNet, LogisticRegression, MultiTaskElasticNet, enet_path


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-12, "max_iter": 10**6} if tight else {}
    settings |= {"l1_ratio": p.mixing, "fit_intercept": p.intercept}
    if p.loss == "logistic":
        require(p.y.ndim == 1 and p.has_labels and not p.nonnegative)
        model = LogisticRegression(C=p.mixing / p.lam, solver="saga", random_state=0, **settings)
    elif p.y.ndim == 1:
        model = ElasticNet(alpha=p.alpha / p.mixing, positive=p.nonnegative, **settings)
    else:
        require(not p.nonnegative)
        model = MultiTaskElasticNet(alpha=p.alpha / p.mixing, **settings)
    model.fit(p.D, p.y, sample_weight=p.row_weights)
    return model.coef_.T, model.intercept_


def path(p: Regression, tight: bool) -> list[Fit]:
    """It returns the λ in decreasing order."""
    settings = {"tol": 1e-12, "max_iter": 10**6} if tight else {}
    lams, places = np.unique(-p.lams, return_inverse=True)
    coefs = enet_path(p.D, p.y, l1_ratio=p.mixing, alphas=-lams / (p.mixing * p.total), **settings)[1]
    return [(coefs[..., place].T, 0) for place in places]
