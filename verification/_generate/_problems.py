"""Draw a feasible problem to a specification: dictionary, penalty, groups, signals, further terms, and last λ or ε."""

import numpy as np
from hypothesis import strategies as st

from bgsc import Problem
from bgsc.verification._generate import _further, _levels
from bgsc.verification._generate._dictionaries import dictionaries
from bgsc.verification._generate._least_squares import outside_range
from bgsc.verification._generate._spec import GENERATORS, ProblemSpec, normal

EXPONENTS = {"": [2.0], "p1": [1.0], "any-p": [np.inf, 1.5, np.pi]}


@st.composite
def problems(draw: st.DrawFn, spec: ProblemSpec, supports: frozenset[str]) -> Problem:
    def one_of(default: str, *others: str) -> str:
        allowed = [default, *(word for word in others if word in supports)]
        required = [word for word in allowed if word in spec.always]
        return draw(st.sampled_from(required or allowed))

    terms = draw(_further.terms(spec, supports)) if spec.terms & supports else frozenset()
    complex_parts = draw(st.sampled_from(["D and X", "D", "X"])) if "complex" in terms else ""
    D, blocks = draw(dictionaries(spec, supports, terms if "D" in complex_parts else terms - {"complex"}))
    (rng,) = draw(GENERATORS).spawn(1)  # Hypothesis likes to repeat a seed, which would make the noise an atom.
    form = one_of("penalised", "bounded", "exact")
    p = draw(st.sampled_from(EXPONENTS[one_of("", "p1", "any-p")]))
    reconstructed = bool(one_of("", "reconstructed"))
    weights = np.ones(blocks.max() + 1)
    if one_of("", "weights"):
        weights = np.array([draw(st.sampled_from(spec.weights)) for _ in weights], dtype=float)
    groups = _groups(draw, spec, rng) if "groups" in supports else np.zeros(1, dtype=int)

    usable = D * np.isfinite(weights)[blocks]
    X = _signals(draw, spec, rng, usable, blocks, groups, terms | {form})
    problem = Problem(D, X, blocks=blocks, groups=groups, p=p, reconstructed=reconstructed, weights=weights)
    if complex_parts == "D":
        problem = _further.with_real_signals(problem, in_range=form == "exact")
    if terms:
        problem = _further.with_terms(draw, spec, rng, problem, terms)
    if form == "penalised":
        return problem.replace(lam=draw(spec.lams) * _levels.lam_scale(problem))
    if form == "bounded":
        return problem.replace(max_residual=_levels.max_residual(problem, draw(st.sampled_from(spec.bounds))))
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
    features: frozenset[str],
) -> np.ndarray:
    """Each group is noise, a few planted blocks with or without noise, or zero. One signal may come as a vector."""
    is_complex = "complex" in features

    def combinations(atoms: np.ndarray, count: int) -> np.ndarray:
        C = normal(rng, (atoms.shape[1], count), is_complex)
        return atoms @ (np.abs(C) if "nonnegative" in features else C) / (np.abs(D).max() or 1)

    X = np.zeros((len(D), len(groups)), dtype=complex if is_complex else float)
    for group in range(groups.max() + 1):
        kind = draw(st.sampled_from(spec.signals))
        size = int(np.count_nonzero(groups == group))
        noise = normal(rng, (len(D), size), is_complex)
        if "exact" in features:
            noise = combinations(D, size) if "nonnegative" in features else noise - outside_range(D, noise)
        n_planted = draw(st.integers(1, 3))
        used = np.isin(blocks, rng.choice(blocks, n_planted))
        planted = combinations(D[:, used], size)
        mixtures = {"noise": noise, "planted": planted, "planted and noise": planted + 0.01 * noise, "zero": 0}
        X[:, groups == group] = mixtures[kind]
    X *= draw(spec.X_scales)
    return X[:, 0] if len(groups) == 1 and draw(st.booleans()) else X
