"""Prove that every point of a ball lies in the cone K, or in its dual K*. The equalities are left to the caller."""

import numpy as np

from bgsc.reference._conic._cones import Cones
from bgsc.verification._certificates._arithmetic._balls import INFLATION, UNIT_ROUNDOFF, Ball, matmul

LOG_ERROR = 16 * UNIT_ROUNDOFF  # of a term α·log(u): a logarithm of a few ulps, a quotient, and the rounding of α


def contains(cones: Cones, s: Ball, dual: bool) -> bool:
    if not (np.isfinite(s.centre).all() and np.isfinite(s.radius).all()):
        return False
    return (
        _in_power_cones(cones, s, dual)
        and _in_exponential_cones(s[cones.exponential_rows.T], dual)
        and all(_is_semidefinite(s[matrix]) for matrix in cones.matrices)
    )


def _in_power_cones(cones: Cones, s: Ball, dual: bool) -> bool:
    """Π u_i^α_i ≥ ‖w‖ and u ≥ 0. In the dual cone, u_i/α_i takes the place of u_i."""
    is_factor = cones.exponents > 0
    alphas = cones.exponents[is_factor]
    factors = _lower(s[is_factor]) / (alphas if dual else 1)
    if (factors < 0).any():
        return False

    def by_cone(values: np.ndarray) -> np.ndarray:
        return np.bincount(cones.labels[is_factor], values, len(cones.sizes))[cones.labels]

    w = s.largest() * ~is_factor * (by_cone(alphas) > 0)
    scale = cones.largest(w)
    squares = np.bincount(cones.labels, (w / scale) ** 2, len(cones.sizes))[cones.labels]
    log_norm = np.log(scale) + np.log(squares) / 2
    log_mean = by_cone(alphas * np.log(factors))
    sizes = cones.sizes[cones.labels]
    error = LOG_ERROR * (
        by_cone(np.ones(len(alphas))) * by_cone(np.abs(np.log(factors))) + np.abs(np.log(scale)) + sizes
    )
    return bool(((scale == 0) | (log_mean - error >= log_norm)).all())


def _in_exponential_cones(s: Ball, dual: bool) -> bool:
    """x ≤ y·log(z/y) with y, z > 0, or the limit y = 0. (u, v, w) is in the dual cone if (u − v, −u, w) is in this."""
    x, y, z = (s[0] - s[1], -s[0], s[2]) if dual else (s[0], s[1], s[2])
    x_upper, y_lower, y_upper, z_lower = -_lower(-x), _lower(y), -_lower(-y), _lower(z)
    log_ratio = np.log(z_lower / y_upper)
    log_ratio -= LOG_ERROR * (1 + np.abs(log_ratio))
    bound = np.nextafter(np.minimum(y_lower * log_ratio, y_upper * log_ratio), -np.inf)
    is_inside = (y_lower > 0) & (z_lower / y_upper >= np.finfo(float).tiny) & (x_upper <= bound)
    is_limit = (y.largest() == 0) & (x_upper <= 0) & (z_lower >= 0)
    return bool((is_inside | is_limit).all())


def _is_semidefinite(entries: Ball) -> bool:
    """VᵀSV is diagonally dominant for approximate eigenvectors V, which are then independent. Zero rows are dropped."""
    used = np.flatnonzero(entries.largest().any(axis=1))
    is_diagonal = np.eye(len(used))
    root_half = (1 - is_diagonal) * np.sqrt(0.5)
    S = entries[np.ix_(used, used)] * Ball(is_diagonal + root_half, 2 * UNIT_ROUNDOFF * root_half)
    scales = 1 / np.sqrt(S.centre.diagonal())
    balanced = scales[:, None] * S.centre * scales
    if not np.isfinite(balanced).all():
        return False
    V = scales[:, None] * np.linalg.eigh(balanced).eigenvectors
    congruent = matmul(V.T, matmul(S, V))
    off_diagonal = (congruent.largest() * (1 - is_diagonal)).sum(axis=1)
    return bool((_lower(congruent).diagonal() > off_diagonal * INFLATION).all())


def _lower(ball: Ball) -> np.ndarray:
    return np.where(ball.radius == 0, ball.centre, np.nextafter(ball.centre - ball.radius, -np.inf))
