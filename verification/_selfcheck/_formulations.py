"""Check `reference.formulate` as a user meets it: unscaled, solved by plain CVXPY, over D and over the explicit D′."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from bgsc import Problem, fast
from bgsc._partition import members
from bgsc.verification._certificates._cut import objective
from bgsc.verification._checker._results import within
from bgsc.verification._selfcheck._properties import AGREEMENT
from bgsc.verification._theory._claims.programs import solve_formulation

ROWS = 5
BLOCKS = (0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5)
GROUPS = (0, 0, 0, 1, 1)
FORMS: tuple[dict[str, float], ...] = ({}, {"lam": 0.2}, {"max_residual": 0.3})


def well_scaled_problems(seed: int, repeats: int) -> Iterator[Problem]:
    """Each form, with each penalty at p = 1 and 2. Blocks and groups are uneven and scattered.

    One atom is unpenalised, and one is excluded. The data are of unit size, as CVXPY's tolerances are partly absolute.
    """
    rng = np.random.default_rng(seed)
    for _, form, reconstructed, p in product(range(repeats), FORMS, (False, True), (1, 2)):
        exact = Problem(
            rng.normal(size=(ROWS, len(BLOCKS))) / np.sqrt(ROWS),
            rng.normal(size=(ROWS, len(GROUPS))),
            blocks=rng.permutation(BLOCKS),
            groups=rng.permutation(GROUPS),
            p=p,
            reconstructed=reconstructed,
            weights=[0, *rng.uniform(0.5, 2, size=4), np.inf],
        )
        yield exact.replace(**form)


def formulations_agree(problem: Problem) -> float:
    """Both programs have the fast solver's optimum, and their coefficients attain it when it is evaluated apart."""
    optimum = fast.solve(problem).objective
    errors = []
    for name, lifted in (("formulate", False), ("formulate(lifted=True)", True)):
        pieces = solve_formulation(problem, lifted=lifted)
        # CVXPY meets the zeros of excluded blocks only to its tolerance, and any other value has an infinite penalty.
        C = np.where(np.isinf(problem.weights)[problem.blocks, None], 0, pieces.coef.value)
        found = {
            f"The optimum of {name} differs from the fast one": abs(pieces.objective.value / optimum - 1),
            f"The answer of {name} misses the fast optimum": abs(objective(problem, C).sum() / optimum - 1),
            f"The answer of {name} exceeds its bound on the residual": _infeasibility(problem, C),
        }
        errors += [within(error, AGREEMENT, what) for what, error in found.items()]
    return max(errors)


def _infeasibility(problem: Problem, C: np.ndarray) -> float:
    """By how much the worst group's residual exceeds its bound, relative to ‖X‖."""
    if problem.form == "penalised":
        return 0.0
    R = problem.X - problem.D @ C
    largest = max(np.linalg.norm(R[:, signals]) for signals in members(problem.groups))
    return float(max(largest - (problem.max_residual or 0), 0) / np.linalg.norm(problem.X))
