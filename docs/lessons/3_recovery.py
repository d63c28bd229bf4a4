# %% [markdown]
# # 3. Coherence and recovery
#
# **When does the convex program find the blocks that really made the signal?**
#
# Say $X$ is built from the $k$ blocks in a set $\Lambda$, and we solve the *exact form*, $\min \sum_b \|C_b\|$ subject
# to $DC = X$. Let $\zeta_k$ be the largest sum of $k$ coherences of one block with others, and $a$ and $b$ the isometry
# bounds of lesson 2.
#
# **Theorem** (Elhamifar and Vidal). If $\frac{b}{a}\zeta_k + \zeta_{k-1} < 1$, every $D_bC_b$ is recovered.
#
# *Proof.* Give each block of $\Lambda$ the cheapest coefficients for its share of $X$. Take any rival, and let $Z_i$ be
# what it adds to block $i$'s share. These cancel: $\sum_i Z_i = 0$.
#
# 1. To cancel $Z_i$, the others must reach along it: $\|Z_i\| \le \sum_{j \ne i} \mu_{ij}\|Z_j\|$.
# 2. Add that up over $\Lambda$. A block inside is counted with weight at most $\zeta_{k-1}$, and one outside with at
#    most $\zeta_k$. So $(1-\zeta_{k-1}) \sum_{\Lambda}\|Z_i\| \le \zeta_k \sum_{\text{rest}}\|Z_j\|$.
# 3. The rival saves at most $\sum_\Lambda \|Z_i\|/a$ inside, and pays at least $\sum_\text{rest}\|Z_j\|/b$ outside. By
#    the condition it pays more than it saves, unless every $Z_i$ is zero. ∎
#
# Try it on spikes beside a Hadamard basis, in blocks of two. Each block is orthonormal, so $a = b = 1$. Within a basis
# $\mu = 0$. Between them, in SciPy's order of the columns, every $D_i^\top D_j$ is $\pm\frac{1}{\sqrt n}
# \left(\begin{smallmatrix} 1 & 1 \\ 1 & -1 \end{smallmatrix}\right)$, so $\mu = \sqrt{2/n}$. The theorem then asks for
# $(2k - 1)\mu < 1$.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import hadamard

from bgsc import Problem, fast, verification

n = 64
D = np.hstack([np.eye(n), hadamard(n) / np.sqrt(n)])
mu = np.sqrt(2 / n)
print(f"computed: μ = {verification.coherence(D, 2).mutual:.6f}, k = {verification.guarantee(D, 2).k}")
print(f"theory:   μ = {mu:.6f}, k = {max(k for k in range(n) if (2 * k - 1) * mu < 1)}")

# %% [markdown]
# **How far does practice run past it?** The theorem covers the worst signal. Random ones are recovered much further,
# and larger groups a little further still. Each rate comes from 50 trials, and its bar is a 95% Wilson interval. Even
# 50 successes leave room for a rate of 93%: only the theorem can promise 100%.

# %%
transition = verification.phase_transition(D, 2, ks=[3, 6, 9, 12, 14, 16, 18, 21], group_sizes=[1, 8], trials=50)
for size, rates, bars in zip(transition.group_sizes, transition.rates, transition.error_bars(), strict=True):
    plt.errorbar(transition.ks, rates, bars, marker="o", capsize=3, label=f"groups of {size}")
plt.axvspan(0, transition.guaranteed, color="0.85", label="guaranteed")
plt.gca().set(xlabel="blocks used, k", ylabel="share recovered", xlim=(0, 22), xticks=transition.ks)
plt.legend()
plt.show()

# %% [markdown]
# **Is this one signal recovered?** For that we need not guess. Call a vector $\theta$ *dual feasible* if
# $\|D_b^\top\theta\| \le 1$ for every block. Then any $c$ with $Dc = x$ has, by Cauchy and Schwarz,
#
# $$\langle x, \theta\rangle = \sum_b \langle c_b, D_b^\top\theta\rangle \le \sum_b \|c_b\| .$$
#
# So each such $\theta$ gives a lower bound on the optimum. The *dual* program seeks the highest, and that one equals
# the optimum. In the plane we can draw it. A block of two atoms allows an ellipse, and a single atom a strip. The best
# $\theta$ is the point of their intersection that lies furthest along $x$.

