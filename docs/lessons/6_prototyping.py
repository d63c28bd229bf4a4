# %% [markdown]
# # 6. Prototyping in CVXPY
#
# **I changed the model and wrote a solver for it. Is the solver right?**
#
# ## The model
#
# Suppose that we know pairs of atoms whose coefficients should be alike, such as neighbours on a map. The pairs are the
# edges $(i, j)$ of a graph. We penalise the difference across each edge, with a weight $\gamma$:
#
# $$\text{minimise}\quad \tfrac12\|x - Dc\|^2 + \lambda\sum_b\|c_b\| + \lambda\gamma\sum_{(i, j)}|c_i - c_j|.$$
#
# CVXPY is a Python library that solves a convex problem from its formula. A model of your own, written in CVXPY, is a
# [variant](../variants.md). Its argument `pieces` holds the standard problem's variable and objective, so we add only
# the new term. The graph and $\gamma$ are stored in the problem's `params`. CVXPY's solution is our ground truth.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from grading import check_prototyping

from bgsc import Problem, reference, verification


def differences(problem):
    """F, with a row for each edge, so that Fc holds each c_i − c_j."""
    identity, (i, j) = np.eye(len(problem.blocks)), problem.params["edges"].T
    return identity[i] - identity[j]


def model(problem, pieces):
    fusion = cp.sum(cp.abs(differences(problem) @ pieces.coef))
    return cp.Problem(cp.Minimize(pieces.objective + problem.lam * problem.params["gamma"] * fusion))


rng = np.random.default_rng(0)
D, chain = rng.normal(size=(10, 12)), np.column_stack([np.arange(11), np.arange(1, 12)])
x = D[:, 3:9].sum(axis=1) + rng.normal(size=10)
problem = Problem(D, x, blocks=3, lam=1, params={"edges": chain, "gamma": 2})
truth = reference.solve(problem, variant=model)
print(f"The optimum is {truth.objective:.6f}, with the blocks {np.flatnonzero(truth.active_blocks)}.")

# %% [markdown]
# ## A solver
#
# The *proximal operator* of a penalty $g$, written $\operatorname{prox}_{tg}(v)$, is the $z$ that minimises
# $\frac12\|z - v\|^2 + t\,g(z)$. It has a formula for the blocks' norms, which is to shrink each block as in lesson 1.
# For a sum of absolute values, shrink each entry in the same way. For our two penalties together there is no such
# formula, so we use the *alternating direction method of multipliers* (ADMM), which gives each penalty a variable of
# its own.
#
# Let $F$ be the matrix that takes the differences across the edges, and $K$ the identity stacked on $F$. We add the
# constraint $z = Kc$. Then the penalty $g(z)$ has the blocks' norms on the top part of $z$, and absolute values on the
# bottom part. ADMM works on
#
# $$\tfrac12\|x - Dc\|^2 + g(z) + \tfrac\rho2\|Kc - z + u\|^2 ,$$
#
# where $\rho > 0$ is a step parameter and $\rho u$ is the constraint's multiplier. It minimises over $c$, which is
# least squares. Then it minimises over $z$, which is a proximal operator. Last, it adds the constraint's violation to
# $u$:
#
# $$c \leftarrow (D^\top D + \rho K^\top K)^{-1}\big(D^\top x + \rho K^\top(z - u)\big), \qquad
#   z \leftarrow \operatorname{prox}_{g/\rho}(Kc + u), \qquad u \leftarrow u + Kc - z.$$


# %%
def shrink_blocks(v, blocks, threshold):
    norms = np.sqrt(np.bincount(blocks, v**2))
    return v * (1 - threshold / np.maximum(norms, threshold))[blocks]


def admm(problem, edge_threshold):
    D, x, m = problem.D, problem.X.ravel(), len(problem.blocks)
    K = np.vstack([np.eye(m), differences(problem)])
    rho = np.sum(D**2) / m or 1
    z = u = np.zeros(len(K))
    for iteration in range(100_000):
        if iteration % 50 == 0 and iteration <= 1000:
            inverse = np.linalg.inv(D.T @ D + rho * K.T @ K)
        Kc = K @ (inverse @ (D.T @ x + rho * K.T @ (z - u)))
        previous, z, t = z, Kc + u, edge_threshold(problem) / rho
        z[:m] = shrink_blocks(z[:m], problem.blocks, problem.lam / rho)
        z[m:] -= z[m:].clip(-t, t)
        u = u + Kc - z
        primal, dual = np.linalg.norm(Kc - z), np.linalg.norm(z - previous)
        if max(primal, dual) <= 1e-10 * np.linalg.norm([z, u]):
            return z[:m]
        if iteration % 50 == 49 and iteration < 1000:  # Balance the residuals. To converge, ρ must stop changing.
            factor = 2 if primal * np.linalg.norm(u) > dual * np.linalg.norm(z) else 1 / 2
            rho, u = rho * factor, u / factor
    raise RuntimeError("ADMM did not converge in 100,000 iterations.")


def first_try(problem):
    return admm(problem, lambda problem: problem.params["gamma"])


print(verification.certify(problem, first_try(problem), variant=model).verdict)

# %% [markdown]
# ## The bug
#
# The answer passes, but one problem is a weak test. `check_solver` tries degenerate, badly scaled and larger problems.
# Each needs a graph of the right size, so we supply a function that draws the params. When the solver fails,
# `check_solver` looks for a smaller problem that still fails, and draws the params again for it.


# %%
def draw(problem, rng):
    m = len(problem.blocks)
    return {"edges": rng.integers(m, size=(m, 2)), "gamma": rng.choice([0.3, 1, 3])}


caught = verification.check_solver(first_try, variant=model, params=draw, checks=["plain problems"])
print(caught.failures[0].detail.split("\n  saved as")[0])

# %% [markdown]
# The threshold for the edges should be $\lambda\gamma/\rho$, and we left out the $\lambda$. Our own problem had
# $\lambda = 1$, which hid the mistake.
#
# ## The corrected solver


# %%
def second_try(problem):
    return admm(problem, lambda problem: problem.lam * problem.params["gamma"])


report = verification.check_solver(second_try, variant=model, params=draw, cases=1)
print(report)
assert report

figure, axes = plt.subplots(figsize=(7, 2.8), layout="constrained")
for gamma in (0, 0.5, 2):
    axes.plot(second_try(problem.replace(params={"edges": chain, "gamma": gamma})), "o-", label=f"γ = {gamma}")
axes.set(xlabel="atom", ylabel="coefficient")
axes.legend()
plt.show()

# %% [markdown]
# As $\gamma$ grows, more neighbours have equal coefficients. We passed `cases=1`, one problem for each check, to keep
# this lesson quick. Leave `cases` out when you test a solver that you mean to use.

# %% [markdown]
# ## Exercise
#
# Some sums of penalties do have a simple proximal operator. The group elastic net is one:
# $g(z) = \lambda\sum_b\|z_b\| + \frac32\|z\|^2$. Return $\operatorname{prox}_{tg}(v)$. The attempt below applies the
# squared term's operator and then the blocks' operator, which is wrong. Correct it. The last line says what is wrong
# with your function.


# %%
def attempt(problem, v, t):
    return shrink_blocks(v / (1 + 3 * t), problem.blocks, t * problem.lam)


# %%
print(check_prototyping(attempt))
