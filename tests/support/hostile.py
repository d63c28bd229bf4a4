"""Small problems that are built to defeat floating point. Each kind has one difficulty, in any form and penalty."""

import warnings
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.optimize import brentq

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, Problem, _objective, fast, reference
from bgsc._fields import further


class Draft(NamedTuple):
    D: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray
    offset: float = 0  # the coefficient of the first atom, on top of the rest of X
    lam_factor: float = 1
    planted_only: bool = False  # whether X is built from the unpenalised blocks alone


def plain(rng):
    rows = rng.integers(1, 8)
    sizes = rng.integers(1, 4, rng.integers(2, 5))
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    D = rng.normal(size=(rows, len(blocks)))
    if rng.random() < 0.25:
        D = np.round(2 * D)
    weights = rng.choice([1, 1, 1, 0.5, 3], len(sizes))
    if rng.random() < 0.1:
        weights[-1] = np.inf
    return Draft(D, blocks, weights)


def unpenalised(rng):
    draft = plain(rng)
    draft.weights[: rng.integers(1, 3)] = 0
    return draft


def offset(rng):
    draft = plain(rng)
    draft.weights[0] = 0
    draft.D[:, 0] = [1, np.eye(len(draft.D))[0], rng.normal(size=len(draft.D))][rng.integers(3)]
    return draft._replace(offset=10.0 ** rng.integers(4, 13))


def dependent(rng):
    """An atom is a copy or a rounded combination of two others, so there is a null space, or nearly."""
    draft = rng.choice([plain, unpenalised])(rng)
    atoms = draft.D.shape[1]
    if rng.random() < 0.3:
        rank = rng.integers(1, len(draft.D) + 1)
        return draft._replace(D=draft.D[:, :rank] @ rng.normal(size=(min(rank, atoms), atoms)))
    mix = [np.array([1, 0]), np.array([1, 1]), rng.normal(size=2)][rng.integers(3)]
    draft.D[:, min(2, atoms - 1)] = draft.D[:, :2] @ mix
    return draft


def float32(rng):
    draft = rng.choice([plain, unpenalised, dependent, sizes])(rng)
    if rng.random() < 0.25:
        draft.D[:, :2] = np.vander(2000 + np.arange(len(draft.D)), 2, increasing=True)
    return draft._replace(D=draft.D.astype(np.float32))


def sizes(rng):
    draft = rng.choice([plain, unpenalised])(rng)
    spread = rng.choice([2, 4, 6])
    return draft._replace(D=draft.D * 10 ** rng.uniform(-spread, spread, draft.D.shape[1]))


def conditioning(rng):
    """Of the whole dictionary, or of its first atoms."""
    draft = rng.choice([plain, unpenalised])(rng)
    part = draft.D[:, : rng.choice([3, draft.D.shape[1]])]
    U, S, Vt = np.linalg.svd(part, full_matrices=False)
    part[:] = U * np.geomspace(1, 10 ** -rng.uniform(4, 16), len(S)) @ Vt
    return draft


def tiny_lam(rng):
    return rng.choice([plain, unpenalised])(rng)._replace(lam_factor=10 ** -rng.uniform(5, 18))


def zero_optimum(rng):
    return rng.choice([unpenalised, offset])(rng)._replace(planted_only=True)


KINDS = {
    kind.__name__: kind
    for kind in (plain, unpenalised, offset, dependent, float32, sizes, conditioning, tiny_lam, zero_optimum)
}


def problem(kind, rng):
    """A problem of one group. It is feasible, or outside the range of D only by rounding."""
    draft = KINDS[kind](rng)
    D = draft.D.astype(float)
    form = "penalised" if draft.lam_factor < 1 else rng.choice(["penalised", "penalised", "exact", "bounded"])
    signals = rng.choice([1, 1, 2, 3])
    atom_weights = draft.weights[draft.blocks]
    norms = np.linalg.norm(D, axis=0)
    unit_atoms = D / np.where(norms > 0, norms, 1)

    used = atom_weights == 0 if draft.planted_only else np.isfinite(atom_weights) & (rng.random(len(norms)) < 0.7)
    fit = unit_atoms[:, used] @ rng.normal(size=(used.sum(), signals))
    noise = rng.normal(size=fit.shape) * rng.choice([0, 0.1, 1]) * (form != "exact" and not draft.planted_only)
    X = fit + noise
    size = np.linalg.norm(X) or 1
    options = {"p": rng.choice([2, 2, 1, np.inf]), "reconstructed": bool(rng.random() < 0.4)}
    if form == "penalised":
        scale = size if options["reconstructed"] else np.abs(D[:, atom_weights > 0].T @ X).max(initial=0) or 1
        options["lam"] = rng.choice([0.5, 0.1, 0.01]) * scale * draft.lam_factor
    elif form == "bounded":
        basis = orth(unit_atoms[:, np.isfinite(atom_weights)], rcond=1e-4)
        least = np.linalg.norm(X - basis @ (basis.T @ X))
        options["max_residual"] = least + rng.choice([0.5, 0.1, 0.01]) * size
    X = X + draft.offset * D[:, :1]
    return Problem(draft.D, X, blocks=draft.blocks, groups="all", weights=draft.weights, **options)


