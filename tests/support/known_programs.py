"""CVXPY programs of the kinds that people write, with optima that are worked out without a conic solver.

Each is a function of the data's scale s. It returns the objective, the constraints, and for each variable its optimal
value and its value at another feasible point.
"""

import cvxpy as cp
import numpy as np
from cvxpy.transforms.partial_optimize import partial_optimize

PROGRAMS = {}
a = np.array([3, -1, 2, 0.5])
w = np.array([1.0, 2, 3, 4])
ones, zeros = np.ones(4), np.zeros(4)
points = np.array([1, 2, 4, 7, 20.0])
A = np.array([[1, 2, 0, 1], [0, 1, -1, 3], [2, 0, 1, 1], [1, -1, 2, 0], [3, 1, 1, -2], [0, 2, 1, 1.0]])
y = np.array([1, -2, 3, 0.5, 2, 4])
Q = np.linalg.qr(A[:3, :3]).Q
S = Q * [3, 1, 0.5] @ Q.T
S = (S + S.T) / 2
norm = np.linalg.norm


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def spectral(eigenvalues):
    M = Q * eigenvalues @ Q.T
    return (M + M.T) / 2


def soft(v, threshold):
    return np.sign(v) * np.maximum(np.abs(v) - threshold, 0)


# Linear programs


@program
def box(s):
    x = cp.Variable(4)
    return cp.Minimize(a @ x), [x >= -s, x <= s], {x: (-s * np.sign(a), zeros)}


@program
def best_vertex(s):
    x = cp.Variable(4)
    return cp.Maximize(a @ x), [x >= 0, cp.sum(x) == s], {x: (s * np.eye(4)[0], s * ones / 4)}


@program
def diet(s):
    x = cp.Variable(2, nonneg=True)
    needs = [x[0] + x[1] >= 4 * s, x[0] + 3 * x[1] >= 6 * s]
    return cp.Minimize(2 * x[0] + 3 * x[1]), needs, {x: ([3 * s, s], [5 * s, 5 * s])}


@program
def transport(s):
    X = cp.Variable((2, 2), nonneg=True)
    margins = [cp.sum(X, axis=1) == s * np.array([2, 3]), cp.sum(X, axis=0) == s * np.array([3, 2])]
    cost = cp.sum(cp.multiply(np.array([[1, 3], [2, 1]]), X))
    return cp.Minimize(cost), margins, {X: (s * np.array([[2, 0], [1, 2]]), s * np.array([[1, 1], [2, 1]]))}


@program
def chebyshev_centre(s):
    x, r = cp.Variable(2), cp.Variable()
    inside = [x >= r, 3 * x[0] + 4 * x[1] + 5 * r <= 12 * s]
    return cp.Maximize(r), inside, {x: ([s, s], [s, s]), r: (s, s / 2)}


@program
def median(s):
    x = cp.Variable()
    return cp.Minimize(cp.norm1(s * points - x)), [], {x: (4 * s, 0)}


@program
def midrange(s):
    x = cp.Variable()
    return cp.Minimize(cp.norm_inf(s * points - x)), [], {x: (10.5 * s, 0)}


@program
def basis_pursuit(s):
    x = cp.Variable(4)
    return cp.Minimize(cp.norm1(x)), [a @ x == 3 * s], {x: (s * np.eye(4)[0], -3 * s * np.eye(4)[1])}


@program
def fair_shares(s):
    x = cp.Variable(4)
    return cp.Maximize(cp.min(x)), [w @ x <= 10 * s], {x: (s * ones, s * ones / 2)}


@program
def largest_two(s):
    x = cp.Variable(4)
    return cp.Minimize(cp.sum_largest(x, 2)), [cp.sum(x) == 10 * s], {x: (2.5 * s * ones, s * w)}


@program
def quantile(s):
    x = cp.Variable()
    r = s * points - x
    return cp.Minimize(cp.sum(0.7 * cp.pos(r) + 0.3 * cp.neg(r))), [], {x: (7 * s, 0)}


@program
def knapsack(s):
    x = cp.Variable(4, bounds=[0, 1])
    return cp.Maximize(s * np.array([5, 6, 6, 4]) @ x), [w @ x <= 4.5], {x: ([1, 1, 0.5, 0], ones / 4)}


