"""Hold `reference.solve` and `certify` against the objectives of examples/variants.py, written again without CVXPY.

python tests/support/shipped_variants.py SEEDS [VARIANT ...]    52 problems per seed: 13 scales, in 4 layouts
python tests/support/shipped_variants.py SEEDS --only-x         the same with λ and D left as they are
"""

import argparse
import itertools
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import bisect, minimize

from bgsc import ConvergenceError, Problem, reference
from bgsc.verification import certify

EXAMPLES = runpy.run_path(Path(__file__).parents[2] / "examples" / "variants.py")
draw_graph = runpy.run_path(Path(__file__).parents[2] / "examples" / "graph_admm.py")["draw"]
POWERS = range(-6, 7)
LAYOUTS = {"wide vector": (8, 12, 1), "tall groups": (14, 8, 5), "tall vector": (14, 8, 1), "wide groups": (8, 12, 5)}
WORSE = 1e-4  # relative to the optimum, and 100 times the default tol of `certify`
AGREEMENT = 1e-7  # relative, between two objectives: ten times the default tol of `reference.solve`


def block_norms(problem, C):
    """‖C_bg‖, blocks × groups."""
    squares = np.zeros((problem.blocks.max() + 1, problem.groups.max() + 1))
    np.add.at(squares, np.ix_(problem.blocks, problem.groups), C**2)
    return np.sqrt(squares)


def signals(problem):
    return problem.X.reshape(len(problem.D), -1)


def residual(problem, C):
    return signals(problem) - problem.D @ C


def squared_fit(problem, C):
    return np.sum(residual(problem, C) ** 2) / 2


def penalty(problem, C):
    return problem.lam * np.sum(problem.weights @ block_norms(problem, C))


def plain(problem, C):
    return squared_fit(problem, C) + penalty(problem, C)


def nonnegative_sparse_group(problem, C):
    return plain(problem, C) + problem.lam * np.abs(C).sum() / 2


def overlapping(problem, C):
    norms = block_norms(problem, C)
    return squared_fit(problem, C) + problem.lam * np.hypot(norms[:-1], norms[1:]).sum()


def latent(problem, C):
    return squared_fit(problem, C) + problem.lam * sum(latent_norm(a) for a in block_norms(problem, C).T if a.any())


def latent_norm(a):
    """From the blocks' norms a, by duality: the largest ⟨a, u⟩ with u_b² + u_{b+1}² ≤ 1."""
    unit = a / a.max()
    pairs = np.eye(len(a))[:-1] + np.eye(len(a))[1:]
    ball = {"type": "ineq", "fun": lambda u: 1 - pairs @ u**2, "jac": lambda u: -2 * pairs * u}
    u = minimize(lambda u: (-unit @ u, -unit), unit / 2, jac=True, method="SLSQP", constraints=ball, tol=1e-14).x
    return a @ u / np.sqrt(np.max(pairs @ u**2))


def tree(problem, C):
    def inner(norms):
        if len(norms) == 1:
            return 0
        half = (len(norms) + 1) // 2
        return np.linalg.norm(norms, axis=0).sum() + inner(norms[:half]) + inner(norms[half:])

    return plain(problem, C) + problem.lam * inner(block_norms(problem, C))


def fused(problem, C):
    return plain(problem, C) + problem.lam * np.abs(np.diff(C, axis=0)).sum()


def graph_guided(problem, C):
    (i, j), signs = problem.params["edges"].T, problem.params["signs"]
    return plain(problem, C) + problem.lam * problem.params["gamma"] * np.abs(C[i] - signs[:, None] * C[j]).sum()


def low_rank(problem, C):
    return plain(problem, C) + problem.lam * np.linalg.norm(C, "nuc")


def huber(problem, C):
    size = np.abs(residual(problem, C))
    delta = np.linalg.norm(problem.X) / np.sqrt(4 * problem.X.size)
    return np.where(size <= delta, size**2 / 2, delta * (size - delta / 2)).sum() + penalty(problem, C)


def logistic(problem, C):
    return np.logaddexp(0, -signals(problem) * (problem.D @ C)).sum() + penalty(problem, C)


def square_root(problem, C):
    squares = np.sum(residual(problem, C) ** 2, axis=0)
    return np.sqrt(np.bincount(problem.groups, squares)).sum() + penalty(problem, C)


OBJECTIVES = {
    "nonnegative_sparse_group": nonnegative_sparse_group,
    "overlapping": overlapping,
    "latent": latent,
    "tree": tree,
    "fused": fused,
    "graph_guided": graph_guided,
    "low_rank": low_rank,
    "simplex": plain,
    "huber": huber,
    "logistic": logistic,
    "square_root": square_root,
}


