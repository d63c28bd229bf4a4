"""Choose λ by cross-validation: the folds, their errors along a grid, and how far down the default grid goes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bgsc import InputError, Problem, _objective
from bgsc._problem import take
from bgsc.fast._threads import map_on_workers, unless_configured
from bgsc.learning._solve import path
from bgsc.learning._standardize import standardized

FIRST_DECADES = 3  # of the default grid, below λ_max
MAX_DECADES = 12
NEGLIGIBLE = 0.008  # of the least error. The grid is extended while a smaller λ may reduce it by more than this.
MAX_LEVERAGE = 10  # The test error is taken to fall at most this many times as far as the training error does.
SEPARATED = 1e-3  # of the deviance at λ_max. Below this, a smaller λ only makes the coefficients larger.
ROUGH_TOL = 0.5  # for the fit at the least λ. Even this gap needs a gradient as small as λ, so it is least squares.
ROUGH_SWEEPS = 500  # for that fit over a sparse D, which could otherwise end up as an array
ROUGH_STEPS = 30  # for that fit with another loss, whose coefficients may grow for a long time
MIN_THREADED_ENTRIES = 2**17  # of D. With fewer, threads would only take turns at running Python.


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Progress(NamedTuple):
    """The state of a fold's path. Errors are mean deviances. The last three fields are at the smallest λ so far."""

    test_errors: tuple[float, ...] = ()
    worst_gap: float = 0.0
    train_error: float = np.inf
    penalty: float = 0.0  # 2λΩ, in the units of the training error
    coef: np.ndarray | None = None


def weighted_folds(splits: Iterable, weights: np.ndarray) -> list[Fold]:
    """The folds as arrays of indices, without those whose test samples all have weight 0."""
    every = np.arange(len(weights))
    folds = [Fold(*(every[np.asarray(side)] if len(side) else every[:0] for side in split)) for split in splits]
    if not folds:
        raise InputError("cv gives no folds. If it is a generator, it may have been used up: make it a list.")
    for number, (train, test) in enumerate(folds):
        if weights[test].any() and not weights[train].any():
            raise InputError(f"Fold {number} has no training sample whose weight is above zero. Choose another cv.")
    if not (folds := [fold for fold in folds if weights[fold.test].any()]):
        raise InputError("No fold has a test sample whose weight is above zero. Choose another cv.")
    return folds


