"""An answer to each exercise. The function `blocks` passes `check_blocks` of grading.py, and so on."""

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import brentq
from scipy.special import xlogy


def blocks(X, lam):
    parts = X.reshape(-1, 2 * X.shape[1])
    norms = np.linalg.norm(parts, axis=1, keepdims=True)
    return (parts * (1 - lam / np.maximum(norms, lam))).reshape(X.shape)


def lift(D, s):
    return np.hstack([np.kron(np.eye(s), atom[:, None]) for atom in D.T])


def recovery(k=5):
    n = 2 ** (2 * (2 * k - 1) ** 2).bit_length()  # (2k − 1)·√(2/n) < 1 needs n > 2(2k − 1)²
    return np.hstack([np.eye(n), hadamard(n) / np.sqrt(n)])


def update(block, R, lam):
    least_squares = np.linalg.lstsq(block, R)[0]
    return least_squares * (1 - lam / max(np.linalg.norm(block @ least_squares), lam))


def duality(D, x, theta):
    longest = np.linalg.norm((D.T @ theta).reshape(-1, 3), axis=1).max()
    return abs(x @ theta) / longest if longest else 0.0  # If Dᵀθ = 0, then ⟨x, θ⟩ = ⟨c, Dᵀθ⟩ = 0 too.


def poisson(D, x, offset, c, lam):
    r = x - np.exp(D @ c + offset)
    theta = r / max(1, np.linalg.norm((D.T @ r).reshape(-1, 3), axis=1).max() / lam)
    # The losses give −⟨θ, Dc + offset⟩, and the penalty cancels only −⟨θ, Dc⟩.
    return (xlogy(x, x) - xlogy(x - theta, x - theta) - theta).sum() - theta @ offset


def prototyping(problem, v, t):
    threshold = t * problem.lam
    norms = np.sqrt(np.bincount(problem.blocks, v**2))
    return v * (1 - threshold / np.maximum(norms, threshold))[problem.blocks] / (1 + 3 * t)


def learning(nu, Phi, beta):
    def atom(sigma):
        return np.linalg.solve(sigma * np.eye(len(nu)) + beta * Phi, nu)

    low = high = 2 * np.linalg.norm(nu)  # At this σ the atom's norm is at most ½.
    while np.linalg.norm(atom(low)) < 1:
        low /= 2
    return atom(brentq(lambda sigma: np.linalg.norm(atom(sigma)) - 1, low, high, xtol=1e-12 * low))


def proofs(a, b, lam):
    rest = lam**2 - a - b  # This must exceed the cross term 2√(ab), so it must be positive before we square again.
    return rest > 0 and 4 * a * b < rest**2


def terms(D, x, tau):
    correlations = abs(D.T @ (x - x.mean())).reshape(-1, 3)

    def excess(lam):
        return np.linalg.norm(np.maximum(correlations - lam * tau, 0), axis=1).max() - lam

    return brentq(excess, 0, 2 * excess(0), xtol=1e-12 * excess(0)) if correlations.any() else 0.0
