"""The proximal Newton method, for one group with a loss other than squares.

Each step minimises the penalty plus a quadratic model of the loss, and then searches along the line to that minimiser.

The penalty's constraints on a dual point do not depend on the loss, so the model's own Θ meets them. The duality gap is
then the model's gap plus the loss's Fenchel–Young gap at Θ. For the multinomial loss, Θ must also sum to zero over the
classes, so it is computed from the iterate instead.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast import _plan
from bgsc.fast._gap._gap import measure
from bgsc.fast._model._losses import LOSSES, Multinomial
from bgsc.fast._model._model import Model, Signals, gather
from bgsc.fast._model._standard import Answer, Limits, Scaling, Standard
from bgsc.fast._model._whole import whole_dictionary
from bgsc.fast._restore import Restored
from bgsc.fast._routes._path import Predictor
from bgsc.fast._routes._quadratic_models import CoupledModel, DiagonalModel, Iterate

MAX_STEPS = 500
MAX_IDLE_STEPS = 6  # steps in a row that lower neither the objective nor the error
MAX_HALVINGS = 40
# The largest step |X − M|/h that the model may ask of η. The curvature h is raised to keep to it, since the quadratic
# model is useless further away.
MAX_RESPONSE = 300
LEAST_CURVATURE = 1e-14  # as a fraction of the largest curvature
FORCING = 0.1  # A model is solved to this fraction of the current error, or to the error's square if that is less.
FIRST_ERROR = 0.03
NEAR_GAP = 1e-7  # The first model is solved to this gap, if the start is near the optimum or the model is cheap.
TIGHTENING = 0.01
# The gap is of second order in the error. So that C is accurate too, the error must be within this many times tol.
ERROR_IN_TOLS = 100
STALE = 0.05  # The model is rebuilt once a step leaves more than this fraction of the squared error.
# If rounding puts Θ outside the domain of ℓ*, this many times the estimated effect is added to the gap.
OUTSIDE_PRICE = 100
LAST_PLACES = 16 * DOUBLE  # the relative error that rounding may explain
JOINING_GAUGE = 0.9  # A block may join the multinomial Hessian if its gauge is above this.
UNPENALISED_STEPS = 2  # the most extra Newton steps on the span's atoms alone, after a multinomial step


def follow_loss_path(
    model: Model, signals: Signals, lams: Sequence[float], limits: Limits, start: np.ndarray | None
) -> Iterator[Restored]:
    solver = ProximalNewton(model, signals)
    point = solver.first_iterate(start, lams[0])
    predictor = Predictor(None)
    for lam in lams:
        if (predicted := predictor.predict(np.array([lam]))) is not None:
            Y, span_coef = np.split(predicted[0], [point.Y.shape[1]], axis=1)
            Y = np.maximum(Y, 0) if model.penalty.nonnegative else Y
            point = min(point, solver.at(Y, span_coef), key=lambda each: each.objective(lam))
        point, answer = solver.solve(point, lam, limits, is_near=predicted is not None)
        predictor.add(np.array([lam]), np.hstack([point.Y, point.span_coef])[None])
        yield solver.restored(point, answer)


class ProximalNewton:
    """The solver for one group. It reuses a quadratic model, over steps and over λ, while the steps converge fast."""

    def __init__(self, model: Model, signals: Signals) -> None:
        self.model, self.span = model, signals.span
        X, offset = signals.X[0], model.problem.offset
        self.W = np.broadcast_to(
            model.data.W if model.data.W.ndim == 1 else gather(model.data.W, signals.indices)[0], X.shape
        )
        self.offset = offset if offset.ndim == 1 else gather(offset, signals.indices)[0]
        self.loss = LOSSES[model.problem.loss](X, self.W)
        self.is_coupled = isinstance(self.loss, Multinomial)
        self.is_cheap = _plan.is_cheap_to_model(model, len(X))  # If so, each step gets a new model, solved closely.
        self._last_measured: tuple | None = None  # a point, its λ, and what was measured there
        self.quadratic: DiagonalModel | CoupledModel | None = None

    @np.errstate(all="ignore")  # A long step may overflow a mean.
    def at(self, Y: np.ndarray, span_coef: np.ndarray, fit: np.ndarray | None = None) -> Iterate:
        """The iterate with the model's coefficients Y and the span's coefficients `span_coef`."""
        fit = self.model.raw_image(Y[None])[0] + span_coef @ self.span.atoms.T if fit is None else fit
        eta = np.where(self.W > 0, fit + self.offset, 0)
        log_means = self.loss.log_means(eta)
        residual, curvature = self.loss.residual_and_curvature(eta)
        curvature = np.maximum(curvature, np.abs(residual) / MAX_RESPONSE)
        curvature = self.W * np.maximum(curvature, max(LEAST_CURVATURE * curvature.max(), 1e-100))
        value = np.nan_to_num(self.loss.value(log_means), nan=np.inf, posinf=np.inf)
        return Iterate(
            Y, span_coef, fit, log_means, self.W * residual, curvature, value, self.model.penalty.value(Y[None])[0]
        )

    def first_iterate(self, start: np.ndarray | None, lam: float) -> Iterate:
        """The better of zero and the start, with or without a rough fit of X's own η by the span's atoms."""
        X, eta, span, points = self.loss.X, self.loss.starting_eta(), self.span, []
        for Y in [np.zeros((len(X), len(self.model.atoms))), *([] if start is None else start)]:
            Y = np.maximum(Y, 0) if self.model.penalty.nonnegative else Y
            left = (eta - self.offset)[None] - self.model.raw_image(Y[None])
            span_coef = span.coefficients(span.coordinates(span.weighted(left)))[0].reshape(len(X), -1)
            points += [self.at(Y, span_coef), self.at(Y, 0 * span_coef)]
        return min(points, key=lambda each: np.nan_to_num(each.objective(lam), nan=np.inf, posinf=np.inf))

    def solve(self, point: Iterate, lam: float, limits: Limits, is_near: bool) -> tuple[Iterate, Answer]:
        """Step until the gap is within tol, and `error` is small or has stalled.

        `error` measures how far the dual point Θ is from the weighted residual W∘(X − M), which it equals at the
        optimum.
        """
        Theta, lower = np.zeros(point.Theta.shape), 0.0
        error, allowed = FIRST_ERROR, NEAR_GAP if self.is_cheap or is_near else FIRST_ERROR
        least_allowed, least_error, iterations, idle_steps = limits.tol / 4, np.inf, 0, 0
        for _ in range(MAX_STEPS):
            before = point.objective(lam)
            if self._fits_to_rounding(point) or not np.isfinite(before):
                break
            allowed = max(min(error * min(error, FORCING), allowed / 2), least_allowed)
            self.quadratic = None if self.is_cheap else self.quadratic
            own_limits = limits._replace(tol=allowed * before, max_iter=limits.max_iter - iterations)
            point, dual, gap, spent = (self._coupled_step if self.is_coupled else self._step)(point, lam, own_limits)
            iterations += max(spent, 1)
            objective = point.objective(lam)
            young, outside = self._fenchel_young(point, dual)
            if objective - gap - young - outside > lower - LAST_PLACES * objective:
                Theta, lower = dual, objective - gap - young - outside
            error = np.sqrt(young / objective) + gap / objective if gap < np.inf and objective else FIRST_ERROR
            has_gained = error < 0.9 * least_error or objective < before - self._rounding(point) or allowed > limits.tol
            idle_steps = 0 if has_gained else idle_steps + 1
            is_slow = error > least_error / 2
            least_error = min(error, least_error)
            is_within_tol = objective - lower + self._rounding(point) <= limits.tol * objective
            if is_within_tol and (error <= ERROR_IN_TOLS * limits.tol or is_slow):
                break
            if is_slow and allowed <= limits.tol:  # Progress is slow, so solve the next model more accurately.
                allowed = least_allowed = allowed * TIGHTENING
            if idle_steps == MAX_IDLE_STEPS or iterations >= limits.max_iter or limits.stop:
                break
        objective = point.objective(lam)
        gap = 0.0 if self._fits_to_rounding(point) else (abs(objective - lower) + self._rounding(point)) / objective
        by_group = map(np.atleast_1d, (objective, gap, iterations, False, self.span.unclear))
        return point, Answer(point.Y[None], Theta[None], *by_group)

    def restored(self, point: Iterate, answer: Answer) -> Restored:
        """The answer over the user's atoms.

        Adding a constant to all classes changes no multinomial mean. So the span's coefficients are shifted to sum to 0
        over the classes, or as far as C ≥ 0 needs.
        """
        C, span_coef, count = self.model.to_user(answer.C), point.span_coef, len(self.model.projected_out)
        if self.is_coupled:
            span_coef = span_coef - span_coef.mean(axis=0)
            span_coef[:, :count] -= span_coef[:, :count].min(axis=0) * self.model.problem.nonnegative
        C[..., self.model.projected_out] = span_coef[:, :count]
        return Restored(answer._replace(C=C), span_coef[None, :, count:], np.zeros(1, bool))

    def _step(self, point: Iterate, lam: float, limits: Limits) -> tuple[Iterate, np.ndarray, float, int]:
        """One step. Returns the next point, a feasible Θ, their gap without the loss's part, and the iterations."""
        if not isinstance(self.quadratic, DiagonalModel):
            self.quadratic = DiagonalModel(self.model, point.curvature)
        Y, span_coef, answer = self.quadratic.minimise(point, lam, limits)
        gap = float(np.nan_to_num(answer.gap[0] * answer.objective[0], nan=np.inf, posinf=np.inf))
        new, is_whole = self._line_search(point, Y, span_coef, lam, gap if gap <= limits.tol else 0)
        moved = np.vdot(point.curvature, (new.fit - point.fit) ** 2) / 2
        young, outside = self._fenchel_young(new, answer.Theta[0])
        if not is_whole or young + outside > STALE * moved + gap:
            self.quadratic = None
        if is_whole and outside > limits.tol >= gap + young and not self.is_coupled and self.model.penalty.L is None:
            return new, *self._measured(new, lam)[:2], int(answer.iterations[0])  # The point's own Θ is in the domain.
        return new, answer.Theta[0], gap if is_whole else np.inf, int(answer.iterations[0])

    def _coupled_step(self, point: Iterate, lam: float, limits: Limits) -> tuple[Iterate, np.ndarray, float, int]:
        """As `_step`, for the multinomial loss. If the Hessian would be too large, a diagonal replaces it."""
        penalty = self.model.penalty
        _, gap, gauges = self._measured(point, lam)
        is_active = penalty.block_norms(point.Y[None])[0] > 0
        blocks = _plan.coupled_blocks(penalty, is_active | (penalty.slopes == 0), gauges, JOINING_GAUGE, len(point.Y))
        if blocks is None or self.model.is_operator:
            complement = 1 - point.curvature / np.maximum(point.curvature.sum(axis=0), DOUBLE)
            self.quadratic = None
            new, _, _, spent = self._step(
                point._replace(curvature=point.curvature * (complement + DOUBLE)), lam, limits
            )
        else:
            needed = np.flatnonzero(is_active | (gauges > 1))
            if not isinstance(self.quadratic, CoupledModel) or not np.isin(needed, self.quadratic.blocks).all():
                self.quadratic = CoupledModel(self.model, point.curvature, blocks)
            Y, span_coef, spent = self.quadratic.minimise(point, lam, limits)
            new, is_whole = self._line_search(point, Y, span_coef, lam, 0.0)
            self.quadratic = self.quadratic if is_whole else None
        # Unless the span's atoms are at their optimum, projecting Θ off them can take it outside the domain of ℓ*.
        for _ in range(UNPENALISED_STEPS * bool(new.span_coef.size)):
            if self._fenchel_young(new, self._measured(new, lam)[0])[1] <= limits.tol:
                break
            Y, span_coef, _ = CoupledModel(self.model, new.curvature, np.empty(0, int)).minimise(new, lam, limits)
            new, _ = self._line_search(new, Y, span_coef, lam, 0.0)
        Theta, new_gap, _ = self._measured(new, lam)
        if spent and new_gap > np.sqrt(STALE) * gap:
            self.quadratic = None
        return new, Theta, new_gap, spent

    def _measured(self, point: Iterate, lam: float) -> tuple[np.ndarray, float, np.ndarray]:
        """The feasible multiple of the point's Θ, its gap as the residual of a least-squares fit, and the gauges."""
        if not (self._last_measured and self._last_measured[0] is point and self._last_measured[1] == lam):
            self._last_measured = point, lam, self._measure(point, lam)
        return self._last_measured[2]

    def _measure(self, point: Iterate, lam: float) -> tuple[np.ndarray, float, np.ndarray]:
        span, dictionary = self.span, whole_dictionary(self.model, self.span)
        R = span.project_off(np.divide(point.Theta, span.roots[0], out=0 * point.Theta, where=self.W > 0)[None])
        if not point.Y.size:
            return span.weighted(R)[0], 0.0, np.empty(0)
        scaling = Scaling(R + dictionary.image(point.Y[None]), lam, 0.0, 1.0)
        standard = Standard(self.model.penalty, dictionary, scaling.fit)
        measured = measure(standard, scaling.start(point.Y[None]), R=R / scaling.norms[0])
        gap = abs(measured.primal[0] - measured.dual[0]) * scaling.norms[0] * lam
        return lam * span.weighted(measured.Theta)[0], gap, self.model.penalty.gauges(measured.correlations)[0]

    def _line_search(self, point: Iterate, Y: np.ndarray, span_coef: np.ndarray, lam: float, slack: float) -> tuple:
        """Halve the step until the objective does not rise. Returns the point, and whether it took the whole step."""
        fit = point.fit + (span_coef - point.span_coef) @ self.span.atoms.T if np.array_equal(Y, point.Y) else None
        new, limit = self.at(Y, span_coef, fit), point.objective(lam) + self._rounding(point)
        if new.objective(lam) <= limit + slack:
            return new, True
        for length in 0.5 ** np.arange(1, MAX_HALVINGS):
            trial = self.at(*(old + length * (end - old) for old, end in zip(point[:3], new[:3], strict=True)))
            if trial.objective(lam) <= limit:
                return trial, False
        return point, False

    @np.errstate(all="ignore")
    def _fenchel_young(self, point: Iterate, Theta: np.ndarray) -> tuple[float, float]:
        """The loss's part of the gap, and what to add to it if rounding has put Θ outside the domain of ℓ*."""
        residual = np.divide(Theta, self.W, out=np.zeros(Theta.shape), where=self.W > 0)
        outside = (self.W * self.loss.outside_domain(residual) * (1 + np.abs(point.log_means))).sum()
        return self.loss.value(point.log_means, self.loss.outcomes(residual)), OUTSIDE_PRICE * outside

    def _eta_errors(self, point: Iterate) -> np.ndarray:
        """The size of the terms in each entry of η. Its rounding error is proportional to that."""
        return 1 + np.abs(point.fit) + np.abs(self.offset) + np.abs(point.span_coef) @ np.abs(self.span.atoms).T

    def _rounding(self, point: Iterate) -> float:
        """An estimate of the objective's rounding error, from the errors in η and in the sum."""
        return DOUBLE * (np.vdot(np.abs(point.Theta), self._eta_errors(point)) + 8 * point.loss)

    def _fits_to_rounding(self, point: Iterate) -> bool:
        """Whether Ω = 0 and the means equal X to within rounding.

        The optimum may then be 0, where a relative gap has no meaning.
        """
        if point.Omega:
            return False
        errors = LAST_PLACES * self._eta_errors(point)
        return bool(point.loss <= np.vdot(self.W * self.loss.exact_curvature(), errors**2))
