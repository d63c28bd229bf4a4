from fractions import Fraction

import numpy as np
import pytest

from bgsc.reference._solver._presolve._double_double import widen

rational = np.vectorize(Fraction, otypes=[object])


def value(M):
    return rational(M.high) + rational(M.low)


@pytest.mark.parametrize("spread", [0, 15])
@pytest.mark.parametrize("inner", [1, 5, 300])
def test_products_and_differences_keep_30_digits(rng, inner, spread):
    sizes = 10 ** rng.uniform(-spread, spread, inner)
    A = widen(rng.uniform(0.5, 1, (3, inner)) * sizes) + 1e-17 * sizes * rng.normal(size=(3, inner))
    B = widen(rng.uniform(0.5, 1, (inner, 2)) / sizes[:, None]) + 1e-17 / sizes[:, None] * rng.normal(size=(inner, 2))
    rounded = A.high @ B.high
    error = value(A @ B - rounded) - (value(A) @ value(B) - rational(rounded))
    assert np.abs(error).max() <= 1e-30 * rounded.max()