def solved(problem):
    """The solver's answer, even if it missed its tolerance, or zero if it found nothing feasible."""
    is_for_fast = problem.p in (1, 2) and not (problem.reconstructed and further(problem))
    solve = fast.solve if is_for_fast else reference.solve
    try:
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning):
            return solve(problem, tol=1e-9).coef
    except ConvergenceError as error:
        return error.solution.coef
    except InfeasibleError:
        return np.zeros((problem.D.shape[1], problem.X.shape[1]))


def weak_directions(problem, atoms, rng):
    """Coefficients on these atoms, of unit fit each, that together fit as little as they can."""
    norms = np.linalg.norm(problem.D[:, atoms], axis=0)
    norms[norms == 0] = 1
    direction = np.zeros((problem.D.shape[1], problem.X.shape[1]), problem.D.dtype)
    if len(norms):
        weakest = np.linalg.svd(problem.D[:, atoms] / norms)[2][-1].conj()
        direction[atoms] = np.outer(weakest / norms, rng.normal(size=problem.X.shape[1]))
    return direction


def exact_residual(problem, C):
    """X − DC, less each signal's first entry if there is an intercept, and rounded only once."""
    exact = np.frompyfunc(Fraction, 1, 1)
    D, X = problem.D, problem.X
    real = exact(X.real) - exact(D.real) @ exact(C.real) + exact(D.imag) @ exact(C.imag)
    imaginary = exact(X.imag) - exact(D.real) @ exact(C.imag) - exact(D.imag) @ exact(C.real)
    real, imaginary = ((part - part[0] * problem.intercept).astype(float) for part in (real, imaginary))
    return real + 1j * imaginary


def worse_by(problem, optimum, direction, excess):
    """The point along a direction whose objective is higher by this part, as nearly as floats allow."""
    R = exact_residual(problem, optimum)
    W = problem.fit_weights.reshape(len(R), -1)

    def objective(C):
        penalty = _objective.penalties(problem, C).item()
        moved = R - problem.D @ (C - optimum)
        moved -= problem.intercept * (W * moved).sum(axis=0) / W.sum(axis=0)
        return (W * np.abs(moved) ** 2).sum() / 2 + problem.lam * penalty if problem.lam else penalty

    def shortfall(exponent):
        return objective(optimum + 2.0**exponent * direction) - goal

    goal = objective(optimum) * (1 + excess)
    if not shortfall(-200) < 0 < shortfall(60):
        return optimum + 1e-9 * direction
    return optimum + 2.0 ** brentq(shortfall, -200, 60, xtol=0.01, disp=False) * direction


def answers(problem, tol, rng, rounds=1):
    """Pairs of a name and coefficients: the solver's, and four more in each round."""
    optimum = solved(problem)
    for round_ in range(rounds):
        yield from islice(_answers_near(problem, optimum, tol, rng), min(round_, 1), None)


def _answers_near(problem, optimum, tol, rng):
    """Most of them are near the line between a pass and a fail."""
    atom_weights = problem.weights[problem.blocks]
    usable = np.isfinite(atom_weights)
    norms = np.linalg.norm(problem.D, axis=0)
    anywhere = rng.normal(size=optimum.shape) * (usable / np.where(norms > 0, norms, 1))[:, None]
    keeps_fit = weak_directions(problem, usable, rng)
    if problem.nonnegative:
        anywhere = np.abs(anywhere)
    costless = np.flatnonzero(atom_weights == 0 if (atom_weights == 0).any() else problem.blocks == 0)
    yield "the solver's", optimum
    for name, excess in (("just inside", rng.choice([0.5, 0.9])), ("just outside", rng.choice([1.1, 2]))):
        yield name, worse_by(problem, optimum, anywhere if problem.lam else keeps_fit, excess * tol)
    yield "junk", optimum + weak_directions(problem, costless, rng) * 10.0 ** rng.integers(0, 18)
    yield (
        "damaged",
        [
            optimum * (atom_weights == 0)[:, None],
            optimum * (rng.random(optimum.shape) < 0.8),
            optimum * (1 + 10 ** -rng.uniform(3, 12) * rng.normal(size=optimum.shape)),
            np.linalg.pinv(problem.D * usable, rtol=0) @ problem.X * usable[:, None],
        ][rng.integers(4)],
    )


def dual(problem, C, rng):
    """None, or a hint that is meant to mislead."""
    direction = [
        problem.X,
        problem.X - problem.D @ C,
        problem.D[:, :1] + 0 * problem.X,
        rng.normal(size=problem.X.shape),
    ]
    Theta = direction[rng.integers(4)]
    Theta = Theta / (np.abs(Theta).max() or 1) * rng.choice([1, 1e-308, 1e308, 1e-160, 1e20])
    return Theta if rng.random() < 0.5 and np.isfinite(Theta).all() else None
