# %% [markdown]
# # 4. From the optimality conditions to a solver
#
# **What is the best $C_b$, when the other blocks are held still?**
#
# Let $R$ be the residual without block $b$. We minimise $\frac12\|R - D_bC_b\|^2 + \lambda\|C_b\|$. At zero the penalty
# can supply any slope of length up to $\lambda$. So $C_b = 0$ exactly when $\|D_b^\top R\| \le \lambda$. Elsewhere it
# is smooth, and with $\kappa = \|C_b\|$ the gradient vanishes when
#
# $$\left(D_b^\top D_b + \tfrac{\lambda}{\kappa} I\right) C_b = D_b^\top R .$$
#
# That is ridge regression, with a ridge that depends on the answer. Diagonalise $D_b^\top D_b = V
# \operatorname{diag}(e) V^\top$, and let $N = V^\top D_b^\top R$. Row $i$ of $V^\top C_b$ is then $\kappa N_i/(\kappa
# e_i + \lambda)$. Asking that all rows together have the length $\kappa$ leaves one equation in one unknown, the
# *secular equation*:
#
# $$\sum_i \frac{\|N_i\|^2}{(\kappa e_i + \lambda)^2} = 1 .$$

# %%
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

from bgsc import Problem, fast, reference, verification

rng = np.random.default_rng(0)
block, R, lam = rng.normal(size=(6, 3)) * [1, 0.5, 2], rng.normal(size=6), 0.5
e, V = np.linalg.eigh(block.T @ block)
kappas = np.linspace(0, 1, 200)
total = ((V.T @ block.T @ R) ** 2 / (kappas[:, None] * e + lam) ** 2).sum(axis=1)
optimum = np.linalg.norm(reference.solve(Problem(block, R, blocks=3, lam=lam)).coef)

plt.plot(kappas, total**-0.5, label="the sum, to the power −½")
plt.axhline(1, color="0.6")
plt.plot(optimum, 1, "o", label="‖C‖ from CVXPY")
plt.xlabel("κ")
plt.legend()
plt.show()
print(f"κ from that equation: {np.linalg.norm(fast.bgsc_update(block, R, lam)):.6f}; from CVXPY: {optimum:.6f}")

# %% [markdown]
# To the power $-\frac12$ the sum is increasing and concave, and it is straight if the $e_i$ are equal. So Newton's
# method from zero climbs to the root and never overshoots. If the sum is at most 1 at zero, there is no positive root:
# that is the case $C_b = 0$ again.
#
# Now visit the blocks in turn. Similar blocks slow that down, and momentum, dropped whenever the objective rises, wins
# much of the speed back. The loop stops on the duality gap, which is the next lesson.


# %%
def update(N, e, lam):
    """VᵀC for one block."""
    squares, kappa = (N**2).sum(axis=1), 0
    while (total := squares @ (kappa * e + lam) ** -2) > 1 + 1e-12:
        kappa += total * (total**0.5 - 1) / (squares * e @ (kappa * e + lam) ** -3)
    return N * (kappa / (kappa * e + lam))[:, None]


def solve(problem):
    D, X, lam = problem.D, problem.X.reshape(len(problem.D), -1), problem.lam
    blocks = [problem.blocks == b for b in range(len(problem.weights))]
    factors = [np.linalg.svd(D[:, atoms], full_matrices=False) for atoms in blocks]
    C = old = np.zeros((D.shape[1], X.shape[1]))
    last, age = np.inf, 0
    while True:
        C, old = C + age / (age + 3) * (C - old), C
        R = X - D @ C
        for atoms, (U, S, Vt) in zip(blocks, factors, strict=True):
            R += D[:, atoms] @ C[atoms]
            C[atoms] = Vt.T @ update(S[:, None] * (U.T @ R), S**2, lam)
            R -= D[:, atoms] @ C[atoms]
        primal = np.vdot(R, R) / 2 + lam * sum(np.linalg.norm(C[atoms]) for atoms in blocks)
        Theta = R / max(1, *(np.linalg.norm(D[:, atoms].T @ R) / lam for atoms in blocks))
        if primal - np.vdot(X - Theta / 2, Theta) <= 5e-7 * primal:
            return C
        last, age = primal, (age + 1) * (primal < last)


report = verification.check_solver(solve, cases=2)
print(report.summary)
assert report

# %% [markdown]
# ## Exercise
#
# Derive the update of R-BGSC, which minimises $\frac12\|R - D_bC_b\|^2 + \lambda\|D_bC_b\|$. Write $D_b = USV^\top$,
# and solve for $SV^\top C_b$: there is no root to find. $R$ has a column for each signal. The atoms may be dependent,
# and then any best $C_b$ will do. This attempt shrinks the wrong vector.


# %%
def attempt(block, R, lam):
    fit = np.linalg.pinv(block) @ R
    return fit * max(1 - lam / np.linalg.norm(fit), 0)


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(rule):
    Y, twins = np.random.default_rng(1).normal(size=(6, 4)), block[:, [0, 0, 1]] * [1, 1, 0]
    cases = [(block, Y[:, :1], 0.2), (block, Y, 1), (block, Y, 9), (1e3 * block, Y / 1e6, 1e-6), (block, 0 * Y, 1)]
    for A, R, lam in [*cases, (block.T, Y[:3], 1), (twins, Y, 0.5)]:
        best = A @ fast.solve(Problem(A, R, blocks=A.shape[1], groups="all", lam=lam, reconstructed=True)).coef
        close = partial(np.allclose, rtol=0, atol=1e-6 * lam)
        try:
            fit = A @ rule(A.copy(), R.copy(), lam)
        except np.linalg.LinAlgError:
            fit = np.full(R.shape, np.nan)
        if fit.shape != R.shape:
            return Mark(f"D_b C_b has the shape {fit.shape}, but R has {R.shape}.")
        if close(fit, best):
            continue
        if np.linalg.matrix_rank(A) < A.shape[1]:
            return Mark("It is right for independent atoms, but not for dependent ones. Does all of S have an inverse?")
        if not np.isfinite(fit).all():
            return Mark("The answer is not finite. What happens when there is nothing to fit?")
        if not best.any():
            return Mark(f"The zero case is missing: at λ = {lam:g} no fit is worth its price, yet the block is used.")
        if not close(fit, 2 * A @ rule(2 * A, R.copy(), lam)):
            return Mark("Doubling the atoms changes the fit D_b C_b, but this penalty sees only their span.")
        if not close(fit, A @ rule(A.copy(), A @ np.linalg.pinv(A) @ R, lam)):
            return Mark("The part of R outside the block's span changes the answer, though no C_b can reach it.")
        if not close(fit * np.linalg.norm(best), best * np.linalg.norm(fit)):
            return Mark("The fit points the wrong way. Is one factor applied to all directions and all signals?")
        return Mark(f"The fit points the right way, but at λ = {lam:g} it has the wrong length.")
    return Mark("Right.")


print(check(attempt))
