from regression import Fit, Regression
from spgl1 import spg_bpdn, spg_mmv

TIGHT = {"opt_tol": 1e-9, "bp_tol": 1e-9, "ls_tol": 1e-9, "iter_lim": 2000}
ERRORS = {5: "too many iterations", 6: "linesearch failed", 7: "found suboptimal BP solution"}  # as in its manual
REFUSALS = tuple(ERRORS.values())


def solve(p: Regression, tight: bool) -> Fit:
    solver = spg_bpdn if p.y.ndim == 1 else spg_mmv
    coef, _, _, info = solver(p.D, p.y, p.max_residual, **TIGHT if tight else {})
    if tight and info["stat"] in ERRORS:
        raise RuntimeError(f"status {info['stat']}: {ERRORS[info['stat']]}")
    return coef, 0
