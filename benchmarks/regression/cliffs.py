"""What a vanishing term, C ≥ 0 and the bounded form cost, as multiples of the plain penalised problem's time.

python benchmarks/regression/cliffs.py
"""

import timeit
from collections.abc import Callable, Iterator

import conditioning
import numpy as np
from regressions import chain
from scipy import sparse

from bgsc import Problem, fast

TERMS = {"l1": {"l1": 1e-12}, "ridge": {"ridge": 1e-12}, "C ≥ 0": {"nonnegative": True}}


def planted(
    rng: np.random.Generator, D: np.ndarray, block: int, signals: int = 1, groups: int | str = "all"
) -> Problem:
    """Ten blocks make each signal, with noise of a third of its size. λ is a twentieth of λ_max."""
    C = np.zeros((D.shape[1] // block, block, signals))
    C[rng.choice(len(C), 10, replace=False)] = rng.normal(size=(10, block, signals))
    X = D @ C.reshape(-1, signals)
    problem = Problem(D, X + X.std() / 3 * rng.normal(size=X.shape), blocks=block, groups=groups, lam=1)
    return problem.replace(lam=fast.lam_max(problem) / 20)


def shapes(rng: np.random.Generator) -> Iterator[tuple[str, Problem]]:
    yield "wide", planted(rng, chain(rng, 300, 15_000, 0.6), 5)
    yield "tall", planted(rng, chain(rng, 10_000, 500, 0.8), 5)
    D = sparse.random_array((5000, 30_000), density=0.002, rng=rng, data_sampler=rng.standard_normal)
    yield "sparse", planted(rng, D.tocsc(), 5)
    yield "one group of 50", planted(rng, chain(rng, 150, 6000, 0.5), 3, signals=50)
    yield "1,000 groups", planted(rng, chain(rng, 128, 500, 0.5), 10, signals=1000, groups=1)


def seconds(call: Callable[[], object]) -> float:
    first = timeit.timeit(call, number=1)
    return first if first > 10 else min(timeit.repeat(call, number=1, repeat=2 if first > 1 else 5))


def report(name: str, problems: list[Problem]) -> None:
    """The signals of the exact form are made anew from coefficients of one sign, which all four can reach."""
    first = problems[0]
    if first.form == "exact":
        problems = [first.replace(X=first.D @ np.abs(fast.solve(first).coef))]
    plain = seconds(lambda: conditioning.solve(problems))
    others = {term: [problem.replace(**change) for problem in problems] for term, change in TERMS.items()}
    if len(problems) == 1 and first.lam and not first.groups.any():
        residual = np.linalg.norm(first.X - first._D @ fast.solve(first).coef)
        others["bounded"] = [first.replace(lam=None, max_residual=residual)]
    ratios = (f"{term} {seconds(lambda own=own: conditioning.solve(own)) / plain:.1f}×" for term, own in others.items())
    print(f"{name}: {plain:.3f} s", *ratios, sep="; ", flush=True)


if __name__ == "__main__":
    for name, problem in shapes(np.random.default_rng(0)):
        report(name, [problem])
    for case in conditioning.cases(np.random.default_rng(0)):
        report(*case)
