import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgsc import InputError, fast, reference
from bgsc.verification import certify, strategies

UPDATES = {False: fast.bgsc_update, True: fast.rbgsc_update}


@given(strategies.problems({"groups", "reconstructed"}), st.data())
def test_an_update_solves_its_block(problem, data):
    atoms = problem.blocks == data.draw(st.integers(0, problem.blocks.max()))
    alone = problem.replace(D=problem.D[:, atoms], blocks=atoms.sum(), groups="all", weights=None)
    C = UPDATES[alone.reconstructed](alone.D, alone.X, alone.lam)
    certificate = certify(alone, C, tol=1e-8)
    assert certificate, certificate.reason
    assert certificate.objective == pytest.approx(reference.solve(alone).objective, rel=1e-7, abs=0)


@pytest.mark.parametrize("update", UPDATES.values())
@pytest.mark.parametrize("scale", [1e-16, 1, 1e8])
def test_a_rank_deficient_block_gets_least_norm_coefficients(update, scale, rng):
    D, X = scale * rng.normal(size=(6, 2)) @ rng.normal(size=(2, 4)), rng.normal(size=(6, 3))
    C = update(D, X, 0.1 * (scale if update is fast.bgsc_update else 1))
    assert C.any()
    np.testing.assert_allclose(np.linalg.pinv(D) @ D @ C, C, rtol=1e-9)


@pytest.mark.parametrize("update", UPDATES.values())
def test_the_threshold(update):
    assert not update(np.eye(2), [3, 4], 5).any()
    assert not update(np.zeros((2, 2)), [3, 4], 1).any()
    np.testing.assert_allclose(update(np.eye(2), [3, 4], 4.5), [0.3, 0.4])
    with pytest.raises(InputError, match="lam"):
        update(np.eye(2), [3, 4], 0)
