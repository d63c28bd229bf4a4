# %% [markdown]
# # 4. From the optimality conditions to a solver
#
# **What is the best $C_b$, when the other blocks are held fixed?**
#
# The answer gives a solver for block/group sparse coding (BGSC), the problem of lesson 1 and of the paper (Chi, Ali,
# Rajwade and Ho, "Block and Group Regularized Sparse Modeling for Dictionary Learning", CVPR 2013).
#
# Let $R$ be the residual without block $b$. We minimise $\frac12\|R - D_bC_b\|^2 + \lambda\|C_b\|$. This function is
# convex, so $C_b$ is a minimum exactly when no direction leads downhill from it.
#
# 1. From $C_b = 0$, the slope in a unit direction $E$ is $\lambda - \langle D_b^\top R, E\rangle$. By the
#    Cauchy–Schwarz inequality, the least slope is $\lambda - \|D_b^\top R\|$. So $C_b = 0$ is the minimum exactly when
#    $\|D_b^\top R\| \le \lambda$.
# 2. Away from zero the function is smooth. With $\kappa = \|C_b\|$, its gradient is
#    $D_b^\top(D_bC_b - R) + \lambda C_b/\kappa$. Setting that to zero gives
#    $(D_b^\top D_b + \frac{\lambda}{\kappa} I)\,C_b = D_b^\top R$. This is ridge regression, with a ridge that depends
#    on the answer.
# 3. Diagonalise $D_b^\top D_b = V \operatorname{diag}(e) V^\top$, and let $N = V^\top D_b^\top R$. Multiplying step 2
#    by $V^\top$ makes its matrix diagonal, so row $i$ of $V^\top C_b$ is $\kappa N_i/(\kappa e_i + \lambda)$.
# 4. $V$ is orthogonal, so $V^\top C_b$ has the norm $\kappa$ too. Add up its rows' squared norms, and divide by
#    $\kappa^2$.
#
# That leaves one equation in the one unknown $\kappa$, which is called the *secular equation*:
#
# $$\sum_i \frac{\|N_i\|^2}{(\kappa e_i + \lambda)^2} = 1 .$$

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_update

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
# Let $f(\kappa)$ be the sum to the power $-\frac12$, as in the plot. We solve $f(\kappa) = 1$ by Newton's method, from
# $\kappa = 0$.
#
# - $f$ is increasing, because the denominators grow with $\kappa$. If all $e_i$ are equal, $f$ is a straight line.
# - $f$ is concave. Up to a constant factor it is a weighted power mean, with exponent $-2$, of the linear functions
#   $\kappa e_i + \lambda$. Power means with an exponent of at most 1 are concave.
# - So Newton's method never overshoots: a tangent lies above a concave function, and gets to 1 first.
# - If $f(0) \ge 1$, there is no positive root. Since $f(0) = \lambda/\|D_b^\top R\|$, that is the case $C_b = 0$ of
#   step 1.
#
# The solver updates the blocks in turn, which is *block coordinate descent*. It is slow when blocks are similar, so we
# add momentum: each sweep starts a little further along the last sweep's step. The momentum is reset whenever the
# objective rises. The loop stops when the duality gap is small, which lesson 5 explains. Then `check_solver` tests our
# solver on generated problems.


# %%
def update(N, e, lam):
    """Return VᵀC for one block. Newton's method on f(κ) = 1 finds κ."""
    squares, kappa = (N**2).sum(axis=1), 0
    while (total := squares @ (kappa * e + lam) ** -2) > 1 + 1e-12:
        kappa += total * (total**0.5 - 1) / (squares * e @ (kappa * e + lam) ** -3)
    return N * (kappa / (kappa * e + lam))[:, None]


def solve(problem):
    D, X, lam = problem.D, problem.X.reshape(len(problem.D), -1), problem.lam
    blocks = [problem.blocks == b for b in range(len(problem.weights))]
    factors = [np.linalg.svd(D[:, atoms], full_matrices=False) for atoms in blocks]
    C = old = np.zeros((D.shape[1], X.shape[1]))
    last, age = np.inf, 0  # the last objective, and the sweeps since the momentum was reset
    while True:
        C, old = C + age / (age + 3) * (C - old), C
        R = X - D @ C
        for atoms, (U, S, Vt) in zip(blocks, factors, strict=True):
            R += D[:, atoms] @ C[atoms]
            C[atoms] = Vt.T @ update(S[:, None] * (U.T @ R), S**2, lam)
            R -= D[:, atoms] @ C[atoms]
        primal = np.vdot(R, R) / 2 + lam * sum(np.linalg.norm(C[atoms]) for atoms in blocks)
        Theta = R / max(1, *(np.linalg.norm(D[:, atoms].T @ R) / lam for atoms in blocks))  # a dual feasible point
        if primal - np.vdot(X - Theta / 2, Theta) <= 5e-7 * primal:
            return C
        last, age = primal, (age + 1) * (primal < last)


report = verification.check_solver(solve, cases=2)
print(report.summary)
assert report

# %% [markdown]
# ## Exercise
#
# Derive the block update of reconstructed block/group sparse coding (R-BGSC), which minimises
# $\frac12\|R - D_bC_b\|^2 + \lambda\|D_bC_b\|$. Take the singular value decomposition $D_b = USV^\top$, and solve for
# $SV^\top C_b$. You will not need to find a root. $R$ has a column for each signal. The atoms may be dependent, and
# then any best $C_b$ will do.
#
# The attempt below shrinks by the norm of the wrong matrix. Correct it. The last line says what is wrong with your
# function.


# %%
def attempt(block, R, lam):
    fit = np.linalg.pinv(block) @ R
    return fit * max(1 - lam / np.linalg.norm(fit), 0)


# %%
print(check_update(attempt))