class Search:
    """The errors of all folds along a grid that may grow. Each fold's path goes on from where it stopped."""

    def __init__(self, problem: Problem, folds: list[Fold], standardize: Any, tol: float, n_jobs: int | None) -> None:
        self.problem = problem
        self.folds = folds
        self.standardize = standardize
        self.tol = tol
        self.n_jobs = None if n_jobs == -1 and problem._D.size < MIN_THREADED_ENTRIES else unless_configured(n_jobs)
        self.fold_weights = np.array([problem.fit_weights[fold.test].sum() for fold in folds])
        self.lams = np.empty(0)
        self.progress = [Progress()] * len(folds)

    def mean(self, field: str, progress: list[Progress] | None = None) -> np.ndarray:
        """The mean of a field of `Progress` over the folds, weighted by their test samples' total weights."""
        by_fold = [getattr(each, field) for each in progress or self.progress]
        return np.average(by_fold, axis=0, weights=self.fold_weights)

    def choices(self) -> dict[str, int]:
        """The places in the grid of the least mean error, and of the first within one standard error of that."""
        means = self.mean("test_errors")
        best = int(means.argmin())
        deviations = np.array([fold.test_errors[best] for fold in self.progress]) - means[best]
        variance = np.average(deviations**2, weights=self.fold_weights) / max(len(self.folds) - 1, 1)
        return {"min": best, "1se": int(np.argmax(means <= means[best] + np.sqrt(variance)))}

    def add(self, lams: np.ndarray) -> None:
        """Extend the grid by `lams`, which must decrease and lie below its current values."""
        self.progress = self._continued(lams, self.tol)
        self.lams = np.append(self.lams, lams)

    def descend(self, largest: float, count: int) -> None:
        """Build the default grid: `count` values over the first decades, then more decades while the error may fall.

        A rise in the test error is no reason to stop: a feature in small units enters only at a far smaller λ.
        """
        self.add(largest * np.geomspace(1, 10.0**-FIRST_DECADES, count))
        per_decade = -(-(count - 1) // FIRST_DECADES)
        least = largest * 10.0**-MAX_DECADES
        least_squares = None
        while per_decade and self.lams[-1] > least * (1 + NEGLIGIBLE) and self._may_improve(least_squares):
            # Where the training error is on its way to zero, it is small beside the penalty.
            if least_squares is None and self.mean("train_error") > self.mean("penalty"):
                max_iter = None if self.problem.loss == "squares" else ROUGH_STEPS
                max_iter = ROUGH_SWEEPS if self.problem._is_sparse else max_iter
                least_squares = self._continued(np.array([least]), ROUGH_TOL, max_iter)
            else:
                self.add(self.lams[-1] * (self.lams[1] / self.lams[0]) ** np.arange(1, per_decade + 1))

    def _may_improve(self, least_squares: list[Progress] | None) -> bool:
        """Whether a smaller λ could beat the least test error so far.

        The training error can fall only as far as that of `least_squares`, or to 0 if that fit is not known yet.
        """
        test, train = self.mean("test_errors"), self.mean("train_error")
        if self.problem.loss in ("logistic", "multinomial") and train < SEPARATED * test[0]:
            return False
        leverage = MAX_LEVERAGE if test[-1] >= MAX_LEVERAGE * train else max(test[-1] / train, 1)
        if least_squares is None:
            attainable = test[-1] - leverage * train
        else:
            if_all_signal = test[-1] - leverage * (train - self.mean("train_error", least_squares))
            # Fitting noise raises the test error about as much as it lowers the training error. So the best that can
            # come of the signal alone lies halfway to the test error of least squares, which fits both.
            last = self.mean("test_errors", least_squares)[-1]
            attainable = min((if_all_signal + last) / 2, last)
        return bool(attainable < (1 - NEGLIGIBLE) * test.min())

    def _continued(self, lams: np.ndarray, tol: float, max_iter: int | None = None) -> list[Progress]:
        tasks = ((number, lams, tol, max_iter) for number in range(len(self.folds)))
        return list(map_on_workers(self._continue_fold, tasks, self.n_jobs))

    def _continue_fold(self, number: int, lams: np.ndarray, tol: float, max_iter: int | None) -> Progress:
        fold, before = self.folds[number], self.progress[number]
        train, share = _training_problem(self.problem, fold.train)
        scaled = standardized(train, self.standardize)
        test = take(self.problem, rows=fold.test)
        errors, gaps = list(before.test_errors), [before.worst_gap]
        try:
            for solution in path(scaled.problem, share * lams, before.coef, tol, max_iter):
                errors.append(_mean_deviance(test, *scaled.in_user_units(solution)))
                gaps.append(solution.gap)
        except InputError as error:
            raise InputError(f"The training samples of fold {number} cannot be fitted. {error}") from error
        train_error = _mean_deviance(scaled.problem, solution.coef, solution.intercept)
        penalty = 2 * solution.objective / _total_weight(train) - train_error
        return Progress(tuple(errors), max(gaps), train_error, penalty, solution.coef)


def _mean_deviance(problem: Problem, coef: np.ndarray, intercept: Any) -> float:
    """With squares it is the mean squared error."""
    return float(2 * _objective.fits(problem, coef.reshape(len(coef), -1), intercept).sum() / _total_weight(problem))


def _total_weight(problem: Problem) -> float:
    """The classes of a sample count once, and other targets once each."""
    return problem.fit_weights.sum() * (1 if problem.loss == "multinomial" else len(problem.groups))


def _training_problem(problem: Problem, train: np.ndarray) -> tuple[Problem, float]:
    """The fold's problem, and the factor of λ that keeps the balance between the fit and the penalty.

    The fit shrinks with the fold's share of the weight. ‖D_bC_b‖_p shrinks too, with its share of the rows.
    """
    own = take(problem, rows=train)
    if problem.reconstructed:
        own = own.replace(weights=own.weights * (len(problem.X) / len(train)) ** (1 / problem.p))
    return own, own.fit_weights.sum() / problem.fit_weights.sum()
