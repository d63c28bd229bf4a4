"""Classification by the block that leaves the smallest residual."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, check_is_fitted, column_or_1d

from bgsc import InputError, Problem
from bgsc._arguments import _inputs
from bgsc.learning._codes import codes, groups_by_size, warn_if_lam_is_tiny
from bgsc.learning._data import checked_samples, require_rows_alike, require_target
from bgsc.learning._solve import TOL

CHUNK = 4096  # samples that are coded at once, unless one group has more


class BlockSparseClassifier(ClassifierMixin, BaseEstimator):
    """Classify by sparse representation: choose the class whose training samples best reconstruct the test sample.

    The training samples are the rows of a dictionary D, with one block for each class. A group X of s test samples, as
    rows, is coded by minimising

    ½‖X − CD − E‖² + λ (s^(1−1/p) Σ_b ‖C_b‖_p + τ‖E‖₁),

    and gets the class b with the smallest residual ‖X − C_bD_b − E‖. By default s = 1 and E = 0. The factor s^(1−1/p)
    gives s copies of a sample the same code as the sample alone, so one λ suits groups of every size.

    Args:
        lam: λ > 0. The default suits samples of unit norm. `fit` warns if λ is tiny for the scale of the data.
        reconstructed: Whether to penalise each block's fit C_bD_b in place of C_b. At p = 2, it cannot be combined with
            both `groups` and `error_weight`.
        p: The norm within a block: 2, or 1 for ℓ1 coding.
        error_weight: τ > 0. It adds the sparse error E, for samples that are occluded or grossly wrong in some
            features. Each sample has its own row of E, which absorbs the part of a residual entry beyond λτ.
        normalize: Whether to scale every sample to unit norm first, so that the scale of the data does not matter.
        tol: The relative duality gap at which the solver stops.
        n_jobs: How many joblib workers share the groups of samples. −1 means the number set by
            `joblib.parallel_config`, or else one per core.

    Attributes:
        classes_: The distinct labels of y, sorted.
        components_: The dictionary D: the training samples, as rows.
        blocks_: For each row of `components_`, the index of its class in `classes_`.
    """

    # A splitter's `groups` are not routed here unless they are asked for.
    __metadata_request__predict: ClassVar = {"groups": False}
    __metadata_request__decision_function: ClassVar = {"groups": False}
    __metadata_request__score: ClassVar = {"groups": False}

    # for pickles that are older than these parameters
    error_weight: float | None = None
    normalize = False

    def __init__(
        self,
        *,
        lam: float = 0.02,
        reconstructed: bool = False,
        p: float = 2,
        error_weight: float | None = None,
        normalize: bool = False,
        tol: float = TOL,
        n_jobs: int | None = -1,
    ) -> None:
        self.lam = lam
        self.reconstructed = reconstructed
        self.p = p
        self.error_weight = error_weight
        self.normalize = normalize
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store X, samples × features, as the dictionary, with a block for each class of y. Returns self."""
        require_target(self, y)
        require_rows_alike(X, y=y)
        samples = checked_samples(self, X, reset=True, copy=True)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_consistent_length(samples, y)
        check_classification_targets(y)
        self.components_ = self._scaled(samples)
        self.classes_, self.blocks_ = np.unique(y, return_inverse=True)
        self._codes(np.ones((1, 1)), self.blocks_[:1] * 0, np.zeros((1, 1)), 1)  # checks the parameters
        D = self.components_.T
        problem = Problem(D, D, blocks=self.blocks_, groups=1, lam=self.lam, reconstructed=self.reconstructed)
        warn_if_lam_is_tiny(problem, stacklevel=3)
        return self

    def decision_function(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> np.ndarray:
        """Return minus each class's residual norm, samples × classes.

        With two classes, return one number per sample, which is positive if `classes_[1]` has the smaller residual.
        `groups` is as in `predict`. Every sample of a group gets the residuals of the whole group.
        """
        residuals = self._residuals(X, groups)
        return residuals[:, 0] - residuals[:, 1] if len(self.classes_) == 2 else -residuals

    def predict(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> np.ndarray:
        """Return the class of each row of X.

        `groups` says which samples are coded jointly and get the same class: one label per sample, a group size, or
        "all". By default each sample is classified alone.
        """
        nearest = self._residuals(X, groups).argmin(axis=1)
        return self.classes_[nearest]

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> float:
        """Return the accuracy of `predict(X, groups=groups)` against y."""
        require_rows_alike(X, y=y, sample_weight=sample_weight)
        return accuracy_score(y, self.predict(X, groups=groups), sample_weight=sample_weight)

    def _scaled(self, samples: np.ndarray) -> np.ndarray:
        return preprocessing.normalize(samples) if _inputs.flag("normalize", self.normalize) else samples

    def _residuals(self, X: ArrayLike, groups: ArrayLike | None) -> np.ndarray:
        """The residual norm of each sample's group under each class, samples × classes."""
        check_is_fitted(self)
        require_rows_alike(X, groups=groups)
        samples = self._scaled(checked_samples(self, X, reset=False, dtype=np.float64))
        residuals = np.empty((len(samples), len(self.classes_)))
        uncoded = 0
        for members in groups_by_size(groups, len(samples)):
            size = members.shape[1]
            step = max(CHUNK // size, 1)
            for chunk in np.split(members, range(step, len(members), step)):
                signals = samples[chunk.ravel()]
                C, E = self._codes(self.components_, self.blocks_, signals, size)
                squares = self._squared_residuals(signals - E, C).reshape(*chunk.shape, -1)
                residuals[chunk] = np.sqrt(squares.sum(axis=1, keepdims=True))
                is_uncoded = signals.reshape(len(chunk), -1).any(axis=1) & ~C.reshape(len(chunk), -1).any(axis=1)
                uncoded += size * int(is_uncoded.sum())
        if uncoded:
            remedy = "Lower lam." if self.error_weight is None else "Lower lam, or raise error_weight."
            warnings.warn(f"{uncoded} samples have all-zero codes, so every class ties. {remedy}", stacklevel=3)
        return residuals

    def _squared_residuals(self, signals: np.ndarray, C: np.ndarray) -> np.ndarray:
        """The squared residual of each signal under each class, signals × classes."""
        classes = (self.blocks_ == block for block in range(len(self.classes_)))
        return np.transpose([np.sum((signals - C[:, own] @ self.components_[own]) ** 2, axis=1) for own in classes])

    def _codes(
        self, atoms: np.ndarray, blocks: np.ndarray, signals: np.ndarray, size: int
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """C and E, for consecutive groups of one size."""
        options = {name: getattr(self, name) for name in ("lam", "reconstructed", "p", "tol", "n_jobs")}
        weights = np.full(blocks.max() + 1, size ** (1 - 1 / _inputs.exponent(self.p)))
        if self.error_weight is None:
            return codes(atoms, signals, size, blocks=blocks, weights=weights, **options), 0.0
        n_atoms, n_features = atoms.shape
        error_weight, error_l1 = self._error_penalty(size)
        coef = codes(
            sparse.vstack([sparse.csr_array(atoms), sparse.identity(n_features, dtype=atoms.dtype)]),
            signals,
            size,
            blocks=np.append(blocks, len(weights) + np.arange(n_features)),
            weights=np.append(weights, np.full(n_features, error_weight)),
            l1=np.repeat([0, error_l1], [n_atoms, n_features]),
            **options,
        )
        return coef[:, :n_atoms], coef[:, n_atoms:]

    def _error_penalty(self, size: int) -> tuple[float, float]:
        """τ‖E‖₁ as the weight and the ℓ1 term of each feature's block."""
        tau = _inputs.amount("error_weight", self.error_weight)
        if size == 1 or self.p == 1:  # The block's norm is entrywise already, and the plain problem is the quicker.
            return tau, 0
        if self.reconstructed:
            raise InputError(
                "With error_weight, groups need reconstructed=False: their errors are penalised by an ℓ1 term, which "
                "the fast solver cannot combine with the reconstructed penalty."
            )
        return 0, tau  # The block's norm would draw a group's errors to the same features.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs in the plane, where every class spans it all
        return tags
