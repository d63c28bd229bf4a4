"""An answer to the exercise of each lesson, under the lesson's name."""

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import brentq


def blocks(X, lam):
    parts = X.reshape(-1, 2 * X.shape[1])
    return (parts * np.maximum(1 - lam / np.linalg.norm(parts, axis=1, keepdims=True), 0)).reshape(X.shape)


def lift(D, s):
    return np.hstack([np.kron(np.eye(s), atom[:, None]) for atom in D.T])


def recovery():
    return np.hstack([np.eye(256), hadamard(256) / 16])  # 9·√(2/n) < 1 needs n > 162


def solver(block, R, lam):
    fit = np.linalg.pinv(block) @ R
    return fit * max(1 - lam / np.linalg.norm(block @ fit), 0)


def duality(D, x, theta):
    return abs(x @ theta) / np.linalg.norm((D.T @ theta).reshape(-1, 3), axis=1).max()


def prototyping(problem, v, t):
    threshold = t * problem.lam
    norms = np.sqrt(np.bincount(problem.blocks, v**2))
    return v * (1 - threshold / np.maximum(norms, threshold))[problem.blocks] / (1 + 3 * t)


def learning(nu, Phi, beta):
    def atom(sigma):
        return np.linalg.solve(sigma * np.eye(len(nu)) + beta * Phi, nu)

    return atom(brentq(lambda sigma: np.linalg.norm(atom(sigma)) - 1, 1e-9, np.linalg.norm(nu)))
