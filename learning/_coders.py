"""Estimators that code each sample alone over a fixed dictionary."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from bgsc import InputError, Problem, _inputs
from bgsc.fast._threads import unless_configured
from bgsc.learning._solve import FLOATS, TOL, solve, warn_if_missed

CHUNK = 4096  # samples that the classifier codes at once


def codes(
    atoms: np.ndarray, samples: np.ndarray, *, lam: Any, tol: float, n_jobs: int | None, **penalty: Any
) -> np.ndarray:
    """One row of coefficients per sample. A NaN in a sample is a missing entry."""
    if samples.shape[1] != atoms.shape[1]:
        raise InputError(f"X has {samples.shape[1]} features, but the dictionary has {atoms.shape[1]}. Atoms are rows.")
    is_nan = np.isnan(samples)
    if (is_empty := is_nan.all(axis=1)).any():
        raise InputError(f"Sample {is_empty.argmax()} of X has no entry left: all of them are NaN.")
    # A code's last digits depend on its place in a batch, so the samples are solved in an order of their own.
    comparable = np.where(is_nan, np.inf, samples)
    _, first, places = np.unique(comparable, axis=0, return_index=True, return_inverse=True)
    observed = ~is_nan[first].T if is_nan.any() else None
    lam = _inputs.amount("lam", lam)
    problem = Problem(atoms.T, samples[first].T, groups=1, lam=lam, fit_weights=observed, **penalty)
    solution = solve(problem, tol=tol, n_jobs=unless_configured(n_jobs))
    warn_if_missed("A sample's code", solution.gap, tol)
    return solution.coef.T[places.ravel()]


class Coder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose atoms are the rows of `components_`."""

    components_: np.ndarray

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The samples that these codes stand for."""
        check_is_fitted(self)
        return check_array(X) @ self.components_


class BlockSparseCoder(Coder):
    """Code each sample x over a given dictionary, by minimising

    ½‖x − cD − μ‖² + λ (Σ_b w_b‖c_b‖_p + Σ_j τ_j|c_j| + ½ Σ_b ρ_b‖c_b‖²).

    A NaN in a sample is a missing entry. It is left out of the fit, and `inverse_transform` fills it in.

    Args:
        dictionary: Atoms × features, as in `sklearn.decomposition.SparseCoder`.
        blocks: A size that divides the number of atoms, or one label per atom.
        lam: λ > 0. It is not divided by anything.
        reconstructed: Whether to penalise c_bD_b in place of c_b. Of the further terms it takes only the intercept, and
            no missing entry.
        p: The norm within a block: 2, or 1.
        weights: w, one per block, by label or in the labels' sorted order. 0 drops its norm, and inf excludes it.
        l1: τ ≥ 0, one number or one per atom.
        ridge: ρ ≥ 0, one number or one per block.
        nonnegative: Whether c ≥ 0.
        fit_intercept: Whether each sample has an unpenalised constant μ, so that its code ignores an offset. The code
            does not hold μ, so `inverse_transform` leaves it out.
        tol: The relative duality gap to reach.
        n_jobs: How many joblib workers share the samples; −1 is `joblib.parallel_config`'s, or one per core.
    """

    def __init__(
        self,
        dictionary: ArrayLike,
        *,
        blocks: ArrayLike = 1,
        lam: float = 0.1,
        reconstructed: bool = False,
        p: float = 2,
        weights: ArrayLike | None = None,
        l1: ArrayLike = 0.0,
        ridge: ArrayLike = 0.0,
        nonnegative: bool = False,
        fit_intercept: bool = False,
        tol: float = TOL,
        n_jobs: int | None = -1,
    ) -> None:
        self.dictionary = dictionary
        self.blocks = blocks
        self.lam = lam
        self.reconstructed = reconstructed
        self.p = p
        self.weights = weights
        self.l1 = l1
        self.ridge = ridge
        self.nonnegative = nonnegative
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_jobs = n_jobs

    @property
    def components_(self) -> np.ndarray:  # type: ignore[override]
        return check_array(self.dictionary, dtype=FLOATS, input_name="dictionary")

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Only check the parameters, and note the features of X. `transform` works without it."""
        self._codes(np.zeros_like(validate_data(self, X, ensure_all_finite="allow-nan")[:1]))
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The codes, samples × atoms."""
        return self._codes(validate_data(self, X, reset=False, ensure_all_finite="allow-nan"))

    def _codes(self, X: np.ndarray) -> np.ndarray:
        options = self.get_params(deep=False)
        del options["dictionary"]
        options["intercept"] = _inputs.flag("fit_intercept", options.pop("fit_intercept"))
        return codes(self.components_, X, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = True
        return tags


class BlockSparseClassifier(ClassifierMixin, BaseEstimator):
    """The training samples of each class are a block. The class whose block leaves the smallest residual wins.

    Samples are used as they come, and the default λ suits those of unit norm: put a `Normalizer` before it.

    Args:
        lam: λ > 0.
        reconstructed: Whether to use R-BGSC in place of BGSC.
        p: The norm within a block. 1 gives ℓ1 coding.
        tol: The relative duality gap to reach.
        n_jobs: How many joblib workers share the samples; −1 is `joblib.parallel_config`'s, or one per core.

    Attributes:
        classes_: The sorted labels.
        components_: The training samples, as atoms.
        blocks_: The place in `classes_` of each atom's class.
    """

    def __init__(
        self,
        *,
        lam: float = 0.02,
        reconstructed: bool = False,
        p: float = 2,
        tol: float = TOL,
        n_jobs: int | None = -1,
    ) -> None:
        self.lam = lam
        self.reconstructed = reconstructed
        self.p = p
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the samples."""
        self.components_, y = validate_data(self, X, y, dtype=FLOATS, copy=True)
        check_classification_targets(y)
        self.classes_, self.blocks_ = np.unique(y, return_inverse=True)
        codes(self.components_[:1], 0 * self.components_[:1], blocks=1, **self.get_params())  # checks the parameters
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Minus each class's residual, samples × classes. With two classes, the second's lead over the first."""
        residuals = self._residuals(X)
        return residuals[:, 0] - residuals[:, 1] if len(self.classes_) == 2 else -residuals

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each sample."""
        nearest = self._residuals(X).argmin(axis=1)
        return self.classes_[nearest]

    def _residuals(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        samples = validate_data(self, X, reset=False)
        classes = [self.blocks_ == block for block in range(len(self.classes_))]
        rows = []
        uncoded = 0
        for part in np.split(samples, range(CHUNK, len(samples), CHUNK)):
            C = codes(self.components_, part, blocks=self.blocks_, **self.get_params())
            rows.append([np.linalg.norm(part - C[:, own] @ self.components_[own], axis=1) for own in classes])
            uncoded += int(np.count_nonzero(part.any(axis=1) & ~C.any(axis=1)))
        if uncoded:
            warnings.warn(f"{uncoded} samples have all-zero codes, so every class ties. Lower lam.", stacklevel=3)
        return np.hstack(rows).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs in the plane, where every class spans it all
        return tags
