"""Sweeps over a working set, with Anderson acceleration."""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._gap import Limits
from bgsc.fast._kernels._sparse_sweep import Blocks, Iterate, Workspace, sweep
from bgsc.fast._sparse._blocks import BlockPenalty
from bgsc.fast._sparse._design import Design

DEPTH = 6  # sweeps between extrapolations
REGULARISATION = 1e-12  # of the normal equations, relative to their trace
OBJECTIVE_ROUNDING = 16 * DOUBLE  # relative. Near the optimum, a rise this small says nothing against a point.


class Descent:
    """Minimises ½‖R − design(C − C₀)‖² + g(C). The state is C, R and QᴴR end to end, to be extrapolated as one."""

    def __init__(self, design: Design, penalty: BlockPenalty, C: np.ndarray, R: np.ndarray) -> None:
        self.penalty = penalty
        self.columns = design.columns(R.dtype)
        self.blocks = Blocks(*penalty)
        self.L = np.ones(len(penalty.weights))
        self.shapes = C.shape, R.shape, (len(R), design.span.Q.shape[2])
        self.state = np.concatenate([C.ravel(), R.ravel(), np.zeros(self.shapes[2]).ravel()])
        self.x = self._parts(self.state)
        size = len(C) * np.diff(penalty.starts).max()
        self.work = Workspace(np.empty(size, R.dtype), np.empty(size, R.dtype), np.empty(size), np.empty(size))

    def run(self, reduction: float, limits: Limits) -> int:
        """Sweep until the step is `reduction` times the first. It ends on a sweep, with its exact zeros."""
        history = np.empty((DEPTH + 1, len(self.state)), self.state.dtype)
        target = None
        for count in range(limits.max_iter):
            if count % DEPTH == 0:
                if count:
                    self._extrapolate(history)
                history[0] = self.state
            step = sweep(self.columns, self.blocks, self.L, self.x, self.work)
            history[count % DEPTH + 1] = self.state
            target = reduction**2 * step if target is None else target
            if not step > target or limits.stop:
                break
        return count + 1

    def _extrapolate(self, history: np.ndarray) -> None:
        """Go to the affine mix of the iterates whose mix of steps is shortest, unless that is worse."""
        steps = (
            np.diff(history[:, : self.x.C.size], axis=0)
            * np.sqrt(np.broadcast_to(self.columns.squared_norms, self.x.C.shape)).ravel()
        )
        gram = (steps.conj() @ steps.T).real
        weights = np.linalg.solve(gram / gram.trace() + REGULARISATION * np.eye(DEPTH), np.ones(DEPTH))
        mixed = self.state + (weights / weights.sum()) @ (history[1:] - self.state)
        if self._objective(mixed) <= self._objective(self.state) * (1 + OBJECTIVE_ROUNDING):
            self.state[:] = mixed

    def _objective(self, state: np.ndarray) -> float:
        C, R, coordinates = self._parts(state)
        return (np.vdot(R, R) - np.vdot(coordinates, coordinates)).real / 2 + self.penalty.value(C)

    def _parts(self, state: np.ndarray) -> Iterate:
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        return Iterate(
            *(part.reshape(shape) for part, shape in zip(np.split(state, ends[:2]), self.shapes, strict=True))
        )
