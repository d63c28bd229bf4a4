from group_lasso import GroupLasso
from regression import Fit, Regression


def solve(p: Regression, tight: bool) -> Fit:
    settings = {"tol": 1e-7, "n_iter": 2000} if tight else {}
    model = GroupLasso(
        groups=p.blocks,
        group_reg=p.alpha,
        l1_reg=0,
        scale_reg="none",
        fit_intercept=p.intercept,
        random_state=0,
        supress_warning=True,
        **settings,
    ).fit(p.D, p.y)
    return model.coef_, model.intercept_.ravel()
