"""Draw a feasible problem to a specification: dictionary, penalty, groups, signals, further terms, and last λ or ε."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from bgsc import Problem, _fields
from bgsc._problem import posed
from bgsc.verification._generate import _further, _levels
from bgsc.verification._generate._dictionaries import dictionary
from bgsc.verification._generate._hidden import with_hidden_block
from bgsc.verification._generate._least_squares import outside_range
from bgsc.verification._generate._losses import with_loss
from bgsc.verification._generate._padding import padded
from bgsc.verification._generate._spec import (
    BOOLEANS,
    LOSSES,
    Choose,
    ProblemSpec,
    T,
    losses_of,
    normal,
)
from bgsc.verification._generate._structures import regular, structured, with_entries
from bgsc.verification._generate._subproblems import is_feasible

EXPONENTS = {"": [2.0], "p1": [1.0], "any-p": [np.inf, 1.5, np.pi]}
MAX_CLASSES = 7
MAX_OFFSET = 6  # It is added to the logarithm of a mean.


def seeded(spec: ProblemSpec, supports: frozenset[str], count: int, name: str, seed: int) -> Iterator[Problem]:
    """Problems that depend on nothing but these arguments. The first takes the simplest of every choice."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])

    def at_random(options: Sequence[T]) -> T:
        return options[int(rng.integers(len(options)))]

    for index in range(count):
        problem = problem_of(at_random if index else lambda options: options[0], spec, rng, supports)
        while "fair" in spec.always and not _levels.is_fair(problem):
            problem = problem_of(at_random, spec, rng, supports)
        if spec.paddings:
            is_within = "one block padded" in spec.always
            # The atoms of an active block are all active, and a multinomial Hessian has a row for each, in each class.
            paddings = spec.paddings[:1] if is_within and problem.loss == "multinomial" else spec.paddings
            problem = padded(problem, paddings[index % len(paddings)], is_within, rng)
        yield problem


def problem_of(choose: Choose, spec: ProblemSpec, rng: np.random.Generator, supports: frozenset[str]) -> Problem:
    def one_of(*words: str) -> str:
        """The first is the default."""
        allowed = [word for word in words if word in supports or (word == words[0] and f"no-{word}" not in supports)]
        required = [word for word in allowed if word in spec.always]
        return choose(required or allowed)

    loss = _loss(choose, spec, supports)
    if loss != "squares":
        supports = supports - {"exact", "bounded", "complex", "no-penalised"}
        spec = spec._replace(X_scales=(1.0,), offsets=(0,))
    if loss == "multinomial":
        spec = spec._replace(group_sizes=tuple(min(max(size, 2), MAX_CLASSES) for size in spec.group_sizes))
    if loss == "multinomial" and "groups" not in supports:
        supports, spec = supports | {"groups"}, spec._replace(n_groups=range(1, 2))
    is_identity = "only-identity" in supports
    if is_identity and "zero" not in spec.signals:
        # A planted signal would have blocks of zeros, which are another check's difficulty.
        spec = spec._replace(signals=tuple("planted and noise" if kind == "planted" else kind for kind in spec.signals))
    terms = _further.terms(choose, spec, supports) if spec.terms & supports else frozenset()
    complex_parts = choose(["X"] if is_identity else ["D and X", "D", "X"]) if "complex" in terms else ""
    D, blocks = dictionary(choose, spec, rng, supports, terms if "D" in complex_parts else terms - {"complex"})
    form = one_of("penalised", "bounded", "exact")
    p = choose(EXPONENTS[one_of("", "p1", "any-p")])
    reconstructed = bool(one_of("", "reconstructed"))
    weights = np.ones(blocks.max() + 1)
    if one_of("", "weights"):
        weights = np.array([choose(spec.weights) for _ in weights], dtype=float)
        weights[0] += is_identity and not weights.any()  # Otherwise the optimum would be zero.
    groups = _groups(choose, spec, rng) if "groups" in supports else np.zeros(1, dtype=int)

    usable = D * np.isfinite(weights)[blocks]
    X = _signals(choose, spec, rng, usable, blocks, groups, terms | {form})
    is_vector = choose(BOOLEANS) if spec.any_shape else "groups" not in supports or "vector" in spec.always
    X = X[:, 0] if is_vector and len(groups) == 1 else X
    problem = Problem(D, X, blocks=blocks, groups=groups, p=p, reconstructed=reconstructed, weights=weights)
    if name := choose(spec.light_structures):
        other = problem.replace(X=structured(X.reshape(len(X), -1), groups, rng, name).reshape(X.shape))
        problem = (
            other if form != "exact" or is_feasible(other.replace(nonnegative="nonnegative" in terms)) else problem
        )
    if complex_parts == "D":
        problem = _further.with_real_signals(problem, in_range=form == "exact")
    if terms:
        problem = _further.with_terms(choose, spec, rng, problem, terms)
    sizes = np.bincount(blocks)
    for amounts, own in {"weights": sizes, "l1": sizes[blocks], "ridge": sizes, "fit_weights": 1}.items():
        if (name := choose(spec.regularities)) and amounts in _fields.further(problem, ()):
            problem = problem.replace(**{amounts: regular(getattr(problem, amounts), name, own)})
    if "offset" in supports and ("offset" in spec.always or (spec.terms and choose(spec.has_term))):
        offset = with_entries(rng.normal(size=problem.X.shape[: choose((1, 2))]), choose(spec.entries))
        offset = regular(np.clip(offset, -MAX_OFFSET, MAX_OFFSET), choose(spec.regularities))
        problem = problem.replace(offset=offset) if loss != "squares" else _further.with_offset(problem, offset)
    if loss != "squares":
        problem = with_loss(choose, spec, rng, problem, loss)
    if form == "penalised":
        lam = choose(spec.lams) * _levels.lam_scale(problem)
        problem = problem.replace(lam=np.round(2 * lam) / 2 or lam if choose(spec.has_round_lam) else lam)
        return with_hidden_block(posed(problem), rng) if "hidden block" in spec.always else problem
    if form == "bounded":
        return problem.replace(max_residual=_levels.max_residual(posed(problem), choose(spec.bounds)))
    return problem


