import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, ElasticNetCV, MultiTaskElasticNet, MultiTaskElasticNetCV
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

from bgsc import InputError, Problem, fast
from bgsc.learning import BlockSparseRegressor, BlockSparseRegressorCV
from bgsc.verification import certify

ALPHA = 0.1
L1_RATIO = 0.7
OURS = {"ridge": 1 / L1_RATIO - 1, "tol": 1e-12}
THEIRS = {"l1_ratio": L1_RATIO, "tol": 1e-14, "max_iter": 10**5}
DISTANCE = 1e-5  # between coefficients: with a ridge the gap is second order, so it gives only about √(gap·objective)


@pytest.fixture
def data(rng):
    """Features that are half zeros and not centred, three targets with an offset, and weights of which one is 0."""
    X = rng.normal(1, size=(40, 12)) * (rng.random((40, 12)) < 0.5)
    Y = X[:, :4] @ rng.normal(size=(4, 3)) + rng.normal(5, size=(40, 3))
    return X, Y, np.append(0, rng.uniform(0.5, 4, 39))


def assert_same_model(ours, theirs):
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=DISTANCE, strict=True)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=DISTANCE, strict=True)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@parametrize_with_checks([BlockSparseRegressor(), BlockSparseRegressorCV(lams=3, eps=0.01, cv=2, n_jobs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("given_as", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("positive", [False, True])
def test_it_is_scikit_learns_elastic_net(data, positive, weighted, fit_intercept, given_as):
    X, Y, weights = data
    weights = weights if weighted else None
    theirs = ElasticNet(ALPHA, positive=positive, fit_intercept=fit_intercept, **THEIRS).fit(X, Y[:, 0], weights)
    lam = ALPHA * L1_RATIO * (weights.sum() if weighted else len(X))
    ours = BlockSparseRegressor(lam=lam, **OURS, nonnegative=positive, fit_intercept=fit_intercept)
    assert_same_model(ours.fit(given_as(X), Y[:, 0], weights), theirs)
    assert ours.score(given_as(X), Y[:, 0]) == pytest.approx(theirs.score(X, Y[:, 0]), rel=DISTANCE)


@pytest.mark.parametrize(("estimator", "target_groups"), [(MultiTaskElasticNet, "all"), (ElasticNet, 1)])
@pytest.mark.parametrize("weighted", [False, True])
def test_several_targets_jointly_or_alone(data, estimator, target_groups, weighted):
    X, Y, weights = data
    counts = np.ceil(weights).astype(int) if weighted else np.ones(len(X), dtype=int)
    theirs = estimator(ALPHA, **THEIRS)
    if has_fit_parameter(theirs, "sample_weight"):
        theirs.fit(X, Y, sample_weight=counts)
    else:
        theirs.fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0))
    ours = BlockSparseRegressor(lam=ALPHA * L1_RATIO * counts.sum(), **OURS, target_groups=target_groups)
    assert_same_model(ours.fit(X, Y, counts), theirs)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=10 * DISTANCE, strict=True)
    np.testing.assert_array_equal(ours.active_blocks_, theirs.coef_.any(axis=0))


@pytest.mark.parametrize("p", [1, 2])
def test_a_fit_is_certified_against_its_problem(data, p):
    X, Y, weights = data
    terms = {"blocks": list("cabcabddeeff"), "lam": 9, "weights": [1, 2, 0, 1, np.inf, 1], "p": p}
    terms |= {"l1": np.linspace(0.1, 1, 12), "ridge": 0.2, "nonnegative": True}
    model = BlockSparseRegressor(target_groups=[0, 1, 0], **terms).fit(X, Y, weights)
    assert certify(Problem(X, Y, groups=[0, 1, 0], intercept=True, fit_weights=weights, **terms), model.coef_.T)
    np.testing.assert_allclose(weights @ (Y - model.predict(X)), 0, atol=1e-9)


def test_the_reconstructed_penalty_ignores_the_units_of_the_features(data):
    X, Y, _ = data
    units = np.geomspace(0.01, 100, 12)
    model = BlockSparseRegressor(blocks=3, lam=3, reconstructed=True)
    np.testing.assert_allclose(model.fit(X, Y).coef_, model.fit(X * units, Y).coef_ * units, atol=1e-6)
    assert model.active_blocks_.any()


def test_cross_validation_is_scikit_learns(data):
    """Theirs holds λ per unit of weight fixed, which is our share of λ in each fold. The folds differ in size."""
    X, Y, weights = data
    labels = np.arange(40) % 7
    ours = BlockSparseRegressorCV(lams=8, eps=0.01, **OURS, cv=GroupKFold(3)).fit(X, Y[:, 0], weights, labels)
    alphas = ours.lams_ / (L1_RATIO * weights.sum())
    theirs = ElasticNetCV(alphas=alphas, cv=list(GroupKFold(3).split(X, groups=labels)), **THEIRS)
    theirs.fit(X, Y[:, 0], sample_weight=weights)
    np.testing.assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=DISTANCE)
    assert ours.lams_[0] > ours.lam_ == ours.lams_[alphas == theirs.alpha_] > ours.lams_[-1]
    assert_same_model(ours, theirs)


