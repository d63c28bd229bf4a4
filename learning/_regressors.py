"""Linear regression in which the features are atoms, and the targets are signals."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from bgsc import InputError, Problem, fast
from bgsc._arguments import _inputs, _terms
from bgsc._arguments._labels import warn_if_frames_differ
from bgsc._arguments._partition import partition
from bgsc._problem import take
from bgsc.fast._threads import map_on_workers, unless_configured
from bgsc.learning._solve import FLOATS, TOL, path, solve, warn_if_missed

SPARSE_FORMATS = ("csc", "csr")
PENALTY = ("weights", "l1", "ridge", "nonnegative", "reconstructed", "p")  # passed to `Problem` as they are


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """What the two regressors share: the problem that they state, and the linear model that they keep."""

    blocks: ArrayLike
    lam: float
    target_groups: ArrayLike
    fit_intercept: bool
    tol: float
    n_jobs: int | None

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`X @ coef_.T + intercept_`, with a column for each target if y had them."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=SPARSE_FORMATS, reset=False)
        return X @ self.coef_.T + self.intercept_

    def problem(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Problem:
        """What the last `fit` solved, if these were its data. `coef_.T` is the answer, to certify or to prove."""
        check_is_fitted(self)
        return self._problem(X, y, sample_weight, self.lam_ if hasattr(self, "lam_") else self.lam, reset=False)

    def _problem(self, X: Any, y: Any, sample_weight: Any, lam: float, reset: bool = True) -> Problem:
        labelled = {"D": X, "X": y, "blocks": self.blocks, "l1": self.l1, "fit_weights": sample_weight}
        warn_if_frames_differ(labelled, names={"D": "X", "X": "y", "fit_weights": "sample_weight"})
        X, y = validate_data(
            self, X, y, reset=reset, accept_sparse=SPARSE_FORMATS, dtype=FLOATS, multi_output=True, y_numeric=True
        )
        n_samples, n_features = X.shape
        partition("blocks", self.blocks, n_features, "feature")  # so that an error speaks of features
        return Problem(
            X,
            _inputs.real_array("y", y),
            blocks=self.blocks,
            groups=_target_groups(self.target_groups, y.shape[1] if y.ndim == 2 else 1),
            lam=_inputs.amount("lam", lam),
            intercept=_inputs.flag("fit_intercept", self.fit_intercept),
            fit_weights=None if sample_weight is None else _sample_weights(sample_weight, n_samples),
            **{name: getattr(self, name) for name in PENALTY},
        )

    def _fit(self, problem: Problem, init: np.ndarray | None = None) -> Self:
        solution = solve(problem, tol=self.tol, init=init, n_jobs=self.n_jobs)
        warn_if_missed("The fit", solution.gap, self.tol)
        self.coef_ = solution.coef.T
        self.intercept_ = solution.intercept
        self.active_blocks_ = solution.active_blocks.any(axis=1)
        self.block_labels_ = problem.block_labels
        self.active_labels_ = solution.active_labels
        self.gap_ = solution.gap
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class BlockSparseRegressor(Regressor):
    """The group lasso, the sparse-group lasso and the group elastic net. With sample weights s, it minimises

    ½ Σ_i s_i‖y_i − x_iC − μ‖² + λ (Σ_b w_b‖C_b‖_p + Σ_j τ_j‖c_j‖₁ + ½ Σ_b ρ_b‖C_b‖²).

    That is `Problem(X, y, intercept=fit_intercept, fit_weights=sample_weight, …)`, whose C is `coef_.T`. X may be
    sparse, and then stays so.

    Args:
        blocks: A size that divides the number of features, or one label per feature.
        lam: λ > 0. It is not divided by anything, so it is scikit-learn's `alpha` times the total sample weight.
        weights: w, one per block, by label or in the labels' sorted order. 0 drops its norm, and inf excludes it.
        l1: τ ≥ 0, one number or one per feature.
        ridge: ρ ≥ 0, one number or one per block.
        nonnegative: Whether C ≥ 0.
        reconstructed: Whether to penalise X_bC_b, uncentred, in place of C_b. Of the further terms it takes only the
            intercept.
        p: The norm within a block: 2, or 1.
        target_groups: Which targets share their blocks: "all", a size, or one label per target. 1 fits each alone.
        fit_intercept: Whether each target has an unpenalised constant μ.
        warm_start: Whether to start from the last fit, if it had as many features and targets.
        tol: The relative duality gap to reach. A miss is a `ConvergenceWarning`.
        n_jobs: How many joblib workers share the groups of targets; −1 is one per core.

    Attributes:
        coef_: One entry per feature, or targets × features if y is 2-D.
        intercept_: A number, or one per target if y is 2-D. It is 0.0 without `fit_intercept`.
        block_labels_: The distinct labels of the blocks, sorted.
        active_blocks_: Whether any target uses each block, in that order.
        active_labels_: The labels of the blocks that are used.
        gap_: The relative duality gap that was reached.
    """

    def __init__(
        self,
        *,
        blocks: ArrayLike = 1,
        lam: float = 1.0,
        weights: ArrayLike | None = None,
        l1: ArrayLike = 0.0,
        ridge: ArrayLike = 0.0,
        nonnegative: bool = False,
        reconstructed: bool = False,
        p: float = 2,
        target_groups: ArrayLike = "all",
        fit_intercept: bool = True,
        warm_start: bool = False,
        tol: float = TOL,
        n_jobs: int | None = -1,
    ) -> None:
        self.blocks = blocks
        self.lam = lam
        self.weights = weights
        self.l1 = l1
        self.ridge = ridge
        self.nonnegative = nonnegative
        self.reconstructed = reconstructed
        self.p = p
        self.target_groups = target_groups
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit samples × features to one target, or to samples × targets. A weight of 2 counts a sample twice."""
        problem = self._problem(X, y, sample_weight, self.lam)
        shape = (*problem.X.shape[1:], self.n_features_in_)
        is_warm = _inputs.flag("warm_start", self.warm_start) and hasattr(self, "coef_") and self.coef_.shape == shape
        return self._fit(problem, self.coef_.T if is_warm else None)


