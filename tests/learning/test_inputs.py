"""Every estimator takes its data through the door that `Problem` uses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

from bgsc import InputError
from bgsc.learning import (
    BlockSparseClassifier,
    BlockSparseCoder,
    BlockSparseRegressor,
    BlockSparseRegressorCV,
    ICSDictionaryLearning,
)

X = np.array([[1.0, 0], [0, 1], [1, 0.1], [0.1, 1]])
Y = np.array([0, 1, 0, 1])
REGRESSORS = [BlockSparseRegressor(lam=0.1), BlockSparseRegressorCV(lams=[0.1], cv=2)]
SUPERVISED = [*REGRESSORS, BlockSparseClassifier()]
LEARNER = ICSDictionaryLearning(n_blocks=2, block_size=1, max_iter=1, random_state=0)


def result(model, samples):
    return model.predict(samples) if hasattr(model, "predict") else model.transform(samples)


@pytest.mark.parametrize(
    "samples",
    [
        np.ma.masked_equal([[2, -999]], -999),
        [np.ma.masked_equal([2, -999], -999)],
        [[2, None]],
        pd.DataFrame({"a": [2], "b": pd.array([None], "Int64")}),
        pl.DataFrame({"a": [2], "b": pl.Series([None], dtype=pl.Int64)}),
    ],
)
def test_the_coder_leaves_a_missing_entry_out(samples):
    assert BlockSparseCoder([[1, 1]], lam=0.01).fit_transform(samples).item() == pytest.approx(1.99)


@pytest.mark.parametrize("model", [*SUPERVISED, LEARNER], ids=type)
def test_the_others_refuse_masked_entries(model):
    fitted = clone(model).fit(X, Y)
    calls = [
        lambda: result(fitted, np.ma.masked_equal(X, 0.1)),
        lambda: clone(model).fit(np.ma.masked_equal(X, 0.1), Y),
    ]
    calls += [lambda: clone(model).fit(X, np.ma.masked_equal(Y, 0))]
    calls += [lambda: fitted.score(X, np.ma.masked_equal(Y, 0))] * hasattr(model, "score")
    for call in calls:
        with pytest.raises(InputError, match="masked"):
            call()
    np.testing.assert_array_equal(result(fitted, np.ma.array(X, mask=False)), result(fitted, X))


def test_atoms_and_codes_may_not_be_masked():
    holed = np.ma.masked_equal(X[:2], 0)
    with pytest.raises(InputError, match="dictionary has masked"):
        BlockSparseCoder(holed).transform(X)
    with pytest.raises(InputError, match="dict_init has masked"):
        clone(LEARNER).set_params(dict_init=holed).fit(X)
    with pytest.raises(InputError, match="X has masked"):
        BlockSparseCoder(np.eye(2)).inverse_transform(holed)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_features_in_another_order_than_the_atoms_have(frame):
    atoms, swapped = frame({"a": [1, 0], "b": [0, 1]}), frame({"b": [5], "a": [2]})
    with pytest.raises(InputError, match="X and dictionary label their features alike"):
        BlockSparseCoder(atoms, lam=1).transform(swapped)
    with pytest.raises(InputError, match="X and dict_init label their features alike"):
        clone(LEARNER).set_params(dict_init=atoms).fit(swapped)
    np.testing.assert_allclose(BlockSparseCoder(atoms, lam=1).fit_transform(swapped[["a", "b"]]), [[1, 4]])


@pytest.mark.parametrize("model", [*SUPERVISED, LEARNER], ids=type)
def test_samples_in_another_order(model):
    with pytest.raises(InputError, match="X and y label their samples alike"):
        clone(model).fit(pd.DataFrame(X), pd.Series(Y).sort_values())


@pytest.mark.parametrize("model", [*SUPERVISED, LEARNER], ids=type)
def test_a_frame_of_any_kind_keeps_its_names(model):
    frame = pl.DataFrame(X, ["a", "b"])
    fitted = clone(model).fit(frame, pl.Series(Y))
    np.testing.assert_allclose(result(fitted, frame), result(clone(model).fit(X, Y), X))
    with pytest.raises(ValueError, match="feature names should match"):
        result(fitted, frame[["b", "a"]])
