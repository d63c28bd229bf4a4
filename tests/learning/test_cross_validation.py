"""The folds' λ and weights, the default grid, and scikit-learn's habits."""

import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_diabetes, load_wine
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_validate

from bgsc.learning import BlockSparseRegressor, BlockSparseRegressorCV


@pytest.fixture
def data(rng):
    X = rng.normal(size=(100, 2))
    return X, X @ [1, 3] + 0.05 * rng.normal(size=100)


def least_error(model):
    return np.average(model.mse_path_, axis=1, weights=model.fold_weights_).min()


@pytest.mark.parametrize(("p", "error"), [(2, 0.25), (1, 1)])
def test_a_fold_keeps_the_balance_of_the_reconstructed_penalty(p, error):
    """Each half is like the whole, so it has the whole's coefficient: 2 − λ‖x‖_p/‖x‖²."""
    x = np.array([[1], [-1], [1], [-1]])
    model = BlockSparseRegressorCV(lams=[1], cv=2, reconstructed=True, p=p).fit(x, 2 * x[:, 0])
    np.testing.assert_allclose(model.mse_path_, error, rtol=1e-6)
    assert (2 - model.coef_.item()) ** 2 == pytest.approx(error)


@pytest.mark.parametrize(("units", "scale", "terms"), [(1, 1e4, {"ridge": 1}), ([1e4, 1], 1, {}), ([1e8, 1], 1, {})])
def test_the_default_grid_goes_far_enough(data, units, scale, terms):
    X, y = data[0] * units, scale * data[1]
    assert BlockSparseRegressorCV(**terms).fit(X, y).score(X, y) > 0.999
    assert BlockSparseRegressorCV(**terms, eps=1e-3).fit(X, y).score(X, y) < 0.5


def test_it_goes_past_a_turn_that_noise_in_large_units_makes(rng):
    X = rng.normal(size=(60, 21))
    y = X[:, 0] + 0.01 * rng.normal(size=60)
    X[:, 1:] *= 1e5
    model = BlockSparseRegressorCV(lams=16).fit(X, y)
    errors = model.mse_path_.mean(axis=1)
    assert errors[15] > 1.2 * errors[:16].min()
    assert model.score(X, y) > 0.999


@pytest.mark.parametrize("load", [load_diabetes, load_wine])
def test_it_finds_what_a_far_longer_grid_does(load):
    X, y = load(return_X_y=True)
    folds = KFold(3, shuffle=True, random_state=0)
    deep = BlockSparseRegressorCV(lams=37, eps=1e-12, cv=folds, tol=1e-6).fit(X, y)
    model = BlockSparseRegressorCV(lams=10, cv=folds, tol=1e-6).fit(X, y)
    np.testing.assert_allclose(model.lams_, deep.lams_[: len(model.lams_)])
    assert least_error(model) < 1.01 * least_error(deep)
    assert len(model.lams_) < 25


@pytest.mark.parametrize("n_features", [5, 200])
def test_it_stops_where_three_decades_are_enough(rng, n_features):
    X = rng.normal(size=(60, n_features))
    assert len(BlockSparseRegressorCV(lams=10).fit(X, X[:, :3].sum(axis=1) + rng.normal(size=60)).lams_) == 10


def test_targets_of_different_sizes(data):
    X, _ = data
    model = BlockSparseRegressorCV(target_groups=1).fit(X[:, :1], X[:, :1] * [1000, 3])
    np.testing.assert_allclose(model.coef_.ravel(), [1000, 3], rtol=1e-6)


def test_a_fold_counts_by_its_weight(data):
    X, y = data
    spoilt, weights = np.r_[y[:80], -30 * y[80:]], np.r_[np.ones(80), np.full(20, 1e-9)]
    lams = np.geomspace(300, 0.03, 9)
    without = BlockSparseRegressorCV(lams=lams, cv=4).fit(X[:80], y[:80])
    assert BlockSparseRegressorCV(lams=lams).fit(X, spoilt, weights).lam_ == without.lam_ < 1


def test_a_fold_of_no_weight_is_left_out(data):
    X, y = data
    model = BlockSparseRegressorCV(lams=[1, 0.1], cv=LeaveOneOut())
    without = model.fit(X[1:8], y[1:8]).mse_path_
    np.testing.assert_allclose(model.fit(X[:8], y[:8], np.arange(8) > 0).mse_path_, without, rtol=1e-5)


@pytest.mark.parametrize("spell", [tuple, list, lambda rows: np.isin(np.arange(100), rows)])
def test_folds_as_tuples_lists_or_masks(data, spell):
    folds = [tuple(map(spell, split)) for split in KFold(3).split(data[0])]
    given, plain = (BlockSparseRegressorCV(lams=[1], cv=cv).fit(*data) for cv in (folds, 3))
    np.testing.assert_array_equal(given.mse_path_, plain.mse_path_)


@pytest.mark.parametrize("inner", [GroupKFold(2), KFold(2)])
def test_groups_reach_the_splitters_that_ask_for_them(data, inner):
    X, y = data
    groups = np.arange(100) % 6
    model = BlockSparseRegressorCV(lams=[1], cv=inner)
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(model, X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True)
    train, _ = next(GroupKFold(2).split(X, groups=groups))
    alone = model.fit(X[train], y[train], groups=groups[train] if isinstance(inner, GroupKFold) else None)
    np.testing.assert_array_equal(found["estimator"][0].mse_path_, alone.mse_path_)


@pytest.mark.parametrize("model", [BlockSparseRegressor(lam=5), BlockSparseRegressorCV(lams=[5])])
def test_select_from_model_keeps_every_feature_in_use(rng, model):
    X = rng.normal(size=(100, 4))
    assert SelectFromModel(model).fit(X, X @ [10, 1, 0.5, 0]).get_support().tolist() == [True, True, True, False]
