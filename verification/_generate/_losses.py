"""Turn a problem with squares into one with another loss: its signals become η, and labels or counts are drawn."""

from contextlib import suppress

import numpy as np
from scipy import special

from bgsc import InputError, Problem
from bgsc._losses import observed
from bgsc._problem import posed
from bgsc.verification._generate._spec import Choose, ProblemSpec

MAX_LOG_RANGE = 5  # of Poisson means about their level
SOFTENING = 0.1  # of labels that the unpenalised atoms separate


def with_loss(choose: Choose, spec: ProblemSpec, rng: np.random.Generator, problem: Problem, loss: str) -> Problem:
    """Its optimum is attained. Its λ is 1."""
    signals, W = observed(problem)
    eta = (signals - signals.mean(axis=0)) / (signals.std() or 1)
    offset = problem.offset.reshape(len(eta), -1)
    if loss == "poisson":
        means = choose(spec.counts) * np.exp(np.clip(choose(spec.strengths) / 2 * eta, None, 0) + offset)
        X = 1.0 * rng.poisson(means * np.exp(np.clip(eta / 2, 0, MAX_LOG_RANGE)))
    else:
        eta = choose(spec.strengths) * eta + offset
        eta[:, 0] -= choose(spec.rarities)
        X = _labels(rng, eta, problem.groups, loss, trials=choose(spec.trials))
    fit_weights = W[:, 0] if loss == "multinomial" and problem.fit_weights.ndim == 2 else problem.fit_weights
    is_missing = np.broadcast_to((fit_weights.T == 0).T.reshape(len(X), -1), X.shape)

    def stated(X: np.ndarray) -> Problem:
        holed = np.where(is_missing, np.nan, X).reshape(problem.X.shape)
        return posed(problem.replace(X=holed, loss=loss, lam=1, fit_weights=fit_weights))

    with suppress(InputError):
        return stated(X)
    n_outcomes = np.bincount(problem.groups)[problem.groups] if loss == "multinomial" else 2
    return stated((1 - SOFTENING) * X + SOFTENING / n_outcomes)


def _labels(rng: np.random.Generator, eta: np.ndarray, groups: np.ndarray, loss: str, trials: int) -> np.ndarray:
    """Labels, or with several trials, proportions."""
    if loss == "logistic":
        return rng.binomial(trials, special.expit(eta)) / trials
    X = np.zeros(eta.shape)
    for group in range(groups.max() + 1):
        X[:, groups == group] = rng.multinomial(trials, special.softmax(eta[:, groups == group], axis=1)) / trials
    return X
