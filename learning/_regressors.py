"""Linear regression in which the features are atoms, and the targets are signals."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import d2_tweedie_score, r2_score

from bgsc import InputError
from bgsc._arguments._partition import partition
from bgsc.learning._data import numbers, require_rows_alike
from bgsc.learning._linear_models import CrossValidated, LinearModel
from bgsc.learning._solve import TOL


class Regressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """What the two regressors share."""

    target_groups: ArrayLike

    loss = "squares"  # for pickles that are older than this parameter

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None) -> np.ndarray:
        """`X @ coef_.T + intercept_ + offset`, or for Poisson its exponential. It has the columns that y had."""
        eta = self._eta(X, offset)
        return np.exp(eta) if self.loss == "poisson" else eta

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """R² of the predictions. For Poisson it is the part of the deviance that they explain."""
        require_rows_alike(X, y=y, sample_weight=sample_weight)
        means = self.predict(X, offset)
        if self.loss != "poisson":
            return r2_score(y, means, sample_weight=sample_weight)
        pairs = zip(*(np.reshape(each, (len(means), -1)).T for each in (y, means)), strict=True)
        return float(np.mean([d2_tweedie_score(*pair, sample_weight=sample_weight, power=1) for pair in pairs]))

    def _targets(self, y: Any, reset: bool) -> tuple[np.ndarray, Any, str]:
        if self.loss not in ("squares", "poisson"):
            raise InputError(f"loss must be 'squares' or 'poisson', not {self.loss!r}. For labels, use a classifier.")
        y = numbers("y", y, ensure_2d=False, estimator=self)
        count = y.shape[1] if y.ndim == 2 else 1
        is_joint = isinstance(self.target_groups, str) and self.target_groups == "all"
        return y, partition("target_groups", count if is_joint else self.target_groups, count, "target"), self.loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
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
            "sqrt" gives each block the square root of its size.
        l1: τ ≥ 0, one number or one per feature.
        ridge: ρ ≥ 0, one number or one per block.
        nonnegative: Whether C ≥ 0.
        reconstructed: Whether to penalise X_bC_b, uncentred, in place of C_b. It takes no l1, ridge or sign.
        p: The norm within a block: 2, or 1.
        loss: "squares", or "poisson" for counts, with half their deviance in place of the first term.
        standardize: None, "features" to give each a variance of 1 in the fit, or "blocks" to make the features of each
            block uncorrelated too. `coef_` is in the user's units either way.
        target_groups: Which targets share their blocks: "all", a size, or one label per target. With 1,
            each target has blocks of its own. All have the same λ.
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
        solution_: The `Solution` of `problem(X, y)`.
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
        loss: str = "squares",
        standardize: str | None = None,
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
        self.loss = loss
        self.standardize = standardize
        self.target_groups = target_groups
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Self:
        """Fit samples × features to one target, or to samples × targets. A weight of 2 counts a sample twice.

        The `offset` is added to the linear predictor. For counts it is the logarithm of the exposure.
        """
        return self._fit_at_lam(X, y, sample_weight, offset)


class BlockSparseRegressorCV(Regressor, CrossValidated):
    """`BlockSparseRegressor`, at the λ with the least mean squared error, or Poisson deviance, in cross-validation.

    Each λ is meant for all the samples. The fit is a sum over samples, so a fold that trains on a share f of their
    weight is solved at fλ, which keeps the balance between fit and penalty. The reconstructed penalty shrinks with the
    fold too, and then it is f^(1−1/p)·λ. One λ is chosen for all the targets, so give them like units.

    The other arguments and attributes are those of `BlockSparseRegressor`. The last fit is to all samples, at `lam_`.

    Args:
        lams: The values of λ, or how many to space geometrically from λ_max down to `eps`·λ_max.
        eps: Where that grid ends, between 0 and 1. By default those values span three decades, and the grid goes on at
            the same spacing for as long as a smaller λ may do better, as far as 1e-12·λ_max.
        cv: A number of folds, a splitter, or pairs of training and test indices. By default there are 5 folds.
        rule: "min" for the λ of the least error, or "1se" for the largest λ within one standard error of that.
        n_jobs: How many joblib workers share the folds; −1 is `joblib.parallel_config`'s, or one per core.

    Attributes:
        lam_: The λ that the rule has chosen, which is `lam_min_` or `lam_1se_`.
        lam_min_: The λ whose errors have the least mean over the folds, by their weights. Of equals, it is the largest.
        lam_1se_: The largest λ whose mean is within one standard error of that.
        lams_: The values of λ, in decreasing order.
        coef_path_: The `coef_` of all the samples at each of them, along the first axis.
        deviance_path_, mse_path_: The test error, λ × folds: a weighted mean over the samples and the targets.
        fold_weights_: The weight of each fold's test samples. A fold that has none is left out.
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
        loss: str = "squares",
        standardize: str | None = None,
        target_groups: ArrayLike = "all",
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
        self.loss = loss
        self.standardize = standardize
        self.target_groups = target_groups
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose λ, and fit at it. `groups` has a label for each sample, for a splitter such as `GroupKFold`."""
        self.mse_path_ = self._fit_by_search(X, y, sample_weight, offset, groups).deviance_path_
        return self
