"""`fast` on scikit-learn's bundled data as it comes, with each term, penalised and bounded.

python tests/support/raw_data.py    prints each case that raises or is not certified, and then their number
"""

import warnings
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.preprocessing import KBinsDiscretizer, PolynomialFeatures, SplineTransformer

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, Problem, fast, reference
from bgsc.verification import certify

SETS = ("iris", "wine", "diabetes", "breast_cancer", "digits", "linnerud")
CODINGS = ("raw", "polynomials", "splines", "one-hot")
TERMS = ("plain", "l1", "ridge", "nonnegative", "intercept", "by row", "by entry", "reconstructed", "unpenalised")
FORMS = ("penalised", "tiny λ", "bounded")
CASES = list(product(SETS, CODINGS, TERMS, FORMS))


def coded(features, coding):
    """The dictionary, and the size of its blocks."""
    if coding == "raw":
        return features, 2 if features.shape[1] % 2 == 0 else 1
    features = features[:, features.std(axis=0) > 0][:, :10]
    if coding == "polynomials":
        D = PolynomialFeatures(2, include_bias=False).fit_transform(features)
        return D, np.arange(D.shape[1]) // 3
    if coding == "splines":
        return SplineTransformer(n_knots=4).fit_transform(features), 6
    return KBinsDiscretizer(4, strategy="uniform", encode="onehot-dense").fit_transform(features), 4


def problem(name, coding, term, form):
    options = {"scaled": False} if name == "diabetes" else {}
    features, targets = getattr(datasets, f"load_{name}")(return_X_y=True, **options)
    D, blocks = coded(features[:600], coding)
    X, rng = 1.0 * targets[:600], np.random.default_rng(0)
    plain = Problem(D, X, blocks=blocks, groups="all", lam=1)
    changes = {
        "l1": {"l1": 0.5},
        "ridge": {"ridge": 1},
        "by row": {"fit_weights": rng.uniform(0.2, 2, len(X)), "intercept": True},
        "by entry": {"fit_weights": rng.random(X.shape) > 0.2, "intercept": True},
        "unpenalised": {"weights": 1.0 * (np.arange(len(plain.weights)) > 0), "intercept": True},
        **{flag: {flag: True} for flag in ("nonnegative", "intercept", "reconstructed")},
    }
    stated = plain.replace(**changes.get(term, {}))
    stated = stated.replace(lam=(1e-7 if form == "tiny λ" else 1e-3) * (fast.lam_max(stated) or 1))
    if form != "bounded":
        return stated
    solution = fast.solve(stated)
    residual = (X - D @ solution.coef - solution.intercept).T * np.sqrt(stated.fit_weights).T
    return stated.replace(lam=None, max_residual=np.linalg.norm(residual))


def failure(*case):
    with warnings.catch_warnings(action="ignore", category=IllPosedWarning):
        try:
            stated = problem(*case)
            certificate = certify(stated, fast.solve(stated))
        except (ConvergenceError, InfeasibleError) as error:
            return f"{case}: {error!r}, where the reference {_outcome(case)}"
    return None if certificate else f"{case}: {certificate}"


def _outcome(case):
    try:
        return f"gives {reference.solve(problem(*case))}"
    except (ConvergenceError, InfeasibleError) as error:
        return f"raises {error!r}"


if __name__ == "__main__":
    failures = list(filter(None, Parallel(-1)(delayed(failure)(*case) for case in CASES)))
    print(*failures, f"{len(failures)} of {len(CASES)} failed", sep="\n")
