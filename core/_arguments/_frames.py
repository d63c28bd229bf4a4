"""Convert lists, data frames and masked arrays to NumPy. `Problem` and every estimator read their data here."""

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from bgsc._errors import InputError


def as_numpy(name: str, value: Any) -> np.ndarray:
    """`np.asarray`, but numbers of mixed types get their common type, and a missing or masked one is NaN."""
    if hasattr(value, "iloc"):  # Narwhals knows neither pandas' complex and sparse columns, nor repeated names.
        return _from_pandas(name, value.infer_objects())
    if (frame := _other_frame(value)) is not None:
        return _from_other_frame(name, frame)
    has_masks = isinstance(value, list | tuple) and any(hasattr(row, "mask") for row in value)
    try:
        array = np.ma.asarray(value) if has_masks else np.asanyarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: its rows differ in length.") from error
    if hasattr(array, "mask") and array.dtype.kind in "biufcO":
        array = np.where(array.mask, np.nan, np.asarray(array)) if np.any(array.mask) else array
    if array.dtype == object and all(isinstance(entry, Number | np.bool_ | None) for entry in array.flat):
        return np.reshape([np.nan if entry is None else entry for entry in array.flat], array.shape)
    return np.asarray(array)


def as_sparse(value: Any) -> sparse.csc_array:
    """A copy that means what `toarray` gives: repeated entries add up in their own type, so that True stays 1."""
    matrix = sparse.csc_array(value, copy=True)
    matrix.sum_duplicates()
    return matrix


def labels_of(value: Any, n_axes: int = 2) -> list[list | None]:
    """The labels along each axis of a frame or a series. Where one axis is expected, it may be a single row."""
    axes: list[list | None] = []
    if hasattr(value, "iloc"):
        axes = [(axis.get_level_values(0) if axis.nlevels == 1 else axis).tolist() for axis in value.axes]
    elif hasattr(frame := _other_frame(value), "columns"):
        axes = [None, frame.columns]
    is_one_row = n_axes == 1 and len(axes) == 2 and len(value) == 1 < len(axes[1] or ())
    return [*axes[is_one_row:], None, None][:n_axes]


def categories_of(value: Any) -> list | None:
    """The categories of categorical labels, in their declared order, or None for other labels."""
    series = None if hasattr(value, "iloc") else _other_frame(value)
    categories = getattr(getattr(value if series is None else series, "dtype", None), "categories", None)
    return None if categories is None else list(categories)


def _other_frame(value: Any) -> Any:
    """A frame or a series of Polars, Arrow or any other library that Narwhals knows, or else None."""
    if isinstance(value, np.ndarray | np.generic | list | tuple | Number | str | None):
        return None
    import narwhals.stable.v2 as nw  # slow to import

    frame = nw.from_native(value, allow_series=True, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def _from_other_frame(name: str, frame: Any) -> np.ndarray:
    import narwhals.stable.v2 as nw

    is_series = isinstance(frame, nw.Series)
    dtypes = {frame.name: frame.dtype} if is_series else frame.schema
    for column, dtype in dtypes.items():
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise _not_numbers(name, None if is_series else column, dtype)
    is_single = {dtype.base_type() for dtype in dtypes.values()} - {nw.Boolean} == {nw.Float32}
    common = nw.Float32 if is_single else nw.Float64
    return (frame.cast(common) if is_series else frame.select(nw.all().cast(common))).to_numpy()


def _from_pandas(name: str, value: Any) -> np.ndarray:
    numpy_dtypes = set()
    for column, dtype in value.dtypes.items() if value.ndim == 2 else [(None, value.dtype)]:
        if dtype.name == "category":
            dtype = dtype.categories.dtype
        if dtype.kind not in "biufc":
            raise _not_numbers(name, column, dtype.name)
        numpy_dtypes.add(np.dtype(getattr(dtype, "numpy_dtype", dtype.type)))
    common = np.result_type(bool, *numpy_dtypes)
    return value.to_numpy(dtype=common if common.kind in "fc" else np.float64, na_value=np.nan)


def _not_numbers(name: str, column: Any, dtype: Any) -> InputError:
    what = "It holds" if column is None else f"Its column {column!r} holds"
    return InputError(
        f"{name} must hold real numbers. {what} {dtype} values: drop them, or code them as pandas.get_dummies does."
    )
