"""Draw a feasible problem to a specification: dictionary, penalty, groups, signals, and last λ or ε."""

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import orth

from bgsc import Problem
from bgsc.verification._certificates._arithmetic._norms import conjugate
from bgsc.verification._generate._dictionaries import dictionaries
from bgsc.verification._generate._spec import GENERATORS, ProblemSpec

EXPONENTS = {"": [2.0], "p1": [1.0], "any-p": [np.inf, 1.5, np.pi]}
MIN_RESIDUAL_RANGE = 1e-6  # of ‖X‖: within a narrower range of ε, rounding would decide what is feasible
ZERO_LAM_MAX = 1e-9  # of its value without the unpenalised fit: a smaller λ_max is the rounding of that fit


@st.composite
def problems(draw: st.DrawFn, spec: ProblemSpec, supports: frozenset[str]) -> Problem:
    def one_of(default: str, *others: str) -> str:
        allowed = [default, *(word for word in others if word in supports)]
        required = [word for word in allowed if word in spec.always]
        return draw(st.sampled_from(required or allowed))

    D, blocks = draw(dictionaries(spec, supports))
    (rng,) = draw(GENERATORS).spawn(1)  # Hypothesis likes to repeat a seed, which would make the noise an atom.
    form = one_of("penalised", "bounded", "exact")
    p = draw(st.sampled_from(EXPONENTS[one_of("", "p1", "any-p")]))
    reconstructed = bool(one_of("", "reconstructed"))
    weights = np.ones(blocks.max() + 1)
    if one_of("", "weights"):
        weights = np.array([draw(st.sampled_from(spec.weights)) for _ in weights], dtype=float)
    groups = _groups(draw, spec, rng) if "groups" in supports else np.zeros(1, dtype=int)

    usable = D * np.isfinite(weights)[blocks]
    X = _signals(draw, spec, rng, usable, blocks, groups, in_range=form == "exact")
    problem = Problem(D, X, blocks=blocks, groups=groups, p=p, reconstructed=reconstructed, weights=weights)
    if form == "penalised":
        return problem.replace(lam=draw(spec.lams) * _lam_scale(problem))
    if form == "bounded":
        return problem.replace(max_residual=_max_residual(problem, usable, draw(st.sampled_from(spec.bounds))))
    return problem


def _groups(draw: st.DrawFn, spec: ProblemSpec, rng: np.random.Generator) -> np.ndarray:
    sizes = draw(st.lists(st.sampled_from(spec.group_sizes), min_size=spec.n_groups[0], max_size=spec.n_groups[-1]))
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return rng.permutation(groups) if draw(st.booleans()) else groups


def _signals(
    draw: st.DrawFn,
    spec: ProblemSpec,
    rng: np.random.Generator,
    D: np.ndarray,
    blocks: np.ndarray,
    groups: np.ndarray,
    in_range: bool,
) -> np.ndarray:
    """Each group is noise, a few planted blocks with or without noise, or zero. One signal may come as a vector."""
    X = np.zeros((len(D), len(groups)))
    for group in range(groups.max() + 1):
        kind = draw(st.sampled_from(spec.signals))
        size = np.count_nonzero(groups == group)
        noise = rng.normal(size=(len(D), size))
        if in_range:
            noise -= _outside_range(D, noise)
        n_planted = draw(st.integers(1, 3))
        used = np.isin(blocks, rng.choice(blocks, n_planted))
        planted = D[:, used] @ rng.normal(size=(used.sum(), size)) / (np.abs(D).max() or 1)
        mixtures = {"noise": noise, "planted": planted, "planted and noise": planted + 0.01 * noise, "zero": 0}
        X[:, groups == group] = mixtures[kind]
    X *= draw(spec.X_scales)
    return X[:, 0] if len(groups) == 1 and draw(st.booleans()) else X


def _max_residual(problem: Problem, usable: np.ndarray, fraction: float) -> float:
    """That fraction of the way from the least residual of any coefficients, to that of the unpenalised blocks."""
    least = _largest_group_norm(_outside_range(usable, problem.X), problem.groups)
    most = _largest_group_norm(_outside_range(_unpenalised_atoms(problem), problem.X), problem.groups)
    signal_norm = _largest_group_norm(problem.X, problem.groups)
    width = most - least if most - least > MIN_RESIDUAL_RANGE * signal_norm else signal_norm
    return least + fraction * width


def _lam_scale(problem: Problem) -> float:
    """λ_max, or an upper bound for the reconstructed penalty at p ≠ 2. Where λ_max is zero, that of X itself, or 1."""
    X = problem.X.reshape(len(problem.D), -1)
    lam_max = _dual_norm(problem, _outside_range(_unpenalised_atoms(problem), X))
    without_fit = _dual_norm(problem, X)
    return lam_max if lam_max > ZERO_LAM_MAX * without_fit else without_fit or 1.0


def _dual_norm(problem: Problem, R: np.ndarray) -> float:
    """The largest ‖D_bᵀR‖_q / w_b of any block and group. If reconstructed, R's projection takes the place of D_bᵀR."""
    q = conjugate(problem.p)
    scores = [0.0]
    for b in np.flatnonzero(problem.weights > 0):
        block = problem.D[:, problem.blocks == b]
        correlations = R - _outside_range(block, R) if problem.reconstructed else block.T @ R
        for group in set(problem.groups):
            scores.append(np.linalg.norm(correlations[:, problem.groups == group].ravel(), q) / problem.weights[b])
    return max(scores)


def _unpenalised_atoms(problem: Problem) -> np.ndarray:
    return problem.D[:, problem.weights[problem.blocks] == 0]


def _outside_range(A: np.ndarray, X: np.ndarray) -> np.ndarray:
    basis = orth(A)
    return X - basis @ (basis.T @ X)


def _largest_group_norm(X: np.ndarray, groups: np.ndarray) -> float:
    squared_norms = (X.reshape(len(X), -1) ** 2).sum(axis=0)
    return float(np.sqrt(np.bincount(groups, squared_norms).max()))
