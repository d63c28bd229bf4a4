"""Ordinary regressions as they come, with unscaled columns and offsets, written as variants.

python tests/support/regression_variants.py SEEDS    prints each that is not solved and decided, and the counts
"""

import sys
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from variant_soundness import unchanged

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast, reference
from bgsc.verification import certify


def regression(seed):
    """Columns have spreads from 1e-3 to 1e4, and half have a mean of up to 1,000 spreads. The response's is up to 1e9.

    One in four is non-negative, one has its intercept as an unpenalised atom, and one is in the bounded form.
    """
    rng = np.random.default_rng(seed)
    n, m = rng.integers(10, 60), 2 * rng.integers(2, 10)
    standard = rng.normal(size=(n, m))
    D = (standard + (rng.random(m) < 0.5) * 10 ** rng.uniform(0, 3, m)) * 10 ** rng.uniform(-3, 4, m)
    y = standard @ (rng.normal(size=m) * (rng.random(m) < 0.5)) + 0.3 * rng.normal(size=n)
    y = y * 10 ** rng.uniform(-2, 4) + 10 ** rng.uniform(0, 9)
    terms = {"blocks": rng.choice([1, 2]), "intercept": True, "nonnegative": seed % 4 == 1}
    if seed % 4 == 2:
        D[:, 0], terms = 1, {"blocks": 1, "weights": np.arange(m) > 0}
    W = rng.uniform(0.2, 2, n) if rng.random() < 0.25 else np.ones(n)
    problem = Problem(D, y, lam=1, fit_weights=W, **terms)
    problem = problem.replace(lam=(fast.lam_max(problem) or 1) * 10 ** rng.uniform(-6, -0.3))
    if seed % 4 < 3:
        return problem
    fit = fast.solve(problem)
    return problem.replace(lam=None, max_residual=np.linalg.norm(np.sqrt(W) * (y - fit.intercept - D @ fit.coef)))


def outcome(seed):
    """A word for the first thing that goes amiss, or "right"."""
    problem = regression(seed)
    try:
        solution = reference.solve(problem, variant=unchanged)
    except (ConvergenceError, InfeasibleError, InputError):
        return "raised"
    if not certify(problem, solution):
        return "not the plain optimum"
    verdicts = [certify(problem, answer, variant=unchanged).verdict for answer in (solution, solution.coef)]
    return "wrong fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "right"


if __name__ == "__main__":
    words = Parallel(-1)(delayed(outcome)(seed) for seed in range(int(sys.argv[1])))
    print({seed: word for seed, word in enumerate(words) if word != "right"}, dict(Counter(words)), sep="\n")
