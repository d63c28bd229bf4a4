"""Classes, counts, standardisation and the one-standard-error rule."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import scale

from bgsc import InputError, Problem, fast
from bgsc.learning import (
    BlockSparseLogisticRegression,
    BlockSparseLogisticRegressionCV,
    BlockSparseRegressor,
    BlockSparseRegressorCV,
)
from bgsc.verification import certify


@pytest.fixture
def data(rng):
    X = rng.normal(3, size=(80, 6)) * [1, 10, 100, 1, 1, 0.1]
    return X, scale(X)[:, :2].sum(axis=1) + rng.normal(size=80)


@pytest.mark.parametrize("rows", [slice(50, None), slice(None)], ids=["two classes", "three"])
def test_the_folds_are_stratified_standardised_alone_and_scored_by_deviance(rows):
    X, y = (each[rows] for each in load_iris(return_X_y=True))
    labels = np.array(["c", "a", "b"])[y]
    model = BlockSparseLogisticRegressionCV(blocks=2, lams=[10, 1], cv=2, standardize="features").fit(X, labels)
    train, test = next(StratifiedKFold(2).split(X, labels))
    alone = BlockSparseLogisticRegression(blocks=2, lam=0.5, standardize="features").fit(X[train], labels[train])
    assert model.deviance_path_[1, 0] == pytest.approx(2 * log_loss(labels[test], alone.predict_proba(X[test])))
    assert model.score(X, labels) > 0.9
    assert certify(model.problem(X, labels), model.solution_)
    np.testing.assert_allclose(model.coef_path_[1], model.coef_)


def test_counts_with_an_exposure(data, rng):
    X, eta = data
    exposure = np.log(rng.uniform(1, 100, 80))
    y = rng.poisson(np.exp(eta / 3 + exposure))
    model = BlockSparseRegressorCV(lams=[20], cv=2, loss="poisson").fit(X, y, offset=exposure)
    assert certify(model.problem(X, y, offset=exposure), model.coef_)
    assert model.predict(X, offset=exposure).sum() == pytest.approx(y.sum())
    alone = BlockSparseRegressor(lam=10, loss="poisson").fit(X[40:], y[40:], offset=exposure[40:])
    assert model.mse_path_[0, 0] == pytest.approx(mean_poisson_deviance(y[:40], alone.predict(X[:40], exposure[:40])))
    assert model.score(X, y, offset=exposure) > 0.5 > model.score(X, y)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_standardised_features(data, store):
    X, y = data
    model = BlockSparseRegressor(blocks=2, lam=20, standardize="features").fit(store(X), y)
    plain = BlockSparseRegressor(blocks=2, lam=20).fit(scale(X), y)
    np.testing.assert_allclose(model.coef_ * X.std(axis=0), plain.coef_, atol=1e-8)
    np.testing.assert_allclose(model.predict(X), plain.predict(scale(X)), atol=1e-8)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_standardised_blocks_are_the_reconstructed_penalty_on_centred_features(data, store):
    X, y = data
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.full(80, 0.1)])  # One is dependent, and one constant.
    options = {"blocks": [0, 0, 1, 2, 1, 2, 0, 3], "weights": "sqrt"}
    model = BlockSparseRegressor(lam=10, standardize="blocks", **options).fit(store(X), y)
    centred = (X - X.mean(axis=0))[:, :7]
    same = Problem(centred, y, blocks=options["blocks"][:7], lam=10 / np.sqrt(80), reconstructed=True)
    same = same.replace(weights=np.sqrt([2, 2, 2]))  # the ranks
    np.testing.assert_allclose(model.predict(X) - y.mean(), centred @ fast.solve(same).coef, atol=1e-6)
    assert model.coef_[-1] == 0


@pytest.mark.parametrize("kind", ["features", "blocks"])
def test_standardising_counts_a_weight_as_repeats(data, rng, kind):
    X, y = data
    repeats = rng.integers(3, size=80)
    model = BlockSparseLogisticRegression(blocks=3, lam=2, standardize=kind)
    repeated = clone(model).fit(X.repeat(repeats, axis=0), y.repeat(repeats) > 0)
    np.testing.assert_allclose(model.fit(X, y > 0, repeats).coef_, repeated.coef_, atol=1e-7)


def test_the_one_standard_error_rule(data):
    X, y = data
    model = BlockSparseRegressorCV(lams=20, eps=0.01, cv=KFold(4), rule="1se", standardize="features").fit(X, y)
    means, best = model.mse_path_.mean(axis=1), model.mse_path_.mean(axis=1).argmin()
    limit = means[best] + model.mse_path_[best].std(ddof=1) / 2
    assert model.lam_ == model.lam_1se_ == model.lams_[means <= limit].max() > model.lam_min_ == model.lams_[best]
    np.testing.assert_allclose(
        model.coef_, BlockSparseRegressor(lam=model.lam_, standardize="features").fit(X, y).coef_
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BlockSparseRegressor(standardize=True), "standardize must be"),
        (BlockSparseRegressor(standardize="blocks", nonnegative=True), "cannot keep their signs"),
        (BlockSparseRegressor(loss="logistic"), "use a classifier"),
        (BlockSparseRegressorCV(rule="best"), "rule must be"),
        (BlockSparseLogisticRegressionCV(cv=KFold(2)), "fold 0 cannot be fitted.*class is absent"),
    ],
)
def test_bad_input(data, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(data[0], np.arange(80) // 40)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_a_factor_may_keep_all_its_dummies(rng, storage):
    """grpreg's weights are the roots of the ranks, so its fit does not depend on how a factor is coded."""
    dummies, other = np.eye(3)[rng.integers(3, size=80)], rng.normal(size=(80, 1))
    y = dummies @ [0, 1, 2] + other[:, 0] + rng.normal(size=80)
    fits = []
    for first in (0, 1):
        features = storage(np.hstack([dummies[:, first:], other]))
        model = BlockSparseRegressor(blocks=[0] * (3 - first) + [1], lam=10, weights="sqrt", standardize="blocks")
        fits.append(model.fit(features, y).predict(features))
        np.testing.assert_allclose(model.problem(features, y).weights, np.sqrt([2, 1]))
    np.testing.assert_allclose(*fits, atol=1e-6)
