"""Where the optimum may be zero no relative gap is small, so an answer may be optimal for a signal very near X."""

import math

import numpy as np

from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._spans import Subspace
from bgsc.verification._certificates._cut import CutProblem

ULPS = 4  # how far each entry of X may move, in units of its size times the machine epsilon


def optimal_nearby(cut: CutProblem, C: np.ndarray, R: Ball) -> np.ndarray:
    """The groups in which C, with the residual R, is optimal for a signal within a few ulps of X in every entry.

    In the constrained forms, that is after a repair by the unpenalised blocks.
    """
    groups = cut.groups
    eps = cut.problem.max_residual or 0
    costs_nothing = ~groups.any(C[cut.penalty.atoms])
    if not costs_nothing.any():
        return costs_nothing
    slack = _slack(cut)
    may_be_zero = costs_nothing & (groups.estimate(cut.remainder.centre) <= eps + groups.estimate(slack))
    if not may_be_zero.any():
        return may_be_zero

    def is_absorbed(residual: Ball) -> np.ndarray:
        """Whether moving X within its slack brings a residual within ε."""
        # Rounding this difference only moves the slack, by less than one ulp of X.
        beyond_slack = np.maximum(np.abs(residual.centre) + (residual.radius - slack), 0)
        if not eps:
            return ~groups.any(beyond_slack)
        # The error bound of a plain norm is larger than the slack. That of `hypot` is under one ulp.
        norms = [math.hypot(*beyond_slack[:, signals].flat) for signals in members(groups.labels)]
        return np.array(norms) < eps

    is_optimal = is_absorbed(R)
    if cut.unpenalised and cut.problem.lam:
        # Moving X by the part of R in the unpenalised span leaves a residual that may be dual feasible.
        inside = cut.unpenalised.span.project(R)
        lam = np.full(groups.count, cut.problem.lam)
        is_dual_feasible = (cut.penalty.scores(R - inside, lam) <= lam).all(axis=0)
        is_small = groups.norms_above(R) <= 2 * groups.estimate(slack)
        is_optimal |= is_small & is_absorbed(inside) & is_dual_feasible
    elif cut.unpenalised:
        signals = np.flatnonzero((may_be_zero & ~is_optimal)[groups.labels])
        is_optimal |= is_absorbed(_refitted(cut.unpenalised.span, cut.remainder, slack, signals))
    return may_be_zero & is_optimal


def _slack(cut: CutProblem) -> np.ndarray:
    """An entry's size counts the terms of the least-norm fit. The answer's own terms could be as large as it liked."""
    size = np.abs(cut.X)
    if block := cut.unpenalised:
        C = block.span.least_squares(cut.X)  # of least norm for unit atoms
        terms = np.abs(block.D) @ np.abs(C)
        if block.span.rank < len(C) and not block.is_changed:
            row_space = np.linalg.qr(block.W.T).Q
            least_norm = row_space @ (row_space.T @ C)
            terms = np.maximum(terms, np.abs(block.D) @ np.abs(least_norm))
        size += terms
    return ULPS * DOUBLE * size


def _refitted(span: Subspace, R: Ball, slack: np.ndarray, signals: np.ndarray) -> Ball:
    """R, with these signals moved within the span to be least in units of their slack."""
    steps = np.zeros((span.rank, slack.shape[1]))
    for signal in signals:
        units = np.maximum(slack[:, signal], DOUBLE * slack[:, signal].max() or 1)
        steps[:, signal] = np.linalg.lstsq(span.basis.centre / units[:, None], R.centre[:, signal] / units)[0]
    return R - span.basis @ steps
