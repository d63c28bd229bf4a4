# %% [markdown]
# # 4. From the optimality conditions to a solver
#
# **What is the best $C_b$, when the other blocks are held still?**
#
# Let $R$ be the residual without block $b$. We minimise $\frac12\|R - D_bC_b\|^2 + \lambda\|C_b\|$. At zero the norm
# can supply any slope of length up to $\lambda$. So $C_b = 0$ exactly when $\|D_b^\top R\| \le \lambda$. Elsewhere it
# is smooth, and with $\kappa = \|C_b\|$ the gradient vanishes when
#
# $$\left(D_b^\top D_b + \tfrac{\lambda}{\kappa} I\right) C_b = D_b^\top R .$$
#
# That is ridge regression, with a ridge that depends on the answer. Diagonalise $D_b^\top D_b = V
# \operatorname{diag}(e) V^\top$, and let $N = V^\top D_b^\top R$. Row $i$ of $V^\top C_b$ is then $\kappa N_i/(\kappa
# e_i + \lambda)$. Asking that its length be $\kappa$ leaves one equation in one unknown, the *secular equation*:
#
# $$\sum_i \frac{\|N_i\|^2}{(\kappa e_i + \lambda)^2} = 1 .$$

# %%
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
print(f"κ from the closed form: {np.linalg.norm(fast.bgsc_update(block, R, lam)):.6f}; from CVXPY: {optimum:.6f}")

# %% [markdown]
# To the power $-\frac12$ the sum is concave and nearly straight, so Newton's method from zero climbs to the root in a
# few steps. Now visit the blocks in turn. Momentum, dropped whenever the objective rises, keeps similar blocks from
# slowing it to a crawl. It stops on the duality gap, which is the next lesson.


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


report = verification.check_solver(solve, cases=5)
print(report.summary)
assert report

# %% [markdown]
# ## Exercise
#
# Derive the update of R-BGSC, which minimises $\frac12\|R - D_bC_b\|^2 + \lambda\|D_bC_b\|$. Write $D_b = USV^\top$,
# and solve for $SV^\top C_b$: there is no root to find. This attempt shrinks the wrong vector.


# %%
def attempt(block, R, lam):
    fit = np.linalg.pinv(block) @ R
    return fit * max(1 - lam / np.linalg.norm(fit), 0)


def check(rule):
    return verification.certify(Problem(block, R, blocks=3, lam=lam, reconstructed=True), rule(block, R, lam))


print(check(attempt).reason)
