import numpy as np
import pytest
from scipy.linalg import subspace_angles

from bgsc import InputError, Problem
from bgsc.learning import ICSDictionaryLearning
from bgsc.verification import certify


def planted(rng, used, group=10, n_groups=60):
    """Six blocks of three atoms, and groups of samples that each mix some of them."""
    blocks = np.linalg.qr(rng.normal(size=(6, 20, 3)))[0]
    X = [sum(blocks[b] @ rng.normal(size=(3, group)) for b in rng.permutation(6)[:used]) for _ in range(n_groups)]
    X = np.hstack(X).T
    return blocks, X + 0.01 * rng.normal(size=X.shape)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("used", "group", "options"),
    [(1, 10, {}), (2, 10, {}), (2, 10, {"reconstructed": True}), (1, 10, {"gamma": 1}), (1, 1, {})],
)
def test_the_planted_subspaces_are_recovered(used, group, options, seed):
    blocks, X = planted(np.random.default_rng(seed), used, group, n_groups=600 // group)
    model = ICSDictionaryLearning(n_blocks=6, block_size=3, lam=0.3, random_state=seed).set_params(**options)
    learned = model.fit(X, signal_groups=group).components_.reshape(6, 3, -1)
    angles = np.array([[subspace_angles(block, atoms.T).max() for atoms in learned] for block in blocks])
    assert angles.min(axis=1).max() < np.radians(5)


@pytest.mark.parametrize(
    "options", [{}, {"gamma": 0.5}, {"beta": 0}, {"beta": 400, "block_size": 9}, {"lam": 4, "n_blocks": 30}]
)
def test_the_objective_never_rises(rng, options):
    model = ICSDictionaryLearning(lam=0.5, max_iter=25, tol=0, random_state=0).set_params(**options)
    model.fit(rng.normal(size=(60, 7)), signal_groups=3)
    objectives = np.array([step["objective"] for step in model.history_])
    assert (np.diff(objectives) <= 1e-12 * objectives[0]).all()
    assert objectives[-1] < objectives[0]


def test_beta_suppresses_coherence(rng):
    X = rng.normal(size=(100, 8)) + 3
    free, priced = (ICSDictionaryLearning(n_blocks=2, lam=1, beta=beta, random_state=0).fit(X) for beta in (0, 1e4))
    assert priced.history_[-1]["coherence"] < 0.05 < 0.5 < free.history_[-1]["coherence"]


@pytest.mark.parametrize("gamma", [None, 0.1])
@pytest.mark.parametrize("X", [np.tile(np.eye(5)[:2], (4, 1)), np.zeros((4, 5))])
def test_more_atoms_than_distinct_samples(X, gamma):
    model = ICSDictionaryLearning(n_blocks=8, block_size=3, gamma=gamma, max_iter=10, random_state=0).fit(X)
    assert np.isfinite(model.transform(X)).all()
    assert gamma or np.allclose(np.linalg.norm(model.components_, axis=1), 1)


def test_codes_that_are_all_zero_are_reported(rng):
    X = rng.normal(size=(30, 6))
    for options in ({"lam": 100}, {"gamma": 1e200}):
        with pytest.warns(UserWarning, match="nothing was learned"):
            assert np.isfinite(ICSDictionaryLearning(**options).fit(X).components_).all()
    with pytest.warns(UserWarning, match="transform_lam"):
        ICSDictionaryLearning(lam=6, max_iter=2, random_state=0).fit_transform(X, np.zeros((30, 2)))


def test_a_dead_block_starts_again():
    model = ICSDictionaryLearning(n_blocks=2, block_size=1, dict_init=np.eye(3)[[0, 2]]).fit(np.eye(3)[:2])
    assert model.history_[0]["reseeded"] == 1
    np.testing.assert_allclose(np.abs(model.components_), np.eye(3)[:2], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "lam"), [({"lam": 0.5}, 0.5), ({"lam": [2, 1, 0.7]}, 0.7), ({"transform_lam": 1}, 1)]
)
def test_transform_uses_the_estimators_lam(rng, options, lam):
    X = rng.normal(size=(30, 6))
    model = ICSDictionaryLearning(max_iter=4, random_state=0, **options).fit(X)
    assert certify(Problem(model.components_.T, X.T, blocks=5, groups=1, lam=lam), model.transform(X).T)


@pytest.mark.parametrize(("groups_per_class", "sizes"), [(None, [4, 3, 3, 2]), (2, [4, 4, 2, 2])])
def test_groups_are_drawn_within_classes(groups_per_class, sizes):
    y = np.array(list("aabaaaaabaaa"))
    model = ICSDictionaryLearning(group_size=4, groups_per_class=groups_per_class)
    signals, groups = model._grouped((y == "b")[:, None], y, None, np.random.RandomState(0))
    assert np.bincount(groups).tolist() == sizes
    assert all(np.ptp(signals[0, groups == group].astype(int)) == 0 for group in range(4))


def test_a_seed_reproduces_the_dictionary(rng):
    X, y = rng.normal(size=(400, 6)), np.arange(400) % 2
    one, same, other = (
        ICSDictionaryLearning(max_iter=3, random_state=seed, n_jobs=n_jobs).fit(X, y).components_
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert (one == same).all()
    assert not np.allclose(one, other)


@pytest.mark.parametrize("options", [{"lam": [1, 0]}, {"beta": -1}, {"gamma": 0}, {"n_blocks": 0}, {"max_iter": 0}])
def test_bad_parameters(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ICSDictionaryLearning(**options).fit(np.eye(3))
