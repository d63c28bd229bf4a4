import numpy as np
from glum import GeneralizedLinearRegressor
from regression import Fit, Regression

REFUSALS = ("No variation in `y`",)
FAMILIES = {"squares": "normal", "logistic": "binomial", "poisson": "poisson"}


def solve(p: Regression, tight: bool) -> Fit:
    """At an `l1_ratio` of a half, both of its penalties are halved."""
    settings = {"gradient_tol": 1e-9 * p.alpha, "max_iter": 1000} if tight else {}
    model = GeneralizedLinearRegressor(
        family=FAMILIES[p.loss],
        alpha=2 * p.alpha,
        l1_ratio=0.5,
        P1=p.weights[p.blocks] + p.l1,
        P2=p.ridge[p.blocks],
        lower_bounds=np.zeros(len(p.blocks)) if p.nonnegative else None,
        fit_intercept=p.intercept,
        **settings,
    ).fit(p.D, p.y, sample_weight=p.row_weights, offset=p.offset[:, 0])
    return model.coef_, model.intercept_
