"""What the regressors and the logistic classifiers share: the problem that they state, its fit, and the choice of λ."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from bgsc import InputError, Problem, Solution, fast
from bgsc._arguments import _inputs, _loss, _terms
from bgsc._arguments._labels import require_frames_alike
from bgsc._arguments._partition import partition
from bgsc.learning._cross_validation import Search, weighted_folds
from bgsc.learning._data import checked_samples, require_rows_alike, require_target
from bgsc.learning._solve import path, solve, warn_if_missed
from bgsc.learning._standardize import Standardized, block_ranks, standardized

SPARSE_FORMATS = ("csc", "csr")
OWN_NAMES = {"D": "X", "X": "y", "fit_weights": "sample_weight", "rows": "samples", "atoms": "features"}
PENALTY = ("weights", "l1", "ridge", "nonnegative", "reconstructed", "p")  # passed to `Problem` as they are


class LinearModel(BaseEstimator):
    """The features are the atoms. A subclass says in `_targets` what the signals are."""

    blocks: ArrayLike
    weights: Any
    l1: ArrayLike
    lam: float
    fit_intercept: bool
    warm_start: bool
    tol: float
    n_jobs: int | None

    penalty = "l1"  # By this `SelectFromModel` knows to keep every feature in use, and not only the larger half.
    standardize: str | None = None  # for pickles that are older than this parameter

    def problem(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Problem:
        """Return the `Problem` that `fit` solved, for use with `certify` or `prove`. Pass the same data as to `fit`.

        The features X become the problem's D, standardised if `standardize` is set, and y becomes the problem's X. The
        answer is `solution_`. Without `standardize`, its coefficients are `coef_.T`.
        """
        check_is_fitted(self)
        lam = self.lam_ if hasattr(self, "lam_") else self.lam
        return standardized(self._stated(X, y, sample_weight, offset, lam, reset=False), self.standardize).problem

    def _targets(self, y: Any, reset: bool) -> tuple[np.ndarray, Any, str]:
        """The signals, their groups, and the loss."""
        raise NotImplementedError

    def _stated(self, X: Any, y: Any, sample_weight: Any, offset: Any, lam: float, reset: bool = True) -> Problem:
        """The `Problem` for these data, before any standardisation."""
        labelled = {"D": X, "X": y, "blocks": self.blocks, "l1": self.l1, "fit_weights": sample_weight}
        require_frames_alike(labelled | {"offset": offset}, OWN_NAMES)
        require_target(self, y)
        X = checked_samples(self, X, reset=reset, accept_sparse=SPARSE_FORMATS)
        signals, groups, loss = self._targets(y, reset)
        check_consistent_length(X, signals)
        partition("blocks", self.blocks, X.shape[1], "feature")  # so that an error speaks of features
        problem = Problem(
            X,
            signals,
            blocks=self.blocks,
            groups=groups,
            lam=_inputs.amount("lam", lam),
            intercept=_inputs.flag("fit_intercept", self.fit_intercept),
            fit_weights=None if sample_weight is None else _sample_weights(sample_weight, len(signals)),
            loss=loss,
            offset=offset,
            **{name: getattr(self, name) for name in PENALTY},
        )
        if self.standardize == "blocks" and isinstance(self.weights, str):  # A redundant dummy must not count.
            return problem.replace(weights=np.sqrt(block_ranks(problem)))
        return problem

    def _fit_at_lam(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Self:
        scaled = standardized(self._stated(X, y, sample_weight, offset, self.lam), self.standardize)
        last = self.solution_.coef if hasattr(self, "solution_") else getattr(self, "coef_", np.empty(0)).T
        shape = (self.n_features_in_, *scaled.problem.X.shape[1:])
        is_warm = _inputs.flag("warm_start", self.warm_start) and last.shape == shape
        return self._keep(
            scaled, solve(scaled.problem, tol=self.tol, init=last if is_warm else None, n_jobs=self.n_jobs)
        )

    def _keep(self, scaled: Standardized, solution: Solution) -> Self:
        warn_if_missed("The fit", solution.gap, self.tol)
        coef, intercept = scaled.in_user_units(solution)
        self.coef_ = coef.T
        self.intercept_ = intercept
        self.solution_ = solution
        self.active_blocks_ = solution.active_blocks.any(axis=1)
        self.block_labels_ = scaled.problem.block_labels
        self.active_labels_ = solution.active_labels
        self.gap_ = solution.gap
        return self

    def _eta(self, X: ArrayLike, offset: ArrayLike | None = None) -> np.ndarray:
        check_is_fitted(self)
        require_rows_alike(X, offset=offset)
        eta = checked_samples(self, X, reset=False, accept_sparse=SPARSE_FORMATS) @ self.coef_.T + self.intercept_
        return eta if offset is None else (eta.T + _loss.offset(offset, eta.shape).T).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class CrossValidated(LinearModel):
    """A linear model that chooses its λ."""

    lams: int | ArrayLike
    eps: float | None
    cv: Any

    rule = "min"  # for pickles that are older than this parameter
    __metadata_request__fit: ClassVar = {"groups": False}  # They are routed here if the splitter asks for them.

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata, such as `groups`, from `fit` to the splitter, as `LassoCV` does."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=MethodMapping().add(caller="fit", callee="split"))

    def _fit_by_search(self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any) -> Self:
        if self.rule not in ("min", "1se"):
            raise InputError(f"rule must be 'min' or '1se', not {self.rule!r}.")
        problem = self._stated(X, y, sample_weight, offset, lam=1)
        require_rows_alike(X, groups=groups)
        labels = np.asarray(y).ravel() if is_classifier(self) else problem.X
        splits = check_cv(self.cv, labels, classifier=is_classifier(self)).split(problem._D, labels, groups)
        search = Search(problem, weighted_folds(splits, problem.fit_weights), self.standardize, self.tol, self.n_jobs)
        scaled = standardized(problem, self.standardize)
        if not isinstance(self.lams, int | np.integer):
            search.add(_given_lams(self.lams))
        elif self.eps is None:
            search.descend(_largest_lam(scaled.problem), _inputs.count("lams", self.lams))
        else:
            search.add(_largest_lam(scaled.problem) * np.geomspace(1, _eps(self.eps), _inputs.count("lams", self.lams)))
        warn_if_missed("A fold", max(fold.worst_gap for fold in search.progress), self.tol)

        self.lams_ = search.lams
        self.deviance_path_ = np.column_stack([fold.test_errors for fold in search.progress])
        self.fold_weights_ = search.fold_weights
        places = search.choices()
        self.lam_min_, self.lam_1se_, self.lam_ = (float(search.lams[places[key]]) for key in ("min", "1se", self.rule))
        along = []
        for place, solution in enumerate(path(scaled.problem, search.lams, None, self.tol, None)):
            along.append(scaled.in_user_units(solution)[0].T)
            if place == places[self.rule]:
                self._keep(scaled, solution)
        self.coef_path_ = np.array(along)
        return self


def _given_lams(value: Any) -> np.ndarray:
    if np.ndim(value) != 1:
        raise InputError(f"lams must be a whole number or a list of values, not {value!r}.")
    return np.sort([_inputs.amount("lams", lam) for lam in _inputs.real_array("lams", value)])[::-1]


def _eps(value: Any) -> float:
    eps = _inputs.number("eps", value)
    if not 0 < eps < 1:
        raise InputError(f"eps is the smallest λ divided by the largest, so it must lie between 0 and 1, not {eps:g}.")
    return eps


def _largest_lam(problem: Problem) -> float:
    largest = fast.lam_max(problem)
    if largest == np.inf:
        raise InputError(
            "The grid has no λ_max to start from: no λ makes a block zero if its only penalty is a ridge. "
            "Give lams as a list of values."
        )
    return largest or 1  # If it is 0, any λ will do.


def _sample_weights(value: Any, n_samples: int) -> np.ndarray:
    weights = _terms.one_or_each("sample_weight", value, n_samples, "sample")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    return weights
