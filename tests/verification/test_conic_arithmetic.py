"""The three proofs under a conic bound, each against rational arithmetic or a point on the boundary."""

from fractions import Fraction

import flint
import numpy as np
import pytest
from scipy import sparse

from bgsc.reference._conic._cones import Cones
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._conic._equations import enclose
from bgsc.verification._certificates._conic._membership import contains
from bgsc.verification._certificates._conic._sums import residual

rational = np.vectorize(Fraction, otypes=[object])


def holds(ball, exact):
    return (abs(exact - rational(ball.centre)) <= rational(ball.radius)).all()


@pytest.mark.parametrize("spread", [0, 30, 140])
def test_a_residual_is_enclosed_to_its_last_place(spread):
    rng = np.random.default_rng(spread)
    A = rng.normal(size=(20, 9)) * 10 ** rng.uniform(-spread, spread / 2, (20, 9)) * (rng.random((20, 9)) < 0.7)
    x = rng.normal(size=9)
    ball = residual(A @ x, sparse.csr_array(A), Ball.exact(x))
    assert holds(ball, rational(A @ x) - rational(A) @ rational(x))
    assert (ball.radius <= 2e-16 * np.abs(ball.centre) + 1e-140).all()


def test_a_residual_covers_underflow_overflow_and_the_radius_of_x():
    A = sparse.csr_array([[1e-200, 2.0]])
    assert holds(residual(np.zeros(1), A, Ball.exact(np.array([1e-200, 0]))), -(Fraction(1e-200) ** 2))
    assert holds(residual(np.zeros(1), A, Ball(np.zeros(2), np.array([0, 1.0]))), 2)
    assert np.isinf(residual(np.zeros(1), A, Ball.exact(np.array([0, 1e308]))).radius).all()


@pytest.mark.parametrize("condition", [1, 1e6, 1e12])
def test_the_only_solution_is_enclosed_from_a_poor_start(condition):
    """Three dense equations, and then three that each bring in one more unknown."""
    rng = np.random.default_rng(1)
    U, _, Vt = np.linalg.svd(rng.normal(size=(3, 3)))
    M = np.tril(rng.normal(size=(6, 6)))
    M[:3, :3] = U * np.geomspace(1, 1 / condition, 3) @ Vt
    rhs = rng.normal(size=6)
    as_flint = [
        flint.fmpq_mat([[flint.fmpq(*a.as_integer_ratio()) for a in row] for row in B]) for B in (M, rhs[:, None])
    ]
    exact = np.array([Fraction(int(a.p), int(a.q)) for a in as_flint[0].solve(as_flint[1]).entries()])

    ball, omits_equations = enclose(sparse.csr_array(M), rhs, np.zeros(6), np.ones(6))
    assert holds(ball, exact)
    assert not omits_equations
    assert ball.radius.max() < 1e-13 * condition * np.abs(ball.centre).max()


def test_dependent_equations_are_owned_up_to_and_contradictory_ones_refused():
    M = sparse.csr_array([[0.1, 0.7], [0.3, 2.1]])
    assert enclose(M, np.array([1.0, 3]), np.zeros(2), np.ones(2)).omits_equations
    assert enclose(M, np.array([1, 3 + 1e-9]), np.zeros(2), np.ones(2)) is None
    assert enclose(M, np.array([1.0, 3]), np.zeros(2), np.zeros(2)) is None


def test_poor_units_do_not_make_equations_dependent():
    M = sparse.csr_array([[1.0, 1], [1, -1]])
    assert enclose(M, np.array([1, 1 + 2.0**-52]), np.zeros(2), np.array([1, 1e-20])) is None


def only(**cone):
    none = {"nonnegative": 0, "second_order": (), "semidefinite": (), "exponential": 0, "power": ()}
    return Cones(0, **({"rotated": np.zeros(len(cone.get("second_order", ())), bool)} | none | cone))


ROTATED = only(second_order=(3,), rotated=np.array([True]))
POWER = only(power=((0.25, 0.75),))
BOUNDARY = [  # the cone, whether it is the dual, a point on its boundary, and the way in
    (only(nonnegative=1), False, [0], [1]),
    (only(second_order=(3,)), False, [5, 3, -4], [1, 0, 0]),
    (only(second_order=(3,)), True, [5, 3, -4], [1, 0, 0]),
    (ROTATED, False, [1e-12, 4e12, -2], [0, 0, 1]),
    (ROTATED, True, [1, 4, 4], [1, 0, 0]),
    (POWER, False, [16, 1, 2], [0, 1, 0]),
    (POWER, True, [4, 0.75, 2], [0, 1, 0]),
    (only(exponential=1), False, [2, 2, 2 * np.e], [0, 0, 1]),
    (only(exponential=1), True, [-2, 4, 2 * np.exp(-3)], [0, 0, 1]),
    (only(semidefinite=(2,)), False, [1, 2 * np.sqrt(2), 4], [1, 0, 1]),
    (only(semidefinite=(3,)), True, np.array([1, 2, 4, 3, 6, 9]) * np.sqrt([1, 2, 1, 2, 2, 1]), [1, 0, 1, 0, 0, 1]),
]


@pytest.mark.parametrize(("cones", "dual", "point", "inwards"), BOUNDARY)
def test_membership_turns_at_the_boundary(cones, dual, point, inwards):
    step = 1e-11 * np.array(inwards)
    with np.errstate(all="ignore"):
        assert contains(cones, Ball.exact(point + step), dual)
        assert contains(cones, Ball.exact(0 * step), dual)
        assert not contains(cones, Ball.exact(point - step), dual)
        assert not contains(cones, Ball.exact(-(point + step)), dual)
        assert not contains(cones, Ball(point + step, 2 * step), dual)
        assert not contains(cones, Ball.exact(np.nan * step), dual)
