"""The ridge regression of `_ridge.py` for one signal, with an ℓ1 term or C ≥ 0 as well. Then c = v·S(ΘA), where S
soft-thresholds. With the signs of c known that is a ridge regression on its support, so it is the signs that are
sought.

They are guessed from the last regression. If that does not settle, an active-set method finds them.
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._kernels._active_set import QuadraticProgram, minimise
from bgsc.fast._methods._ridge import Ridge, cholesky, gram, ridge_regression
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._penalty import Penalty

DAMPINGS = 1e-11, 1e-8, 1e-5, 1e-2  # of a curvature that may be singular: the first that outweighs its rounding
MAX_GUESSES, MAX_REGRESSIONS = 3, 12
NEGLIGIBLE = 1e-14  # of the objective, that wrong signs may cost


def thresholded_regression(
    dictionary: Dictionary, penalty: Penalty, variances: np.ndarray, x: np.ndarray, mu: float, guess: np.ndarray
) -> Ridge:
    """`variances` has one for each column, and `guess` has the sign that each coefficient is expected to have, or 0."""
    (active,) = variances.nonzero()
    v, tau, signs = variances[active], penalty.tau[active], guess[active]
    is_smooth = (tau == 0) & (not penalty.nonnegative)
    atoms = dictionary.A.T[active]
    for attempt in range(MAX_REGRESSIONS):
        used = (signs != 0) | is_smooth
        ridge = ridge_regression(dictionary, active[used], v[used], x, mu, shift=(tau * signs)[used])
        c = np.zeros(len(active))
        c[used] = ridge.C[0]
        z = np.where(used, c / v + tau * signs, atoms @ ridge.Theta[0])
        S = np.maximum(z - tau, 0) if penalty.nonnegative else z - np.clip(z, -tau, tau)
        is_flipped = (c * signs < 0) & ~is_smooth
        loss = 2 * (tau * np.abs(c))[is_flipped].sum() + (v * S * S)[~used].sum() / 2
        if loss <= NEGLIGIBLE * np.vdot(x, ridge.Theta) and not (penalty.nonnegative and is_flipped.any()):
            return ridge
        signs = np.sign(S)
        if attempt >= MAX_GUESSES:
            signs = np.ones(len(c)) if penalty.nonnegative else np.where(z < 0, -1.0, 1.0)
            start = np.maximum(signs * c, 0)
            H = (gram(dictionary, active, active) + np.diag(mu / v)) * np.outer(signs, signs)
            minimise_damped(H, signs * (atoms @ x[0]) - mu * tau - H @ start, start, 0.0)
            signs *= start > 0
    raise np.linalg.LinAlgError("The signs have not settled.")


def minimise_damped(H: np.ndarray, g: np.ndarray, x: np.ndarray, tol: float) -> None:
    """The quadratic program of `_kernels/_active_set.py`. It moves x, and damps H, in place."""
    n_free = np.count_nonzero(x)
    order = np.lexsort((-x * np.sqrt(np.abs(H.diagonal())), x == 0))  # The last are the cheapest to take out of R.
    free = order[:n_free]
    R = np.empty(H.shape)
    for damping in DAMPINGS:
        H.flat[:: len(H) + 1] *= 1 + damping
        with suppress(np.linalg.LinAlgError):
            R[:n_free, :n_free] = cholesky(H.take(free, axis=0).take(free, axis=1), 0.0).T
            minimise(QuadraticProgram(H, g, x, order, R, np.empty(2 * len(x))), n_free, tol)
            return