@program
def assignment(s):
    X = cp.Variable((3, 3))
    cost = s * np.array([[4, 1, 3], [2, 0, 5], [3, 2, 2]])
    stochastic = [X >= 0, cp.sum(X, axis=0) == 1, cp.sum(X, axis=1) == 1]
    return cp.Minimize(cp.trace(cost.T @ X)), stochastic, {X: (np.eye(3)[[1, 0, 2]], np.ones((3, 3)) / 3)}


@program
def maximum_flow(s):
    f = cp.Variable(5, bounds=[np.zeros(5), s * np.array([3, 2, 1, 2, 3])])
    conserved = [f[0] == f[2] + f[3], f[1] + f[2] == f[4]]
    flows = s * np.array([3, 2, 1, 2, 3]), s * np.array([1, 0.5, 0.5, 0.5, 1])
    return cp.Maximize(f[0] + f[1]), conserved, {f: flows}


@program
def hinge(s):
    x = cp.Variable()
    return cp.Minimize(cp.sum(cp.maximum(s - w * x, 0)) + 2 * cp.abs(x)), [], {x: (s / 2, 0)}


# Quadratic programs


@program
def least_squares(s):
    x = cp.Variable(4)
    return cp.Minimize(cp.sum_squares(s * A @ x - y)), [], {x: (np.linalg.lstsq(A, y)[0] / s, zeros)}


@program
def ridge(s):
    x, rho = cp.Variable(4), cp.Parameter(nonneg=True, value=2)
    best = np.linalg.solve(A.T @ A + 2 * np.eye(4), s * A.T @ y)
    return cp.Minimize(cp.sum_squares(A @ x - s * y) + rho * cp.sum_squares(x)), [], {x: (best, zeros)}


@program
def lasso(s):
    x, data = cp.Variable(4), cp.Parameter(4, value=s * a)
    return cp.Minimize(cp.sum_squares(x - data) / 2 + 0.8 * s * cp.norm1(x)), [], {x: (s * soft(a, 0.8), zeros)}


@program
def elastic_net(s):
    x = cp.Variable(4)
    objective = cp.sum_squares(x - s * a) / 2 + 0.8 * s * cp.norm1(x) + cp.sum(cp.square(x)) / 2
    return cp.Minimize(objective), [], {x: (s * soft(a, 0.8) / 2, zeros)}


@program
def total_variation(s):
    x = cp.Variable(4)
    objective = cp.sum_squares(x - s * np.array([6.1, 5.9, 2, 2])) / 2 + s * cp.tv(x)
    return cp.Minimize(objective), [], {x: (s * np.array([5.5, 5.5, 2.5, 2.5]), zeros)}


@program
def positive_part(s):
    x = cp.Variable(4, nonneg=True)
    return cp.Minimize(cp.sum_squares(x - s * a)), [], {x: (s * a.clip(0), s * ones)}


@program
def negative_part(s):
    x = cp.Variable(4, nonpos=True)
    return cp.Minimize(cp.norm(x - s * a)), [], {x: (s * a.clip(max=0), -s * ones)}


@program
def onto_the_simplex(s):
    x = cp.Variable(4)
    simplex = [x >= 0, cp.sum(x) == 2 * s]
    return cp.Minimize(cp.sum_squares(x - s * a)), simplex, {x: ([1.5 * s, 0, 0.5 * s, 0], s * ones / 2)}


@program
def least_variance(s):
    x, best = cp.Variable(3), np.linalg.solve(S, np.ones(3))
    return cp.Minimize(cp.quad_form(x, s * s * S)), [cp.sum(x) == 1], {x: (best / best.sum(), [1, 0, 0])}


@program
def mean_and_variance(s):
    x, risk = cp.Variable(3), cp.Parameter((3, 3), PSD=True, value=s * S)
    return cp.Maximize(a[:3] @ x - cp.quad_form(x, risk) / 2), [], {x: (np.linalg.solve(S, a[:3]) / s, np.zeros(3))}


