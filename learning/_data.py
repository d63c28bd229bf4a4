"""Convert an estimator's data as `Problem` converts its own, and then apply scikit-learn's checks."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from bgsc import InputError
from bgsc._arguments._frames import as_numpy, as_sparse, labels_of
from bgsc._arguments._labels import require_one_order

FLOATS = [np.float64, np.float32]  # Single precision is kept, as it sets the numerical rank of a block.


def numbers(name: str, value: Any, **checks: Any) -> Any:
    """Floats, after `check_array` with these options. Where they allow NaN, a masked entry becomes one."""
    if checks.get("ensure_all_finite") != "allow-nan":
        _require_unmasked(name, value)
    if sparse.issparse(value):
        array = value if getattr(value, "has_canonical_format", False) else as_sparse(value)
    elif (array := as_numpy(name, value)).dtype.kind not in "biufcO":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name} values.")
    if array.dtype == np.float16:
        array = array.astype(np.float32)
    return check_array(array, input_name=name, **{"dtype": FLOATS} | checks)


def checked_samples(estimator: Any, X: Any, *, reset: bool, **checks: Any) -> Any:
    """X as `numbers`. With `reset` the estimator notes its features, and otherwise they must be those that it noted."""
    has_names = bool(labels_of(X)[1])
    if has_names:  # Wrong names would explain any other fault, so they come first.
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    array = numbers("X", X, estimator=estimator, **checks)
    return array if has_names else validate_data(estimator, array, reset=reset, skip_check_array=True)


def require_rows_alike(X: Any, **by_sample: Any) -> None:
    """Refuse per-sample arguments that have masked entries, or X's row labels in another order."""
    for name, value in by_sample.items():
        _require_unmasked(name, value)
    require_one_order("samples", {name: labels_of(value)[0] for name, value in {"X": X, **by_sample}.items()})


def require_features_alike(X: Any, **atoms: Any) -> None:
    """Refuse a dictionary, with atoms as rows, whose columns have X's column labels in another order."""
    require_one_order("features", {name: labels_of(value)[1] for name, value in {"X": X, **atoms}.items()})


def _require_unmasked(name: str, value: Any) -> None:
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries. Fill them in, or remove them.")


def require_target(estimator: Any, y: Any) -> None:
    if y is None:  # in the words that scikit-learn's checks look for
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
