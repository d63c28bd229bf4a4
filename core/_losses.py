"""The logistic, multinomial and Poisson losses in plain floating point, for `Problem.objective`.

The solvers' gaps and the verdicts do not depend on this module. Arrays are rows × signals, and η = DC + μ + offset is
the linear predictor. Each loss is half a deviance, Σ W·KL(x, m), where x is an entry of X and m is its mean given η.
"""

from typing import Any

import numpy as np
from scipy import special

from bgsc._arguments._partition import members
from bgsc._errors import InputError

LOSSES = ("logistic", "multinomial", "poisson")
NEWTON_STEPS = 100


def observed(problem: Any) -> tuple[np.ndarray, np.ndarray]:
    """X with its missing entries set to 0, and the fit weights W. Both are rows × signals."""
    X = problem.X.reshape(len(problem.X), -1)
    W = np.broadcast_to(problem.fit_weights.reshape(len(X), -1), X.shape)
    return np.where(W > 0, X, 0), W


def log_means(problem: Any, eta: np.ndarray) -> np.ndarray:
    """log m for each entry. The mean m is the sigmoid of η, its softmax within a group, or its exponential."""
    if problem.loss not in LOSSES:
        raise InputError(f"Problem.objective does not take the {problem.loss} loss.")
    if problem.loss != "multinomial":
        return special.log_expit(eta) if problem.loss == "logistic" else eta
    logs = np.empty(eta.shape)
    for classes in members(problem.groups):
        logs[:, classes] = special.log_softmax(eta[:, classes], axis=1)
    return logs


@np.errstate(all="ignore")  # A mean may overflow. Where x is 0, log x is infinite, but `where` discards that branch.
def half_deviances(loss: str, X: np.ndarray, eta: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """x·log(x/m) − x + m for each entry, where `logs` is log m. The logistic loss adds the same for 1 − x, 1 − m."""
    total = np.zeros(eta.shape)
    for x, log_mean in [(X, logs), (1 - X, logs - eta)][: 1 + (loss == "logistic")]:
        delta = log_mean - np.log(x)
        total += np.where(delta < 1, x * (np.expm1(delta) - delta), np.exp(log_mean) - np.nan_to_num(x * (1 + delta)))
    return total


def residual(problem: Any, eta: np.ndarray) -> np.ndarray:
    """−∂ℓ/∂η for each entry, which is X less its mean."""
    X, W = observed(problem)
    return X - np.exp(log_means(problem, np.where(W > 0, eta, 0)))


def best_predictor(problem: Any, margin: float) -> np.ndarray:
    """The η that fits each entry of X best. To keep it finite, the means stay `margin` inside their range."""
    means = np.clip(problem.X, margin, np.inf if problem.loss == "poisson" else 1 - margin)
    return np.log(means / (1 - means) if problem.loss == "logistic" else means)


@np.errstate(over="ignore")
def fits(problem: Any, eta: np.ndarray) -> np.ndarray:
    """The weighted loss Σ W·ℓ(η) of each group."""
    X, W = observed(problem)
    entries = np.where(W > 0, half_deviances(problem.loss, X, eta, log_means(problem, eta)), 0)
    return np.bincount(problem.groups, (W * entries).sum(axis=0))


@np.errstate(all="ignore")
def best_intercept(problem: Any, eta: np.ndarray) -> np.ndarray:
    """The intercept μ that minimises the loss at η + μ: in closed form for Poisson, or by trust-region Newton steps."""
    X, W = observed(problem)
    eta = np.where(W > 0, eta, np.nanmedian(np.where(W > 0, eta, np.nan), axis=0))
    if problem.loss == "poisson":
        return np.log((W * X).sum(axis=0)) - special.logsumexp(eta, axis=0, b=W)
    mu = -np.median(eta, axis=0)
    value, radii = fits(problem, eta + mu), np.full(problem.groups.max() + 1, 4.0)
    for _ in range(NEWTON_STEPS):
        M = np.exp(log_means(problem, eta + mu))
        gradient, step = (W * (X - M)).sum(axis=0), np.zeros(len(mu))
        for group, own in enumerate(members(problem.groups)):
            products = (W * M)[:, own].T @ M[:, own]
            hessian = np.diag((W * M)[:, own].sum(axis=0)) - products * (problem.loss != "logistic" or np.eye(len(own)))
            step[own] = np.linalg.solve(hessian + 1e-14 * W[:, own].sum() * np.eye(len(own)), gradient[own])
            step[own] -= step[own].mean() * (problem.loss == "multinomial")
            step[own] *= min(1, radii[group] / np.abs(step[own]).max(initial=1e-300))
        new = fits(problem, eta + mu + step)
        is_lower = new <= value * (1 + 1e-13)
        mu, value = mu + step * is_lower[problem.groups], np.where(is_lower, new, value)
        radii *= np.where(is_lower, 2, 0.25)
        if not np.abs(step).max() > 1e-11:
            break
    return mu
