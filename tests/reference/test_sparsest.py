import numpy as np
import pytest

from bgsc import InfeasibleError, InputError, Problem, reference


@pytest.mark.parametrize("lifted", [False, True])
def test_planted_blocks_are_found_per_group(rng, lifted):
    D, blocks, groups = rng.normal(size=(8, 10)), np.array([0, 1, 2, 3, 4, 0, 1, 2, 0, 5]), np.array([1, 0, 1, 2])
    support = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0]], dtype=bool)
    C = rng.normal(size=(10, 4)) * support[blocks][:, groups]
    found = reference.sparsest(Problem(D, D @ C, blocks=blocks, groups=groups), lifted=lifted)
    np.testing.assert_allclose(found.coef, C, atol=1e-10)
    assert (found.k.tolist(), found.unique, found.active_blocks.tolist()) == ([2, 1, 0], True, support.tolist())


@pytest.mark.parametrize(
    ("D", "x", "options", "k", "unique"),
    [
        ([[1, 2]], [1], {"blocks": 1}, 1, False),
        ([[1, 2]], [1], {"blocks": 2}, 1, True),  # C is not unique, but D_bC_b is
        ([[1, 2]], [1], {"blocks": 1, "weights": [np.inf, 1]}, 1, True),
        ([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]], [1, 1, 1], {"blocks": 2}, 2, False),  # the spans share a line
        (np.eye(2), [1, 1], {"blocks": 1, "weights": [0, 1]}, 1, True),
        (np.diag([1, 1e-9]), [1, 1e-9], {"blocks": 1}, 2, True),
        (np.zeros((2, 2)), [0, 0], {"blocks": 1}, 0, True),
    ],
)
def test_uniqueness(D, x, options, k, unique):
    found = reference.sparsest(Problem(D, x, **options))
    assert (found.k, found.unique) == (k, unique)
    np.testing.assert_allclose(np.dot(D, found.coef), x)


def test_refusals(rng, small):
    with pytest.raises(InputError, match="exact form"):
        reference.sparsest(small)
    with pytest.raises(InfeasibleError):
        reference.sparsest(Problem(np.diag([1, 0]), [0, 1], blocks=1))
    with pytest.raises(InputError, match="limits are 50,000"):
        reference.sparsest(Problem(rng.normal(size=(20, 400)), rng.normal(size=20), blocks=1))