@program
def uneven_ellipsoid(s):
    x, sizes = cp.Variable(3), np.array([1e6, 1, 1e-3])
    best = np.linalg.solve(S, a[:3])
    best *= s / np.sqrt(a[:3] @ best) / sizes
    inside = [cp.quad_form(x, S * np.outer(sizes, sizes), assume_PSD=True) <= s * s]
    return cp.Maximize(a[:3] * sizes @ x), inside, {x: (best, np.zeros(3))}


@program
def largest_margin(s):
    v, b = cp.Variable(2), cp.Variable()
    features, labels = s * np.array([[3, 3], [4, 5], [1, 1], [0, -1]]), np.array([1, 1, -1, -1])
    separates = [cp.multiply(labels, features @ v + b) >= 1]
    return cp.Minimize(cp.sum_squares(v)), separates, {v: (np.full(2, 0.5 / s), np.full(2, 1 / s)), b: (-2, -4)}


@program
def isotonic(s):
    x = cp.Variable(4)
    fit = cp.sum_squares(x - s * np.array([1, 4, 2, 5]))
    return cp.Minimize(fit), [cp.diff(x) >= 0], {x: (s * np.array([1, 3, 3, 5]), s * w)}


@program
def huber_location(s):
    x = cp.Variable()
    return cp.Minimize(cp.sum(cp.huber(s * np.array([1, 2, 3, 50]) - x, 3 * s))), [], {x: (3 * s, 0)}


@program
def least_norm(s):
    x, best = cp.Variable(6), s * np.linalg.lstsq(A.T, a)[0]
    other = best + s * np.linalg.svd(A).U[:, -1]
    return cp.Minimize(cp.sum_squares(x)), [A.T @ x == s * a], {x: (best, other)}


@program
def control(s):
    x, u = cp.Variable(3), cp.Variable(2)
    dynamics = [x[0] == 5 * s, x[1:] == x[:-1] + u]
    values = {x: (s * np.array([5, 2, 1]), np.full(3, 5 * s)), u: ([-3 * s, -s], [0, 0])}
    return cp.Minimize(cp.sum_squares(x) + cp.sum_squares(u)), dynamics, values


# Second-order cones


@program
def ball(s):
    x = cp.Variable(4)
    return cp.Maximize(a @ x), [cp.norm(x) <= s], {x: (s * a / norm(a), zeros)}


@program
def group_lasso(s):
    X, data = cp.Variable((2, 2)), np.array([[3, 4], [0.3, 0.4]])
    objective = cp.sum_squares(X - s * data) / 2 + s * cp.mixed_norm(X, 2, 1)
    return cp.Minimize(objective), [], {X: (s * data * [[0.8], [0]], s * data)}


@program
def fermat_point(s):
    x, angles = cp.Variable(2), np.radians([10, 130, 250])
    towns = s * (1 + w[:3, None] * np.column_stack([np.cos(angles), np.sin(angles)]))
    return cp.Minimize(sum(cp.norm(x - town) for town in towns)), [], {x: ([s, s], [0, 0])}


@program
def distance_to_a_half_space(s):
    x, t = cp.Variable(4), cp.Variable()
    values = {x: (s * w / 30, s * w), t: (s / norm(w), 9 * s)}
    return cp.Minimize(t), [cp.SOC(t, x), w @ x >= s], values


@program
def quadratic_over_linear(s):
    t = cp.Variable()
    return cp.Minimize(cp.quad_over_lin(s * a, t) + t), [], {t: (s * norm(a), s)}


@program
def root_utility(s):
    x = cp.Variable(4)
    return cp.Maximize(w @ cp.sqrt(x)), [cp.sum(x) <= 30 * s], {x: (s * w * w, s * ones)}


@program
def largest_box(s):
    x = cp.Variable(4)
    return cp.Maximize(cp.geo_mean(x)), [w @ x <= 4 * s], {x: (s / w, s / w / 2)}


@program
def stratified_sample(s):
    x = cp.Variable(4, pos=True)
    return cp.Minimize(w * w @ cp.inv_pos(x)), [cp.sum(x) <= 10 * s], {x: (s * w, s * ones)}


@program
def harmonic_mean(s):
    x = cp.Variable(4)
    return cp.Maximize(cp.harmonic_mean(x)), [w * w @ x <= 10 * s], {x: (s / w, s / w / 2)}


