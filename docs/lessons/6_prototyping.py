# %% [markdown]
# # 6. Prototyping in CVXPY
#
# **I changed the model and wrote a solver for it. Is it right?**
#
# ## The model
#
# Suppose that the coefficients cannot be negative, and that even an active block uses few of its atoms:
#
# $$\text{minimise}\quad \tfrac12\|x - Dc\|^2 + \lambda\sum_b\|c_b\| + \tfrac\lambda2\|c\|_1
#   \quad\text{subject to}\quad c \ge 0.$$
#
# A [variant](../variants.md) says so in CVXPY, from the pieces of the plain program. That gives us a ground truth.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

from bgsc import Problem, fast, reference, verification


def model(problem, pieces):
    objective = pieces.objective + problem.lam / 2 * cp.sum(cp.abs(pieces.coef))
    return cp.Problem(cp.Minimize(objective), [*pieces.constraints, pieces.coef >= 0])


rng = np.random.default_rng(0)
problem = Problem(rng.normal(size=(10, 12)), rng.normal(size=10), blocks=3, lam=1)
truth = reference.solve(problem, variant=model)
print(f"The optimum is {truth.objective:.6f}, with the blocks {np.flatnonzero(truth.active_blocks)}.")

# %% [markdown]
# ## A solver
#
# ADMM gives the fit a copy $c$ of the coefficients, gives the rest of the model, $g$, a copy $z$, and draws the two
# together:
#
# $$c \leftarrow (D^\top D + \rho I)^{-1}\big(D^\top x + \rho(z - u)\big), \qquad
#   z \leftarrow \operatorname{prox}_{g/\rho}(c + u), \qquad u \leftarrow u + c - z.$$
#
# Only $\operatorname{prox}_{tg}(v)$, the $z$ that minimises $\frac12\|z - v\|^2 + t\,g(z)$, knows the model. Each part
# of $g$ has an easy one: shrink each block as in lesson 1, shrink each entry, and clip. So we do one after another.


# %%
def admm(problem, prox):
    D, x = problem.D, problem.X.ravel()
    eigenvalues, V = np.linalg.eigh(D.T @ D)
    rho = eigenvalues.mean() or 1
    z = u = np.zeros(D.shape[1])
    for iteration in range(1, 20_000):
        c = V @ (V.T @ (D.T @ x + rho * (z - u)) / (eigenvalues + rho))
        previous, z = z, prox(problem, c + u, 1 / rho)
        u = u + c - z
        primal, dual = np.linalg.norm(c - z), np.linalg.norm(z - previous)
        if max(primal, dual) <= 1e-12 * np.linalg.norm([z, u]):
            return z
        if iteration % 50 == 0 and iteration < 1000:  # Balance the residuals. To converge, ρ must come to rest.
            factor = 2 if primal > dual else 1 / 2
            rho, u = rho * factor, u / factor
    raise RuntimeError("The iterates did not settle.")


def shrink_blocks(v, blocks, threshold):
    norms = np.sqrt(np.bincount(blocks, v**2))
    return v * (1 - threshold / np.maximum(norms, threshold))[blocks]


def blocks_first(problem, v, t):
    v = shrink_blocks(v, problem.blocks, t * problem.lam)
    return np.maximum(v - t * problem.lam / 2, 0)


# %% [markdown]
# ## The bug
#
# The iterates settle, and the answer is sparse and non-negative. It is also wrong, and the certificate holds a feasible
# point that is better.

# %%
first = admm(problem, blocks_first)
certificate = verification.certify(problem, first, variant=model)
print(certificate.reason)
assert certificate.verdict == "fail"

# %% [markdown]
# With $D = I$ the solution is $\operatorname{prox}_g(x)$ itself, so one block is enough to see which step is at fault.

# %%
small = Problem(np.eye(3), [3.5, 4.5, -12], blocks=3, lam=1)
answer = blocks_first(small, small.X, 1)
better = verification.certify(small, answer, variant=model).better
print(f"Our prox gives {answer.round(3)}, but {better.round(3)} is better.")

# %% [markdown]
# The prox of a sum is seldom one prox after another. Here it is, but in one order only. Shrinking a block multiplies
# it by a number from 0 to 1, which keeps the signs and the zeros that the entrywise step chose. The other way round,
# the block's norm counts entries that are about to be cut, so the block is shrunk too little. Lesson 9 has the proof.
#
# ## The pass
#
# One right answer shows little. `check_solver` tries degenerate, badly scaled and larger problems too, and would shrink
# and save any that failed.


# %%
def entries_first(problem, v, t):
    v = np.maximum(v - t * problem.lam / 2, 0)
    return shrink_blocks(v, problem.blocks, t * problem.lam)


report = verification.check_solver(lambda problem: admm(problem, entries_first), variant=model, cases=1)
print(report)
assert report

figure, axes = plt.subplots(figsize=(7, 2.8), layout="constrained")
axes.bar(range(12), truth.coef, color="lightsteelblue", label="CVXPY")
axes.plot(first, "rx", label="blocks first")
axes.plot(admm(problem, entries_first), "k.", label="entries first")
axes.set(xlabel="atom", ylabel="coefficient")
axes.legend()
plt.show()

# %% [markdown]
# One case for each check keeps this lesson quick. Leave `cases` out for a solver that you mean to use.

# %% [markdown]
# ## Exercise
#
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
