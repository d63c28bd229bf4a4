"""Problems in which digits cancel: offsets, tiny λ, atoms of very different sizes. Exact arithmetic is the judge."""

from fractions import Fraction

import fast_methods as methods
import hostile
import numpy as np
import pytest

from bgsc import ConvergenceError, IllPosedWarning, Problem, fast
from bgsc.fast._linalg._double_double import RESOLUTION, double_double
from bgsc.verification import certify, prove

SPLIT = [[1, 0, 0], [0, 1, 2]]
KNOWN = {
    "offset": (np.eye(2), [1e8, 1], {"weights": [0, 1], "lam": 0.1}, [1e8, 0.9], 0.095),
    "exact offset": (SPLIT, [1e15, 1], {"weights": [0, 1, 1]}, [1e15, 0, 0.5], 0.5),
    "tiny objective": (SPLIT, [1, 1], {"weights": [0, 1, 1], "lam": 1e-17}, [1, 0, 0.5], 5e-18),
    "weak direction": (np.diag(np.float32([1, 1e-7])), [1, 0], {"blocks": 2, "reconstructed": True}, [1, 0], 1),
    "one feasible point": ([[1, 1], [1, 1 + 2.0**-38]], [1, 1 - 2.0**-38], {}, [2, -1], 3),
    "tiny atom": ([[1e-16]], [1], {"lam": 1e-17}, [9e15], 0.095),
    "tiny share": ([[1, 0, 0], [0, 1e9, 1e10]], [1, 1], {}, [1, 0, 1e-10], 1 + 1e-10),
    "null space": ([[1, 1]], [1], {"weights": [0, 0], "lam": 1}, [0.5, 0.5], 0),
}


def rational(array):
    return np.vectorize(Fraction, otypes=[object])(array)


def assert_proved(problem, solution, tol=1e-7):
    proof = prove(problem, solution, tol=tol)
    assert proof, proof.reason
    assert float(proof.lower) * (1 - tol) <= solution.objective <= float(proof.upper) * (1 + tol)
    assert not (proof.zero_blocks & solution.active_blocks).any()


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("case", KNOWN)
def test_known_answers(case, p):
    D, x, options, coef, objective = KNOWN[case]
    solution = fast.solve(Problem(D, x, p=p, **{"blocks": 1} | options), tol=1e-11)
    np.testing.assert_allclose(solution.coef, coef, rtol=1e-5)
    assert solution.objective == pytest.approx(objective, rel=1e-9, abs=0)


def test_a_float32_block_of_very_different_atoms():
    problem = Problem(np.diag(np.float32([1, 2e-7])), [1, 1], blocks=2, p=1, lam=1e-8)
    assert fast.solve(problem).objective == pytest.approx(0.04875, rel=1e-6)


def test_double_double_products_against_rationals(rng):
    sizes = 10 ** rng.uniform(-20, 20, 40)
    A, B = rng.normal(size=(3, 40)) * sizes, rng.normal(size=(40, 2)) / sizes[:, None]
    product = double_double(A) * 0.1 @ B - A @ B * 0.1
    exact = rational(A) * Fraction(0.1) @ rational(B) - rational(A @ B * 0.1)
    assert (abs(rational(product.high) + rational(product.low) - exact) < RESOLUTION * np.abs(A) @ np.abs(B)).all()


@pytest.mark.parametrize("offset", [2.0**27, 2.0**40])
@pytest.mark.parametrize("options", [{"lam": 20}, {"lam": 20, "p": 1}, {"lam": 2, "reconstructed": True}])
def test_an_offset_moves_only_the_intercept(rng, offset, options):
    D = np.column_stack([np.ones(300), rng.normal(size=(300, 8))])
    x = np.round(1024 * (D[:, 1:3] @ [1, -2] + rng.normal(size=300))) / 1024  # so that adding the offset is exact
    centred = Problem(D, x, blocks=[0, 1, 1, 2, 2, 3, 3, 4, 4], weights=[0, 1, 1, 1, 1], **options)
    moved = centred.replace(X=x + offset)
    expected, solution = fast.solve(centred, tol=1e-12), methods.rounded_optimum(moved, tol=1e-12)
    np.testing.assert_allclose(solution.coef[1:], expected.coef[1:], atol=1e-9)
    assert abs(solution.coef[0] - offset - expected.coef[0]) <= np.spacing(offset)
    assert fast.lam_max(moved) == pytest.approx(fast.lam_max(centred), rel=1e-13)

    residual = (rational(moved.X) - rational(D) @ rational(solution.coef)).astype(float)
    blocks = solution.coef[1:].reshape(4, 2)
    if moved.reconstructed:
        blocks = np.einsum("nbk,bk->bn", D[:, 1:].reshape(-1, 4, 2), blocks)
    penalty = np.linalg.norm(blocks, ord=moved.p, axis=1).sum()
    assert solution.objective == pytest.approx(residual @ residual / 2 + moved.lam * penalty, rel=1e-13)
    assert 1 - expected.objective / solution.objective <= solution.gap + 1e-12


