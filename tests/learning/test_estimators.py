import joblib
import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import SparseCoder
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks

from bgsc import InputError, Problem, fast
from bgsc.learning import (
    BlockSparseClassifier,
    BlockSparseCoder,
    BlockSparseLogisticRegression,
    BlockSparseLogisticRegressionCV,
    ICSDictionaryLearning,
)
from bgsc.learning._icsdl import Learner


@parametrize_with_checks(
    [
        BlockSparseClassifier(),
        ICSDictionaryLearning(n_blocks=3, block_size=2, max_iter=5),
        BlockSparseLogisticRegression(),
        BlockSparseLogisticRegressionCV(lams=3, cv=3),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
def test_the_coder_passes_every_check_that_sparse_coder_does(rng):
    """The checks use several numbers of features, and a fixed dictionary has one. So each is tried in turn."""

    def passed(coder):
        runs = (check_estimator(coder(rng.normal(size=(4, n))), on_fail=None) for n in (1, 2, 3, 4, 5, 10))
        return {result["check_name"] for run in runs for result in run if result["status"] == "passed"}

    ours, theirs = passed(lambda atoms: BlockSparseCoder(atoms, blocks=2)), passed(SparseCoder)
    assert len(theirs) > 30
    assert theirs - ours <= {"check_estimators_nan_inf"}  # It is not run, as a NaN is a missing entry.


def test_blocks_of_one_are_scikit_learns_lasso(rng):
    atoms, X = rng.normal(size=(5, 9)), rng.normal(size=(4, 9))
    theirs = SparseCoder(atoms, transform_algorithm="lasso_lars", transform_alpha=0.5).transform(X)
    np.testing.assert_allclose(BlockSparseCoder(atoms, lam=0.5).transform(X), theirs, atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_sample_is_coded_by_the_entries_that_it_has(rng, fit_intercept):
    atoms, X = rng.normal(size=(5, 9)), rng.normal(2, size=(4, 9))
    X[0, 1] = X[1, 4:7] = np.nan
    X[2] = np.nan_to_num(X[0])  # A zero is not a missing entry.
    terms = {"weights": np.full(5, 0.25), "l1": 0.5, "ridge": 0.25, "nonnegative": True}
    coder = BlockSparseCoder(atoms, lam=0.5, fit_intercept=fit_intercept, tol=1e-12, **terms)
    for x, code in zip(X, coder.fit_transform(X), strict=True):
        seen = ~np.isnan(x)
        theirs = ElasticNet(0.5 / seen.sum(), l1_ratio=0.75, positive=True, fit_intercept=fit_intercept, tol=1e-14)
        np.testing.assert_allclose(code, theirs.fit(atoms.T[seen], x[seen]).coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("X", "message"), [([[1, 2], [np.nan, np.nan]], "Sample 1 of X has no entry left"), ([[1, np.inf]], "infinity")]
)
def test_samples_that_cannot_be_coded(X, message):
    with pytest.raises(ValueError, match=message):
        BlockSparseCoder(np.eye(2)).transform(X)


def test_dictionary_learning_drops_no_term(small):
    with pytest.raises(InputError, match="ICS-DL does not take ridge"):
        Learner(small.replace(ridge=1), beta=1, gamma=None, n_jobs=1)


def test_pipelines_and_grid_search():
    X, y = (array[:400] for array in load_digits(return_X_y=True))
    learner = ICSDictionaryLearning(max_iter=3, group_size=10, random_state=0)
    for steps, grid in [
        ([BlockSparseClassifier()], {"blocksparseclassifier__lam": [0.02, 0.2]}),
        ([learner, LinearSVC()], {"icsdictionarylearning__beta": [0, 10]}),
    ]:
        search = GridSearchCV(make_pipeline(Normalizer(), *steps), grid, cv=2, refit=False, error_score="raise")
        assert search.fit(X, y).best_score_ > 0.85


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("cab", [[-np.sqrt(10), -np.sqrt(25), -np.sqrt(17)]]), ("baa", [np.sqrt(10) - np.sqrt(17)])],
    ids=["three classes", "two classes"],
)
def test_the_decision_function(labels, expected):
    """Over orthonormal atoms at λ = 1, the code of (3, 4, 0) is (2, 3, 0). Columns follow the sorted labels."""
    classifier = BlockSparseClassifier(lam=1).fit(np.eye(3), list(labels))
    np.testing.assert_allclose(classifier.decision_function([[3, 4, 0]]), expected)
    assert classifier.predict([[3, 4, 0]]).tolist() == ["a"]


def test_inverse_transform(rng):
    coder = BlockSparseCoder([[1.0, 0, 0], [0, 0.6, 0.8]], lam=1)
    np.testing.assert_allclose(coder.inverse_transform([[2, 5]]), [[2, 3, 4]])
    np.testing.assert_allclose(coder.inverse_transform(coder.transform([[3, 3, 4]])), [[2, 2.4, 3.2]])

    X = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 5))
    learner = ICSDictionaryLearning(n_blocks=1, block_size=2, transform_lam=1e-4, max_iter=2, random_state=0)
    with pytest.raises(NotFittedError):
        learner.inverse_transform([[1, 2]])
    np.testing.assert_allclose(learner.fit(X).inverse_transform(learner.transform(X)), X, atol=1e-3)


def test_a_lam_that_codes_nothing_is_reported():
    with pytest.warns(UserWarning, match="Lower lam"):
        BlockSparseClassifier(lam=9).fit(np.eye(2), ["a", "b"]).predict(np.eye(2))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_two_dask_workers_give_the_local_result(rng):
    distributed = pytest.importorskip("distributed")
    problem = Problem(rng.normal(size=(20, 60)), rng.normal(size=(20, 1600)), blocks=5, groups=2, lam=4)
    local = fast.solve(problem)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = fast.solve(problem)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    # Under Numba 0.60, a kernel from the cache and one that was just compiled differ in their last bits.
    assert remote.objective == pytest.approx(local.objective, rel=1e-8)
    np.testing.assert_allclose(remote.coef, local.coef, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_default_tol_has_a_margin_on_samples_far_from_the_origin(seed):
    """The data of `check_fit_idempotent`, with other last bits. Beside it λ is tiny, so residuals are poor duals."""
    source = np.random.RandomState(0)
    X, y = source.normal(loc=100, size=(100, 2)), source.randint(2, size=100)
    train, test = next(ShuffleSplit(test_size=0.2, random_state=source).split(X))
    X += np.spacing(X) * np.random.default_rng(seed).integers(-2, 3, X.shape)
    classifier = BlockSparseClassifier().fit(X[train], y[train])
    predicted = classifier.predict(X[test])
    # A miss of tol is a warning, which is an error here.
    assert (classifier.set_params(tol=classifier.tol / 100).predict(X[test]) == predicted).all()


def test_the_order_of_the_samples_changes_no_bit(rng):
    X, order = rng.uniform(size=(20, 3)), rng.permutation(20)
    coder = BlockSparseCoder(X, blocks=5, lam=0.02)
    assert (coder.transform(X[order]) == coder.transform(X)[order]).all()
