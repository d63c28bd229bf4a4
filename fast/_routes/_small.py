"""A shortcut for one group over a small D, where the time goes on Python and what counts is the number of calls.

It rotates all the blocks in one kernel, and calls that of descent once or twice. What it leaves goes to a working set.
"""

import math

import numpy as np

from bgsc._arguments._precision import SINGLE
from bgsc.fast._gap._gap import is_small_lam, measure
from bgsc.fast._kernels._descent import Atoms, Groups, descend, new_workspace
from bgsc.fast._kernels._jacobi import rotate_blocks
from bgsc.fast._methods._descent import KERNEL_TOL
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._standard import Answer, Limits, Scaling, Standard

MAX_SWEEPS = 500  # take about as long as Newton's method would
NO_METRIC = np.empty((1, 1, 0, 0), np.float32)


@np.errstate(over="ignore", invalid="ignore")  # If single precision overflows, the gap is NaN.
def try_small(model: Model, signals: Signals, lam: float, limits: Limits) -> Answer | None:
    """None if λ is too small for descent."""
    penalty, m = model.penalty, len(model.atoms)
    atoms = np.multiply(model.projected(np.arange(m)), model.scales[:, None], order="C")
    T = np.eye(m)
    rotate_blocks(atoms, T, penalty.starts)
    e = np.vecdot(atoms, atoms)
    scale = math.sqrt(e[e.argmax()]) or 1.0
    atoms *= 1 / scale
    scaling = Scaling(signals.remainder, lam, 0.0, scale)
    X, mu, _, ridge = scaling.fit
    if is_small_lam(mu[0] * penalty.least_slope, limits.tol):
        return None

    standard = Standard(penalty, Dictionary(atoms.T), scaling.fit)
    for_kernel = Atoms(atoms.astype(np.float32), False, e / scale**2, penalty.for_kernel())
    workspace = new_workspace(for_kernel, X.shape[1])
    max_sweeps = min(limits.max_iter, MAX_SWEEPS)
    C, R, sweeps_left = np.zeros((*X.shape[:2], m)), X, np.array([max_sweeps])
    for least_tol in (SINGLE, 0):  # One call leaves the rounding of single precision in C.
        state = Groups(
            mu, ridge, NO_METRIC, C, R @ atoms.T, np.array([np.vdot(R, R) / 2]), np.array([np.inf]), sweeps_left
        )
        descend(for_kernel, state, KERNEL_TOL * limits.tol, np.inf, workspace)
        point = measure(standard, C)
        if point.gap[0] + least_tol <= limits.tol:
            break
        R = point.R
    no = np.zeros(1, bool)
    return scaling.restore(Answer(C @ T, point.Theta, point.primal, point.gap, max_sweeps - sweeps_left, no, no.copy()))