def test_an_offset_on_the_route_for_wide_dictionaries(rng):
    D, x = np.column_stack([np.ones(10), rng.normal(size=(10, 60))]), rng.integers(-9, 9, 10)
    problem = Problem(D, x, blocks=1, weights=[0] + [1] * 60, lam=1)
    expected = fast.solve(problem).coef
    with methods.working_sets() as sizes:
        solution = methods.rounded_optimum(problem.replace(X=x + 1e15))
    assert len(sizes) > 1
    np.testing.assert_allclose(solution.coef[1:], expected[1:], atol=1e-5)


def test_a_signal_in_the_unpenalised_span_leaves_no_dust(rng):
    D = rng.normal(size=(5, 8))
    solution = fast.solve(Problem(D, 4 * D[:, 1], blocks=[0, 0, 0, 1, 1, 2, 2, 2], weights=[0, 1, 1]))
    assert solution.coef.tolist() == [0, 4, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("shape", [(6, 12), (12, 6)], ids=["wide", "tall"])
@pytest.mark.parametrize("penalty", [{}, {"p": 1}, {"reconstructed": True}, {"p": 1, "reconstructed": True}])
def test_a_path_down_to_a_tiny_lam(rng, shape, penalty):
    D = rng.normal(size=shape)
    problem = Problem(D, D @ rng.normal(size=shape[1]) + 1e-9 * rng.normal(size=shape[0]), blocks=2, lam=1, **penalty)
    lams = fast.lam_max(problem) * np.array([1e-3, 1e-9, 1e-18])
    for lam, solution in zip(lams, fast.path(problem, lams), strict=True):
        assert_proved(problem.replace(lam=lam), solution)


def test_the_dual_point_at_a_tiny_lam(rng):
    D, x, lam = rng.normal(size=(6, 12)), rng.normal(size=6), 1e-18
    solution = fast.solve(Problem(D, x, blocks=1, lam=lam))
    assert np.abs(solution.dual @ D).max() == pytest.approx(lam, rel=1e-12, abs=0)
    assert solution.dual @ x == pytest.approx(solution.objective, rel=1e-7, abs=0)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", hostile.KINDS)
def test_hostile_problems(kind, p):
    for seed in range(12):
        problem = hostile.problem(kind, np.random.default_rng(seed)).replace(p=p)
        try:
            solution = fast.solve(problem)
        except (ConvergenceError, IllPosedWarning):
            assert kind == "conditioning"
            assert np.linalg.cond(problem.D) > 1e8 or np.linalg.cond(problem.D[:, :3]) > 1e8
            continue
        certificate = certify(problem, solution)
        assert certificate, f"seed {seed}: {certificate.reason}"


@pytest.mark.parametrize(("kind", "seed"), [("dependent", 302), ("zero_optimum", 249)])
def test_the_rounding_of_large_entries_is_not_spread_onto_small_ones(kind, seed):
    problem = hostile.problem(kind, np.random.default_rng(seed)).replace(p=2)
    solution = fast.solve(problem)
    assert not solution.active_blocks[problem.weights > 0].any()
    assert certify(problem, solution)


def test_coefficients_too_large_to_fit_once_rounded_are_not_returned():
    D = np.array([[0.3, 0.3 + 1e-13], [0.7, 0.7 - 2e-13]])
    with pytest.raises(ConvergenceError, match="Rounding"):
        fast.solve(Problem(D, [1, -1], blocks=1))


def test_large_atoms_that_cost_almost_nothing_bring_no_dust(rng):
    D = rng.normal(size=(30, 60)) * 10 ** rng.uniform(-6, 6, 60)
    x = rng.normal(size=30)
    solution = fast.solve(Problem(D, x, blocks=1))
    assert np.linalg.norm(D @ solution.coef - x) <= 1e-8 * np.linalg.norm(x)
    assert solution.active_blocks.sum() <= 35  # A vertex has 30, and the interior point has all 60.


@pytest.mark.parametrize("penalty", [{}, {"p": 1}, {"reconstructed": True}])
@pytest.mark.parametrize("margin", [1e-7, 1e-11, 1e-15])
def test_a_bound_just_under_the_signal(rng, margin, penalty):
    D, X = rng.normal(size=(5, 8)), rng.normal(size=(5, 2))
    problem = Problem(D, X, blocks=2, groups="all", max_residual=np.linalg.norm(X) * (1 - margin), **penalty)
    assert_proved(problem, fast.solve(problem))
    assert not fast.solve(problem.replace(max_residual=np.linalg.norm(X) * (1 + margin))).coef.any()
