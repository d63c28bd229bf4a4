# %% [markdown]
# # 7. Dictionary learning
#
# **What does suppressing coherence do?**
#
# So far the dictionary was given. The paper (Chi, Ali, Rajwade and Ho, "Block and Group Regularized Sparse Modeling for
# Dictionary Learning", CVPR 2013) also learns it from the signals. Its method is *dictionary learning with intra-block
# coherence suppression*, or ICS-DL. The method alternates two steps: solve for the coefficients $C$ with $D$ fixed,
# then update each atom with everything else fixed. With atoms of norm 1, both steps lower
#
# $$\tfrac12\|X - DC\|^2 + \lambda\sum_b\|C_b\| + \tfrac{\beta}{2} \sum_b \sum_{i<j \text{ in } b} (d_i^\top d_j)^2 .$$
#
# Why is the last term needed? Suppose that a signal uses one atom, with the coefficient $c$. If all $k$ atoms of its
# block were copies of that atom, each would need only $c/k$. The block's norm would fall from $|c|$ to
# $\sqrt{k\,(c/k)^2} = |c|/\sqrt k$. So the penalty rewards a block whose atoms are alike, though such a block can
# represent fewer signals. The last term penalises that likeness. The *coherence* here is the cosine between atoms
# *within* a block, and not between blocks as in lesson 3.
#
# We learn from images of digits, in groups that show the same digit. The estimator follows scikit-learn, so each image
# is a row of its input.

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_learning
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from bgsc.learning import ICSDictionaryLearning

data = load_digits()
images, digits = normalize(data.data[:600]), data.target[:600]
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
# **The coherence falls about as $1/\beta$.** This argument is rough. At a minimum, the gradient of the last term
# balances that of the other terms. The first is proportional to $\beta\,d_i^\top d_j$, and the second hardly depends on
# $\beta$. So once $\beta$ is large, we expect $\beta\,d_i^\top d_j$ to stay about constant.
#
# **The objective never rises.** This argument is exact. Each atom's update minimises the objective over that atom, so
# it cannot do worse than the old atom. The coding step stops early, but keeps the old coefficients unless the new ones
# are better. The problem is not convex, so the result need not be a global minimum.

# %%
fall = models[100].history_[-1]["coherence"] / models[1000].history_[-1]["coherence"]
rise = max(np.diff([step["objective"] for step in model.history_]).max() for model in models.values())
print(f"ten times the β divides the coherence by {fall:.1f}; expected about 10")
print(f"in its worst iteration the objective changes by {rise:+.1e}; theory at most 0")

# %% [markdown]
# ## Exercise
#
# Fix everything but one atom $d$. Up to a constant, the objective on the sphere $\|d\| = 1$ is then
# $\frac{\beta}{2} d^\top\Phi d - \nu^\top d$. Here $\nu$ is the residual without that atom, times the atom's row of
# $C$, transposed. $\Phi$ is the sum of $d_jd_j^\top$ over the other atoms of the block.
#
# 1. For any $\sigma > 0$, adding $\frac\sigma2\|d\|^2$ changes the objective on the sphere only by a constant.
# 2. The sum is strictly convex, so its minimum over *all* $d$ is where its gradient is zero:
#    $d = (\sigma I + \beta\Phi)^{-1}\nu$. If that $d$ has norm 1, it is the minimum on the sphere too.
# 3. Assume that $\nu$ has a part outside the span of the other atoms. That part is divided by $\sigma$ alone, so
#    $\|d\|$ falls from $\infty$ to 0 as $\sigma$ grows from 0. Exactly one $\sigma$ therefore gives norm 1.
#
# Return that atom. The attempt below takes $\sigma = 1$ and normalises the result. Correct it. The last line says what
# is wrong with your function.


# %%
def attempt(nu, Phi, beta):
    d = np.linalg.solve(np.eye(len(nu)) + beta * Phi, nu)
    return d / np.linalg.norm(d)


# %%
print(check_learning(attempt))