class BlockSparseRegressorCV(Regressor):
    """`BlockSparseRegressor`, at the λ with the least mean squared error in cross-validation.

    Each λ is meant for all the samples. The fit is a sum over samples, so a fold that trains on a share f of their
    weight is solved at fλ, which keeps the balance between fit and penalty. Each fold runs one warm-started path.

    The other arguments and attributes are those of `BlockSparseRegressor`. The last fit is to all samples, at `lam_`.

    Args:
        lams: The values of λ, or how many to space geometrically from λ_max down to `eps`·λ_max.
        eps: Where that grid ends, between 0 and 1.
        cv: A number of folds, a splitter, or pairs of training and test indices. By default there are 5 folds.
        n_jobs: How many joblib workers share the folds; −1 is `joblib.parallel_config`'s, or one per core.

    Attributes:
        lam_: The λ whose errors have the least mean over the folds. Of equals, it is the largest.
        lams_: The values of λ, in decreasing order.
        mse_path_: The test error, λ × folds: a mean over the targets, and a weighted mean over the samples.
    """

    def __init__(
        self,
        *,
        blocks: ArrayLike = 1,
        lams: int | ArrayLike = 50,
        eps: float = 1e-3,
        cv: Any = None,
        weights: ArrayLike | None = None,
        l1: ArrayLike = 0.0,
        ridge: ArrayLike = 0.0,
        nonnegative: bool = False,
        reconstructed: bool = False,
        p: float = 2,
        target_groups: ArrayLike = "all",
        fit_intercept: bool = True,
        tol: float = TOL,
        n_jobs: int | None = -1,
    ) -> None:
        self.blocks = blocks
        self.lams = lams
        self.eps = eps
        self.cv = cv
        self.weights = weights
        self.l1 = l1
        self.ridge = ridge
        self.nonnegative = nonnegative
        self.reconstructed = reconstructed
        self.p = p
        self.target_groups = target_groups
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Choose λ, and fit at it. `groups` has a label for each sample, for a splitter such as `GroupKFold`."""
        problem = self._problem(X, y, sample_weight, lam=1)
        splits = list(check_cv(self.cv).split(problem._D, problem.X, groups))
        _require_weight(splits, problem.fit_weights)
        lams = self._grid(problem)
        folds = ((problem, train, test, lams, self.tol) for train, test in splits)
        errors, gaps = zip(*map_on_workers(_test_errors, folds, unless_configured(self.n_jobs)), strict=True)
        warn_if_missed("A fold", max(gaps), self.tol)
        self.lams_ = lams
        self.mse_path_ = np.column_stack(errors)
        self.lam_ = float(lams[self.mse_path_.mean(axis=1).argmin()])
        return self._fit(problem.replace(lam=self.lam_))

    def _grid(self, problem: Problem) -> np.ndarray:
        if not isinstance(self.lams, int | np.integer):
            if np.ndim(self.lams) != 1:
                raise InputError(f"lams must be a whole number or a list of values, not {self.lams!r}.")
            lams = [_inputs.amount("lams", lam) for lam in _inputs.real_array("lams", self.lams)]
            return np.sort(lams)[::-1]
        eps = _inputs.number("eps", self.eps)
        if not 0 < eps < 1:
            raise InputError(
                f"eps is the least λ as a part of the largest, so it must lie between 0 and 1, not {eps:g}."
            )
        largest = fast.lam_max(problem)
        if largest == np.inf:
            raise InputError("No λ makes a block zero if its only penalty is a ridge. Give lams as a list of values.")
        return (largest or 1) * np.geomspace(1, eps, _inputs.count("lams", self.lams))  # If it is 0, any λ will do.


def _test_errors(
    problem: Problem, train: np.ndarray, test: np.ndarray, lams: np.ndarray, tol: float
) -> tuple[np.ndarray, float]:
    """One fold's mean squared error at each λ, and its largest gap."""
    weights = problem.fit_weights
    share = weights[train].sum() / weights.sum()
    X_test = problem._D[test]
    errors, gaps = [], []
    for solution in path(take(problem, rows=train), share * lams, tol):
        gaps.append(solution.gap)
        residuals = problem.X[test] - X_test @ solution.coef - solution.intercept
        errors.append(np.average(residuals**2, axis=0, weights=weights[test]).mean())
    return np.array(errors), max(gaps)


def _require_weight(splits: list[tuple[np.ndarray, np.ndarray]], weights: np.ndarray) -> None:
    if not splits:
        raise InputError("cv gives no folds. If it is a generator, it may have been used up: make it a list.")
    for fold, split in enumerate(splits):
        for side, samples in zip(("training", "test"), split, strict=True):
            if not (len(samples) and weights[samples].any()):
                raise InputError(f"Fold {fold} has no {side} sample whose weight is above zero. Choose another cv.")


def _sample_weights(value: Any, n_samples: int) -> np.ndarray:
    weights = _terms.one_or_each("sample_weight", value, n_samples, "sample")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def _target_groups(value: Any, n_targets: int) -> np.ndarray:
    is_joint = isinstance(value, str) and value == "all"
    return partition("target_groups", n_targets if is_joint else value, n_targets, "target")