def test_cross_validation_of_several_targets_on_a_given_grid(data):
    X, Y, _ = data
    alphas = np.array([0.1, 1, 0.01])
    ours = BlockSparseRegressorCV(lams=alphas * L1_RATIO * len(X), **OURS, cv=3).fit(sparse.csr_array(X), Y)
    theirs = MultiTaskElasticNetCV(alphas=alphas, cv=3, **THEIRS).fit(X, Y)
    np.testing.assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=DISTANCE)
    assert_same_model(ours, theirs)


def test_the_grid_starts_where_every_block_is_zero(data):
    X, Y, weights = data
    lams = BlockSparseRegressorCV(blocks=3, l1=0.5, lams=3, eps=0.25, cv=2).fit(X, Y, weights).lams_
    np.testing.assert_allclose(lams / lams[0], [1, 0.5, 0.25])
    fits = [BlockSparseRegressor(blocks=3, l1=0.5, lam=lams[0] * part).fit(X, Y, weights) for part in (1.001, 0.999)]
    assert [fit.active_blocks_.sum() for fit in fits] == [0, 1]
    constant = BlockSparseRegressorCV(lams=2, cv=2).fit(X, np.full(40, 3.0))
    assert (constant.coef_.any(), constant.intercept_) == (False, pytest.approx(3))


@pytest.mark.parametrize("model", [BlockSparseRegressor(), BlockSparseRegressorCV(lams=2, cv=2)])
def test_data_frames(data, model):
    X, Y, weights = data
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    model.fit(frame, pd.DataFrame(Y), pd.Series(weights))
    assert (model.feature_names_in_.tolist(), model.coef_.shape) == (list(frame), (3, 12))
    check_dataframe_column_names_consistency(type(model).__name__, model.set_params(n_jobs=1))


def test_sparse_input_stays_sparse(rng):
    X = sparse.random_array((4000, 4000), density=1e-3, rng=rng, format="csr")
    y = X[:, :4] @ np.full(4, 9) + rng.normal(3, 0.01, 4000)
    model = BlockSparseRegressorCV(blocks=4, lams=2, eps=0.3, cv=2, n_jobs=1)
    model.fit(X, y)  # Compiling takes memory too.
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 10
    assert model.active_blocks_[0]


def test_a_warm_start_begins_at_the_last_fit(data, monkeypatch):
    X, Y, _ = data
    starts = []
    solve = fast.solve
    monkeypatch.setattr(fast, "solve", lambda problem, init, **rest: starts.append(init) or solve(problem, **rest))
    model = BlockSparseRegressor(warm_start=True)
    first = model.fit(X, Y).coef_
    model.fit(X, Y).fit(X[:, :5], Y).set_params(warm_start=False).fit(X[:, :5], Y)
    assert [start is None for start in starts] == [True, False, True, True]
    np.testing.assert_array_equal(starts[1], first.T)


def test_a_missed_tol_is_a_warning_and_the_path_goes_on(data):
    X, Y, _ = data
    model = BlockSparseRegressorCV(blocks=3, lams=3, cv=2)
    errors = model.fit(X, Y).mse_path_
    with pytest.warns(ConvergenceWarning) as caught:
        model.set_params(tol=1e-300).fit(X, Y)
    assert "A fold" in str(caught[0].message)
    np.testing.assert_allclose(model.mse_path_, errors, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "weights", "message"),
    [
        (BlockSparseRegressor(blocks=5), None, "does not divide the 12 features"),
        (BlockSparseRegressor(lam=None), None, "lam must be one real number"),
        (BlockSparseRegressor(target_groups=[0, 1]), None, "target_groups .* 3 targets"),
        (BlockSparseRegressor(fit_intercept="no"), None, "fit_intercept must be True or False"),
        (BlockSparseRegressor(), -np.ones(40), "sample_weight must not be negative"),
        (BlockSparseRegressorCV(lams=[1, 0]), None, "lams must be"),
        (BlockSparseRegressorCV(lams=0.5), None, "lams must be"),
        (BlockSparseRegressorCV(eps=2), None, "eps is"),
        (BlockSparseRegressorCV(cv=[]), None, "no folds"),
        (BlockSparseRegressorCV(cv=4), np.arange(40) >= 30, "Fold 3 has no training sample"),
        (BlockSparseRegressorCV(weights=np.zeros(12), ridge=1), None, "only penalty is a ridge"),
    ],
)
def test_bad_input_is_named(data, model, weights, message):
    with pytest.raises(InputError, match=message):
        model.fit(*data[:2], weights)
