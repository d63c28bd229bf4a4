"""The true suboptimality of a solver's iterates, against the time that they took."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from bgsc import InputError, Problem, _objective, reference
from bgsc._arguments import _inputs
from bgsc._arguments._precision import DOUBLE
from bgsc._problem import require_problem
from bgsc.reference._variant import Variant, state
from bgsc.reference._written._values import evaluated
from bgsc.verification._certificates._conic._variant import VariantJudge
from bgsc.verification._certificates._optimum import TIGHTEST_REFERENCE_TOL, proposal, tightest_solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Trace:
    """Record how fast a solver converges. Call `trace(C)` with each iterate, and then draw it with `plot_traces`.

    The clock starts when the trace is made. The time spent inside `trace(C)` is not counted.

    Args:
        problem: The problem that is being solved, in any form. Each iterate is measured with the best intercept for it.
        variant: A model of your own, as for `reference.solve`.
    """

    def __init__(self, problem: Problem, *, variant: Variant | None = None) -> None:
        require_problem(problem)
        self._problem = problem
        self._variant = variant
        self._stated = None if variant is None else state(problem, variant)
        self._seconds: list[float] = []
        self._measures: list[Any] = []  # objective and violation, or an iterate
        self._start = time.perf_counter()

    def __call__(self, coef: ArrayLike) -> None:
        """Record an iterate, atoms × signals. An iterate with NaN or infinity gets an infinite objective."""
        now = time.perf_counter()
        array = _inputs.numeric_array("coef", coef, allow_complex=self._problem._is_complex)
        C = _inputs.coefficients("coef", np.nan_to_num(array), self._problem._D, self._problem.X)
        self._seconds.append(now - self._start)
        if not np.isfinite(array).all():
            self._measures.append((np.inf, 0.0))
        else:
            self._measures.append(C if self._has_other_variables() else self._measure(C))
        self._start += time.perf_counter() - now

    def __repr__(self) -> str:
        return f"Trace({len(self._seconds)} iterates in {self.seconds.max(initial=0):.3g} s)"

    @property
    def seconds(self) -> np.ndarray:
        """The solver's own time up to each iterate."""
        return np.array(self._seconds)

    @property
    def objectives(self) -> np.ndarray:
        """The objective of each iterate, summed over groups."""
        return self._measured()[:, 0]

    @property
    def suboptimality(self) -> np.ndarray:
        """For each iterate, ``|objective − optimum| / |optimum|``, or its excess over a constraint if larger."""
        errors = np.abs(self.objectives - self.optimum) / (abs(self.optimum) or 1)
        return np.maximum(np.where(np.isnan(errors), np.inf, errors), self._measured()[:, 1])

    @property
    def optimum(self) -> float:
        """The optimal objective. It is computed on first use, to a gap of about 1e-13, or 1e-10 by the reference."""
        return self._optimum

    @cached_property
    def _optimum(self) -> float:
        if self._variant is None:
            solution = tightest_solution(self._problem)
        else:
            solve = partial(reference.solve, variant=self._variant)
            solution = proposal(solve, self._problem, TIGHTEST_REFERENCE_TOL)
        # If no solver found anything, this raises the reason.
        return (solution or reference.solve(self._problem, variant=self._variant)).objective

    def _has_other_variables(self) -> bool:
        """Whether a variant has variables besides C. Measuring an iterate is then slow, so it is deferred."""
        return self._stated is not None and self._stated.written.size > self._stated.coef.size

    def _measured(self) -> np.ndarray:
        self._measures = [each if isinstance(each, tuple) else self._measure(each) for each in self._measures]
        return np.reshape(self._measures, (-1, 2))

    @np.errstate(all="ignore")
    def _measure(self, C: np.ndarray) -> tuple[float, float]:
        """The objective, and the relative excess over the constraints."""
        problem = self._problem
        if self._stated is None:
            below_zero = np.linalg.norm(np.minimum(C, 0)) / (np.linalg.norm(C) or 1) if problem.nonnegative else 0
            violation = float(max(_objective.violations(problem, C).max(), below_zero))
            return _objective.objectives(problem, C).sum(), violation
        written = self._stated.written
        if not self._has_other_variables():
            z = np.empty(written.size)
            np.put(z, *self._stated.numbers(C))
            written.move_to(z)
            if not np.isnan(objective := evaluated(written.objective).item()):
                return objective, max(map(_excess, written.constraints), default=0.0)
        certificate = self._judge.certify(C, TIGHTEST_REFERENCE_TOL)
        return certificate.objective, certificate.gap if certificate.reason.startswith("A constraint") else 0.0

    @cached_property
    def _judge(self) -> VariantJudge:
        return VariantJudge(self._problem, self._variant)  # type: ignore[arg-type]


def _excess(constraint: cp.Constraint) -> float:
    size = max(np.linalg.norm(side.value) for side in constraint.args)
    return float(np.linalg.norm(constraint.violation()) / (size or 1))


def plot_traces(traces: Mapping[str, Trace], *, against: str = "seconds", ax: Axes | None = None) -> Figure:
    """Draw each trace's suboptimality against time or iterations, under its name, and return the figure.

    Args:
        traces: A `Trace` for each name.
        against: "seconds", or "iterations", which counts the calls of a trace from 1.
        ax: The Matplotlib axes to draw on. By default they are those of a new figure.
    """
    from matplotlib.figure import Figure

    if not (isinstance(traces, Mapping) and traces and all(isinstance(each, Trace) for each in traces.values())):
        raise InputError("traces must map one name or more to a Trace each, as in {'ADMM': trace}.")
    if against not in ("seconds", "iterations"):
        raise InputError(f"against must be 'seconds' or 'iterations', not {against!r}.")
    axes: Any = ax or Figure(figsize=(5.5, 3.6), layout="constrained").add_subplot()
    for name, trace in traces.items():
        places = trace.seconds if against == "seconds" else 1 + np.arange(len(trace.seconds))
        axes.semilogy(places, np.maximum(trace.suboptimality, DOUBLE), label=str(name))
    for text in axes.legend().get_texts():
        text.set_parse_math(False)  # A name is text, whatever signs it holds.
    axes.set(xlabel=against, ylabel="relative suboptimality")
    return axes.figure
