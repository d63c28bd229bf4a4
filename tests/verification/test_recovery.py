from collections import Counter
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import dft, hadamard

from bgsc import InputError, Problem, fast, reference
from bgsc.verification import certify_recovery, guarantee, phase_transition, strategies
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._theory import _strict_dual
from bgsc.verification._theory._transition import plant, recovery_errors

TWO_BASES = np.hstack([np.eye(64), hadamard(64) / 8])


def test_two_bases():
    assured = guarantee(TWO_BASES, 2)
    assert (assured.k, assured.cumulative[1], assured.b / assured.a) == pytest.approx((3, 0.1767767, 1))
    assert [guarantee(TWO_BASES, 1, p=np.inf, group_size=s).k for s in (1, 4, 100)] == [4, 2, 0]
    assert guarantee(TWO_BASES, 1, p=1, group_size=100).k == 4


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_spikes_and_sinusoids(p):
    """Their coherence is 1/8, so (2k − 1)/8 < 1. The real embedding at p ≠ 2 would give b/a = √2, and k = 3."""
    assured = guarantee(np.hstack([np.eye(64), dft(64, "sqrtn")]), 1, p=p)
    assert (assured.k, assured.cumulative[1], assured.b / assured.a) == pytest.approx((4, 1 / 8, 1))
    assert assured.caveats == ()


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_atoms_that_differ_by_a_phase_have_no_guarantee(rng, dtype):
    for _ in range(30):
        D = np.outer(rng.normal(size=(5, 2)) @ [1, 1j], np.exp(1j * rng.normal(size=2)))
        assert guarantee(D.astype(dtype), 1).k == 0


@pytest.mark.parametrize(
    "term",
    [{"l1": 1}, {"ridge": 1}, {"nonnegative": True}, {"intercept": True}, {"fit_weights": [1, 2]}, {"X": [1j, 0]}],
)
def test_a_recovery_is_not_certified_for_another_problem(term):
    name = next(iter(term)).replace("X", "complex")
    with pytest.raises(InputError, match=f"certify_recovery does not take {name}"):
        certify_recovery(Problem(np.eye(2), [1, 0], blocks=1).replace(**term), [0])


def test_the_support_pays_for_each_atom_whatever_chunk_it_is_in(rng, monkeypatch):
    monkeypatch.setattr(_strict_dual, "CHUNK_ENTRIES", 12)
    support = Problem(np.eye(6), np.zeros(6), blocks=2, weights=[np.inf, 3, np.inf])
    atoms = rng.normal(size=(6, 5))
    assert _strict_dual._atom_costs(support, Ball.exact(atoms)) == pytest.approx(3 * np.linalg.norm(atoms[2:4], axis=0))


def test_weights():
    assert guarantee(TWO_BASES, 2, weights=[1] * 32 + [np.inf] * 32).k == 32
    assert guarantee(TWO_BASES, 2, weights=[1] * 32 + [3] * 32).k == 1
    assert "unpenalised" in guarantee(TWO_BASES, 2, weights=[0] + [1] * 63).reason
    assert guarantee(np.hstack([TWO_BASES, np.zeros((64, 2))]), 2).k == 3
    assert guarantee(np.zeros((2, 2)), 1).k == 0


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_blocks_that_share_a_line_have_no_guarantee(rng, dtype):
    for _ in range(100):
        D = rng.normal(size=(6, 3))[:, [0, 1, 0, 2]] @ np.kron(np.eye(2), rng.normal(size=(2, 2)))
        assert guarantee(D.astype(dtype), 2, reconstructed=True).k == 0


def test_what_is_guaranteed_is_recovered():
    seen = Counter()

    @given(strategies.incoherent_dictionaries(), st.sampled_from([2, 1, np.inf]), st.booleans(), st.integers(1, 3))
    def recovered(dictionary, p, reconstructed, s):
        D, blocks = dictionary
        k = guarantee(D, blocks, p=p, reconstructed=reconstructed, group_size=s).k
        base = Problem(D, D[:, 0], blocks=blocks, p=p, reconstructed=reconstructed)
        problem, planted = plant(base, k, s, 1, np.random.default_rng(s))
        if k:
            answers = [(fast if p <= 2 else reference).solve(problem)]
            if comb(blocks.max() + 1, k) < 3000:
                answers.append(reference.sparsest(problem))
                assert (answers[1].unique, answers[1].k) == (True, k)
            assert max(recovery_errors(problem, answer.coef, planted) for answer in answers) <= 1e-6
            seen[min(k, 2), len(answers)] += 1

    recovered()
    print(seen)
    assert seen[2, 2]


