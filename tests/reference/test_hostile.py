"""Problems that defeat floating point. The answers are known, or are judged in exact arithmetic."""

from functools import partial

import hostile
import numpy as np
import pytest

from bgsc import ConvergenceError, InfeasibleError, Problem, reference
from bgsc._arguments._precision import DOUBLE
from bgsc.reference._truncation._span import Span
from bgsc.verification import prove

TOL = 1e-8
WIDE = [[1, 0, 0], [0, 1, 2]]


@pytest.fixture(params=[False, True], ids=["direct", "lifted"])
def solve(request):
    return partial(reference.solve, lifted=request.param)


def assert_proved(problem, solution):
    """The answer is optimal, and its objective and gap enclose the optimum."""
    proof = prove(problem, solution, tol=2 * TOL)
    assert proof, proof.reason
    assert solution.objective >= proof.lower * (1 - 1e-11)
    assert solution.objective * (1 - solution.gap) <= proof.upper * (1 + 1e-11)


@pytest.mark.parametrize(
    ("D", "x", "options", "coef", "objective"),
    [
        (np.eye(2), [1e8, 1], {"weights": [0, 1], "lam": 0.1}, [1e8, 0.9], 0.095),
        (np.eye(2), [1e50, 1], {"weights": [0, 0], "lam": 1}, [1e50, 1], 0),
        (WIDE, [1e15, 1], {"weights": [0, 1, 1]}, [1e15, 0, 0.5], 0.5),
        (WIDE, [1e15, 1], {"weights": [0, 1, 1], "max_residual": 0.5}, [1e15, 0, 0.25], 0.25),
        (WIDE, [1, 1], {"weights": [0, 1, 1], "lam": 1e-17}, [1, 0, 0.5], 5e-18),
        (np.float32([[1, 0], [0, 2e-7]]), [1, 1], {"blocks": 2, "p": 1, "lam": 1e-8}, [1, 4.75e6], 0.04875001),
        (np.float32([[1, 0], [0, 1e-7]]), [1, 0], {"blocks": 2, "reconstructed": True}, [1, 0], 1),
        ([[1, 1], [1, 1 + 2**-38]], [1, 1 - 2**-38], {}, [2, -1], 3),
        ([[1e-16]], [1], {"lam": 1e-17}, [9e15], 0.095),
        ([[1, 1]], [1], {"weights": [0, 0], "lam": 1}, [0.5, 0.5], 0),
    ],
)
def test_known_answers(solve, D, x, options, coef, objective):
    solution = solve(Problem(D, x, **{"blocks": 1} | options))
    np.testing.assert_allclose(solution.coef, coef, rtol=1e-6, atol=1e-7)
    assert solution.objective == pytest.approx(objective, rel=1e-7, abs=0 if objective else 1e-30)
    assert solution.active_blocks[-1, 0]


def test_large_atoms_are_active_on_a_tiny_share_of_the_penalty(solve):
    assert solve(Problem([[1, 0], [0, 1e10]], [1, 1], blocks=1)).active_blocks.all()


def test_an_unpenalised_block_that_is_not_used_is_exactly_zero(solve):
    D = np.array([[3, 1], [7, 2], [11, -1], [0, 7]])
    solution = solve(Problem(D, D[:, 0] * 1e12 / 13, blocks=1, weights=[0, 0], lam=1))
    assert (solution.coef[1], solution.active_blocks[:, 0].tolist()) == (0, [True, False])


@pytest.mark.parametrize("seed", range(20))
def test_a_signal_that_the_unpenalised_atoms_give_to_rounding(solve, seed):
    """Least squares spreads the rounding of large entries onto small ones, so it is not exact entry by entry."""
    rng = np.random.default_rng(seed)
    D = rng.normal(size=(6, 4)) * 10.0 ** -rng.integers(0, 4, (6, 1))
    solution = solve(Problem(D, D[:, :2] @ rng.normal(size=2), blocks=2, weights=[0, 1], lam=1))
    assert (solution.gap, solution.coef[2:].any()) == (0, False)


def test_an_objective_that_underflows_is_refused(solve):
    with pytest.raises(ConvergenceError, match="underflows"):
        solve(Problem([[1, 2]], [1e-30], blocks=1, lam=1e-300))


@pytest.mark.parametrize("offset", [1e8, 1e12])
@pytest.mark.parametrize("options", [{"lam": 3}, {"lam": 1, "reconstructed": True}, {"max_residual": 16}])
def test_an_offset_moves_only_the_intercept(solve, rng, offset, options):
    D = np.column_stack([np.ones(200), rng.normal(size=(200, 8))])
    x = (D[:, 1:5].sum(axis=1) + rng.normal(size=200) + offset) - offset  # Adding the offset is now exact.
    problem = Problem(D, x, blocks=[0, 1, 1, 2, 2, 3, 3, 4, 4], weights=[0, 1, 1, 1, 1], **options)
    shifted = solve(problem.replace(X=x + offset))
    intercept = np.mean(x - D[:, 1:] @ shifted.coef[1:])
    assert abs(shifted.coef[0] - offset - intercept) <= np.spacing(offset)
    assert prove(problem, np.append(intercept, shifted.coef[1:]), tol=2 * TOL)


def test_a_trend_in_single_precision(solve):
    year = 2000 + np.arange(5000) % 21
    problem = Problem(np.float32([np.ones(5000), year]).T, (year - 2010) / 2, blocks=2, weights=[0], lam=1)
    assert solve(problem).coef.tolist() == [-1005, 0.5]


