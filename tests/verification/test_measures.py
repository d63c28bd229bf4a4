from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse
from scipy.linalg import subspace_angles

from bgsc import InputError, Problem, reference
from bgsc.verification import coherence, isometry, restricted_isometry, strategies
from bgsc.verification._theory import _extremes, _isometry, _pairs


@given(strategies.dictionaries())
def test_coherences_are_cosines_of_principal_angles(dictionary):
    D, blocks = dictionary
    expected = np.zeros((blocks.max() + 1,) * 2)
    for i, j in combinations(range(len(expected)), 2):
        if D[:, blocks == i].any() and D[:, blocks == j].any():
            expected[i, j] = expected[j, i] = np.cos(subspace_angles(D[:, blocks == i], D[:, blocks == j]).min())
    for given_as in (np.asarray, sparse.csr_matrix):
        np.testing.assert_allclose(coherence(given_as(D), blocks).pairwise, expected, rtol=0, atol=1e-10)


def complex_normal(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


@pytest.mark.parametrize("given_as", [np.asarray, sparse.csr_array])
def test_complex_coherences(rng, given_as):
    D = complex_normal(rng, 7, 6) * (rng.random((7, 6)) < 0.7)
    D[:, 1] = 1j * D[:, 0]  # one complex line, though no real multiple
    D /= np.linalg.norm(D, axis=0)
    parts = np.split(D, 3, axis=1)
    measured = coherence(given_as(D), 2)
    for i, j in combinations(range(3), 2):
        assert measured.pairwise[i, j] == pytest.approx(np.cos(subspace_angles(parts[i], parts[j]).min()))
    assert measured.block == pytest.approx(
        max(np.linalg.norm(A.conj().T @ B, 2) for A, B in combinations(parts, 2)) / 2
    )
    assert measured.sub == pytest.approx(1)
    assert isometry(given_as(D[:, :2]), 2).a == pytest.approx((np.sqrt(2),) * 2)
    assert restricted_isometry(given_as(D[:, 1:]), 1, 2).upper == pytest.approx(coherence(D[:, 1:], 1).mutual)


@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("p", [1, 1.5, 3, np.inf])
def test_complex_isometry_bounds_against_their_definition(rng, p, reconstructed):
    """With independent atoms M(Dc) is a norm of c or of Dc. Up to a phase, two atoms have a sphere of directions."""
    D = complex_normal(rng, 4, 2)
    angle, phase = np.mgrid[0 : np.pi / 2 : 101j, 0 : 2 * np.pi : 200j].reshape(2, -1)
    C = np.array([np.cos(angle), np.sin(angle) * np.exp(1j * phase)])
    ratios = np.linalg.norm(D @ C, axis=0) / np.linalg.norm(D @ C if reconstructed else C, p, axis=0)
    for given_as in (np.asarray, sparse.csr_array):
        bounds = isometry(given_as(D), 2, p=p, reconstructed=reconstructed)
        assert bounds.a.lower - 1e-12 <= ratios.min() <= bounds.a.upper * 1.01
        assert bounds.b.lower / 1.01 <= ratios.max() <= bounds.b.upper + 1e-12
        assert bounds.b.upper / bounds.a.lower < 1.5 * ratios.max() / ratios.min()
    one_atom = isometry(D[:, :1], 1, p=p, reconstructed=reconstructed)
    assert (*one_atom.a, *one_atom.b) == pytest.approx([ratios[0]] * 4)


def test_a_real_dictionary_has_other_bounds_for_complex_signals():
    """Three unit atoms, 60° apart. With signs their sum is at most 2 long, and with phases 3/√2."""
    D = np.array([np.cos(np.arange(3) * np.pi / 3), np.sin(np.arange(3) * np.pi / 3)])
    assert isometry(D, 3, p=np.inf).b == pytest.approx((2, 2))
    assert isometry(D.astype(complex), 3, p=np.inf).b.upper == pytest.approx(3 / np.sqrt(2))


def test_known_coherences():
    D = np.array([[1, 0, 0.6, 0], [0, 1, 0.8, 0.28], [0, 0, 0, 0.96]])
    atoms, pairs = coherence(D, 1), coherence(D, 2)
    assert [atoms.cumulative(k) for k in (0, 1, 2, 9)] == pytest.approx([0, 0.8, 1.4, 1.624])
    assert (atoms.mutual, atoms.block, atoms.sub) == pytest.approx((0.8, 0.8, 0))
    assert (pairs.mutual, pairs.sub) == pytest.approx((1, 0.224))
    assert pairs.block == pytest.approx(np.linalg.norm(D[:2, 2:], 2) / 2)
    assert coherence(2 * D, 2).sub is coherence(D, [0, 0, 0, 1]).block is None


@pytest.mark.parametrize("given_as", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sizes", [[2, 9, 1, 2, 1, 2, 1, 3, 1, 1], [2] * 7, [8] * 3])
def test_tiles_cover_every_pair_of_narrow_and_wide_blocks(rng, monkeypatch, given_as, sizes):
    monkeypatch.setattr(_pairs, "TILE_WIDTH", 4)
    D = complex_normal(rng, 6, sum(sizes))
    D /= np.linalg.norm(D, axis=0)
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    parts = np.split(D, np.cumsum(sizes)[:-1], axis=1)
    norms = np.array([[np.linalg.norm(A.conj().T @ B, 2) * (A is not B) for A in parts] for B in parts])
    np.testing.assert_allclose(_pairs.cross_norms(list(map(given_as, parts)), ""), norms, rtol=1e-12)
    measured = coherence(given_as(D), blocks)
    assert measured.sub == pytest.approx(max(np.abs(np.triu(A.conj().T @ A, 1)).max() for A in parts))
    assert measured.block == (pytest.approx(norms.max() / sizes[0]) if len(set(sizes)) == 1 else None)


def test_more_atoms_than_rows_have_a_null_vector():
    frame = np.array([np.cos(np.arange(3) * np.pi / 3), np.sin(np.arange(3) * np.pi / 3)])  # DDᵀ = 1.5·I
    assert restricted_isometry(frame, 3, 1) == pytest.approx((1, 1))
    assert restricted_isometry(2 * frame, 3, 1) == pytest.approx((5, 5))


def test_a_sparse_dictionary_is_never_made_dense():
    D = sparse.csc_array((np.ones(4), ([0, 5, 5, 10**7 - 1], [0, 0, 1, 599])), shape=(10**7, 600))
    assert coherence(D, [0, 1] + [2] * 598).mutual == pytest.approx(np.sqrt(0.5))


@pytest.mark.parametrize("D", [sparse.csc_array([[1, np.nan]]), sparse.csc_array([[1j, np.inf]]), np.ones(3)])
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
