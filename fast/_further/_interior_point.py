"""The interior-point method with the further terms. It takes every case, one group at a time.

`_central_path.py` has the step. This file says when to stop, and makes the inactive entries exactly zero.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from bgsc.fast._further._best import Best
from bgsc.fast._further._central_path import CentralPath
from bgsc.fast._gap import BREAKDOWNS
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._nnls import nnls
from bgsc.fast._methods._interior_point import MAX_STEPS, NEAR_TARGET, SMALL_GAP, TARGET_REDUCTION
from bgsc.fast._methods._support import RCOND

PROX_STEPS = 1e2, 1.0, 1e-2, 1e-4, 1e-6  # that find the support, in units of ‖C‖²/objective, from the sparsest on
PATIENT_PROPOSALS = 4  # so many try only the first two, as a later iterate may show the support more clearly
MAX_PROPOSALS = 16  # past these the path is at the limits of double precision


def interior_point(best: Best, spread: float) -> None:
    """Warm starts are of no use to this method. `spread` says how far inside the cones it starts."""
    for group in np.flatnonzero(best.unfinished()).tolist():
        with suppress(*BREAKDOWNS), np.errstate(all="raise", under="ignore"):
            path = CentralPath(best.penalty, best.fit.take(np.array([group])), best.lam, spread)
            with suppress(*BREAKDOWNS):
                _follow(best, group, path)
            _propose(best, group, path, (*PROX_STEPS, 0.0))


def _follow(best: Best, group: int, path: CentralPath) -> None:
    target = TARGET_REDUCTION * best.limits.tol
    proposals = 0
    for _ in range(MAX_STEPS):
        if not best.unfinished()[group] or proposals == MAX_PROPOSALS:
            return
        best.iterations[group] += 1
        path.step(target)
        if path.gap() <= max(NEAR_TARGET * target, SMALL_GAP):
            proposals += 1
            if proposals % 2 == 0:
                target *= TARGET_REDUCTION
            _propose(best, group, path, PROX_STEPS[:2] if proposals <= PATIENT_PROPOSALS else PROX_STEPS)


def _propose(best: Best, group: int, path: CentralPath, prox_steps: tuple[float, ...]) -> None:
    if best.gap[group] <= best.limits.tol:
        return
    index = np.array([group])
    best.update_dual(index, path.Theta[None])
    for support in _supports(path, best.Theta[group], prox_steps):
        best.update_primal(index, _on_support(path, support)[None])
        if best.gap[group] <= best.limits.tol:
            return


def _supports(path: CentralPath, Theta: np.ndarray, prox_steps: tuple[float, ...]) -> Iterator[np.ndarray]:
    """Those of prox_tΩ(C + tΘA), which drops an entry or a block that is less than t times its dual slack."""
    Z = path.correlations(Theta)
    unit = np.vdot(path.C, path.C) / path.objective()
    last = None
    for t in unit * np.array(prox_steps):
        support = path.penalty.moduli(path.penalty.prox((path.C + t * Z)[None], t))[0] > 0
        if last is None or (support != last).any():
            yield support
        last = support


def _on_support(path: CentralPath, support: np.ndarray) -> np.ndarray:
    """C with zeros off the support, and its fit restored by the least relative change, which keeps the signs.

    The rows are whitened, with a ridge for the residual, so that an error in the fit counts for what it would cost.
    """
    fit, penalty = path.fit, path.penalty
    C = path.C * (support & fit.A.any(axis=1))
    target = path.X - path.residual()
    ridge = np.linalg.norm(path.residual()) / np.linalg.norm(path.X) * fit.e.max()
    whitening = np.broadcast_to(reciprocal(np.sqrt(fit.e + ridge)), target.shape)
    costless = np.flatnonzero(penalty.costless)
    for signal, c in enumerate(C):
        if costless.size:  # Where these atoms can cancel each other, the path lets them grow without bound.
            A, norms = fit.atoms(0, signal, costless)
            c[costless] = nnls(A, A @ c[costless], norms)[0]
        columns = np.flatnonzero(c)
        A = fit.atoms(0, signal, columns)[0]
        sizes = np.sqrt(penalty.moduli(c)[columns])
        error = (target[signal] - A @ c[columns]) * whitening[signal]
        c[columns] += sizes * np.linalg.lstsq(whitening[signal, :, None] * A * sizes, error, rcond=RCOND)[0]
    return np.maximum(C, 0) if penalty.nonnegative else C
