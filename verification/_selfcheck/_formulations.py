"""Check `reference.formulate` as a user meets it: unscaled, solved by plain CVXPY, over D and over the explicit D′."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from bgsc import Problem, fast
from bgsc.verification._checker._search import within
from bgsc.verification._selfcheck._properties import AGREEMENT, proved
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
    """Both programs have the fast solver's optimum, and their coefficients are certified."""
    optimum = fast.solve(problem).objective
    errors = []
    for name, lifted in (("formulate", False), ("formulate(lifted=True)", True)):
        pieces = solve_formulation(problem, lifted=lifted)
        difference = abs(pieces.objective.value - optimum) / optimum
        errors.append(within(difference, AGREEMENT, f"The optimum of {name} differs from the fast one"))
        # CVXPY meets the zeros of excluded blocks only to its tolerance, and any other value has an infinite penalty.
        coef = np.where(np.isinf(problem.weights)[problem.blocks, None], 0, pieces.coef.value)
        errors.append(proved(problem, coef, None, f"the answer of {name}").gap)
    return max(errors)
