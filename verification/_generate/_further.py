"""The further terms of a problem: draw them at sizes that matter beside its block norms, list them, and drop one."""

import numpy as np
from scipy import sparse

from bgsc import Problem, _fields
from bgsc.verification._generate._least_squares import outside_range
from bgsc.verification._generate._levels import usable_atoms
from bgsc.verification._generate._spec import BOOLEANS, Choose, ProblemSpec, normal

SHARE_OF_ZEROS = 0.25  # among amounts that are given one each, and among the weights where entries are missing
JUNK = 1e6  # in a missing entry, relative to the largest of X


def terms(choose: Choose, spec: ProblemSpec, supports: frozenset[str]) -> frozenset[str]:
    """The further words that one problem has."""
    chosen = {word for word in sorted(spec.terms & supports) if word in spec.always or choose(spec.has_term)}
    if {"complex", "nonnegative"} <= chosen:
        chosen.remove(choose(sorted({"complex", "nonnegative"} - spec.always)))
    return frozenset(chosen)


def with_terms(
    choose: Choose, spec: ProblemSpec, rng: np.random.Generator, problem: Problem, chosen: frozenset[str]
) -> Problem:
    """Whatever was feasible stays so, as the signals change only by a constant, or where they are missing."""
    atom_size = np.linalg.norm(problem.D, axis=0).max() or 1.0
    signal_size = np.abs(problem.X).max() or 1.0
    slope = atom_size if problem.reconstructed else 1.0  # of a block's norm, as a function of C
    if "l1" in chosen:
        problem = problem.replace(l1=slope * _amounts(choose, spec, rng, len(problem.blocks)))
    if "ridge" in chosen:
        coefficient_size = signal_size / atom_size
        problem = problem.replace(ridge=slope / coefficient_size * _amounts(choose, spec, rng, len(problem.weights)))
    if "intercept" in chosen:
        offset = normal(rng, problem.X.shape[1:], np.iscomplexobj(problem.X))
        X = problem.X + choose(spec.offsets) * signal_size * offset
        problem = problem.replace(X=X, intercept=True)
    if "fit-weights" in chosen:
        problem = _with_fit_weights(choose, spec, rng, problem)
    if "sparse" in chosen:
        problem = problem.replace(D=sparse.csc_array(problem.D))
    return problem.replace(nonnegative="nonnegative" in chosen)


def with_offset(problem: Problem, offset: np.ndarray) -> Problem:
    """With squares. It is of the size of the observed X, and is added to X too."""
    offset = offset * (np.abs(problem.X.T * (problem.fit_weights.T > 0)).max() or 1)
    return problem.replace(X=(problem.X.T + offset.T).T, offset=offset)


def words_of(problem: Problem) -> list[str]:
    """The further words in `supports` that a problem needs, beside its loss."""
    names = [name.replace("_", "-") for name in _fields.further(problem) if name != "loss"]
    return names + ["sparse"] * problem._is_sparse


def without(problem: Problem, word: str) -> Problem:
    """Complex data lose their imaginary parts, and missing entries become zeros, or equal shares of the classes."""
    filler = 1 / np.bincount(problem.groups)[problem.groups, None] if problem.loss == "multinomial" else 0
    changes: dict[str, dict[str, object]] = {
        "l1": {"l1": None},
        "ridge": {"ridge": None},
        "nonnegative": {"nonnegative": False},
        "intercept": {"intercept": False},
        "fit-weights": {"fit_weights": None, "X": np.where(problem.fit_weights.T > 0, problem.X.T, filler).T},
        "offset": {"offset": None},
        "complex": {"D": problem._D.real, "X": problem.X.real},
        "sparse": {"D": problem.D},
    }
    return problem.replace(**changes[word])


def with_real_signals(problem: Problem, in_range: bool) -> Problem:
    """Only D stays complex, unless that would put X out of its range."""
    spans_all = np.allclose(outside_range(usable_atoms(problem), np.eye(len(problem.X))), 0)
    return problem.replace(X=problem.X.real) if spans_all or not in_range else problem


def _amounts(choose: Choose, spec: ProblemSpec, rng: np.random.Generator, count: int) -> float | np.ndarray:
    """One number, or one each, of which some are zero."""
    size = choose(spec.amounts)
    if not choose(BOOLEANS):
        return size
    return size * rng.uniform(0.3, 2, count) * _kept(rng, (count,))


def _with_fit_weights(choose: Choose, spec: ProblemSpec, rng: np.random.Generator, problem: Problem) -> Problem:
    X = problem.X
    shape = X.shape if choose(BOOLEANS) else X.shape[:1]
    kind = choose(spec.fit_weights)
    W = 10 ** rng.uniform(-0.5, 0.5, shape) if "uneven" in kind else np.ones(shape)
    W *= choose(spec.fit_scales)
    if "missing" in kind:
        W *= _kept(rng, shape)
        filler = np.nan if choose(BOOLEANS) else JUNK * np.abs(X).max() * rng.normal(size=X.T.shape)
        X = np.where(W.T == 0, filler, X.T).T
    return problem.replace(X=X, fit_weights=W)


def _kept(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """A mask with the same number of zeros in each column, which leaves at least one entry."""
    n_zeros = min(int(np.ceil(SHARE_OF_ZEROS * shape[0])), shape[0] - 1)
    return rng.random(shape).argsort(axis=0) >= n_zeros
