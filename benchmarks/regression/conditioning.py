"""Time bgsc.fast on ill-conditioned problems, at its default tolerance, and certify each answer.

python benchmarks/regression/conditioning.py
"""

import timeit
from collections.abc import Iterator

import numpy as np
from regressions import chain

from bgsc import Problem, Solution, fast
from bgsc.verification import certify


def at_part(problem: Problem, parts: np.ndarray | list[float]) -> list[Problem]:
    return [problem.replace(lam=lam) for lam in fast.lam_max(problem) * np.asarray(parts)]


def cases(rng: np.random.Generator) -> Iterator[tuple[str, list[Problem]]]:
    """Several problems are a path."""
    D = chain(rng, 400, 160, 0.95)
    X = D @ rng.normal(size=160) + 0.1 * rng.normal(size=400)
    adaptive = Problem(D, X, blocks=5, weights=rng.permutation(np.geomspace(1e-3, 1e3, 32)), lam=1)
    yield "adaptive weights, down to least squares", at_part(adaptive, np.geomspace(1, 1e-9, 20))

    t = np.linspace(0, 1, 2000)
    D = np.maximum(t[:, None] - np.linspace(0, 1, 2000, endpoint=False), 0) ** 3
    yield "a spline basis", at_part(Problem(D, np.sin(8 * t) + 0.1 * rng.normal(size=2000), blocks=1, lam=1), [1e-3])

    D = np.exp(-0.5 * ((np.linspace(0, 1, 200)[:, None] - np.linspace(0, 1, 600)) / 0.005) ** 2)
    D /= np.linalg.norm(D, axis=0)
    yield "spike deconvolution", [Problem(D, D[:, 20] + D[:, 60] - D[:, 61], blocks=1)]

    D = rng.normal(size=(1000, 2000)) * rng.permutation(np.geomspace(1e-3, 1e3, 2000)) / np.sqrt(1000)
    yield "atoms of very different sizes", [Problem(D, D[:, :20] @ rng.normal(size=20), blocks=4)]

    D = rng.normal(size=(1000, 400))
    yield "one feasible point", [Problem(D, D @ rng.normal(size=(400, 200)), blocks=4, groups=1)]

    D = np.linalg.qr(rng.normal(size=(128, 50)))[0].T
    yield "a tiny bound", [Problem(D, rng.normal(size=50), blocks=4, max_residual=1e-10)]


def solve(problems: list[Problem]) -> list[Solution]:
    if len(problems) == 1:
        return [fast.solve(problems[0])]
    return fast.path(problems[0], [problem.lam for problem in problems])


def report(name: str, problems: list[Problem]) -> None:
    D, X = problems[0].D, problems[0].X
    solutions = solve(problems)
    seconds = min(timeit.repeat(lambda: solve(problems), number=1, repeat=3))
    least_squares = min(timeit.repeat(lambda: np.linalg.lstsq(D, X), number=1, repeat=3))
    passed = sum(bool(certify(*pair)) for pair in zip(problems, solutions, strict=True))
    residual = np.linalg.norm(X - D @ solutions[-1].coef)
    print(f"{name}: {seconds:.3g} s; one least-squares fit {least_squares:.3g} s; ", end="")
    print(f"{passed} of {len(problems)} certified; residual {residual:.7g}", flush=True)


if __name__ == "__main__":
    for case in cases(np.random.default_rng(0)):
        report(*case)
