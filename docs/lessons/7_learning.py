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
# coefficient, and the block's price falls by $\sqrt k$. So the atoms of a block drift together, and waste themselves.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from bgsc import reference
from bgsc.learning import ICSDictionaryLearning

images, digits = load_digits(return_X_y=True)
settings = {"n_blocks": 10, "block_size": 4, "lam": 1, "group_size": 20, "max_iter": 30, "random_state": 0}
models = {beta: ICSDictionaryLearning(beta=beta, **settings).fit(normalize(images), digits) for beta in (0, 300, 3000)}

figure, panels = plt.subplots(1, 3, figsize=(11, 2.8), layout="constrained")
for axes, beta in zip(panels, (0, 300), strict=False):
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
# $\beta\,d_i^\top d_j$. So in theory the coherence falls about as $1/\beta$. And since each turn is a minimisation, the
# objective never rises.

# %%
fall = models[300].history_[-1]["coherence"] / models[3000].history_[-1]["coherence"]
rise = max(np.diff([step["objective"] for step in model.history_]).max() for model in models.values())
print(f"ten times the β divides the coherence by {fall:.1f}; theory about 10")
print(f"the largest change of the objective is {rise:.1e}; theory at most 0")

# %% [markdown]
# ## Exercise
#
# One atom's turn is to minimise $\frac{\beta}{2} d^\top\Phi d - \nu^\top d$ over $\|d\| = 1$. Here $\nu$ is the pull of
# the data, and $\Phi$ is the sum of $d_jd_j^\top$ over the other atoms of the block. A Lagrange multiplier gives $d =
# (\sigma I + \beta\Phi)^{-1}\nu$. This attempt takes $\sigma = 1$ and normalises. Find the $\sigma > 0$ that needs no
# normalising.


# %%
def attempt(nu, Phi, beta):
    d = np.linalg.solve(np.eye(len(nu)) + beta * Phi, nu)
    return d / np.linalg.norm(d)


def check(update):
    nu, others = 5 * normalize(images)[0], normalize(images)[1:4].T
    truth = reference.atom_update(nu, 1, others, beta=2)
    return np.allclose(update(nu, others @ others.T, 2), truth, atol=1e-4)


print("right" if check(attempt) else "not yet")