def _loss(choose: Choose, spec: ProblemSpec, supports: frozenset[str]) -> str:
    """There is no choice to make if squares are all that a solver takes, or all that these features go with."""
    if not supports & LOSSES or spec.always & {"exact", "bounded", "complex", "hidden block"}:
        return "squares"
    return choose([loss for loss in losses_of(supports) if loss != "squares" or "a loss" not in spec.always])


def _groups(choose: Choose, spec: ProblemSpec, rng: np.random.Generator) -> np.ndarray:
    sizes = [choose(spec.group_sizes) for _ in range(choose(spec.n_groups))]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return rng.permutation(groups) if choose(BOOLEANS) else groups


def _signals(
    choose: Choose,
    spec: ProblemSpec,
    rng: np.random.Generator,
    D: np.ndarray,
    blocks: np.ndarray,
    groups: np.ndarray,
    features: frozenset[str],
) -> np.ndarray:
    """Each group is noise, integers, noise with an offset, an atom, planted blocks with or without noise, or zero."""
    is_complex = "complex" in features

    def combinations(atoms: np.ndarray, count: int) -> np.ndarray:
        C = normal(rng, (atoms.shape[1], count), is_complex)
        return atoms @ (np.abs(C) if "nonnegative" in features else C) / (np.abs(D).max() or 1)

    X = np.zeros((len(D), len(groups)), dtype=complex if is_complex else float)
    for group in range(groups.max() + 1):
        kind = choose(spec.signals)
        size = int(np.count_nonzero(groups == group))
        noise = with_entries(normal(rng, (len(D), size), is_complex), choose(spec.entries))
        noise = {"integers": rng.integers(-3, 4, noise.shape), "offset": noise + 2}.get(kind, noise)
        if "exact" in features:
            noise = combinations(D, size) if "nonnegative" in features else noise - outside_range(D, noise)
            noise = noise * D.any(axis=1, keepdims=True)  # No C could fit noise in a zero row of D.
        n_planted = choose(range(1, 4))
        used = np.isin(blocks, rng.choice(blocks, n_planted))
        planted = combinations(D[:, used], size)
        mixtures = {"planted": planted, "planted and noise": planted + 0.01 * noise, "zero": 0}
        if kind == "an atom":
            mixtures[kind] = rng.choice(D, size, axis=1)
        X[:, groups == group] = mixtures.get(kind, noise)
    return choose(spec.X_scales) * X
