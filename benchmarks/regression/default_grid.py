"""Cross-validation's default grid, beside one that ends at 1e-3·λ_max and one that ends at 1e-12·λ_max.

python benchmarks/regression/default_grid.py
"""

import timeit
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

from bgsc.learning import BlockSparseRegressorCV

ENOUGH = 1.01  # times the deep grid's least error
TERMS = {
    "plain": {},
    "p = 1": {"p": 1},
    "l1": {"l1": 0.5},
    "ridge": {"ridge": 1},
    "nonnegative": {"nonnegative": True},
    "reconstructed": {"reconstructed": True},
    "no intercept": {"fit_intercept": False},
    "sample weights": {},
}


def regressions() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """scikit-learn's two regressions, and its classification sets with their labels as numbers."""
    yield "diabetes", *datasets.load_diabetes(return_X_y=True, scaled=False)
    for name in ("linnerud", "iris", "wine", "breast_cancer", "digits"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)


def least_error_and_seconds(
    X: np.ndarray, y: np.ndarray, term: str, repeats: int, **grid: float
) -> tuple[float, float]:
    weights = np.random.default_rng(0).uniform(0.2, 2, len(X)) if term == "sample weights" else None
    folds = KFold(5, shuffle=True, random_state=0)
    model = BlockSparseRegressorCV(blocks=np.arange(X.shape[1]) // 2, cv=folds, **TERMS[term], **grid)
    seconds = min(timeit.repeat(lambda: model.fit(X, y, weights), number=1, repeat=repeats))
    return np.average(model.mse_path_, axis=1, weights=model.fold_weights_).min(), seconds


if __name__ == "__main__":
    errors, short_errors, slowdowns = [], [], []
    for (name, raw, y), is_scaled, term in product(regressions(), (False, True), TERMS):
        X = scale(raw) if is_scaled else raw
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            best, _ = least_error_and_seconds(X, y, term, 1, lams=197, eps=1e-12)  # at the default's spacing
        short, short_seconds = least_error_and_seconds(X, y, term, 3, eps=1e-3)
        error, seconds = least_error_and_seconds(X, y, term, 3)
        errors.append(error / best)
        short_errors.append(short / best)
        slowdowns += [seconds / short_seconds] * bool(short <= ENOUGH * best)
        print(f"{name}, {'scaled' if is_scaled else 'raw'}, {term}: error {error / best:.4f}×", end=", ")
        print(f"the short grid's {short / best:.4f}×; {seconds:.3f} s, {seconds / short_seconds:.2f}×", flush=True)
    print(f"Of {len(errors)}, the worst error is {max(errors):.4f}×, and the short grid's {max(short_errors):.4f}×.")
    print(f"The short grid is enough in {len(slowdowns)}.", end=" ")
    print(f"There the default takes {np.median(slowdowns):.2f} times as long, and at most {max(slowdowns):.2f}.")
