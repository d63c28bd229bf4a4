from regression import Fit, Regression
from sporco.admm.bpdn import BPDN, BPDNJoint

TIGHT = {"RelStopTol": 1e-9, "MaxMainIter": 20_000}


def solve(p: Regression, tight: bool) -> Fit:
    settings = TIGHT if tight else {}
    if p.y.ndim == 1:
        return BPDN(p.D, p.X, p.lam, BPDN.Options(settings)).solve(), 0
    return BPDNJoint(p.D, p.X, 0, p.lam, BPDNJoint.Options(settings)).solve(), 0
