"""Groups of samples, the error block and the scale of the data, in the coder, the learner and the classifier."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from bgsc import InputError, Problem, fast, verification
from bgsc.learning import BlockSparseClassifier, BlockSparseCoder, ICSDictionaryLearning, _classifier, _codes

LABELS = np.array(list("bacabdcbe"))  # groups of 1, 2 and 3, none of them consecutive
CLASSES = np.repeat([0, 1, 2], 2)


@pytest.fixture
def atoms(rng):
    return rng.normal(size=(6, 8))


@pytest.fixture
def X(rng):
    """The groups a and c are equal but for their order, and share a sample with b and with d."""
    return rng.normal(size=(5, 8))[[0, 0, 1, 1, 2, 0, 0, 3, 4]]


@pytest.mark.parametrize("groups", [LABELS, 3, "all"], ids=["labels", "size", "all"])
def test_the_codes_of_groups_are_certified(atoms, X, groups):
    X[4, 2] = np.nan
    C = BlockSparseCoder(atoms, blocks=2, lam=1).fit_transform(X, groups=groups)
    problem = Problem(atoms.T, X.T, blocks=2, groups=groups, lam=1, fit_weights=~np.isnan(X.T))
    assert verification.certify(problem, C.T)


def test_the_order_of_grouped_samples_changes_no_bit(atoms, X, rng):
    coder, order = BlockSparseCoder(atoms, blocks=2), rng.permutation(len(X))
    assert (coder.transform(X[order], groups=LABELS[order]) == coder.transform(X, groups=LABELS)[order]).all()


def test_the_coder_takes_weights_by_label():
    coder = BlockSparseCoder(np.eye(3), blocks=["z", "x", "y"], lam=1, weights={"z": 2, "y": np.inf, "x": 0})
    np.testing.assert_allclose(coder.transform([[5, 5, 5]]), [[3, 5, 0]])


def test_the_learner_codes_groups(X):
    learner = ICSDictionaryLearning(n_blocks=2, block_size=2, lam=0.5, max_iter=1, dict_init=np.eye(4, 8))
    C = learner.fit_transform(X, groups=LABELS, signal_groups=3)
    assert verification.certify(Problem(learner.components_.T, X.T, blocks=2, groups=LABELS, lam=0.5), C.T)
    assert (learner.components_ == sklearn.clone(learner).fit(X, signal_groups=3).components_).all()


@pytest.mark.parametrize("error_weight", [None, 0.5])
def test_a_group_has_the_residuals_of_its_own_problem(atoms, X, error_weight, monkeypatch):
    monkeypatch.setattr(_classifier, "CHUNK", 2)
    classifier = BlockSparseClassifier(lam=0.5, error_weight=error_weight).fit(atoms, CLASSES)
    decisions = classifier.decision_function(X, groups=LABELS)
    D = np.hstack([atoms.T, np.eye(8)])
    for label in set(LABELS):
        signals = X[label == LABELS].T
        weights = [np.sqrt(signals.shape[1])] * 3 + [0 if error_weight else np.inf]
        terms = {"weights": weights, "l1": [0] * 6 + [error_weight or 0] * 8}
        problem = Problem(D, signals, blocks=[*CLASSES] + [3] * 8, groups="all", lam=0.5, **terms)
        C, E = np.split(fast.solve(problem, tol=1e-12).coef, [6])
        residuals = [np.linalg.norm(signals - E - atoms[b == CLASSES].T @ C[b == CLASSES]) for b in range(3)]
        np.testing.assert_allclose(-decisions[label == LABELS], [residuals] * signals.shape[1], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"reconstructed": True}, {"error_weight": 0.5}, {"error_weight": 3, "p": 1, "reconstructed": True}],
    ids=str,
)
def test_copies_of_a_sample_are_coded_as_it_is_alone(atoms, X, options):
    classifier = BlockSparseClassifier(lam=0.5, **options).fit(atoms, CLASSES)
    together = classifier.decision_function(X[[0, 0, 0, 0]], groups="all")
    np.testing.assert_allclose(together[:1], 2 * classifier.decision_function(X[:1]), atol=1e-6)


def test_a_group_is_given_one_class():
    classifier = BlockSparseClassifier().fit(np.eye(2), ["a", "b"])
    X, y = [[2, 1], [2, 1], [0, 3]], ["b", "b", "a"]
    assert classifier.predict(X).tolist() == ["a", "a", "b"]
    assert classifier.predict(X, groups="all").tolist() == ["b", "b", "b"]
    assert classifier.score(X, y, [1, 2, 1], groups="all") == 0.75


def test_the_error_block_sets_a_wrong_feature_aside():
    atoms, X = [[1, 1, 1, 1, 1, 1], [2, 1, 0, 0, 0, 1]], [[20, 1, 1, 1, 1, 1]]
    assert BlockSparseClassifier().fit(atoms, ["a", "b"]).predict(X) == "b"
    assert BlockSparseClassifier(error_weight=1).fit(atoms, ["a", "b"]).predict(X) == "a"
    with pytest.warns(UserWarning, match="2 samples have all-zero codes.*raise error_weight"):
        BlockSparseClassifier(error_weight=0.01).fit(atoms, ["a", "b"]).predict(2 * X, groups=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_weight": 0}, "error_weight must be finite and positive"),
        ({"normalize": "yes"}, "normalize must be True or False"),
    ],
)
def test_bad_parameters_are_refused_at_fit(atoms, options, message):
    with pytest.raises(InputError, match=message):
        BlockSparseClassifier(**options).fit(atoms, CLASSES)


def test_r_bgsc_with_an_error_block_is_bgsc_over_orthonormal_blocks(atoms, X):
    bases = np.vstack([np.linalg.qr(atoms[b == CLASSES].T)[0].T for b in range(3)])
    ours = BlockSparseClassifier(lam=0.5, error_weight=1, reconstructed=True).fit(atoms, CLASSES)
    plain = BlockSparseClassifier(lam=0.5, error_weight=1).fit(bases, CLASSES)
    np.testing.assert_allclose(ours.decision_function(X), plain.decision_function(X), atol=1e-6)
    with pytest.raises(InputError, match="groups need reconstructed=False"):
        ours.predict(X, groups=3)


def test_groups_must_cover_the_samples(atoms, X):
    with pytest.raises(InputError, match="one label for each of the 9 samples"):
        BlockSparseClassifier().fit(atoms, CLASSES).predict(X, groups=LABELS[1:])


def test_groups_are_routed_through_a_pipeline(atoms, X):
    y = np.arange(9) % 3
    coder, classifier = BlockSparseCoder(atoms, blocks=2, lam=1), BlockSparseClassifier()
    C = coder.transform(X, groups=LABELS)
    with sklearn.config_context(enable_metadata_routing=True):
        coder.set_transform_request(groups=True)
        classifier.set_predict_request(groups=True).set_decision_function_request(groups=True)
        pipeline = make_pipeline(coder, classifier.set_score_request(groups=True)).fit(X, y, groups=LABELS)
        assert (classifier.components_ == C).all()
        for method, arguments in [("predict", ()), ("decision_function", ()), ("score", (y,))]:
            routed = getattr(pipeline, method)(X, *arguments, groups=LABELS)
            np.testing.assert_array_equal(routed, getattr(classifier, method)(C, *arguments, groups=LABELS))


@pytest.mark.parametrize("routing", [False, True])
def test_a_splitters_groups_are_left_to_it(atoms, X, routing):
    y = np.arange(9) % 2
    pipeline = make_pipeline(BlockSparseCoder(atoms, blocks=2), BlockSparseClassifier())
    folds = list(GroupKFold(2).split(X, y, LABELS))
    expected = GridSearchCV(pipeline, {}, cv=folds).fit(X, y).best_score_
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, {}, cv=GroupKFold(2), error_score="raise")
        assert search.fit(X, y, groups=LABELS).best_score_ == expected


def test_normalize_is_a_normalizer(rng):
    pixels = rng.integers(256, size=(9, 8), dtype=np.uint8)
    pixels[-1] = 0
    ours = BlockSparseClassifier(normalize=True).fit(pixels[:6], CLASSES)
    theirs = make_pipeline(Normalizer(), BlockSparseClassifier()).fit(pixels[:6], CLASSES)
    np.testing.assert_allclose(ours.decision_function(pixels[6:]), theirs.decision_function(pixels[6:]))


@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.filterwarnings("error")
def test_raw_pixels_are_reported_before_they_are_solved(rng, reconstructed, monkeypatch):
    pixels, y = rng.integers(256, size=(100, 1024), dtype=np.uint8), np.arange(100) // 10
    BlockSparseClassifier(reconstructed=reconstructed, normalize=True).fit(pixels, y)  # A warning is an error here.
    with pytest.warns(UserWarning, match="lam=0.02 is tiny.*normalize=True"):
        classifier = BlockSparseClassifier(reconstructed=reconstructed).fit(pixels, y)
    monkeypatch.setattr(_codes, "solve", None)
    for method in (classifier.predict, BlockSparseCoder(pixels, reconstructed=reconstructed).transform):
        with pytest.raises(UserWarning, match="is tiny"):
            method(pixels[:2])


@pytest.mark.parametrize("terms", [{"weights": [1e8]}, {"l1": 1e8}, {"weights": [0]}, {"fit_intercept": True}], ids=str)
@pytest.mark.filterwarnings("error")
def test_the_further_terms_count_towards_the_scale(rng, terms, monkeypatch):
    monkeypatch.setattr(_codes, "QUICK_ENTRIES", 0)
    atoms, X = rng.uniform(size=(2, 8)), rng.normal(1e4, size=(1, 8))
    with pytest.warns(UserWarning, match="is tiny"):
        BlockSparseCoder(atoms, blocks=2).transform(X)
    BlockSparseCoder(atoms, blocks=2, **terms).transform(X)


def test_released_pickles_load(atoms, X):
    """They name the module `_coders`, and lack the parameters that came later."""
    later = {"error_weight", "normalize", "weights", "l1", "ridge", "nonnegative", "fit_intercept"}
    for estimator, method in [(BlockSparseClassifier(), "decision_function"), (BlockSparseCoder(atoms), "transform")]:
        expected = getattr(estimator.fit(atoms, CLASSES), method)(X)
        for name in later & vars(estimator).keys():
            delattr(estimator, name)
        released = pickle.dumps(estimator, protocol=0).replace(b"learning._classifier", b"learning._coders")
        assert (getattr(pickle.loads(released), method)(X) == expected).all()
