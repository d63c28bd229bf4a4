"""Logistic and multinomial regression, in which the features are atoms, and the classes are signals."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from bgsc import InputError
from bgsc.learning._data import require_rows_alike
from bgsc.learning._linear_models import CrossValidated, LinearModel
from bgsc.learning._solve import TOL


class Logistic(ClassifierMixin, LinearModel):
    """Base of the logistic estimators. Two classes are one 0/1 signal. More are one signal each, in one group."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the linear predictor, samples × classes. With two classes, return the log-odds of `classes_[1]`."""
        eta = self._eta(X)
        return eta[:, 0] if len(self.classes_) == 2 else eta

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the logarithm of `predict_proba(X)`."""
        eta = self._eta(X)
        return log_softmax(np.hstack([0 * eta, eta]) if len(self.classes_) == 2 else eta, axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class, samples × classes, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row of X."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict(X)` against y."""
        require_rows_alike(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _targets(self, y: Any, reset: bool) -> tuple[np.ndarray, Any, str]:
        require_rows_alike(None, y=y)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        if reset:
            self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}. A logistic fit needs two or more.")
        signals = 1.0 * (y[:, None] == self.classes_)
        return (signals[:, 1:], "all", "logistic") if len(self.classes_) == 2 else (signals, "all", "multinomial")


class BlockSparseLogisticRegression(Logistic):
    """The logistic group lasso, or the multinomial one if there are more than two classes.

    With features x_i (the rows of X), labels y_i and sample weights s_i, it minimises

    −Σ_i s_i log P(y_i | x_i) + λ (Σ_b w_b‖C_b‖_p + Σ_j τ_j‖c_j‖₁ + ½ Σ_b ρ_b‖C_b‖²),

    where C is `coef_.T`. The loss is a sum over samples, not a mean. All classes use the same blocks.

    The arguments are those of `BlockSparseRegressor`, without `loss` and `target_groups`. The attributes are also the
    same, except for these.

    Attributes:
        classes_: The distinct labels of y, sorted.
        coef_: Classes × features. With two classes it has one row, for the log-odds of `classes_[1]`.
        intercept_: One for each row of `coef_`. With more than two classes they sum to 0.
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
        standardize: str | None = None,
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
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit X, samples × features, to one label per sample. A weight of 2 counts a sample twice. Returns self."""
        return self._fit_at_lam(X, y, sample_weight, None)


class BlockSparseLogisticRegressionCV(Logistic, CrossValidated):
    """`BlockSparseLogisticRegression`, with λ chosen by the mean deviance in cross-validation.

    `BlockSparseRegressorCV` describes the search, its arguments (`lams`, `eps`, `cv`, `rule`) and its attributes. Here
    the test errors are in `deviance_path_` only, and the default folds are stratified. The default grid also stops once
    the training labels are almost perfectly separated.
    """

    def __init__(
        self,
        *,
        blocks: ArrayLike = 1,
        lams: int | ArrayLike = 50,
        eps: float | None = None,
        cv: Any = None,
        rule: str = "min",
        weights: ArrayLike | None = None,
        l1: ArrayLike = 0.0,
        ridge: ArrayLike = 0.0,
        nonnegative: bool = False,
        reconstructed: bool = False,
        p: float = 2,
        standardize: str | None = None,
        fit_intercept: bool = True,
        tol: float = TOL,
        n_jobs: int | None = -1,
    ) -> None:
        self.blocks = blocks
        self.lams = lams
        self.eps = eps
        self.cv = cv
        self.rule = rule
        self.weights = weights
        self.l1 = l1
        self.ridge = ridge
        self.nonnegative = nonnegative
        self.reconstructed = reconstructed
        self.p = p
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Choose λ by cross-validation, and fit all of X, samples × features, at that λ. Returns self.

        `groups` has one label per sample, for a splitter such as `GroupKFold`. It does not affect the penalty.
        """
        return self._fit_by_search(X, y, sample_weight, None, groups)
