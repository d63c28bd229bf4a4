"""Linear regression in which the features are atoms, and the targets are signals."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from bgsc import InputError, Problem, fast
from bgsc._arguments import _inputs, _terms
from bgsc._arguments._labels import require_frames_alike
from bgsc._arguments._partition import partition
from bgsc.learning._cross_validation import Search, weighted_folds
from bgsc.learning._data import checked_samples, numbers, require_rows_alike, require_target
from bgsc.learning._solve import TOL, solve, warn_if_missed

SPARSE_FORMATS = ("csc", "csr")
OWN_NAMES = {"D": "X", "X": "y", "fit_weights": "sample_weight", "rows": "samples", "atoms": "features"}
PENALTY = ("weights", "l1", "ridge", "nonnegative", "reconstructed", "p")  # passed to `Problem` as they are


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """What the two regressors share: the problem that they state, and the linear model that they keep."""

    blocks: ArrayLike
    lam: float
    target_groups: ArrayLike
    fit_intercept: bool
    tol: float
    n_jobs: int | None

    penalty = "l1"  # By this `SelectFromModel` knows to keep every feature in use, and not only the larger half.

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`X @ coef_.T + intercept_`, with a column for each target if y had them."""
        check_is_fitted(self)
        return checked_samples(self, X, reset=False, accept_sparse=SPARSE_FORMATS) @ self.coef_.T + self.intercept_

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of the predictions."""
        require_rows_alike(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def problem(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Problem:
        """What the last `fit` solved, if these were its data. `coef_.T` is the answer, to certify or to prove."""
        check_is_fitted(self)
        return self._problem(X, y, sample_weight, self.lam_ if hasattr(self, "lam_") else self.lam, reset=False)

    def _problem(self, X: Any, y: Any, sample_weight: Any, lam: float, reset: bool = True) -> Problem:
        labelled = {"D": X, "X": y, "blocks": self.blocks, "l1": self.l1, "fit_weights": sample_weight}
        require_frames_alike(labelled, OWN_NAMES)
        require_target(self, y)
        X = checked_samples(self, X, reset=reset, accept_sparse=SPARSE_FORMATS)
        y = numbers("y", y, ensure_2d=False, estimator=self)
        check_consistent_length(X, y)
        n_samples, n_features = X.shape
        partition("blocks", self.blocks, n_features, "feature")  # so that an error speaks of features
        return Problem(
            X,
            y,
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
        reconstructed: Whether to penalise X_bC_b, uncentred, in place of C_b. It takes no l1, ridge or sign.
        p: The norm within a block: 2, or 1.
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
    weight is solved at fλ, which keeps the balance between fit and penalty. The reconstructed penalty shrinks with the
    fold too, and then it is f^(1−1/p)·λ. One λ is chosen for all the targets, so give them like units.

    The other arguments and attributes are those of `BlockSparseRegressor`. The last fit is to all samples, at `lam_`.

    Args:
        lams: The values of λ, or how many to space geometrically from λ_max down to `eps`·λ_max.
        eps: Where that grid ends, between 0 and 1. By default those values span three decades, and the grid goes on at
            the same spacing for as long as a smaller λ may do better, as far as 1e-12·λ_max.
        cv: A number of folds, a splitter, or pairs of training and test indices. By default there are 5 folds.
        n_jobs: How many joblib workers share the folds; −1 is `joblib.parallel_config`'s, or one per core.

    Attributes:
        lam_: The λ whose errors have the least mean over the folds, by their weights. Of equals, it is the largest.
        lams_: The values of λ, in decreasing order.
        mse_path_: The test error, λ × folds: a mean over the targets, and a weighted mean over the samples.
        fold_weights_: The weight of each fold's test samples. A fold that has none is left out.
    """

    __metadata_request__fit: ClassVar = {"groups": False}  # They are routed here if the splitter asks for them.

    def __init__(
        self,
        *,
        blocks: ArrayLike = 1,
        lams: int | ArrayLike = 50,
        eps: float | None = None,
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
        require_rows_alike(X, groups=groups)
        folds = weighted_folds(check_cv(self.cv).split(problem._D, problem.X, groups), problem.fit_weights)
        search = Search(problem, folds, self.tol, self.n_jobs)
        if not isinstance(self.lams, int | np.integer):
            search.add(_given_lams(self.lams))
        elif self.eps is None:
            search.descend(_largest_lam(problem), _inputs.count("lams", self.lams))
        else:
            search.add(_largest_lam(problem) * np.geomspace(1, _eps(self.eps), _inputs.count("lams", self.lams)))
        warn_if_missed("A fold", max(fold.worst_gap for fold in search.progress), self.tol)
        self.lams_ = search.lams
        self.mse_path_ = np.column_stack([fold.test_errors for fold in search.progress])
        self.fold_weights_ = search.fold_weights
        self.lam_ = float(search.lams[search.mean("test_errors").argmin()])
        return self._fit(problem.replace(lam=self.lam_))

    def get_metadata_routing(self) -> MetadataRouter:
        """As in `LassoCV`, `fit` takes what its splitter asks for."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=MethodMapping().add(caller="fit", callee="split"))


def _given_lams(value: Any) -> np.ndarray:
    if np.ndim(value) != 1:
        raise InputError(f"lams must be a whole number or a list of values, not {value!r}.")
    return np.sort([_inputs.amount("lams", lam) for lam in _inputs.real_array("lams", value)])[::-1]


def _eps(value: Any) -> float:
    eps = _inputs.number("eps", value)
    if not 0 < eps < 1:
        raise InputError(f"eps is the least λ as a part of the largest, so it must lie between 0 and 1, not {eps:g}.")
    return eps


def _largest_lam(problem: Problem) -> float:
    largest = fast.lam_max(problem)
    if largest == np.inf:
        raise InputError("No λ makes a block zero if its only penalty is a ridge. Give lams as a list of values.")
    return largest or 1  # If it is 0, any λ will do.


def _sample_weights(value: Any, n_samples: int) -> np.ndarray:
    weights = _terms.one_or_each("sample_weight", value, n_samples, "sample")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def _target_groups(value: Any, n_targets: int) -> np.ndarray:
    is_joint = isinstance(value, str) and value == "all"
    return partition("target_groups", n_targets if is_joint else value, n_targets, "target")
