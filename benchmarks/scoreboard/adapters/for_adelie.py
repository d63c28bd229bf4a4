import adelie
import numpy as np
from regression import Fit, Regression

CONSECUTIVE = True


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-18, "max_iters": 10**6} if tight else {}
    glm = adelie.glm.gaussian if p.y.ndim == 1 else adelie.glm.multigaussian
    state = adelie.grpnet(
        np.asfortranarray(p.D),
        glm(np.ascontiguousarray(p.y)),
        groups=np.array([atoms[0] for atoms in p.members]),
        penalty=p.weights,
        lmda_path=np.array([p.lam / p.X.size]),
        intercept=p.intercept,
        early_exit=False,
        progress_bar=False,
        **settings,
    )
    if not state.betas.shape[0]:
        raise RuntimeError("grpnet returned no solution.")
    return state.betas[-1].toarray(), state.intercepts[-1]
