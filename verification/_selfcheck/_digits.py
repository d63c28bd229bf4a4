"""Real data for the checks: the handwritten digits that come with scikit-learn."""

import numpy as np

from bgsc import Problem


def digit_problem(seed: int) -> Problem:
    """Ten images of each digit make its block. The other images, at unit norm, are in one group per digit."""
    from sklearn.datasets import load_digits  # slow to import

    images, digits = load_digits(return_X_y=True)
    images = (images / np.linalg.norm(images, axis=1, keepdims=True)).T
    by_digit = [np.random.default_rng(seed).permutation(np.flatnonzero(digits == digit)) for digit in range(10)]
    atoms = np.concatenate([some[:10] for some in by_digit])
    rest = np.concatenate([some[10:] for some in by_digit])
    return Problem(images[:, atoms], images[:, rest], blocks=10, groups=digits[rest], lam=0.1)
