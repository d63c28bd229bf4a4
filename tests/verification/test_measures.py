from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse
from scipy.linalg import subspace_angles

from bgsc import InputError, Problem, reference
from bgsc.verification import coherence, isometry, restricted_isometry, strategies
from bgsc.verification._theory import _extremes, _isometry


@given(strategies.dictionaries())
def test_coherences_are_cosines_of_principal_angles(dictionary):
    D, blocks = dictionary
    expected = np.zeros((blocks.max() + 1,) * 2)
    for i, j in combinations(range(len(expected)), 2):
        if D[:, blocks == i].any() and D[:, blocks == j].any():
            expected[i, j] = expected[j, i] = np.cos(subspace_angles(D[:, blocks == i], D[:, blocks == j]).min())
    for given_as in (np.asarray, sparse.csr_matrix):
        np.testing.assert_allclose(coherence(given_as(D), blocks).pairwise, expected, rtol=0, atol=1e-10)


def test_known_coherences():
    D = np.array([[1, 0, 0.6, 0], [0, 1, 0.8, 0.28], [0, 0, 0, 0.96]])
    atoms, pairs = coherence(D, 1), coherence(D, 2)
    assert [atoms.cumulative(k) for k in (0, 1, 2, 9)] == pytest.approx([0, 0.8, 1.4, 1.624])
    assert (atoms.mutual, atoms.block, atoms.sub) == pytest.approx((0.8, 0.8, 0))
    assert (pairs.mutual, pairs.sub) == pytest.approx((1, 0.224))
    assert pairs.block == pytest.approx(np.linalg.norm(D[:2, 2:], 2) / 2)
    assert coherence(2 * D, 2).sub is coherence(D, [0, 0, 0, 1]).block is None


def test_a_sparse_dictionary_is_never_made_dense():
    D = sparse.csc_array((np.ones(4), ([0, 5, 5, 10**7 - 1], [0, 0, 1, 599])), shape=(10**7, 600))
    assert coherence(D, [0, 1] + [2] * 598).mutual == pytest.approx(np.sqrt(0.5))


@pytest.mark.parametrize("D", [sparse.csc_array([[1, np.nan]]), sparse.csc_array([[1j, 1]]), np.ones(3)])
def test_bad_dictionaries(D):
    with pytest.raises(InputError, match="D "):
        coherence(D, 1)


@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
def test_isometry_bounds_against_their_definition(rng, p, reconstructed):
    """A block of rank 2 has a circle of directions Z, and the reference gives the least penalty M(Z) on each."""
    D, angles = rng.normal(size=(4, 2)) @ rng.normal(size=(2, 3)), np.linspace(0, np.pi, 90)
    Z = np.linalg.svd(D)[0][:, :2] @ [np.cos(angles), np.sin(angles)]
    corners = D @ np.hstack([np.eye(3), 1 - 2 * np.eye(3), np.ones((3, 1))])  # sharp peaks, which a grid steps over
    Z = np.hstack([Z, corners / np.linalg.norm(corners, axis=0)])
    C = reference.solve(Problem(D, Z, blocks=3, groups=1, p=p, reconstructed=reconstructed)).coef
    ratios = 1 / (2 * np.linalg.norm(Z if reconstructed else C, p, axis=0))
    bounds = isometry(D, 3, p=p, reconstructed=reconstructed, weights=[2])
    assert bounds.a.lower - 1e-7 <= ratios.min() <= bounds.a.upper * 1.05
    assert bounds.b.lower / 1.05 <= ratios.max() <= bounds.b.upper + 1e-7
    assert bounds.a.exact == bounds.b.exact == (p != 1.5)


@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("p", [1, np.inf])
def test_intervals_hold_the_exact_bounds(rng, monkeypatch, p, reconstructed):
    D = rng.normal(size=(8, 3)) @ rng.normal(size=(3, 6))
    exact = isometry(D, 6, p=p, reconstructed=reconstructed)
    monkeypatch.setattr(_extremes, "MAX_WORK", 0)
    loose = isometry(sparse.csr_array(D), 6, p=p, reconstructed=reconstructed)
    for truth, bound in ((exact.a, loose.a), (exact.b, loose.b)):
        assert truth.exact  # Its two ends come from different formulas, so they need not agree in the last bit.
        assert bound.lower - 1e-12 <= truth.lower <= truth.upper <= bound.upper + 1e-12
    assert "between" in f"{loose.a} {loose.b}"


def test_restricted_isometry(rng, monkeypatch):
    assert restricted_isometry([[1, 0.6], [0, 0.8]], 1, 2) == pytest.approx((0.6, 0.6))
    D = rng.normal(size=(40, 16)) / np.sqrt(40)
    exact = restricted_isometry(D, 2, 3)
    monkeypatch.setattr(_isometry, "MAX_SUBSETS", 5)
    loose = restricted_isometry(D, 2, 3)
    assert (exact.exact, loose.exact) == (True, False)
    assert loose.lower - 1e-12 <= exact.upper <= loose.upper
