# %% [markdown]
# # 1. Blocks, groups and norm balls
#
# **Why does a mixed norm make whole blocks vanish?**
#
# We write a signal $x$ as $Dc$. The columns of $D$, its *atoms*, come in *blocks*, such as all photographs of one
# person, and we want to use few blocks. So we charge each block its length:
#
# $$\min_c\ \tfrac12\|x - Dc\|^2 + \lambda \sum_b \|c_b\|_2 .$$
#
# Among all $c$ with its penalty or less, the solution fits best. So it lies where a level set of the fit touches a ball
# of the penalty. A smooth point of the ball can be touched from one direction only, but a corner or an edge from many.
# Here are the balls for three atoms, of which the first two are a block. The paper calls our program P. Its variant P′
# comes below.

# %%
import matplotlib.pyplot as plt
import numpy as np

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
# The middle ball is sharp where the whole block is zero, at its tips, and where the other block is, at its rim. Along
# the rim it is smooth, so nothing favours a zero *within* a block.
#
# With $D = I$ the blocks do not interact, and each is shortened by $\lambda$, or to nothing:
# $c_b = (1 - \lambda/\|x_b\|)_+\,x_b$. So all vanish at $\lambda_{\max} = \max_b \|x_b\|$.

# %%
problem = Problem(np.eye(4), [3, 4, 0.3, 0.4], blocks=2, lam=1)
print("computed:", fast.solve(problem).coef, "and λ_max =", fast.lam_max(problem))
print("theory:  ", np.append((1 - 1 / 5) * problem.X[:2], [0, 0]), "and λ_max =", np.hypot(3, 4))

# %% [markdown]
# Signals can come in *groups* too, such as several photographs known to show one person. Then $C_b$ is a matrix, and
# its norm is taken over all of its entries, so a block vanishes for the whole group at once. That is BGSC. Here eight
# noisy signals are made from the same two blocks, and dark marks a coefficient that is not zero. Noise grows as the
# root of the number of entries under one norm, so we let $\lambda$ grow likewise.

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
# **How do P and P′ differ?** P charges for the coefficients, $\|C_b\|$. P′, or R-BGSC, charges for what the block
# reconstructs, $\|D_bC_b\|$. So P′ sees only the *span* of each block. An invertible mixing of a block's atoms
# changes its best coefficients, but leaves the optimal value alone.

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
# Solve P for one group, with $D = I$ and blocks of two rows. This attempt shrinks each signal alone. Correct it.


# %%
def attempt(X, lam):
    parts = X.reshape(-1, 2, X.shape[1])
    return (parts * np.maximum(1 - lam / np.linalg.norm(parts, axis=1, keepdims=True), 0)).reshape(X.shape)


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(shrink):
    hollow = X * (np.arange(20) >= 2)[:, None]
    for Y, lam in [(X, 1), (X, 10), (X[:6, :1], 2), (X / 1e6, 1e-5), (X * 1e6, 1e7), (X, 1000), (hollow, 10)]:
        C = np.asarray(shrink(Y.copy(), lam))
        best = fast.solve(Problem(np.eye(len(Y)), Y, blocks=2, groups="all", lam=lam)).coef
        if C.shape != Y.shape:
            return Mark(f"The answer has the shape {C.shape}, but X has {Y.shape}.")
        if not np.isfinite(C).all():
            return Mark("The answer is not finite. What happens to a block of X that is all zeros?")
        if np.allclose(C, best, rtol=0, atol=1e-6 * abs(Y).max()):
            continue
        if (C * Y < 0).any():
            return Mark("An entry has changed its sign: a short block was shrunk past zero.")
        factors = np.divide(C, Y, out=np.zeros(Y.shape), where=Y != 0).reshape(len(Y) // 2, 2, -1)
        if np.ptp(factors, axis=1).max() > 1e-6:
            return Mark("The two rows of a block are shrunk by different factors, but they share one norm.")
        if np.ptp(factors, axis=2).max() > 1e-6:
            return Mark("The signals are shrunk by different factors, but a group shares one norm in each block.")
        if np.ptp(factors) < 1e-6 < abs(best).max():
            return Mark("Every block is shrunk by the same factor, but each has a norm of its own.")
        return Mark(f"Each block keeps its direction, but at λ = {lam:g} one has the wrong length. Which norm is it?")
    return Mark("Right.")


print(check(attempt))
