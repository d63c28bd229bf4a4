"""The kernel of descent beside a naive twin, on shapes that leave a rest in every vector, tile and panel."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import brentq

from bgsc.fast._kernels._descent import MIN_JOINING_BLOCKS, Atoms, Groups, descend, new_workspace
from bgsc.fast._model._penalty import Penalty

SIZES = [1, 1, 3, 1, 7, 2, 5, 16, 1, 35, 1, 1, 9, 6, 1]


def rotated(rng, n, sizes):
    """Atoms that are orthogonal within each block, and where the blocks start."""
    starts = np.append(0, np.cumsum(sizes))
    A = rng.normal(size=(n, starts[-1])) / np.sqrt(n)
    return A @ block_diag(*(np.linalg.svd(block)[2].T for block in np.hsplit(A, starts[1:-1]))), starts


def plain(starts):
    return Penalty(np.diff(starts), np.ones(len(starts) - 1), np.zeros(starts[-1]), np.zeros(starts[-1]))


def groups_at(C, A, R, mu, sweeps):
    count, s, _ = C.shape
    no_metric, fit = np.empty((count, s, 0, 0), np.float32), (R * R).sum(axis=(1, 2)) / 2
    return Groups(mu, np.ones(count), no_metric, C.copy(), R @ A, fit, np.full(count, 1e12), np.full(count, sweeps))


def one_sweep(A, penalty, X, C, mu, is_gram):
    """The kernel's state after it. Whatever the kernel reads of its workspace before writing it is NaN."""
    matrix = np.ascontiguousarray(A.T @ A if is_gram else A.T, np.float32)
    dictionary = Atoms(matrix, is_gram, (A * A).sum(axis=0), penalty.for_kernel())
    state = groups_at(C[None], A, (X - C @ A.T)[None], np.array([mu]), 1)
    workspace = new_workspace(dictionary, len(X))
    for array in workspace:
        array[:] = np.nan if array.dtype.kind == "f" else 1
    descend(dictionary, state, 1e-12, 1e12, workspace)
    return state


def best_block(atoms, R, mu):
    """The minimiser of ½‖R − C·atomsᵀ‖² + μ‖C‖ is a ridge solution, whose ridge times ‖C‖ is μ."""

    def solution(ridge):
        return np.linalg.solve(atoms.T @ atoms + ridge * np.eye(atoms.shape[1]), atoms.T @ R.T).T

    if np.linalg.norm(R @ atoms) <= mu:
        return 0
    return solution(brentq(lambda ridge: ridge * np.linalg.norm(solution(ridge)) - mu, 1e-9, 1e9))


@pytest.mark.parametrize("is_gram", [True, False])
@pytest.mark.parametrize("s", [1, 2, 4, 17])
def test_a_sweep_minimises_over_each_block_in_turn(s, is_gram, rng):
    A, starts = rotated(rng, 83, SIZES)
    X, C, mu = rng.normal(size=(s, len(A))), rng.normal(size=(s, A.shape[1])), 2 * np.sqrt(s)
    state = one_sweep(A, plain(starts), X, C, mu, is_gram)
    for block in map(slice, starts, starts[1:]):
        C[:, block] = 0
        C[:, block] = best_block(A[:, block], X - C @ A.T, mu)
    assert 0 < np.count_nonzero(C) < C.size
    np.testing.assert_array_equal(state.C[0] == 0, C == 0)
    np.testing.assert_allclose(state.C[0], C, atol=1e-4)
    R = X - state.C[0] @ A.T
    np.testing.assert_allclose(state.Q[0], R @ A, atol=1e-4)
    assert state.fit[0] == pytest.approx((R * R).sum() / 2, rel=1e-5)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("s", [1, 5])
def test_on_orthonormal_atoms_a_sweep_is_the_proximal_operator_of_every_term(s, nonnegative, rng):
    m = sum(SIZES)
    w = rng.uniform(0, 1, len(SIZES)) * (np.arange(len(SIZES)) > 0)
    penalty = Penalty(np.array(SIZES), w, rng.random(m), rng.random(len(SIZES)).repeat(SIZES), nonnegative)
    A, X = np.linalg.qr(rng.normal(size=(m, m))).Q, rng.normal(size=(s, m))
    state = one_sweep(A, penalty, X, rng.random((s, m)), 0.7, is_gram=s > 1)
    S = np.maximum(X @ A - 0.7 * penalty.tau, 0) - (not nonnegative) * np.maximum(-X @ A - 0.7 * penalty.tau, 0)
    for block, weight in zip(np.hsplit(S, penalty.starts[1:-1]), w, strict=True):
        block *= max(1 - 0.7 * weight / (np.linalg.norm(block) or 1), 0)
    np.testing.assert_allclose(state.C[0], S / (1 + 0.7 * penalty.rho), atol=1e-5)


@pytest.mark.parametrize("n_active", [0, 1, 9, 30])
def test_the_worst_violators_join_the_working_set(n_active, rng):
    X = rng.permutation(50)[None] + 1.0
    C = X * (np.arange(50) < n_active)
    state = one_sweep(np.eye(50), plain(np.arange(51)), X, C, 0.5, True)
    worst = n_active + np.argsort(-X[0, n_active:])[: max(n_active, MIN_JOINING_BLOCKS)]
    assert set(np.flatnonzero(state.C)) == {*range(n_active), *worst}


def test_groups_that_share_their_passes_end_as_they_would_alone(rng):
    """They need different numbers of working sets, so they leave their turns in no order."""
    A, starts = rotated(rng, 40, SIZES)
    dictionary = Atoms(np.ascontiguousarray(A.T, np.float32), False, (A * A).sum(axis=0), plain(starts).for_kernel())
    X, mu = rng.normal(size=(30, 2, 40)), rng.uniform(1, 12, 30)

    def solved(n_sharing):
        state = groups_at(np.zeros((30, 2, starts[-1])), A, X, mu, 1000)
        assert descend(dictionary, state, 1e-6, 1e12, new_workspace(dictionary, 2, n_sharing))
        return state

    together, alone = solved(30), solved(1)
    assert len(set(alone.sweeps_left)) > 5
    np.testing.assert_allclose(together.C, alone.C, atol=1e-4)
    R = X - together.C @ A.T
    np.testing.assert_allclose(together.Q, R @ A, atol=1e-4)
    np.testing.assert_allclose(together.fit, (R * R).sum(axis=(1, 2)) / 2, rtol=1e-5)
