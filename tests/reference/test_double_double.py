from fractions import Fraction

import numpy as np
import pytest

from bgsc.reference._truncation._double_double import widen

rational = np.vectorize(Fraction, otypes=[object])


def value(M):
    return rational(M.high) + rational(M.low)


def test_complex_products_and_real_factors_keep_30_digits(rng):
    A, B = (rng.normal(size=(3, 3)) + 1j * rng.normal(size=(3, 3)) for _ in range(2))
    factors = rng.uniform(1, 2, (3, 1))
    found = (widen(A) @ B) * factors
    real = rational(A.real) @ rational(B.real) - rational(A.imag) @ rational(B.imag)
    imaginary = rational(A.real) @ rational(B.imag) + rational(A.imag) @ rational(B.real)
    for part, exact in (np.real, real), (np.imag, imaginary):
        assert np.abs(rational(part(found.high)) + rational(part(found.low)) - exact * rational(factors)).max() < 1e-29


@pytest.mark.parametrize("spread", [0, 15])
@pytest.mark.parametrize("inner", [1, 5, 300])
def test_products_and_differences_keep_30_digits(rng, inner, spread):
    sizes = 10 ** rng.uniform(-spread, spread, inner)
    A = widen(rng.uniform(0.5, 1, (3, inner)) * sizes) + 1e-17 * sizes * rng.normal(size=(3, inner))
    B = widen(rng.uniform(0.5, 1, (inner, 2)) / sizes[:, None]) + 1e-17 / sizes[:, None] * rng.normal(size=(inner, 2))
    rounded = A.high @ B.high
    error = value(A @ B - rounded) - (value(A) @ value(B) - rational(rounded))
    assert np.abs(error).max() <= 1e-30 * rounded.max()
