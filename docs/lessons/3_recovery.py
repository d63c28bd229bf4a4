# %% [markdown]
# # 3. Coherence and recovery
#
# **When does the convex program find the blocks that really made the signal?**
#
# Say $X$ is built from the $k$ blocks in a set $\Lambda$, and we solve $\min \sum_b \|C_b\|$ subject to $DC = X$. Let
# $\zeta_k$ be the largest sum of $k$ coherences of one block with others, and $a$ and $b$ the isometry bounds of lesson
# 2.
#
# **Theorem** (Elhamifar and Vidal). If $\frac{b}{a}\zeta_k + \zeta_{k-1} < 1$, every $D_bC_b$ is recovered.
#
# *Proof.* Take any rival, and let $Z_i$ be what it adds to block $i$'s share of $X$. These cancel: $\sum_i Z_i = 0$.
#
# 1. To cancel $Z_i$, the others must reach along it: $\|Z_i\| \le \sum_{j \ne i} \mu_{ij}\|Z_j\|$.
# 2. Add that up over $\Lambda$. A block inside is counted with weight at most $\zeta_{k-1}$, and one outside with at
#    most $\zeta_k$. So $(1-\zeta_{k-1}) \sum_{\Lambda}\|Z_i\| \le \zeta_k \sum_{\text{rest}}\|Z_j\|$.
# 3. The rival saves at most $\sum_\Lambda \|Z_i\|/a$ inside, and pays at least $\sum_\text{rest}\|Z_j\|/b$ outside. By
#    the condition it pays more than it saves, unless every $Z_i$ is zero. ∎
#
# Try it on spikes beside a Hadamard basis, in blocks of two. Each block is orthonormal, so $a = b = 1$. Between the two
# bases $\mu = \sqrt{2/n}$, so the theorem asks for $(2k - 1)\mu < 1$.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import hadamard

from bgsc import Problem, verification

n = 64
D = np.hstack([np.eye(n), hadamard(n) / np.sqrt(n)])
mu = np.sqrt(2 / n)
print(f"computed: μ = {verification.coherence(D, 2).mutual:.6f}, k = {verification.guarantee(D, 2).k}")
print(f"theory:   μ = {mu:.6f}, k = {int((1 / mu + 1) / 2)}")

# %% [markdown]
# **How far does practice run past it?** The theorem covers the worst signal. Random ones are recovered much further,
# and larger groups a little further.

# %%
ks = range(2, 33, 3)
transition = verification.phase_transition(D, 2, ks=ks, group_sizes=[1, 4], trials=10)
for size, rates in zip(transition.group_sizes, transition.rates, strict=True):
    plt.plot(ks, rates, "o-", label=f"groups of {size}")
plt.axvspan(0, transition.guaranteed, color="0.85", label="guaranteed")
plt.gca().set(xlabel="blocks used, k", ylabel="share recovered", xlim=(0, 33))
plt.legend()
plt.show()

# %% [markdown]
# For one given signal we need not guess. A dual point (lesson 5) that is tight on $\Lambda$, and slack on every other
# block, proves that it is recovered.

# %%
rng = np.random.default_rng(0)
support = rng.choice(n, 12, replace=False)
c = np.repeat(np.isin(np.arange(n), support), 2) * rng.normal(size=2 * n)
print(verification.certify_recovery(Problem(D, D @ c, blocks=2), support).reason)

# %% [markdown]
# ## Exercise
#
# Return a dictionary, with more atoms than rows, for which five blocks of two are guaranteed. Use the formula to
# choose.


# %%
def attempt():
    return D


def check(dictionary):
    A = dictionary()
    return A.shape[1] > A.shape[0] and verification.guarantee(A, 2).k >= 5


print("right" if check(attempt) else "not yet")