@program
def three_norm(s):
    x, best = cp.Variable(4), np.sign(a) * np.sqrt(np.abs(a))
    return cp.Maximize(a @ x), [cp.pnorm(x, 3) <= s], {x: (s * best / norm(best, 3), zeros)}


@program
def robust_inequality(s):
    x = cp.Variable(4)
    return cp.Maximize(cp.sum(x)), [cp.sum(x) + cp.norm(x) <= 6 * s], {x: (s * ones, zeros)}


# Exponential and power cones


@program
def most_entropy(s):
    x = cp.Variable(4)
    return cp.Maximize(cp.sum(cp.entr(x)) + np.log(w) @ x), [cp.sum(x) == s], {x: (s * w / 10, s * w[::-1] / 10)}


@program
def water_filling(s):
    x = cp.Variable(4, nonneg=True)
    power = s * np.array([2.5, 1.5, 0.5, 0]), s * ones / 2
    return cp.Maximize(cp.sum(cp.log1p(x / (s * w)))), [cp.sum(x) <= 4.5 * s], {x: power}


@program
def soft_maximum(s):
    x = cp.Variable(4)
    return cp.Minimize(cp.log_sum_exp(x / s + a)), [cp.sum(x) == 0], {x: (s * (a.mean() - a), zeros)}


@program
def log_odds(s):
    x, labels = cp.Variable(), np.array([1, 1, 1, -1])
    return cp.Minimize(cp.sum(cp.logistic(-s * labels * x))), [], {x: (np.log(3) / s, 0)}


@program
def nearest_in_divergence(s):
    x = cp.Variable(4)
    return cp.Minimize(cp.sum(cp.kl_div(x, s * w))), [cp.sum(x) <= 5 * s], {x: (s * w / 2, s * ones)}


@program
def poisson_rate(s):
    x = cp.Variable()
    return cp.Maximize(cp.sum(s * w * x - cp.exp(x))), [], {x: (np.log(2.5 * s), np.log(s))}


@program
def exponential_cone(s):
    u = cp.Variable(2)
    values = {u: ([s * np.log(0.5), s / 2], [0, 2 * s])}
    return cp.Minimize(2 * u[1] - u[0]), [cp.ExpCone(u[0], cp.Constant(s), u[1])], values


@program
def sum_of_logarithms(s):
    x = cp.Variable(4)
    return cp.Minimize(w @ x), [cp.sum(cp.log(x / s)) >= 0], {x: (s * 24**0.25 / w, 2 * s * ones)}


@program
def proportional_bets(s):
    x = cp.Variable(4)
    return cp.Maximize(w @ cp.log(x)), [cp.sum(x) == 10 * s], {x: (s * w, 2.5 * s * ones)}


@program
def cobb_douglas(s):
    x, t = cp.Variable(2), cp.Variable()
    values = {x: ([0.3 * s, 0.7 * s], [0.4 * s, 0.4 * s]), t: (s * 0.3**0.3 * 0.7**0.7, 0)}
    return cp.Maximize(t), [cp.PowCone3D(x[0], x[1], t, 0.3), cp.sum(x) <= s], values


@program
def power_cost(s):
    x = cp.Variable(4)
    cost = cp.sum(cp.power(x, 1.5, approx=False)) / 1.5
    return cp.Minimize(cost - np.sqrt(s) * w @ x), [], {x: (s * w * w, s * ones)}


# Semidefinite cones


@program
def nearest_semidefinite(s):
    X = cp.Variable((3, 3), PSD=True)
    distance = cp.norm(X - s * spectral([3, 1, -2]), "fro")
    return cp.Minimize(distance), [], {X: (s * spectral([3, 1, 0]), s * np.eye(3))}


@program
def nearest_negative_semidefinite(s):
    X = cp.Variable((3, 3), NSD=True)
    distance = cp.sum_squares(X - s * spectral([3, 1, -2]))
    return cp.Minimize(distance), [], {X: (s * spectral([0, 0, -2]), -s * np.eye(3))}


@program
def least_eigenvalue(s):
    X = cp.Variable((3, 3), symmetric=True)
    return cp.Minimize(cp.trace(s * S @ X)), [X >> 0, cp.trace(X) == 1], {X: (spectral([0, 0, 1]), np.eye(3) / 3)}


