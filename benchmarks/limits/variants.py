"""What a variant's ground truth and its verdicts cost at 200 × 1,000, beside plain CVXPY with Clarabel.

python benchmarks/limits/variants.py
"""

import runpy
import timeit
from pathlib import Path

import numpy as np

from bgsc import Problem, fast, reference
from bgsc.verification import Trace, certify

EXAMPLES = Path(__file__).parents[2] / "examples"
VARIANTS = runpy.run_path(str(EXAMPLES / "variants.py"))
REPEATS = 3


def report(name: str, problem: Problem) -> None:
    variant = VARIANTS[name]
    truth = reference.solve(problem, variant=variant)
    nearby, trace = truth.coef * (1 + 1e-9), Trace(problem, variant=variant)
    assert certify(problem, truth, variant=variant)
    calls = {
        "plain CVXPY": lambda: variant(problem, reference.formulate(problem)).solve(solver="CLARABEL"),
        "ground truth": lambda: reference.solve(problem, variant=variant),
        "first certify": lambda: certify(problem.replace(), nearby, variant=variant),
        "later certify": lambda: certify(problem, nearby, variant=variant),
        "Trace": lambda: trace(nearby),
    }
    seconds = {what: min(timeit.repeat(call, number=1, repeat=REPEATS)) for what, call in calls.items()}
    print(
        name,
        *(f"{what} {took:.2g} s, {took / seconds['plain CVXPY']:.2f}×" for what, took in seconds.items()),
        sep="; ",
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    D = rng.normal(size=(200, 1000))
    problem = Problem(D, D[:, :20].sum(axis=1) + rng.normal(size=200), blocks=5, lam=1)
    params = runpy.run_path(str(EXAMPLES / "graph_admm.py"))["draw"](problem, rng) | {"gamma": 0.3}
    for name in ("graph_guided", "fused", "nonnegative_sparse_group", "huber"):
        report(name, problem.replace(lam=fast.lam_max(problem) / 10, params=params))
