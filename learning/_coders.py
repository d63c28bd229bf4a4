"""Transformers from samples to their codes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bgsc._arguments import _inputs
from bgsc._arguments._frames import labels_of
from bgsc._arguments._labels import require_one_order
from bgsc.learning._classifier import BlockSparseClassifier  # noqa: F401  Released pickles look for it here.
from bgsc.learning._codes import codes
from bgsc.learning._data import checked_samples, numbers, require_features_alike, require_rows_alike
from bgsc.learning._solve import TOL


class Coder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose atoms are the rows of `components_`."""

    # A splitter's `groups` are not routed here unless they are asked for.
    __metadata_request__transform: ClassVar = {"groups": False}

    components_: np.ndarray

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, *, groups: ArrayLike | None = None, **fit_params: Any
    ) -> np.ndarray:
        """Call `fit`, and return `transform(X, groups=groups)`. `groups` is not passed to `fit`."""
        return self.fit(X, y, **fit_params).transform(X, groups=groups)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Reconstruct samples from the codes X, samples × atoms. Returns `X @ components_`, samples × features."""
        check_is_fitted(self)
        return numbers("X", X) @ self.components_


class BlockSparseCoder(Coder):
    """Sparse coding over a fixed dictionary D, whose rows are atoms. The code c of a sample x, a row of X, minimises

    ½‖x − cD − μ‖² + λ (Σ_b w_b‖c_b‖_p + Σ_j τ_j|c_j| + ½ Σ_b ρ_b‖c_b‖²).

    For a group of samples, c has one row per sample and the norms are entrywise, so the samples use the same blocks.
    A NaN or masked entry of X is treated as missing: the fit ignores it, and `inverse_transform` fills it in.

    Args:
        dictionary: D, atoms × features, as in `sklearn.decomposition.SparseCoder`.
        blocks: A block size that divides the number of atoms, or one label per atom.
        lam: λ > 0, as in `Problem`. It is not scaled by the size of a group. At p = 2, a group of s samples needs about
            √s times the λ of one sample.
        reconstructed: Whether to penalise each block's fit c_bD_b in place of c_b. It cannot be combined with `l1`,
            `ridge` or `nonnegative`.
        p: The norm within a block: 2, or 1.
        weights: w, one per block, as a dict by label or in the order of the sorted labels. A weight of 0 removes the
            block's norm from the penalty, and inf forces the block to zero.
        l1: τ ≥ 0, one number or one per atom.
        ridge: ρ ≥ 0, one number or one per block.
        nonnegative: Whether to require c ≥ 0.
        fit_intercept: Whether to fit an unpenalised constant μ to each sample, so that adding a constant to a sample
            does not change its code. μ is not part of the code, so `inverse_transform` does not restore it.
        tol: The relative duality gap at which the solver stops.
        n_jobs: How many joblib workers share the groups of samples. −1 means the number set by
            `joblib.parallel_config`, or else one per core.
    """

    # for pickles that are older than these parameters
    weights: ArrayLike | Mapping | None = None
    l1: ArrayLike = 0.0
    ridge: ArrayLike = 0.0
    nonnegative = False
    fit_intercept = False

    def __init__(
        self,
        dictionary: ArrayLike,
        *,
        blocks: ArrayLike = 1,
        lam: float = 0.1,
        reconstructed: bool = False,
        p: float = 2,
        weights: ArrayLike | Mapping | None = None,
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
        return numbers("dictionary", self.dictionary)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Check the parameters and record the features of X. Nothing is learned, and `transform` works without it."""
        self._codes(np.zeros_like(self._samples(X, reset=True)[:1]), None)
        return self

    def transform(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> np.ndarray:
        """Return the codes, samples × atoms, of X, samples × features.

        `groups` says which samples are coded jointly and share their blocks: one label per sample, a group size, or
        "all". By default each sample is coded alone.
        """
        require_rows_alike(X, groups=groups)
        return self._codes(self._samples(X, reset=False), groups)

    def _samples(self, X: ArrayLike, reset: bool) -> np.ndarray:
        require_features_alike(X, dictionary=self.dictionary)
        by_atom = {name: labels_of(getattr(self, name), n_axes=1)[0] for name in ("blocks", "l1")}
        require_one_order("atoms", {"dictionary": labels_of(self.dictionary)[0], **by_atom})
        return checked_samples(self, X, reset=reset, ensure_all_finite="allow-nan")

    def _codes(self, X: np.ndarray, groups: ArrayLike | None) -> np.ndarray:
        options = self.get_params(deep=False)
        del options["dictionary"]
        options["intercept"] = _inputs.flag("fit_intercept", options.pop("fit_intercept"))
        return codes(self.components_, X, groups, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = True
        return tags