@program
def centred_spectrum(s):
    t = cp.Variable()
    shifted = s * S - t * np.eye(3)
    return cp.Minimize(cp.maximum(cp.lambda_max(shifted), -cp.lambda_min(shifted))), [], {t: (1.75 * s, 0)}


@program
def precision_matrix(s):
    X = cp.Variable((3, 3), symmetric=True)
    likelihood = cp.log_det(X) - cp.trace(s * S @ X)
    return cp.Maximize(likelihood), [], {X: (spectral([1 / 3, 1, 2]) / s, np.eye(3) / s)}


@program
def singular_value_threshold(s):
    X = cp.Variable((3, 3))
    objective = cp.sum_squares(X - s * Q * [3, 2, 0.5]) / 2 + s * cp.normNuc(X)
    return cp.Minimize(objective), [], {X: (s * Q * [2, 1, 0], np.zeros((3, 3)))}


@program
def procrustes(s):
    X = cp.Variable((3, 3))
    return cp.Maximize(cp.trace((Q * w[:3]).T @ X)), [cp.sigma_max(X) <= s], {X: (s * Q, np.zeros((3, 3)))}


@program
def experiment_design(s):
    X = cp.Variable((4, 4), diag=True)
    return cp.Minimize(cp.matrix_frac(w, X)), [cp.trace(X) <= 10 * s], {X: (s * np.diag(w), s * np.eye(4))}


@program
def maximum_cut(s):
    X = cp.Variable((3, 3), PSD=True)
    return cp.Maximize(s * cp.sum(1 - X) / 4), [cp.diag(X) == 1], {X: (1.5 * np.eye(3) - 0.5, np.eye(3))}


# Other attributes, and transforms


@program
def complex_lasso(s):
    x, data = cp.Variable(2, complex=True), np.array([3 + 4j, 0.3 - 0.4j])
    objective = cp.sum_squares(x - s * data) / 2 + s * cp.norm1(x)
    return cp.Minimize(objective), [], {x: (s * data * [0.8, 0], s * data)}


@program
def hermitian_state(s):
    X, H = cp.Variable((2, 2), hermitian=True), np.array([[2, 1j], [-1j, 2]])
    states = np.array([[1, -1j], [1j, 1]]) / 2, np.eye(2) / 2
    return cp.Minimize(cp.real(cp.trace(s * H @ X))), [X >> 0, cp.real(cp.trace(X)) == 1], {X: states}


@program
def imaginary_part(s):
    x, data = cp.Variable(2, imag=True), np.array([3 + 4j, 1 - 2j])
    return cp.Minimize(cp.norm(x - s * data)), [], {x: (1j * s * data.imag, np.zeros(2, complex))}


@program
def given_zeros(s):
    X = cp.Variable((3, 3), sparsity=np.triu_indices(3))
    return cp.Minimize(cp.sum_squares(X - s * S)), [], {X: (s * np.triu(S), np.zeros((3, 3)))}


@program
def two_attributes(s):
    X, data = cp.Variable((2, 2), nonneg=True, symmetric=True), np.array([[1, 3], [1, -2]])
    return cp.Minimize(cp.sum_squares(X - s * data)), [], {X: (s * np.array([[1, 2], [2, 0]]), s * np.ones((2, 2)))}


@program
def perspective(s):
    x, t = cp.Variable(4), cp.Variable(nonneg=True)
    values = {x: (s * w, s * w), t: (s * norm(w), s)}
    return cp.Minimize(cp.perspective(cp.sum_squares(x), t) + t), [x >= s * w], values


@program
def indicator(s):
    x = cp.Variable(4)
    return cp.Minimize(cp.norm(x - s * a) + cp.transforms.indicator([x <= s])), [], {x: (s * a.clip(max=1), zeros)}


@program
def partial_problem(s):
    x, t = cp.Variable(4), cp.Variable(4)
    absolute_sum = partial_optimize(cp.Problem(cp.Minimize(cp.sum(t)), [x <= t, -t <= x]), opt_vars=[t])
    return cp.Minimize(cp.sum_squares(x - s * a) / 2 + 0.8 * s * absolute_sum), [], {x: (s * soft(a, 0.8), zeros)}
