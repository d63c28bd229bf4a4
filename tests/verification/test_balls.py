"""Every bound of the floating-point arithmetic, against Python's fractions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgsc.verification._certificates._arithmetic._balls import (
    Ball,
    distance_from_identity,
    matmul,
    residual,
    solve_near_identity,
)
from bgsc.verification._certificates._arithmetic._norms import Bounds, Groups, quotient_above, quotient_below, ratio
from bgsc.verification._certificates._arithmetic._rank import RankRule
from bgsc.verification._certificates._arithmetic._spans import TruncatedBlock

GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)
SCALES = st.sampled_from([1, 1e-160, 1e-200, 1e100])
exact = np.vectorize(Fraction, otypes=[object])


def draw(rng, shape, scale=1):
    spread = rng.choice([0, 10])
    return scale * rng.normal(size=shape) * 10 ** rng.uniform(-spread, spread, shape) * (rng.random(shape) < 0.9)


def ball_and_corner(rng, shape, scale=1):
    centre = draw(rng, shape, scale)
    radius = np.abs(draw(rng, shape, scale)) * rng.choice([0, 1e-20, 1e-3, 1])
    return Ball(centre, radius), exact(centre) + exact(radius) * exact(rng.choice([-1.0, 1.0], shape))


def assert_holds(ball, truth):
    assert (abs(exact(ball.centre) - truth) <= exact(ball.radius)).all()
    assert (exact(ball.least()) <= abs(truth)).all()
    assert (abs(truth) <= exact(ball.largest())).all()


@given(GENERATORS, SCALES)
def test_sums_and_products(rng, scale):
    (A, a), (B, b) = ball_and_corner(rng, (4, 4), scale), ball_and_corner(rng, (4, 4), scale)
    plain = exact(A.centre)
    for ball, truth in [(A + B, a + b), (A - B, a - b), (A * B, a * b), (A @ B, a @ b), (A.T[1:], a.T[1:])]:
        assert_holds(ball, truth)
    for ball, truth in [(A.centre - B, plain - b), (A.centre @ B, plain @ b), (B @ A.centre, b @ plain)]:
        assert_holds(ball, truth)


def test_a_long_sum_whose_errors_all_go_one_way():
    terms = np.append(np.ones(64), np.full(4000, 2.0**-53))[None]
    assert_holds(matmul(terms, np.ones((4064, 1))), exact(terms).sum())


@given(GENERATORS, SCALES, st.sampled_from([1, 3, 70]))
def test_a_residual_that_cancels(rng, scale, terms):
    A, (B, b) = draw(rng, (3, terms), scale), ball_and_corner(rng, (terms, 2), scale)
    X = A @ B.centre
    assert_holds(residual(X, A, B.centre), exact(X) - exact(A) @ exact(B.centre))
    assert_holds(residual(X, A, B), exact(X) - exact(A) @ b)


def test_it_gains_digits_however_the_atoms_are_scaled(rng):
    sizes = 10 ** rng.uniform(-30, 30, 255)
    A, B = rng.uniform(0.9, 1, (5, 255)) * sizes, rng.uniform(0.9, 1, (255, 1)) / sizes[:, None]
    R = residual(A @ B, A, B)
    assert_holds(R, exact(A @ B) - exact(A) @ exact(B))
    assert R.radius.max() < 1e-16


@given(GENERATORS, SCALES, st.sampled_from([1, 2, 3, np.inf]))
def test_norms(rng, scale, p):
    (M, truth), labels = ball_and_corner(rng, (5, 3), scale), np.array([1, 0, 1])
    power = 1 if p == np.inf else p
    for given_as, entries in ((M, truth), (M.centre, exact(M.centre))):
        bounds = Groups(labels).norms(given_as, p, np.array([0, 2]))
        for b, g in np.ndindex(2, 2):
            cell = abs(np.split(entries, [2])[b][:, labels == g])
            total = cell.max() if p == np.inf else (cell**p).sum()
            assert Fraction(bounds.lower[b, g]) ** power <= total <= Fraction(bounds.upper[b, g]) ** power


@given(GENERATORS, SCALES)
def test_inner_products(rng, scale):
    A, a = ball_and_corner(rng, (5, 2), scale)
    for B, b in ((A, a), ball_and_corner(rng, (5, 2), scale)):
        assert 0 <= Fraction(Groups(np.array([0, 0])).inner_below(A, B).item()) <= max((a * b).sum(), 0)


@given(GENERATORS, SCALES)
def test_bounds(rng, scale):
    a, b = np.abs(draw(rng, (2, 6, 3), scale))
    A, B = Bounds(a, a), Bounds(b, b)
    for bounds, truth in [(A + B, exact(a) + exact(b)), (A * B, exact(a) * exact(b)), (A.sum(), exact(a).sum(axis=0))]:
        assert (exact(bounds.lower) <= truth).all()
        assert (truth <= exact(bounds.upper)).all()


def test_an_overflow_proves_nothing():
    with np.errstate(all="ignore"):
        ball = matmul(np.array([[1e200, 1e200, -1e200, -1e200]]), np.full((4, 1), 1e108))
        assert ball.least() == 0


@pytest.mark.parametrize("distance", [0.25, 0.9])
def test_a_system_near_the_identity(distance):
    M, B = np.array([[1, -distance], [-distance, 1]]), np.ones((2, 1))
    assert_holds(
        solve_near_identity(distance_from_identity(Ball.exact(M)), Ball.exact(B)), 1 / (1 - Fraction(distance))
    )
    assert np.isinf(solve_near_identity(1, Ball.exact(B)).radius).all()


@given(GENERATORS, st.sampled_from([1, 1e-6, 1e-13]))
def test_a_projection(rng, angle):
    first, M = rng.normal(size=4), rng.normal(size=(4, 2))
    D = np.column_stack([first, first + angle * rng.normal(size=4)])
    span = TruncatedBlock(D, np.arange(2), RankRule(0)).span
    (a, b), (_, d) = exact(D).T @ exact(D)
    inverse = np.array([[d, -b], [-b, a]]) / (a * d - b * b)
    assert_holds(span.project(M), exact(D) @ inverse @ exact(D).T @ exact(M))
    assert span.project(M).radius.max() < 1e-5


def test_leading_parts_that_fill_every_bit(rng):
    A, B = rng.uniform(0.99, 1, (8, 255)) * 2.0 ** (40 * np.arange(8))[:, None], rng.uniform(0.99, 1, (255, 2))
    A[:, 0], B[:, 1] = 0, B[:, 1] * 2.0**-200
    for scale in (1, 2.0**-330):
        R = residual(scale * A @ B, scale * A, B)
        assert_holds(R, exact(scale * A @ B) - exact(scale * A) @ exact(B))
        assert (R.radius < 1e-18 * scale * A @ B).all()


def test_leading_parts_that_underflow():
    A, B = np.full((1, 3), 3 * 2.0**-540), np.full((3, 1), 2.0**-536)
    assert_holds(residual(A @ B, A, B), exact(A @ B) - exact(A) @ exact(B))


@pytest.mark.parametrize("ulps", [0.49, 0.51])
@pytest.mark.parametrize("axis", [0, 1])
def test_long_norms_whose_errors_all_go_one_way(ulps, axis):
    column = np.append(1, np.full(400, ulps * 2.0**-52))
    M, truth = np.column_stack([column, column]), exact(column).sum()
    groups, given_as = (Groups(np.arange(2)), M) if axis == 0 else (Groups(np.zeros(401, dtype=int)), column[None])
    for bounds in (groups.norms(given_as, 1), groups.norms(Ball.exact(given_as), 1), Bounds(M, M).sum()):
        assert Fraction(bounds.lower[0]) <= truth <= Fraction(bounds.upper[0])
        assert bounds.upper[0] - bounds.lower[0] > 400 * 2.0**-52  # what the worst order of summation needs


def test_zero_stays_exact():
    zero, one = (Bounds(np.full(1, value), np.full(1, value)) for value in (0.0, 1.0))
    assert (zero * one).upper == (one * zero).upper == (zero + zero).upper == 0
    np.full(64, 7.0)  # leaves memory that is not zero for the next array
    assert not ratio(np.ones(64), np.zeros(64)).any()


def test_the_radius_of_an_inner_product_is_rounded_up():
    half = Ball(np.ones((1, 1)), np.full((1, 1), 0.5))
    assert 0.499 < Groups(np.zeros(1, dtype=int)).inner_below(half, Ball.exact(np.ones((1, 1)))) < 0.5 - 2.0**-21


def test_quotients(rng):
    a, b, whole = rng.uniform(1, 2, 300), rng.uniform(0, 0.5, 300), rng.uniform(1, 2, 300)
    truth = (exact(a) - exact(b)) / exact(whole)
    assert (exact(quotient_below(a - b, whole)) <= truth).all()
    assert (exact(quotient_above(a - b, whole)) >= truth).all()
    with np.errstate(all="ignore"):
        assert quotient_above(np.array([0, -1, np.nan]), np.array([0, 1, 1])).tolist() == [0, 0, np.inf]
        assert quotient_below(np.array([5e-324]), np.array([3.0])) == 0


@pytest.mark.parametrize(("distance", "stretch"), [(0, 1), (0.75, 2), (1, np.inf), (1.5, np.inf)])
def test_the_stretch_of_a_basis(distance, stretch):
    span = TruncatedBlock(np.eye(2, 1), np.arange(1), RankRule(0)).span
    span.distance = distance
    assert span.stretch == pytest.approx(stretch)
    assert span.stretch > stretch or stretch == np.inf


def test_a_cut_block(rng):
    """The threshold is far too coarse, so that what is removed stands out."""
    D = rng.normal(size=(4, 1)) * [1, 30] + 0.01 * rng.normal(size=(4, 2))
    block = TruncatedBlock(D, np.arange(2), RankRule(0.1))
    T, W = exact(block.T), exact(block.W)
    cut = exact(D) @ T @ W / (W @ T).item()
    assert_holds(block.removed, exact(D) - cut)


def test_one_column_that_cancels_is_enough_for_more_digits():
    assert residual(np.array([[1e9, 1 / 3]]), np.full((1, 1), 1 / 3), np.ones((1, 2))).radius[0, 1] < 1e-20
