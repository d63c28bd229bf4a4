"""Generated regressions, of the kind that the libraries were built for. This file does not import bgsc."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

TOL = 1e-6
NOISE = 1 / 3  # of the size of the signal
LOSSES = {  # half the deviance of each entry
    "squares": lambda X, eta: np.square(X - eta) / 2,
    "logistic": lambda X, eta: np.logaddexp(0, eta) - X * eta,
    "multinomial": lambda X, eta: -X * special.log_softmax(eta, axis=1),
    "poisson": lambda X, eta: special.kl_div(X, np.exp(eta)),
}


class Regression(NamedTuple):
    """One group of signals, at one λ or down a path."""

    D: Any
    X: np.ndarray
    block: int
    lams: np.ndarray
    ridge: float = 0
    nonnegative: bool = False
    fit_weights: np.ndarray | None = None
    loss: str = "squares"

    def block_norms(self, Z: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(Z).reshape(self.D.shape[1] // self.block, -1).sum(axis=1))

    def worst_gap(self, path: list[np.ndarray]) -> float:
        """The relative duality gap, from the coefficients alone. It knows none of the further terms."""
        gaps = []
        for lam, coef in zip(self.lams, path, strict=True):
            R = self.X - self.D @ coef.reshape(-1, self.X.shape[1])
            Theta = R * lam / max(self.block_norms(self.D.T @ R).max(), lam)
            primal = np.square(R).sum() / 2 + lam * self.block_norms(coef).sum()
            dual = (np.square(self.X).sum() - np.square(self.X - Theta).sum()) / 2
            gaps.append((primal - dual) / primal)
        return max(gaps)

    def objectives(self, path: list[np.ndarray]) -> np.ndarray:
        values = []
        for lam, coef in zip(self.lams, path, strict=True):
            eta = self.D @ coef.reshape(-1, self.X.shape[1])
            by_row = LOSSES[self.loss](self.X, eta).sum(axis=1)
            fit = by_row.sum() if self.fit_weights is None else self.fit_weights @ by_row
            penalty = self.block_norms(coef).sum() + self.ridge * np.square(coef).sum() / 2
            values.append(np.inf if self.nonnegative and coef.min() < 0 else fit + lam * penalty)
        return np.array(values)


def worst_error(works: list[Regression], paths: list[list[np.ndarray]], optima: list[list[float]] | None) -> float:
    """The largest relative gap. If the optima are given, it is the largest relative excess over them instead."""
    if optima is None:
        return max(work.worst_gap(path) for work, path in zip(works, paths, strict=True))
    return max(max(work.objectives(path) / own - 1) for work, path, own in zip(works, paths, optima, strict=True))


def chain(rng: np.random.Generator, n: int, m: int, correlation: float) -> np.ndarray:
    """Unit atoms that form an autoregressive chain. They are in Fortran order, as the libraries want them."""
    atoms = rng.normal(size=(m, n))
    for j in range(1, m):
        atoms[j] = correlation * atoms[j - 1] + np.sqrt(1 - correlation**2) * atoms[j]
    return (atoms / np.linalg.norm(atoms, axis=1, keepdims=True)).T


def scattered(rng: np.random.Generator, n: int, m: int, entries: int) -> Any:
    places = np.divmod(rng.choice(n * m, entries, replace=False), m)
    return sparse.csc_matrix((rng.normal(size=entries), places), shape=(n, m))


def regression(rng: np.random.Generator, D: Any, block: int, used: int, parts: Any, signals: int = 1) -> Regression:
    """Noisy signals on `used` random blocks, with λ at these parts of λ_max."""
    atoms = (block * rng.permutation(D.shape[1] // block)[:used, None] + np.arange(block)).ravel()
    clean = D[:, atoms] @ rng.normal(size=(len(atoms), signals))
    unit = Regression(D, clean + rng.normal(0, NOISE * clean.std(), clean.shape), block, np.array(parts, ndmin=1))
    return unit._replace(lams=unit.lams * unit.block_norms(D.T @ unit.X).max())


Workload = Callable[[np.random.Generator], list[Regression]]

WORKLOADS: dict[str, Workload] = {
    "tall": lambda rng: [regression(rng, chain(rng, 20_000, 500, 0.8), 5, 20, 0.01)],
    "lasso": lambda rng: [regression(rng, chain(rng, 300, 30_000, 0.6), 1, 40, 0.02)],
    "path": lambda rng: [regression(rng, chain(rng, 500, 10_000, 0.5), 10, 10, np.logspace(0, -2, 100))],
    "sparse": lambda rng: [regression(rng, scattered(rng, 5_000, 30_000, 300_000), 5, 100, 0.05)],
    "multitask": lambda rng: [regression(rng, chain(rng, 300, 7_500, 0.95), 1, 10, 0.03, signals=50)],
    "small": lambda rng: [regression(rng, chain(rng, 30, 60, 0.5), 3, 3, 0.1) for _ in range(300)],
}


def _weighted_path(rng: np.random.Generator) -> list[Regression]:
    work = regression(rng, chain(rng, 20_000, 500, 0.8), 5, 20, np.logspace(0, -2, 50))
    return [work._replace(ridge=0.05, fit_weights=rng.uniform(0.2, 2, 20_000))]


def _with_loss(loss: str, squares: Workload, rng: np.random.Generator) -> list[Regression]:
    """The signals become η, and labels or counts are drawn. Each λ keeps its part of λ_max."""
    (work,) = squares(rng)
    eta = work.X / work.X.std()
    if loss == "logistic":
        X, means_at_zero = rng.binomial(1, special.expit(3 * eta)), 1 / 2
    elif loss == "multinomial":
        X, means_at_zero = rng.multinomial(1, special.softmax(3 * eta, axis=1)), 1 / eta.shape[1]
    else:
        X, means_at_zero = rng.poisson(np.exp(eta)), 1
    new_max, old_max = (work.block_norms(work.D.T @ residual).max() for residual in (X - means_at_zero, work.X))
    return [work._replace(X=1.0 * X, loss=loss, lams=work.lams * new_max / old_max)]


def _short_path(n: int, m: int, block: int, count: int, signals: int = 1) -> Workload:
    return lambda rng: [regression(rng, chain(rng, n, m, 0.5), block, 10, np.logspace(0, -1.5, count), signals)]


# These are timed only to an equal objective.
FURTHER_WORKLOADS: dict[str, Workload] = {
    "easy": lambda rng: [regression(rng, chain(rng, 2_500, 300, 0), 6, 10, 0.001)],
    "elastic-net path": lambda rng: [WORKLOADS["path"](rng)[0]._replace(ridge=0.05)],
    "weighted path": _weighted_path,
    "positive lasso": lambda rng: [WORKLOADS["lasso"](rng)[0]._replace(nonnegative=True)],
    "logistic path": partial(_with_loss, "logistic", _short_path(500, 10_000, 10, 50)),
    "logistic tall": partial(_with_loss, "logistic", WORKLOADS["tall"]),
    "logistic sparse": partial(_with_loss, "logistic", WORKLOADS["sparse"]),
    "Poisson path": partial(_with_loss, "poisson", _short_path(3_000, 1_000, 5, 50)),
    "multinomial path": partial(_with_loss, "multinomial", _short_path(1_500, 250, 1, 20, signals=10)),
}


def grid() -> Iterator[tuple[str, Workload]]:
    shapes = [(60, 150), (2500, 300), (450, 750), (150, 6000)]
    for (n, m), block, correlation, part in product(shapes, (1, 6, 25), (0, 0.85, 0.99), (0.5, 0.05, 0.001)):
        name = f"{n} × {m}, blocks of {block}, correlation {correlation}, {part}·λ_max"
        yield name, partial(_cell, n, m, block, correlation, part)


def _cell(n: int, m: int, block: int, correlation: float, part: float, rng: np.random.Generator) -> list[Regression]:
    used = max(2, min(n, m) // (8 * block))
    return [regression(rng, chain(rng, n, m, correlation), block, used, part)]
