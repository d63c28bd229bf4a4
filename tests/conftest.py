"""Property tests are seeded and quick. `pytest --hypothesis-profile=deep` runs each on 2,000 problems."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from bgsc import Problem

COMMON = {"deadline": None, "derandomize": True, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=20, **COMMON)
settings.register_profile("deep", max_examples=2000, **COMMON)


def pytest_configure(config):
    if not config.getoption("--hypothesis-profile"):
        settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def small():
    """Two blocks of two orthonormal atoms. The answer is (2.4, 3.2, 0, 0), with objective 4.625."""
    return Problem(np.eye(4), [3, 4, 0.3, 0.4], blocks=2, lam=1)


@pytest.fixture
def grouped(rng):
    """Uneven, scattered blocks and groups, with weights."""
    D, X = rng.normal(size=(6, 9)), rng.normal(size=(6, 5))
    return Problem(D, X, blocks=[2, 0, 1, 2, 0, 3, 1, 2, 3], groups=[1, 0, 1, 1, 0], lam=1.5, weights=[1, 2, 0.5, 1])