def test_a_certificate_reaches_past_the_guarantee(rng):
    base = Problem(TWO_BASES, np.zeros(64), blocks=2)
    for k, verdict in ((10, "pass"), (30, "fail")):
        problem, planted = plant(base, k, 2, 1, rng)
        support = planted.reshape(64, -1).any(axis=1)
        certificate = certify_recovery(problem, np.flatnonzero(support))
        assert certificate.verdict == verdict
        if certificate:
            scores = np.linalg.norm((TWO_BASES.T @ certificate.dual).reshape(64, -1), axis=1)
            assert scores[~support].max() < 1 - 1e-4
            assert scores[support] == pytest.approx(1)
        else:
            np.testing.assert_allclose(TWO_BASES @ certificate.better, problem.X, atol=1e-10)
            better, worse = (np.linalg.norm(C.reshape(64, -1), axis=1).sum() for C in (certificate.better, planted))
            assert better < worse


def test_a_tie_is_not_a_recovery():
    problem = Problem([[1, 0, 1], [0, 1, 0]], [1, 0], blocks=1)
    assert certify_recovery(problem, [0]).verdict == certify_recovery(problem, [0, 2]).verdict == "undecided"
    assert certify_recovery(problem.replace(weights=[1, 1, 2]), [True, False, False])
    for support in ([1], [3], [0.5]):
        with pytest.raises(InputError, match="support"):
            certify_recovery(problem, support)


def test_phase_transition():
    result = phase_transition(TWO_BASES, 2, ks=[3, 32], group_sizes=[1, 2], trials=3)
    assert (result.guaranteed, result.rates.tolist()) == (3, [[1, 0], [1, 0]])


def test_complex_signals_are_planted_and_recovered(rng):
    D = np.hstack([np.eye(16), dft(16, "sqrtn")])
    assert plant(Problem(D, D[:, 0], blocks=1), 1, 1, 1, rng)[1].imag.any()
    result = phase_transition(D, 1, ks=[2, 16], trials=3)
    assert (result.guaranteed, result.rates.tolist()) == (2, [[1, 0]])


@pytest.mark.parametrize("p", [2, 1, np.inf])
@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize(("size", "share"), [(1e9, 1), (1, 1e-9), (1, 1e-30)])
def test_a_block_with_a_tiny_share(p, reconstructed, size, share):
    problem = Problem([[1, 0, 0], [0, size, size]], [1, share], blocks=1, p=p, reconstructed=reconstructed)
    problem = problem.replace(weights=[1, 1, 0.1])
    assert not certify_recovery(problem, [0, 1])
    assert certify_recovery(problem, [0, 2])


def test_a_cheaper_block_is_found_however_little_it_saves():
    certificate = certify_recovery(Problem([[1, 0, 0], [0, 1e9, 1e10]], [1, 1], blocks=1), [0, 1])
    assert (certificate.verdict, certificate.caveats) == ("fail", ())


def test_a_tiny_entry_within_a_block_at_p_1():
    problem = Problem([[1, 0, 0], [0, 1, 2]], [1, 1e-14], blocks=[0, 0, 1], p=1)
    assert not certify_recovery(problem, [0])
    assert certify_recovery(problem.replace(weights=[1, 3]), [0]).caveats == ()


@pytest.mark.parametrize("p", [2, 1, 1.5, np.inf])
@pytest.mark.parametrize("reconstructed", [False, True])
def test_a_recovery_is_certified_with_every_penalty(rng, p, reconstructed):
    D = np.hstack([np.eye(16), hadamard(16) / 4])
    problem = Problem(D, D[:, [0, 1, 16, 17]] @ rng.normal(size=(4, 2)), blocks=2, groups=2, p=p)
    problem = problem.replace(reconstructed=reconstructed, weights=[1] + [3] * 7 + [2] + [8] * 7)
    assert certify_recovery(problem, [0, 8])
    assert certify_recovery(problem, [0, 3, 8])  # The third block is not needed.


def test_a_guarantee_keeps_small_atoms_and_names_a_cut():
    D = np.array([[1, 0, 0], [0, 1e-20, 1]])
    assert guarantee(D, [0, 0, 1], reconstructed=True).k == 0
    nearly_dependent = np.array([[1, 1, 0], [0, 1e-8, 1]], dtype=np.float32)
    assured = guarantee(nearly_dependent, [0, 0, 1])
    assert (assured.k, len(assured.caveats), "numerical rank" in assured.reason) == (2, 1, True)
    assert guarantee([[1, 1, 0], [0, 0, 1]], [0, 0, 1]).caveats == ()
    assert guarantee(nearly_dependent.astype(float), [0, 0, 1]).k == 0
