# %% [markdown]
# # 6. Prototyping in CVXPY
#
# **I changed the model and wrote a solver for it. Is it right?**
#
# ## The model
#
# Suppose that we know pairs of atoms whose coefficients should be alike, such as neighbours on a map. They are the
# edges $(i, j)$ of a graph, and a hyper-parameter $\gamma$ says how hard to pull them together:
#
# $$\text{minimise}\quad \tfrac12\|x - Dc\|^2 + \lambda\sum_b\|c_b\| + \lambda\gamma\sum_{(i, j)}|c_i - c_j|.$$
#
# A [variant](../variants.md) says so in CVXPY, from the pieces of the plain program. The graph and $\gamma$ travel
# with the problem, as its `params`. That gives us a ground truth.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

from bgsc import Problem, fast, reference, verification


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
# Each penalty alone has an easy proximal step, which is the $z$ that minimises $\frac12\|z - v\|^2 + t\,g(z)$: shrink
# each block as in lesson 1, or shrink each entry. Their sum has none. So ADMM gives each penalty a variable of its own.
# With $K$ the identity stacked on $F$, it asks for $Kc = z$, and repeats three steps:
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
        if iteration % 50 == 49 and iteration < 1000:  # Balance the residuals. To converge, ρ must come to rest.
            factor = 2 if primal * np.linalg.norm(u) > dual * np.linalg.norm(z) else 1 / 2
            rho, u = rho * factor, u / factor
    raise RuntimeError("The iterates did not settle.")


def first_try(problem):
    return admm(problem, lambda problem: problem.params["gamma"])


print(verification.certify(problem, first_try(problem), variant=model).verdict)

# %% [markdown]
# ## The bug
#
# It passes, but one problem shows little. `check_solver` tries degenerate, badly scaled and larger ones. Each needs a
# graph of its own size, so we give it a function that draws the params. It draws them again as it shrinks a failure.


# %%
def draw(problem, rng):
    m = len(problem.blocks)
    return {"edges": rng.integers(m, size=(m, 2)), "gamma": rng.choice([0.3, 1, 3])}


caught = verification.check_solver(first_try, variant=model, params=draw, checks=["plain problems"])
print(caught.failures[0].detail.split("\n  saved as")[0])

# %% [markdown]
# The edges' threshold should be $\lambda\gamma/\rho$, and ours lacks the $\lambda$. Our own problem had $\lambda = 1$,
# which hid that.
#
# ## The pass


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
# As $\gamma$ grows, neighbours share a value. One case for each check keeps this lesson quick. Leave `cases` out for a
# solver that you mean to use.

# %% [markdown]
# ## Exercise
#
# Sometimes a sum of penalties does have an easy step.
# The group elastic net has $g(z) = \lambda\sum_b\|z_b\| + \frac32\|z\|^2$. Return $\operatorname{prox}_{tg}(v)$. This
# attempt takes the two easy ones in turn.


# %%
def attempt(problem, v, t):
    return shrink_blocks(v / (1 + 3 * t), problem.blocks, t * problem.lam)


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(prox):
    w, blocks = np.array([3, -0.2, 4, 0.1, -12, 5, 1]), np.array([0, 1, 0, 1, 0, 2, 2])
    for v, lam, t in [(w, 1, 1), (w, 2, 0.2), (w, 0.3, 5), (w / 1e6, 1e-6, 2), (w, 99, 1), (w * (blocks > 0), 1, 1)]:
        case = Problem(np.eye(7), v, blocks=blocks, lam=lam)
        z, best = prox(case, v.copy(), t), fast.solve(case.replace(lam=t * lam, ridge=3 / lam)).coef
        if np.shape(z) != v.shape or not np.isfinite(z).all():
            return Mark("The answer is not a finite vector like v. What happens to a block of zeros?")
        if np.allclose(z, best, rtol=0, atol=1e-7 * abs(v).max()):
            continue
        if (z * v < 0).any():
            return Mark("An entry has changed its sign: a short block was shrunk past zero.")
        if not np.isclose(z[0] * v[2], z[2] * v[0], atol=0):
            return Mark("A block has changed its direction, though g sees only its length.")
        if np.array_equal(z, prox(case, v.copy(), t / 100)):
            return Mark("The answer does not depend on the step t.")
        if np.array_equal(z, prox(case.replace(lam=lam / 100), v.copy(), t)):
            return Mark("The answer does not depend on λ.")
        kept = prox(case, 1e12 * w, t)[0] / (1e12 * w[0])  # Beside so long a vector, only the square counts.
        if np.isclose(kept, 1):
            return Mark("A very long v comes back almost whole, so the squared term is missing.")
        if not np.isclose(kept, fast.solve(case.replace(X=1e12 * w, lam=t * lam, ridge=3 / lam)).coef[0] / 3e12):
            return Mark(f"At t = {t} a very long v is multiplied by {kept:.3g}: the squared term has the wrong force.")
        return Mark("The squared term is right, but not the threshold. At what length of v_b should a block vanish?")
    return Mark("Right.")


print(check(attempt))
