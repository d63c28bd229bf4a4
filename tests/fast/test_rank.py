"""The rank rule, by answers that a rule which cuts too much, or too little, gets wrong."""

import numpy as np
import pytest

from bgsc import IllPosedWarning, InfeasibleError, Problem, fast

SINGLE_ULP = 2.0**-23
# The second atom is the first, up to the last place of one entry. As given, they span the plane.
TWINS = np.float32([[1, 1], [1, 1 + SINGLE_ULP]])


def tall_pair(angle):
    """Two float32 atoms of 4096 rows, with exact entries, and the direction in which they differ."""
    signs = np.resize([1.0, -1.0], 4096)
    return np.column_stack([np.ones(4096), 1 + angle * signs]).astype(np.float32), signs


@pytest.mark.parametrize("p", [1, 2])
def test_a_trend_in_float32_is_kept(p):
    year = 2000 + np.arange(5000) % 21
    D = np.column_stack([np.ones(5000), year]).astype(np.float32)
    solution = fast.solve(Problem(D, (year - 2010) / 2, blocks=2, weights=[0], lam=1, p=p))
    assert solution.coef.tolist() == [-1005, 0.5]


@pytest.mark.parametrize("options", [{"weights": [0], "lam": 1}, {"reconstructed": True, "lam": 1e-9}, {}])
def test_the_cut_does_not_grow_with_the_rows(options):
    D, signs = tall_pair(2.0**-15)
    np.testing.assert_allclose(fast.solve(Problem(D, signs, blocks=2, **options)).coef, [-(2**15), 2**15], rtol=1e-6)


@pytest.mark.parametrize("options", [{"weights": [0], "lam": 1}, {"reconstructed": True, "lam": 1e-9}, {}])
def test_the_cut_does_not_depend_on_the_sizes_of_the_atoms(options):
    D = np.diag(np.float32([1, 2.0**-30]))
    np.testing.assert_allclose(fast.solve(Problem(D, [1, 1], blocks=2, **options)).coef, [1, 2**30], rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{"blocks": 1, "weights": [0, 0]}, {"blocks": 2, "reconstructed": True}], ids=["free", "reconstructed"]
)
def test_rounding_buys_no_direction(options):
    problem = Problem(TWINS, [1, -1], lam=0.1, **options)
    solution = fast.solve(problem)
    assert solution.objective == pytest.approx(1)
    assert np.abs(solution.coef).max() < 1e-6
    assert fast.solve(problem.replace(D=TWINS.astype(float))).objective < 0.2


def test_rounding_does_not_widen_the_range():
    with pytest.raises(InfeasibleError):
        fast.solve(Problem(TWINS, [1, -1], blocks=1))
    np.testing.assert_allclose(fast.solve(Problem(TWINS.astype(float), [1, -1], blocks=1)).coef, [2**24 + 1, -(2**24)])


@pytest.mark.parametrize("p", [1, 2])
def test_a_block_that_pays_for_its_coefficients_is_never_cut(p):
    """At so small a λ the optimum is nearly the inverse, where a cut block would leave an objective of 1."""
    solution = fast.solve(Problem(TWINS, [1, -1], blocks=2, lam=1e-16, p=p))
    np.testing.assert_allclose(solution.coef, [2**24, -(2**24)], rtol=1e-6)
    assert solution.objective == pytest.approx(1e-16 * 2**24 * 2 ** (1 / p), rel=1e-6, abs=0)


def test_the_updates_follow_the_rule():
    D, signs = tall_pair(2.0**-15)
    np.testing.assert_allclose(fast.rbgsc_update(D, signs, 32), [-(2**14), 2**14])
    assert not fast.rbgsc_update(TWINS, [1, -1], 0.1).any()
    np.testing.assert_allclose(fast.bgsc_update(TWINS, [1, -1], 1e-16), [2**24, -(2**24)], rtol=1e-6)


def test_lam_max_follows_the_rule():
    D, signs = tall_pair(2.0**-15)
    assert fast.lam_max(Problem(D, signs, blocks=2, reconstructed=True)) == pytest.approx(64)
    assert fast.lam_max(Problem(TWINS, [1, -1], blocks=2, reconstructed=True)) < 1e-6


@pytest.mark.parametrize("options", [{"weights": [0], "lam": 1}, {"reconstructed": True}])
def test_an_exactly_deficient_block_gets_least_norm_coefficients(options):
    D = np.array([[1.0, 0, 2], [2, 0, 4]])
    coef = fast.solve(Problem(D, [5, 10], blocks=3, **options)).coef
    np.testing.assert_allclose(coef, [1, 0, 2], rtol=1e-7)


def test_a_cut_block_fits_with_the_dictionary_as_given(rng):
    D = (rng.normal(size=(6, 2)) @ rng.normal(size=(2, 4)) * [1, 10, 0.1, 3]).astype(np.float32)
    x = rng.normal(size=6)
    leading = np.linalg.svd(D / np.linalg.norm(D.astype(float), axis=0))[0][:, :2]
    coef = fast.solve(Problem(D, x, blocks=4, weights=[0], lam=1)).coef
    np.testing.assert_allclose(D @ coef, leading @ (leading.T @ x), atol=1e-12)


def test_an_unclear_rank_is_reported_once_at_the_call():
    grid = np.linspace(0, 1, 100)
    D = np.exp(-((grid[:, None] - grid) ** 2) / (2 * 0.05**2))
    D /= np.linalg.norm(D, axis=0)
    near_twins = np.float32([[1, 1], [1, 1 + 2.0**-19]])
    block = Problem(near_twins, [1, 1], blocks=2, reconstructed=True)
    for call in (
        lambda: fast.solve(Problem(D, D[:, 20] + D[:, 60] - D[:, 61], blocks=4), tol=1e-6),
        lambda: fast.path(block, [1, 0.1]),
        lambda: fast.lam_max(block),
        lambda: fast.rbgsc_update(near_twins, [1, 1], 1),
    ):
        with pytest.warns(IllPosedWarning) as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]


def test_a_signal_outside_the_range_by_rounding_is_projected(rng):
    D, c = rng.normal(size=(30, 4)), rng.normal(size=4)
    x = (D @ c).astype(np.float32)
    np.testing.assert_allclose(fast.solve(Problem(D, x, blocks=2), tol=1e-12).coef, c, atol=1e-6)
    with pytest.raises(InfeasibleError):
        fast.solve(Problem(D, x.astype(float), blocks=2), tol=1e-12)
