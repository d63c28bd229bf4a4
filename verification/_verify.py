"""The main job: check the solvers against one another, on generated problems and on real data."""

from collections.abc import Iterator

import numpy as np

from bgsc import Problem, _inputs, fast
from bgsc.verification import _properties, strategies
from bgsc.verification._report import Check, Report
from bgsc.verification._search import on_each, search
from bgsc.verification._symmetries import SYMMETRIES

DEFAULT_CASES = 60
FAST = strategies.WIDENING - {"any-p"}

# Each property, and the problems that it is asked of.
PROPERTIES = {
    "fast = reference = lifted": (_properties.routes_agree, strategies.problems(FAST)),
    "reference = lifted, at other p": (
        _properties.routes_agree,
        strategies.problems(strategies.WIDENING).filter(lambda problem: problem.p not in (1, 2)),
    ),
    "optimality conditions": (_properties.optimality_conditions, strategies.problems(FAST)),
    **{
        f"{name} the data": (_properties.respects(change), strategies.problems(FAST))
        for name, change in SYMMETRIES.items()
    },
    "the lift keeps subspace coherences": (_properties.lift_keeps_coherences, strategies.problems({"groups"})),
}


def verify(*, seed: int = 0, cases: int | None = None) -> Report:
    """Run every property on `cases` generated problems, and then on scikit-learn's handwritten digits."""
    seed = _inputs.count("seed", seed, least=0)
    cases = DEFAULT_CASES if cases is None else _inputs.count("cases", cases)
    checks = [search(name, holds, problems, cases, seed) for name, (holds, problems) in PROPERTIES.items()]
    return Report(checks=(*checks, *_digit_checks(seed)), seed=seed)


def _digit_checks(seed: int) -> Iterator[Check]:
    """Ten images of each digit make its block. The other images are coded, alone and in groups of one digit."""
    from sklearn.datasets import load_digits  # slow to import

    images, digits = load_digits(return_X_y=True)
    images = (images / np.linalg.norm(images, axis=1, keepdims=True)).T
    by_digit = [np.random.default_rng(seed).permutation(np.flatnonzero(digits == digit)) for digit in range(10)]
    atoms, rest = np.concatenate([some[:10] for some in by_digit]), np.concatenate([some[10:] for some in by_digit])

    def both_penalties(signals: np.ndarray, groups: np.ndarray | int) -> list[Problem]:
        plain = Problem(images[:, atoms], images[:, signals], blocks=10, groups=groups, lam=0.1)
        return [plain, plain.replace(reconstructed=True)]

    def certified(problem: Problem) -> float:
        return _properties.proved(problem, fast.solve(problem).coef, None, "the fast answer")

    few = np.concatenate([by_digit[3][10:13], by_digit[8][10:11]])
    yield on_each("digits: fast = reference = lifted", _properties.routes_agree, both_penalties(few, digits[few]))
    everything = both_penalties(rest, 1) + both_penalties(rest, digits[rest])
    yield on_each(f"digits: all {len(rest)} certified", certified, everything)
