"""Solve other libraries' own models with them and with `fast`, by the conversions of docs/libraries.md, and compare.

    pip install --upgrade scikit-learn skglm spgl1
    python benchmarks/regression/models.py

Each model's objective is written here as its library documents it, and is evaluated at both answers.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import spgl1
from skglm import GeneralizedLinearEstimator
from skglm.datafits import QuadraticGroup
from skglm.penalties import WeightedL1GroupL2
from skglm.solvers import GroupBCD
from skglm.utils.data import grp_converter
from sklearn.linear_model import ElasticNet, MultiTaskElasticNet

from bgsc import Problem, fast
from bgsc.verification import certify

SEEDS = 10
SHAPES = ((100, 40), (50, 120))  # rows and atoms
BLOCK = 4
TOL = 1e-12  # for every solver, in its own measure
AGREEMENT = 1e-6  # relative, between objectives


class Comparison(NamedTuple):
    problem: Problem
    theirs: np.ndarray  # shaped as our coefficients
    objective: Callable[[np.ndarray], float]  # the library's own, at the best intercept


def regression(rng: np.random.Generator, shape: tuple[int, int], *targets: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated features that are not centred, and targets with an offset."""
    X = rng.normal(0.5, size=shape) + 0.5 * rng.normal(size=(shape[0], 1))
    return X, X[:, :12] @ rng.normal(0.7, size=(12, *targets)) + rng.normal(3, size=(shape[0], *targets))


def mean_square(residuals: np.ndarray, weights: np.ndarray | None = None) -> float:
    """About the mean, which is the best intercept, and summed over targets."""
    centred = residuals - np.average(residuals, axis=0, weights=weights)
    return np.average(centred**2, axis=0, weights=weights).sum()


def elastic_net(
    rng: np.random.Generator, shape: tuple[int, int], *targets: int, weighted: bool = False, **options: bool
) -> Comparison:
    X, y = regression(rng, shape, *targets)
    alpha = rng.uniform(0.05, 0.5)
    l1_ratio = rng.uniform(0.2, 0.9)
    weights = rng.uniform(0, 3, len(X)) if weighted else np.ones(len(X))
    estimator = MultiTaskElasticNet if targets else ElasticNet
    model = estimator(alpha, l1_ratio=l1_ratio, tol=TOL, max_iter=10**6, **options)
    model.fit(X, y, **({"sample_weight": weights} if weighted else {}))

    def objective(C: np.ndarray) -> float:
        norms = np.linalg.norm(C.reshape(len(C), -1), axis=1)
        penalty = l1_ratio * norms.sum() + (1 - l1_ratio) / 2 * np.sum(norms**2)
        return mean_square(y - X @ C, weights) / 2 + alpha * penalty

    terms = {"ridge": 1 / l1_ratio - 1, "nonnegative": options.get("positive", False), "fit_weights": weights}
    problem = Problem(X, y, blocks=1, groups="all", lam=alpha * l1_ratio * weights.sum(), intercept=True, **terms)
    return Comparison(problem, model.coef_.T, objective)


def sparse_group_lasso(rng: np.random.Generator, shape: tuple[int, int], *, by_feature: bool = False) -> Comparison:
    X, y = regression(rng, shape)
    alpha = rng.uniform(0.05, 0.5)
    weights_groups = rng.uniform(0.5, 2, shape[1] // BLOCK)
    weights_features = rng.uniform(0.2, 1, shape[1] if by_feature else 1) * np.ones(shape[1])
    indices, pointers = grp_converter(BLOCK, shape[1])
    model = GeneralizedLinearEstimator(
        QuadraticGroup(pointers, indices),
        WeightedL1GroupL2(alpha, weights_groups, weights_features, pointers, indices),
        GroupBCD(ws_strategy="fixpoint", tol=TOL),
    ).fit(X - X.mean(axis=0), y - y.mean())  # With this penalty, skglm 0.5 fails if it is asked for an intercept.

    def objective(c: np.ndarray) -> float:
        return mean_square(y - X @ c) / 2 + model.penalty.value(c)

    problem = Problem(
        X, y, blocks=BLOCK, lam=alpha * len(X), weights=weights_groups, l1=weights_features, intercept=True
    )
    return Comparison(problem, model.coef_, objective)


def basis_pursuit_denoising(rng: np.random.Generator, shape: tuple[int, int], *, weighted: bool = False) -> Comparison:
    A = rng.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2 * shape[0])
    noise = rng.normal(size=(shape[0], 2)) @ [0.02, 0.02j]
    b = A[:, :8] @ rng.normal(size=(8, 2)) @ [1, 1j] + noise
    sigma = np.linalg.norm(noise)
    weights = rng.uniform(0.5, 2, shape[1]) if weighted else np.ones(shape[1])
    tolerances = dict.fromkeys(("opt_tol", "bp_tol", "ls_tol"), 1e-9)
    x = spgl1.spg_bpdn(A, b, sigma, iscomplex=True, weights=weights, iter_lim=10**4, **tolerances)[0]
    return Comparison(Problem(A, b, blocks=1, max_residual=sigma, weights=weights), x, lambda x: weights @ np.abs(x))


MODELS = {
    "ElasticNet": elastic_net,
    "ElasticNet, positive and sample_weight": partial(elastic_net, positive=True, weighted=True),
    "MultiTaskElasticNet": lambda rng, shape: elastic_net(rng, shape, 3),
    "MultiTaskElasticNet, sample_weight": lambda rng, shape: elastic_net(rng, shape, 3, weighted=True),
    "skglm, sparse-group lasso": sparse_group_lasso,
    "spgl1, complex": basis_pursuit_denoising,
    "spgl1, complex with weights": partial(basis_pursuit_denoising, weighted=True),
}
# skglm 0.5 thresholds all of group g by weights_features[g], so it does not minimise the objective that it reports.
KNOWN_TO_DIFFER = {"skglm, a weight for each feature": partial(sparse_group_lasso, by_feature=True)}


def differences(model: Callable[..., Comparison]) -> Iterator[tuple[float, float, bool, bool]]:
    """For each problem: the relative differences in objective and in coefficients, and who is certified."""
    for seed in range(SEEDS):
        for shape in SHAPES:
            problem, theirs, objective = model(np.random.default_rng(seed), shape)
            ours = fast.solve(problem, tol=TOL).coef
            in_objective = abs(objective(theirs) / objective(ours) - 1)
            in_coefficients = np.linalg.norm(theirs - ours) / np.linalg.norm(ours)
            yield in_objective, in_coefficients, bool(certify(problem, ours)), bool(certify(problem, theirs))


def main() -> int:
    print(f"The largest relative differences on {SEEDS * len(SHAPES)} problems each.\n")
    print("| model | objective | coefficients | ours certified | theirs certified |\n|---|---|---|---|---|")
    agrees = True
    for name, model in (MODELS | KNOWN_TO_DIFFER).items():
        in_objective, in_coefficients, ours, theirs = np.transpose(list(differences(model)))
        print(
            f"| {name} | {in_objective.max():.0e} | {in_coefficients.max():.0e} | {ours.sum():g} | {theirs.sum():g} |"
        )
        agrees &= ours.all() and (in_objective.max() <= AGREEMENT or name in KNOWN_TO_DIFFER)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
