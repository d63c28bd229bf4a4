import numpy as np
import skein_glm
from regression import Fit, Regression, require

CONSECUTIVE = True
PREFIXES = {"squares": "", "logistic": "Logistic", "poisson": "Poisson"}


def solve(p: Regression, tight: bool) -> Fit:
    return path(p, tight)[0]


def path(p: Regression, tight: bool) -> list[Fit]:
    """It takes the λ in decreasing order."""
    require(p.loss != "logistic" or set(p.y) <= {0, 1})
    lams, places = np.unique(-p.lams, return_inverse=True)
    settings = {"tol": 1e-12, "max_iter": 100_000} if tight else {}
    settings |= {"max_outer": 200, "outer_tol": 1e-10} if tight and p.loss != "squares" else {}
    estimator = getattr(skein_glm, f"{PREFIXES[p.loss]}GroupLassoPathRegressor")
    model = estimator(p.blocks, lambdas=-lams / p.total, weights=p.weights, fit_intercept=p.intercept, **settings)
    model.fit(p.D, p.y)
    return [(model.coefs_[place], model.intercepts_[place]) for place in places]
