"""Small random problems that mix the further terms, and their optima by a direct program in CVXPY."""

import cvxpy as cp
import numpy as np

from bgsc import Problem


def problem(rng, decades=0.5):
    """Each term is present by chance, and amounts range over so many decades to either side of 1."""
    n, m, N = rng.integers(2, 7), rng.integers(1, 9), rng.integers(1, 4)
    blocks = np.unique(rng.integers(0, 3, m), return_inverse=True)[1]
    is_complex = rng.random() < 0.3
    nonnegative = not is_complex and rng.random() < 0.5

    def normal(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)

    def amounts(*shape):
        return 10 ** rng.uniform(-decades, decades, shape) * (rng.random(shape) > 0.25)

    D = np.round(8 * normal(n, m)) / 8  # short numbers, so that DC is exact and the exact form feasible
    if rng.random() < 0.2:
        D[:, 0] = D[:, -1] * rng.choice([-1, 0, 1])
    C = np.round(8 * normal(m, N)) * (rng.random((m, N)) < 0.7) / 8
    weights = np.where(rng.random(blocks.max() + 1) < 0.1, np.inf, amounts(blocks.max() + 1))
    X = D @ ((np.abs(C) if nonnegative else C) * np.isfinite(weights[blocks, None]))
    terms = {"nonnegative": nonnegative, "weights": weights, "intercept": rng.random() < 0.4}
    X += terms["intercept"] * np.round(4 * normal(N))
    if rng.random() < 0.5:
        terms["l1"] = amounts(m)
    if rng.random() < 0.5:
        terms["ridge"] = amounts(len(weights))
    form = rng.choice(["lam", "max_residual", "exact"])
    if form != "exact":
        terms[form] = 10 ** rng.uniform(-decades, decades)
        X += normal(n, N) * (1 if form == "lam" else terms[form] / 20)
    if rng.random() < 0.5:
        terms["fit_weights"] = amounts(*(n, N)[: rng.integers(1, 3)])
        terms["fit_weights"][0] = 1
        X[terms["fit_weights"] == 0] = 1e9
    p = rng.choice([1, 1.5, 2, 2, 2, 3, np.inf])
    groups = "all" if rng.random() < 0.7 else 1
    return Problem(D, X, blocks=blocks, groups=groups, p=p, reconstructed=rng.random() < 0.35, **terms)


def optimum(problem):
    """The least objective, summed over groups, and coefficients that have it."""
    D, X = problem.D, problem.X
    is_complex = np.iscomplexobj(D)
    C = cp.Variable((D.shape[1], X.shape[1]), complex=is_complex)
    mu = cp.Variable((1, X.shape[1]), complex=is_complex)
    scales = np.sqrt(problem.fit_weights).reshape(len(X), -1) * np.ones(X.shape)
    R = scales * X - cp.multiply(scales, D @ C + np.full((len(X), 1), float(problem.intercept)) @ mu)
    objective, constraints = 0, [C >= 0] if problem.nonnegative else []
    for g in range(problem.groups.max() + 1):
        signals = problem.groups == g
        penalty = cp.sum(problem.l1 @ cp.abs(C[:, signals]))
        for b, (weight, ridge) in enumerate(zip(problem.weights, problem.ridge, strict=True)):
            C_b = C[problem.blocks == b][:, signals]
            if weight == np.inf:
                constraints.append(C_b == 0)
                continue
            moduli = cp.abs(D[:, problem.blocks == b] @ C_b if problem.reconstructed else C_b)
            penalty += weight * cp.pnorm(cp.vec(moduli, order="C"), problem.p) + ridge / 2 * cp.sum_squares(cp.abs(C_b))
        if problem.lam:
            objective += cp.sum_squares(cp.abs(R[:, signals])) / 2 + problem.lam * penalty
        else:
            objective += penalty
            bound = problem.max_residual
            constraints.append(cp.norm(cp.abs(R[:, signals]), "fro") <= bound if bound else R[:, signals] == 0)
    value = cp.Problem(cp.Minimize(objective), constraints).solve(solver=cp.CLARABEL)
    return value, C.value


def with_terms(plain, rng):
    """A plain problem with terms added by chance, from far below the size of its own penalty to above it."""
    D, X = plain._arguments()["D"], plain.X
    terms = {"intercept": rng.random() < 0.4, "nonnegative": rng.random() < 0.4}
    if not terms["nonnegative"] and rng.random() < 0.4:
        terms["D"] = D * np.exp(1j * rng.normal(size=D.shape[1]))
        terms["X"] = X * 1j + X[:, ::-1]
    for name, count in ("l1", D.shape[1]), ("ridge", len(plain.weights)):
        if rng.random() < 0.5:
            terms[name] = 10.0 ** rng.choice([-12, -6, -1, 0, 0, 3]) * (rng.random(count) < 0.8)
    if rng.random() < 0.5:
        terms["fit_weights"] = 10 ** (rng.choice([0, 1, 8]) * rng.uniform(-1, 0, X.shape)) * (rng.random(X.shape) < 0.8)
        terms["fit_weights"][0] = 1
    return plain.replace(**terms)