# %%
plane = Problem([[1, 0.3, 0.8, -0.5], [0, 0.7, 1, 0.8]], [1.5, 0.7], blocks=[0, 0, 1, 2])
solution = fast.solve(plane)
grid = np.array(np.meshgrid(*2 * [np.linspace(-1.8, 1.8, 300)]))
lengths = [np.linalg.norm(np.tensordot(plane.D[:, plane.blocks == b].T, grid, 1), axis=0) for b in range(3)]

figure, axes = plt.subplots(figsize=(6.8, 4.4), layout="constrained")
axes.contourf(*grid, np.max(lengths, axis=0), [0, 1], colors="lightsteelblue")
for b, length in enumerate(lengths):
    axes.contour(*grid, length, [1], colors=f"C{b}")
    axes.plot([], [], f"C{b}", label=f"block {b}: {'used' if solution.active_blocks[b, 0] else 'not used'}")
axes.axline(solution.dual, slope=-plane.X[0] / plane.X[1], color="k", linestyle=":", label="⟨x, θ⟩ = the optimum")
axes.plot(*solution.dual, "ko", label="the best θ")
axes.annotate("x", (0, 0), plane.X, arrowprops={"arrowstyle": "<-"})
axes.set(title="the dual feasible set", xlabel="$θ_1$", ylabel="$θ_2$", aspect="equal")
figure.legend(loc="outside right center")
plt.show()
print(f"the optimum is {solution.objective:.6f}, and ⟨x, θ⟩ = {plane.X @ solution.dual:.6f}")

# %% [markdown]
# The inequality is an equation just when $D_b^\top\theta = c_b/\|c_b\|$ for every block that $c$ uses. So a block whose
# boundary the best $\theta$ does not touch is unused. That gives a test of a planted $c$, in three parts.
#
# 1. Some $\theta$ has $D_b^\top\theta = c_b/\|c_b\|$ on $\Lambda$,
# 2. and $\|D_b^\top\theta\| < 1$ on every other block. Then $c$ is optimal, and no optimum leaves $\Lambda$.
# 3. The spans of the blocks in $\Lambda$ are independent. Then $x$ splits among them in one way only.
#
# The first signal below passes, with four times the blocks that the theorem allows. The second shows why the third part
# is needed. Its two atoms are the same, so $\theta = (1, 0)$ meets the first two parts, yet they can share $x$ in any
# proportion.

# %%
rng = np.random.default_rng(0)
support = rng.choice(n, 12, replace=False)
c = np.repeat(np.isin(np.arange(n), support), 2) * rng.normal(size=2 * n)
print(verification.certify_recovery(Problem(D, D @ c, blocks=2), support).reason)
print(verification.certify_recovery(Problem([[1, 1, 0], [0, 0, 1]], [2, 0], blocks=1), [0, 1]).reason)

# %% [markdown]
# ## Exercise
#
# Return a dictionary for which the theorem guarantees $k \le 5$ blocks. It must have more atoms than rows, in blocks of
# two independent atoms. Use the formula to choose its size. This attempt ignores $k$.


# %%
def attempt(k):
    return D


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(dictionary):
    for k in (1, 2, 4, 5):
        A = np.asarray(dictionary(k))
        if A.shape[1] <= len(A) or A.shape[1] % 2:
            return Mark(f"For k = {k} the shape is {A.shape}. It needs more atoms than rows, in pairs.")
        if (np.linalg.matrix_rank(A.T.reshape(-1, 2, len(A))) < 2).any():
            return Mark("A block does not span a plane: it has a zero atom, or two parallel ones.")
        found = verification.guarantee(A, 2)
        if found.k >= k:
            continue
        if found.cumulative[1] > 1 - 1e-9:
            return Mark("Two blocks share a direction, so not even one block is sure to be recovered.")
        if (total := found.cumulative[:k][-1] + found.cumulative[: k + 1][-1]) >= 1 - 1e-9:
            return Mark(f"The blocks are too coherent for k = {k}: in {len(A)} rows, ζ_k + ζ_(k−1) is {total:.3g}.")
        return Mark(f"The coherences would do, but b/a is {found.b / found.a:.3g}. Are the blocks orthonormal?")
    return Mark("Right.")


print(check(attempt))
