"""Check `reference.formulate` as a user meets it: unscaled, solved by plain CVXPY, over D and over the explicit D′."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from bgsc import Problem, _objective, fast
from bgsc.verification._certificates._truncation import objective
from bgsc.verification._checker._results import within
from bgsc.verification._generate._spec import normal
from bgsc.verification._selfcheck._properties import AGREEMENT
from bgsc.verification._theory._claims.programs import solve_formulation

ROWS = 5
BLOCKS = (0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5)
GROUPS = (0, 0, 0, 1, 1)
FORMS: tuple[dict[str, float], ...] = ({}, {"lam": 0.2}, {"max_residual": 0.3})


def well_scaled_problems(seed: int, repeats: int) -> Iterator[Problem]:
    """Each form, with each penalty at p = 1 and 2. Then each form with all the further terms, real and complex.

    Blocks and groups are uneven and scattered. One atom is unpenalised, and one is excluded. The data are of unit size,
    as CVXPY's tolerances are partly absolute.
    """
    rng = np.random.default_rng(seed)
    for _, form, reconstructed, p in product(range(repeats), FORMS, (False, True), (1, 2)):
        yield _exact_problem(rng).replace(p=p, reconstructed=reconstructed, **form)
    for _, form, is_complex in product(range(repeats), FORMS, (False, True)):
        problem = _exact_problem(rng)
        D = normal(rng, problem.D.shape, is_complex) / np.sqrt(ROWS)
        C = np.abs(rng.normal(size=(len(BLOCKS), len(GROUPS)))) * np.isfinite(problem.weights)[problem.blocks, None]
        yield problem.replace(
            D=D,
            X=D @ C + 1,
            l1=rng.uniform(0.2, 1, len(BLOCKS)),
            ridge=rng.uniform(0.2, 1, len(problem.weights)),
            nonnegative=not is_complex,
            intercept=True,
            fit_weights=rng.uniform(0.5, 2, problem.X.shape) * (np.arange(ROWS)[:, None] != np.arange(len(GROUPS))),
            **form,
        )


def _exact_problem(rng: np.random.Generator) -> Problem:
    return Problem(
        rng.normal(size=(ROWS, len(BLOCKS))) / np.sqrt(ROWS),
        rng.normal(size=(ROWS, len(GROUPS))),
        blocks=rng.permutation(BLOCKS),
        groups=rng.permutation(GROUPS),
        weights=[0, *rng.uniform(0.5, 2, size=4), np.inf],
    )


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
            f"The answer of {name} exceeds its bound on the residual": _objective.violations(problem, C).max(),
        }
        errors += [within(error, AGREEMENT, what) for what, error in found.items()]
    return max(errors)