def feasible(name, C):
    """C as a matrix that meets the variant's constraints. It stays where it is if it already does."""
    C = C.reshape(len(C), -1)
    if name in ("nonnegative_sparse_group", "simplex"):
        C = C.clip(0)
    return C / C.sum(axis=0) if name == "simplex" else C


def unit_problem(name, layout, rng):
    """Uneven, scattered and weighted blocks, with λ from 3% to 30% of the largest block of the gradient at zero."""
    rows, atoms, n_signals = LAYOUTS[layout]
    blocks = rng.permutation(np.append(np.arange(5), rng.integers(5, size=atoms - 5)))
    groups = rng.permutation(np.arange(n_signals) % 2)
    D = rng.normal(size=(rows, atoms))
    X = D @ (rng.random((atoms, n_signals)) * (blocks < 2)[:, None]) + rng.normal(size=(rows, n_signals)) / 2
    X = np.sign(X) if name == "logistic" else X
    weights = rng.uniform(0.5, 2, 5) ** (name not in ("overlapping", "latent"))
    problem = Problem(D, X[:, 0] if n_signals == 1 else X, blocks=blocks, groups=groups, weights=weights)
    if name == "graph_guided":
        problem = problem.replace(params=draw_graph(problem, rng))
    gradient = D.T @ X / {"logistic": 2, "square_root": np.linalg.norm(X)}.get(name, 1)
    return problem.replace(lam=block_norms(problem, gradient).max() * 10 ** rng.uniform(-1.5, -0.5))


def scaled(name, problem, scale, only_x):
    """With X scaled, and unless `only_x`, whatever else it takes to pose the same problem in other units."""
    problem = problem.replace(X=scale * problem.X)
    if only_x or name == "square_root":
        return problem
    if name == "simplex":  # C has no units, so D has those of X.
        return problem.replace(D=scale * problem.D, lam=scale**2 * problem.lam)
    return problem.replace(lam=scale * problem.lam)


def worse_answer(name, problem, C, rng):
    """A feasible point that is worse than C by WORSE, on the way to a random one. None if that one is not so bad."""
    if name == "simplex":
        far = rng.dirichlet(np.ones(len(C)), size=C.shape[1]).T
    else:
        size = np.abs(problem.X).max() ** (-1 if name == "logistic" else 1)
        far = feasible(name, 100 * size * rng.normal(size=C.shape))
    target = (1 + WORSE) * OBJECTIVES[name](problem, C)

    def point(log_step):
        return C + 10**log_step * (far - C)

    def excess(log_step):
        return OBJECTIVES[name](problem, point(log_step)) - target

    return point(bisect(excess, -20, 0, xtol=1e-4)) if excess(0) > 0 else None


def case(name, power, layout, seed=0, only_x=False):
    """A problem, and the generator that drew it."""
    rng = np.random.default_rng([seed, POWERS.index(power), list(LAYOUTS).index(layout)])
    return scaled(name, unit_problem(name, layout, rng), 10.0**power, only_x), rng


def outcome(name, problem, rng):
    """A word for the first thing that goes amiss, or "right"."""
    variant, objective = EXAMPLES[name], OBJECTIVES[name]
    try:
        solution = reference.solve(problem, variant=variant)
    except ConvergenceError:
        return "raised"
    C = feasible(name, solution.coef)
    if abs(solution.objective / objective(problem, C) - 1) > AGREEMENT:
        return "wrong objective"
    certificate = certify(problem, solution.coef, variant=variant)
    if not certificate:
        return "undecided" if certificate.verdict == "undecided" else "wrong fail"
    worse = worse_answer(name, problem, C, rng)
    if worse is None:
        return "nothing worse"
    certificate = certify(problem, worse.reshape(solution.coef.shape), variant=variant)
    if certificate.verdict != "fail":
        return "undecided" if certificate.verdict == "undecided" else "wrong pass"
    is_better = objective(problem, feasible(name, certificate.better)) < objective(problem, worse)
    return "right" if is_better else "wrong witness"


def survey(name, seeds, only_x):
    """The number of problems with each outcome. Those that went amiss are printed."""
    counts = Counter()
    for power, layout, seed in itertools.product(POWERS, LAYOUTS, range(seeds)):
        arguments = (name, power, layout, seed, only_x)
        word = outcome(name, *case(*arguments))
        counts[word] += 1
        if word not in ("right", "nothing worse"):
            print(f"  {word}: case{arguments}")
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("seeds", type=int)
    parser.add_argument("variants", nargs="*", default=OBJECTIVES)
    parser.add_argument("--only-x", action="store_true")
    options = parser.parse_args()
    for name in options.variants:
        counts = survey(name, options.seeds, options.only_x)
        share = (counts["undecided"] + counts["raised"]) / counts.total()
        print(
            name, f"{counts.total()} problems", f"{share:.1%} undecided or raised", dict(counts), sep=" | ", flush=True
        )