def test_the_objective_and_the_gap_are_those_of_the_rounded_intercept(solve):
    """The mean lies halfway between two doubles."""
    problem = Problem([[1], [1]], [2.0**53, 2.0**53 + 34], blocks=1, weights=[0], lam=1)
    with pytest.raises(ConvergenceError, match="once they are rounded") as caught:
        solve(problem)
    for solution in caught.value.solution, solve(problem, tol=0.01):
        assert (solution.objective, solution.gap) == pytest.approx((290, 1 / 290))  # The optimum is 17² = 289.


@pytest.mark.parametrize("spread", [0, 10])
@pytest.mark.parametrize("factor", [1e-6, 1e-12, 1e-18])
@pytest.mark.parametrize(("shape", "noise"), [((5, 12), 0), ((12, 6), 0), ((12, 6), 1e-9), ((12, 6), 1)])
def test_a_tiny_lam_and_atoms_of_any_size(solve, rng, shape, noise, factor, spread):
    D = rng.normal(size=shape)
    x = D @ rng.normal(size=shape[1]) + noise * rng.normal(size=shape[0])
    D *= 10 ** rng.uniform(-spread, spread, shape[1])
    problem = Problem(D, x, blocks=3, lam=factor * np.abs(D.T @ x).max())
    assert_proved(problem, solve(problem))


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("share", [0.99, 1 - 1e-6, 1 - 1e-12, 1 - 1e-15, 1, 1 + 1e-15])
@pytest.mark.parametrize("rows", [4, 12])
def test_a_bound_that_zero_all_but_meets(solve, rng, rows, share, p):
    X = rng.normal(size=(rows, 2))
    problem = Problem(rng.normal(size=(rows, 8)), X, blocks=2, groups=2, p=p, max_residual=share * np.linalg.norm(X))
    assert_proved(problem, solve(problem))


@pytest.mark.parametrize("kind", ["plain", "sizes", "tiny_lam", "float32"])
def test_generated_problems(solve, rng, kind):
    judged = 0
    while judged < 10:
        problem = hostile.problem(kind, rng)
        unit = problem.D / np.linalg.norm(problem.D, axis=0).clip(1e-99)
        # `prove` cuts no rank and projects no signal, and it allows no rounding where the optimum is 0.
        if problem.lam and np.linalg.cond(unit) < 1e4 and problem.weights.all():
            assert_proved(problem, solve(problem))
            judged += 1


@pytest.mark.parametrize("options", [{"weights": [0, 1, 1]}, {"weights": [1, 1, 1], "reconstructed": True}])
def test_an_ill_conditioned_block(solve, rng, options):
    """Its span is that of a well-conditioned block, exactly."""
    D, x = rng.integers(-99, 99, (7, 6)).astype(float), rng.normal(size=7)
    problem = Problem(D, x, blocks=2, lam=0.1, **options)
    D[:, 1] = D[:, 0] + 2.0**-36 * D[:, 1]
    Theta = solve(problem.replace(D=D)).dual  # Unlike the coefficients, it can be rounded at no cost.
    assert x @ Theta - Theta @ Theta / 2 == pytest.approx(solve(problem).objective, rel=2 * TOL)


def test_the_basis_of_an_ill_conditioned_block_is_orthonormal(rng):
    D = rng.normal(size=(7, 3)) * [1, 1e-6, 1e-12] @ rng.normal(size=(3, 3))
    U = Span(D, DOUBLE).basis.high
    np.testing.assert_allclose(U.T @ U, np.eye(3), rtol=0, atol=1e-13)


def test_rows_that_are_nearly_dependent(solve, rng):
    """Adding one equation to another, without rounding, does not change the exact form."""
    rows = rng.integers(-99, 99, (3, 9)).astype(float)
    optimum = solve(Problem(rows[:, 1:], rows[:, 0], blocks=2)).objective
    rows[1] = rows[0] + 2.0**-38 * rows[1]
    assert solve(Problem(rows[:, 1:], rows[:, 0], blocks=2)).objective == pytest.approx(optimum, rel=2 * TOL)


@pytest.mark.parametrize("single", ["D", "X"])
def test_a_signal_that_rounding_put_out_of_range_is_projected(solve, rng, single):
    D, c = rng.normal(size=(30, 4)), rng.normal(size=4)
    problem = Problem(D, D @ c, blocks=2)
    rounded = problem.replace(**{single: np.float32(getattr(problem, single))})
    np.testing.assert_allclose(solve(rounded, tol=1e-10).coef, c, atol=1e-5)
    with pytest.raises(InfeasibleError):
        solve(rounded.replace(X=np.float32(problem.X + 1e-4 * rng.normal(size=30))))


def test_sparsest_sees_past_an_offset():
    found = reference.sparsest(Problem(np.eye(3), [1e15, 1, 0], blocks=1, weights=[0, 1, 1]))
    assert (found.coef.tolist(), found.k.tolist()) == ([1e15, 1, 0], [1])


def test_sparsest_spends_no_block_on_the_rounding_of_an_offset(rng):
    D = np.column_stack([np.ones(8), rng.normal(size=(8, 9))])
    found = reference.sparsest(Problem(D, 1e12 + D[:, 3], blocks=1, weights=[0] + [1] * 9))
    assert np.flatnonzero(found.active_blocks).tolist() == [0, 3]
