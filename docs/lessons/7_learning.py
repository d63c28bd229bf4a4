# %% [markdown]
# # 7. Dictionary learning
#
# **What does suppressing coherence do?**
#
# So far the dictionary was given. ICS-DL learns it, by turns: code the groups, then improve each unit atom. It lowers
#
# $$\tfrac12\|X - DC\|^2 + \lambda\sum_b\|C_b\| + \tfrac{\beta}{2} \sum_b \sum_{i<j \text{ in } b} (d_i^\top d_j)^2 .$$
#
# Why the last term? The penalty has a loophole. If all $k$ atoms of a block are the same, each needs only $1/k$ of the
# coefficient, and the block's price falls by a factor of $\sqrt k$. So the atoms of a block drift together, and waste
# themselves. The coherence here is between the atoms *within* a block, and not between blocks as in lesson 3.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from bgsc import fast
from bgsc.learning import ICSDictionaryLearning

images, digits = load_digits(return_X_y=True)
images, digits = normalize(images[:600]), digits[:600]
settings = {"n_blocks": 10, "block_size": 4, "lam": 1, "group_size": 20, "max_iter": 12, "random_state": 0}
models = {beta: ICSDictionaryLearning(beta=beta, **settings).fit(images, digits) for beta in (0, 100, 1000)}

figure, panels = plt.subplots(1, 3, figsize=(11, 2.8), layout="constrained")
for axes, beta in zip(panels, (0, 100), strict=False):
    atoms = models[beta].components_.reshape(10, 4, 8, 8)
    axes.imshow(atoms.transpose(1, 2, 0, 3).reshape(32, 80), cmap="RdBu", vmin=-0.4, vmax=0.4)
    axes.set(title=f"β = {beta}: a block in each column", xticks=[], yticks=[])
for beta, model in models.items():
    panels[2].semilogy([step["coherence"] for step in model.history_], label=f"β = {beta}")
panels[2].set(xlabel="iteration", title="the largest cosine within a block")
panels[2].legend()
plt.show()

# %% [markdown]
# The data pull two atoms together with a force that hardly depends on $\beta$, and the new term pushes back with
# $\beta\,d_i^\top d_j$. So once $\beta$ is large, we expect the coherence to fall about as $1/\beta$. That is a
# rough argument, but the next is exact. Each atom's update is a minimisation, and the coding, though it stops early,
# keeps the last codes unless it finds better. So the objective never rises. The end need not be a global minimum, as
# the problem is not convex.

# %%
fall = models[100].history_[-1]["coherence"] / models[1000].history_[-1]["coherence"]
rise = max(np.diff([step["objective"] for step in model.history_]).max() for model in models.values())
print(f"ten times the β divides the coherence by {fall:.1f}; expected about 10")
print(f"in its worst iteration the objective changes by {rise:+.1e}; theory at most 0")

# %% [markdown]
# ## Exercise
#
# One atom's turn is to minimise $\frac{\beta}{2} d^\top\Phi d - \nu^\top d$ over $\|d\| = 1$. Here $\nu$ is the pull of
# the data, and $\Phi$ is the sum of $d_jd_j^\top$ over the other atoms of the block. A Lagrange multiplier gives $d =
# (\sigma I + \beta\Phi)^{-1}\nu$. Assume that $\nu$ has a part outside those atoms' span. Then $\|d\|$ falls from
# $\infty$ to 0 as $\sigma$ grows from 0, so just one $\sigma > 0$ gives a unit atom, and that atom is the minimum.
# Return it. This attempt takes $\sigma = 1$ and normalises.


# %%
def attempt(nu, Phi, beta):
    d = np.linalg.solve(np.eye(len(nu)) + beta * Phi, nu)
    return d / np.linalg.norm(d)


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(update):
    cases = [(5, [1, 2, 3], 2), (0.2, [4], 1), (5e3, [1, 1, 2], 3e4), (1e-3, [5, 6], 1e-3), (5, [1], 0), (5, [], 2)]
    for size, rows, beta in cases:
        nu, others = size * images[0], images[rows].T
        Phi = others @ others.T
        d = update(nu.copy(), Phi.copy(), beta)
        if np.shape(d) != nu.shape or not np.isclose(np.linalg.norm(d), 1, atol=1e-4):
            return Mark("The answer is not an atom of length 1.")
        if np.allclose(d, fast.atom_update(nu, 1, others, beta=beta), atol=1e-4):
            continue
        if d @ nu < 0:
            return Mark("The atom points away from ν, so its negative is better. Is σ positive?")
        if np.allclose(d, nu / size):
            return Mark("The atom just follows ν: the other atoms do not push it away.")
        if np.allclose(d, Phi @ np.linalg.pinv(Phi, hermitian=True, rtol=1e-9) @ d):
            return Mark("The atom lies in the span of the others: the part of ν in Φ's null space was dropped.")
        if not np.allclose(d, update(nu.copy(), beta * Phi, 1), atol=1e-4):
            return Mark("Moving the factor β into Φ changes the answer, but only their product is in the objective.")
        return Mark("The atom has length 1, but the objective still slopes along the sphere there. Is σ the root?")
    return Mark("Right.")


print(check(attempt))
