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
        """Return `X @ coef_.T + intercept_ + offset`, or its exponential for the Poisson loss. It is 1-D if y was."""
        eta = self._eta(X, offset)
        return np.exp(eta) if self.loss == "poisson" else eta

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """Return R² of the predictions, or for the Poisson loss the fraction of the deviance that they explain."""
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
    """Linear or Poisson regression with the group lasso, the sparse-group lasso or the group elastic net.

    With features x_i (the rows of X), targets y_i and sample weights s_i, it minimises

    ½ Σ_i s_i‖y_i − x_iC − μ‖² + λ (Σ_b w_b‖C_b‖_p + Σ_j τ_j‖c_j‖₁ + ½ Σ_b ρ_b‖C_b‖²),

    where C is `coef_.T`, C_b holds its rows for block b, and c_j is its row for feature j. A block is a set of features
    that are selected together. X may be sparse. X is scikit-learn's feature matrix: a `Problem` calls it D, and uses
    the name X for the response y.

    Args:
        blocks: A block size that divides the number of features, or one label per feature. 1 gives the lasso.
        lam: λ > 0. The loss is a sum, not a mean, so λ is scikit-learn's `alpha` times the total sample weight.
        weights: w, one per block, as a dict by label or in the order of the sorted labels. "sqrt" gives each block the
            square root of its size, or of its rank with standardize="blocks". A weight of 0 removes the block's norm
            from the penalty, and inf forces it to zero.
        l1: τ ≥ 0, one number or one per feature.
        ridge: ρ ≥ 0, one number or one per block.
        nonnegative: Whether to require C ≥ 0.
        reconstructed: Whether to penalise each block's fit X_bC_b in place of C_b. X_b is not centred for this, unless
            `standardize` centres it. It cannot be combined with `l1`, `ridge` or `nonnegative`.
        p: The norm within a block: 2, or 1.
        loss: "squares", or "poisson" for counts. Half the Poisson deviance then replaces the first term.
        standardize: None to use the features as they are, "features" to scale each to variance 1, or "blocks" to also
            make the features of each block uncorrelated. `coef_` is always in the original units.
        target_groups: If y has several columns, which of them use the same blocks: "all", a group size, or one label
            per target. With 1, each target selects its own blocks. All targets have the same λ.
        fit_intercept: Whether to fit an unpenalised constant μ for each target.
        warm_start: Whether to start from the last fit, if that had the same numbers of features and targets.
        tol: The relative duality gap at which the solver stops. If the gap stays larger, `fit` keeps its best answer
            and gives a `ConvergenceWarning`.
        n_jobs: How many joblib workers share the groups of targets. −1 means one per core.

    Attributes:
        coef_: One entry per feature, or targets × features if y is 2-D.
        intercept_: A number, or one per target if y is 2-D. It is 0.0 without `fit_intercept`.
        block_labels_: The distinct labels of the blocks, sorted.
        active_blocks_: For each of `block_labels_`, whether the block is non-zero for any target.
        active_labels_: The labels of the non-zero blocks.
        solution_: The `Solution` of `problem(X, y)`. With `standardize`, it is in the standardised units.
        gap_: The relative duality gap of the fit.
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
        """Fit the model, and return self.

        Args:
            X: The features, samples × features.
            y: The response: one entry per sample, or samples × targets.
            sample_weight: One weight per sample. They are not normalised, so a weight of 2 counts a sample twice.
            offset: A known term that is added to the linear predictor, such as the log of the exposure for counts.
        """
        return self._fit_at_lam(X, y, sample_weight, offset)


class BlockSparseRegressorCV(Regressor, CrossValidated):
    """`BlockSparseRegressor`, with λ chosen by the mean squared error, or the Poisson deviance, in cross-validation.

    Every λ here is on the scale of the full data set. The loss is a sum over samples, so a fold that trains on a
    fraction f of the sample weight is solved at fλ. With `reconstructed=True` the penalty shrinks with the fold too,
    and the fold is solved at f^(1−1/p)·λ. One λ is chosen for all targets, so put them on similar scales.

    The final model is fitted to all samples at `lam_`. The other arguments and attributes are those of
    `BlockSparseRegressor`, without `lam` and `warm_start`.

    Args:
        lams: A list of values of λ, or how many to space geometrically from λ_max down to `eps`·λ_max. λ_max is the
            smallest λ at which every penalised block is zero.
        eps: The smallest λ of that grid divided by λ_max, between 0 and 1. By default the first `lams` values go down
            to 1e-3·λ_max. The grid then continues at the same spacing while a smaller λ may reduce the test error, as
            far as 1e-12·λ_max.
        cv: A number of folds, a splitter, or pairs of training and test indices. By default there are 5 folds.
        rule: "min" to choose `lam_min_`, or "1se" to choose `lam_1se_`.
        n_jobs: How many joblib workers share the folds. −1 means the number set by `joblib.parallel_config`, or else
            one per core.

    Attributes:
        lam_: The chosen λ.
        lam_min_: The λ with the least mean test error, with the folds weighted by `fold_weights_`. Ties go to the
            largest λ.
        lam_1se_: The largest λ whose mean test error is within one standard error of the least.
        lams_: The values of λ that were tried, in decreasing order.
        coef_path_: `coef_path_[k]` is the `coef_` of a fit to all samples at `lams_[k]`.
        deviance_path_: The test errors, λ × folds. Each is a weighted mean over the test samples and the targets.
        mse_path_: The same array, under scikit-learn's name.
        fold_weights_: The total weight of each fold's test samples. A fold in which it is 0 is left out.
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
        """Choose λ by cross-validation, and fit all of X, samples × features, at that λ. Returns self.

        `groups` has one label per sample, for a splitter such as `GroupKFold`. It does not affect the penalty.
        The other arguments are as in `BlockSparseRegressor.fit`.
        """
        self.mse_path_ = self._fit_by_search(X, y, sample_weight, offset, groups).deviance_path_
        return self
