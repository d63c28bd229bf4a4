"""The arguments of the atom update in dictionary learning (ICS-DL), which `fast` and `reference` both take."""

from typing import Any

import numpy as np

from bgsc._arguments import _inputs
from bgsc._errors import InputError


def atom_problem(
    nu: Any, t: Any, others: Any, beta: Any, gamma: Any
) -> tuple[np.ndarray, float, np.ndarray, float, float | None]:
    """Validate the arguments of `atom_update`. For an atom that is alone in its block, `others` has shape n × 0."""
    nu = _inputs.real_array("nu", nu)
    others = _inputs.real_array("others", others) if np.size(others) else np.zeros((len(np.atleast_1d(nu)), 0))
    if nu.ndim != 1 or others.ndim != 2 or len(others) != len(nu):
        raise InputError(
            f"nu must be a vector, and others a matrix with as many rows, not {nu.shape} and {others.shape}."
        )
    _inputs.require_finite("nu", nu)
    _inputs.require_finite("others", others)
    t = _inputs.amount("t", t, zero=gamma is None)
    beta = _inputs.amount("beta", beta, zero=True)
    if gamma is not None:
        gamma = _inputs.amount("gamma", gamma)
    return nu, t, others, beta, gamma
