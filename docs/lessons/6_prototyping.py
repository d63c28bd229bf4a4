# %% [markdown]
# # 6. Prototyping in CVXPY
#
# **What if my problem is not quite the paper's?**
#
# `reference.formulate` hands out the pieces of the program as CVXPY expressions, and a variant is a new way to put them
# together. With $D = I$ each variant below has a closed form to compare with, built on the block shrinkage of lesson 1.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

from bgsc import Problem, reference, verification

x, lam = np.array([3, -2, 0.4, 0.5, -0.3, 0.2, 2, 0.3, 1.5]), 1
pieces = reference.formulate(Problem(np.eye(9), x, blocks=3, lam=lam))


def minimise(objective, *constraints):
    cp.Problem(cp.Minimize(objective), [*pieces.constraints, *constraints]).solve(solver=cp.CLARABEL)
    return pieces.coef.value


def shrink(z):
    blocks = z.reshape(-1, 3)
    return (blocks * (1 - lam / np.maximum(np.linalg.norm(blocks, axis=1, keepdims=True), lam))).ravel()


results = {"plain": (minimise(pieces.objective), shrink(x))}

# %% [markdown]
# **Non-negative.** Add a constraint. In theory, clip first and then shrink.

# %%
results["non-negative"] = minimise(pieces.objective, pieces.coef >= 0), shrink(np.maximum(x, 0))

# %% [markdown]
# **Sparse within blocks.** Add an $\ell_1$ penalty. In theory, shrink each entry first and then each block. (On a
# matrix, write `cp.sum(cp.abs(C))`. CVXPY's `norm(C, 1)` is the largest column sum.)

# %%
sparse_group = minimise(pieces.objective + 0.5 * cp.sum(cp.abs(pieces.coef)))
results["sparse-group"] = sparse_group, shrink(x - x.clip(-0.5, 0.5))

# %% [markdown]
# **Missing entries.** Count only the residuals that were seen. In theory the others act as zeros here.

# %%
seen = np.arange(9) % 3 != 0
missing = minimise(cp.sum_squares(cp.multiply(seen, pieces.residual)) / 2 + lam * pieces.penalty)
results["missing entries"] = missing, shrink(x * seen)

figure, panels = plt.subplots(1, 4, figsize=(11, 2.8), sharey=True, layout="constrained")
for axes, (name, (computed, theory)) in zip(panels, results.items(), strict=True):
    axes.bar(range(9), computed, color="lightsteelblue", label="CVXPY")
    axes.plot(theory, "k.", label="theory")
    axes.set(title=name, xlabel="atom")
    print(f"{name}: CVXPY and the theory differ by {np.abs(computed - theory).max():.0e}")
panels[-1].legend()
plt.show()

# %% [markdown]
# The differences are the conic solver's default accuracy. A variant has no certificate until you derive its dual, so
# test it on a case with a known answer, as here, before you trust it with a real dictionary.
#
# ## Exercise
#
# Return the objective of the elastic net, which adds $\frac{\rho}{2}\|c\|^2$. That is the plain problem again, with
# $\sqrt\rho\,I$ below $D$ and zeros below $x$, so the suite can certify it.


# %%
def attempt(pieces, rho):
    return pieces.objective + rho * cp.norm(pieces.coef)


def check(objective):
    taller = Problem(np.vstack([np.eye(9), 2 * np.eye(9)]), np.append(x, np.zeros(9)), blocks=3, lam=lam)
    return verification.certify(taller, minimise(objective(pieces, 4)))


print(check(attempt).reason)
