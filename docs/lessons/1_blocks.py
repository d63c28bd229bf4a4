# %% [markdown]
# # 1. Blocks, groups and norm balls
#
# **Why does a sum of norms set whole blocks to zero?**
#
# These lessons follow Chi, Ali, Rajwade and Ho, "Block and Group Regularized Sparse Modeling for Dictionary Learning",
# CVPR 2013, which we call *the paper*.
#
# We write a *signal* $x$ as $Dc$. The matrix $D$ is the *dictionary*, and its columns are *atoms*. The atoms come in
# *blocks*, such as all photographs of one person, and we want to use few blocks. So we penalise the norm of each
# block's coefficients $c_b$:
#
# $$\min_c\ \tfrac12\|x - Dc\|^2 + \lambda \sum_b \|c_b\|_2 .$$
#
# Statisticians call this the group lasso. In their words, $x$ is the response, $D$ is the design matrix, and a block is
# a group of features. The paper calls a program with this penalty P. It has a second program, P′, which we meet below.
#
# Let $t$ be the penalty of the solution. No $c$ whose penalty is at most $t$ has a smaller residual, or that $c$ would
# have a lower objective. So the solution lies where a level set of the squared error touches the *ball* of all $c$ with
# penalty at most $t$. A smooth point of the ball has one tangent plane, but a corner or an edge has many, so the
# contact is often at a corner or an edge. Here are the balls for three atoms, of which the first two are a block.

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_blocks

from bgsc import Problem, fast

u, v = np.meshgrid(np.linspace(0, 2 * np.pi, 81), np.linspace(0, np.pi, 41))
c1, c2, c3 = directions = np.array([np.cos(u) * np.sin(v), np.sin(u) * np.sin(v), np.cos(v)])
penalties = {
    "lasso: a corner for each atom": abs(c1) + abs(c2) + abs(c3),
    "P: a round rim for the block": np.hypot(c1, c2) + abs(c3),
    "P′: the rim of ‖D_b c_b‖": np.hypot(c1 + 0.6 * c2, 0.8 * c2) + abs(c3),
}
figure, panels = plt.subplots(1, 3, figsize=(10, 3.4), subplot_kw={"projection": "3d"})
for axes, (title, penalty) in zip(panels, penalties.items(), strict=True):
    axes.plot_surface(*directions / penalty, rcount=41, ccount=81, color="lightsteelblue")
    axes.set(title=title, xlabel="$c_1$", ylabel="$c_2$", zlabel="$c_3$", xticks=[], yticks=[], zticks=[])
plt.show()

# %% [markdown]
# The middle ball has two tips, where the first block is zero, and a sharp rim, where the second block is zero. The rim
# is a circle with no corners, so nothing favours a zero *within* the first block.
#
# With $D = I$ we can solve the problem by hand.
#
# 1. The objective is a sum of one term for each block, $\frac12\|x_b - c_b\|^2 + \lambda\|c_b\|$, so each block is a
#    problem of its own.
# 2. The best $c_b$ points along $x_b$. All vectors of one norm have the same penalty, and that one is nearest to $x_b$.
# 3. Its norm $\kappa \ge 0$ then minimises the parabola $\frac12(\|x_b\| - \kappa)^2 + \lambda\kappa$. So
#    $\kappa = (\|x_b\| - \lambda)_+$, where $(u)_+$ means $\max(u, 0)$.
#
# Thus $c_b = (1 - \lambda/\|x_b\|)_+\,x_b$. The least $\lambda$ at which every block is zero is
# $\lambda_{\max} = \max_b \|x_b\|$.

# %%
problem = Problem(np.eye(4), [3, 4, 0.3, 0.4], blocks=2, lam=1)
print("computed:", fast.solve(problem).coef, "and λ_max =", fast.lam_max(problem))
print("theory:  ", np.append((1 - 1 / 5) * problem.X[:2], [0, 0]), "and λ_max =", np.hypot(3, 4))

# %% [markdown]
# Signals can come in *groups* too, such as several photographs known to show one person. The signals of a group are the
# columns of $X$, and their coefficients are the columns of $C$. A block's coefficients $C_b$ are then a matrix, and
# $\|C_b\|$ is the root of the sum of the squares of all its entries. So a block becomes zero for the whole group at
# once. The paper calls this *block/group sparse coding*, or BGSC.
#
# Here eight noisy signals are made from the same two blocks. A dark cell marks a coefficient that is not zero. The norm
# of $N$ noisy entries grows like $\sqrt N$, so we scale $\lambda$ by the root of the number of entries in $C_b$.

# %%
rng = np.random.default_rng(0)
D = rng.normal(size=(20, 30))
X = D[:, 6:12] @ rng.normal(size=(6, 8)) + 1.5 * rng.normal(size=(20, 8))
figure, panels = plt.subplots(1, 3, figsize=(8, 3.4), sharey=True, layout="constrained")
for axes, title, blocks, groups in zip(
    panels, ["lasso", "blocks", "blocks and a group"], [1, 3, 3], [1, 1, 8], strict=True
):
    coding = Problem(D, X, blocks=blocks, groups=groups, lam=12 * np.sqrt(blocks * groups))
    axes.imshow(fast.solve(coding).coef != 0, cmap="Blues", aspect="auto")
    axes.set(title=title, xlabel="signal")
panels[0].set(ylabel="atom (6 to 11 were used)")
plt.show()

# %% [markdown]
# **How do P and P′ differ?** P penalises the coefficients, $\|C_b\|$. P′ penalises the block's fit, $\|D_bC_b\|$.
# Coding with P′ is *reconstructed block/group sparse coding*, or R-BGSC.
#
# The objective of P′ contains $C_b$ only through the fit $D_bC_b$, so its optimum depends only on the *span* of each
# block. If we mix a block's atoms by an invertible matrix, the best coefficients change, but the optimal value of P′
# does not. The optimal value of P does change.

# %%
mixed = D @ np.kron(np.eye(10), rng.normal(size=(3, 3)))
for name, reconstructed in [("P ", False), ("P′", True)]:
    before, after = (
        fast.solve(Problem(A, X, blocks=3, groups=8, lam=9, reconstructed=reconstructed)) for A in (D, mixed)
    )
    print(f"{name} optimum: {before.objective:.4f} before mixing, {after.objective:.4f} after")

# %% [markdown]
# ## Exercise
#
# Solve P for one group, with $D = I$ and blocks of two rows, and return $C$. The attempt below is wrong, because it
# shrinks each signal separately. Correct it. The last line tries your function on several inputs, and says what is
# wrong with it.


# %%
def attempt(X, lam):
    parts = X.reshape(-1, 2, X.shape[1])
    return (parts * np.maximum(1 - lam / np.linalg.norm(parts, axis=1, keepdims=True), 0)).reshape(X.shape)


# %%
print(check_blocks(attempt))
