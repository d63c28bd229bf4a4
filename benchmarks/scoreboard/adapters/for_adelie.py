import adelie
import numpy as np
from regression import Fit, Regression, require

CONSECUTIVE = True
FAMILIES = {"squares": adelie.glm.gaussian, "logistic": adelie.glm.binomial, "poisson": adelie.glm.poisson}


def solve(p: Regression, tight: bool) -> Fit:
    return path(p, tight)[0]


def path(p: Regression, tight: bool) -> list[Fit]:
    """It takes the λ in decreasing order."""
    require(p.y.ndim == 1 or p.loss == "squares")
    settings = {"tol": 1e-18, "irls_tol": 1e-14, "max_iters": 10**6} if tight else {}
    family = FAMILIES[p.loss] if p.y.ndim == 1 else adelie.glm.multigaussian
    lams, places = np.unique(-p.lams, return_inverse=True)
    state = adelie.grpnet(
        np.asfortranarray(p.D),
        family(np.ascontiguousarray(p.y), weights=p.row_weights / p.total),
        groups=np.array([atoms[0] for atoms in p.members]),
        alpha=p.mixing,
        penalty=p.weights,
        offsets=np.ascontiguousarray(p.offset).reshape(p.y.shape),
        lmda_path=-lams / (p.mixing * p.total * p.X.shape[1]),
        intercept=p.intercept,
        early_exit=False,
        progress_bar=False,
        **settings,
    )
    if state.betas.shape[0] < len(lams):
        raise RuntimeError("grpnet returned no solution.")
    return [(state.betas[place].toarray(), state.intercepts[place]) for place in places]
