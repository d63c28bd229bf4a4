# %% [markdown]
# # 3. Coherence and recovery
#
# **When does the convex program find the blocks that really made the signal?**
#
# Suppose that $X$ is built from the $k$ blocks in a set $\Lambda$. We solve the *exact form*, $\min \sum_i \|C_i\|$
# subject to $DC = X$, where $i$ runs over the blocks. From lesson 2 we need:
#
# - $\mu_{ij}$, the largest cosine between the spans of blocks $i$ and $j$;
# - $M(Z)$, the least $\|C_i\|$ with $D_iC_i = Z$, and the isometry bounds $a\,M(Z) \le \|Z\| \le b\,M(Z)$.
#
# Let $\zeta_k$ be the largest sum of the coherences $\mu_{ij}$ of one block with $k$ other blocks, and $\zeta_0 = 0$.
# For matrices, $\langle Y, Z\rangle$ is the sum of the products of their entries.
#
# **Theorem.** If $\frac{b}{a}\zeta_k + \zeta_{k-1} < 1$, then at every optimum each block's fit $D_iC_i$ is the true
# one.
#
# The argument is Elhamifar and Vidal's, for one signal. The supplement to the paper (Chi, Ali, Rajwade and Ho, "Block
# and Group Regularized Sparse Modeling for Dictionary Learning", CVPR 2013) carries their result over to groups by the
# lift.
#
# *Proof.* Let $Y_i$ be the true fit of block $i$, which is zero outside $\Lambda$. These fits can be had with the
# penalty $\sum_\Lambda M(Y_i)$. Take any feasible $C$, and write its fits as $D_iC_i = Y_i + Z_i$. We show that $C$ has
# a larger penalty, unless every $Z_i$ is zero. Let $S_\text{in}$ be the sum of $\|Z_i\|$ over $\Lambda$, and
# $S_\text{out}$ the sum over the other blocks.
#
# 1. $\sum_i Z_i = 0$, because both sets of fits add up to $X$.
# 2. $|\langle Z_i, Z_j\rangle| \le \mu_{ij}\|Z_i\|\|Z_j\|$. For one signal this is the definition of $\mu_{ij}$, as
#    $Z_i$ and $Z_j$ lie in the spans of their blocks. For a group, apply it to each column, add up, and use the
#    Cauchy–Schwarz inequality on the columns' norms.
# 3. **The key inequality** is $\|Z_i\| \le \sum_{j \ne i} \mu_{ij}\|Z_j\|$. To get it, take the inner product of step 1
#    with $Z_i$, which gives $\|Z_i\|^2 = -\sum_{j \ne i}\langle Z_i, Z_j\rangle$. Bound each term by step 2, and divide
#    by $\|Z_i\|$. If $Z_i = 0$ there is nothing to prove.
# 4. $(1-\zeta_{k-1})\,S_\text{in} \le \zeta_k S_\text{out}$. To get this, add step 3 over all $i$ in $\Lambda$. On the
#    right, $\|Z_j\|$ is multiplied by the sum of block $j$'s coherences with the other blocks of $\Lambda$. That sum
#    has $k - 1$ terms if $j$ is in $\Lambda$, and $k$ terms if not. So
#    $S_\text{in} \le \zeta_{k-1}S_\text{in} + \zeta_kS_\text{out}$.
# 5. The penalty of $C$ exceeds $\sum_\Lambda M(Y_i)$ by at least $S_\text{out}/b - S_\text{in}/a$. Indeed
#    $\|C_i\| \ge M(Y_i + Z_i)$, by the definition of $M$. Outside $\Lambda$ that is $M(Z_i) \ge \|Z_i\|/b$. Inside, it
#    is at least $M(Y_i) - M(Z_i) \ge M(Y_i) - \|Z_i\|/a$, because $M$ is a norm on the block's span, and so obeys the
#    triangle inequality.
# 6. The theorem's condition says that $1 - \zeta_{k-1} > 0$ and $\zeta_k/(1 - \zeta_{k-1}) < a/b$. If
#    $S_\text{out} > 0$, step 4 then gives $S_\text{in}/a < S_\text{out}/b$, and by step 5 $C$ is not optimal. If
#    $S_\text{out} = 0$, step 4 gives $S_\text{in} = 0$, so every $Z_i$ is zero. ∎
#
# Try the theorem on an $n \times n$ identity beside a normalised Hadamard matrix, in blocks of two. Each block is
# orthonormal, so $a = b = 1$. Two blocks from the same half are orthogonal. For two from different halves, in SciPy's
# order of the columns,
# $D_i^\top D_j = \pm\frac{1}{\sqrt n}\left(\begin{smallmatrix} 1 & 1 \\ 1 & -1 \end{smallmatrix}\right)$, whose
# singular values are both $\mu = \sqrt{2/n}$. So $\zeta_k = k\mu$, and the condition is $(2k - 1)\mu < 1$.

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_recovery
from scipy.linalg import hadamard

from bgsc import Problem, fast, verification

n = 64
D = np.hstack([np.eye(n), hadamard(n) / np.sqrt(n)])
mu = np.sqrt(2 / n)
print(f"computed: μ = {verification.coherence(D, 2).mutual:.6f}, k = {verification.guarantee(D, 2).k}")
print(f"theory:   μ = {mu:.6f}, k = {max(k for k in range(n) if (2 * k - 1) * mu < 1)}")

# %% [markdown]
# **How many blocks are recovered in practice?** The theorem must hold for the worst signal. Random signals are
# recovered with many more blocks, and larger groups with a few more still. Each rate below comes from 50 trials, and
# its error bar is a 95% Wilson confidence interval. Even 50 successes in 50 are consistent with a true rate of 93%, so
# only the theorem can promise 100%.

# %%
transition = verification.phase_transition(D, 2, ks=[3, 6, 9, 12, 14, 16, 18, 21], group_sizes=[1, 8], trials=50)
for size, rates, bars in zip(transition.group_sizes, transition.rates, transition.error_bars(), strict=True):
    plt.errorbar(transition.ks, rates, bars, marker="o", capsize=3, label=f"groups of {size}")
plt.axvspan(0, transition.guaranteed, color="0.85", label="guaranteed")
plt.gca().set(xlabel="active blocks, k", ylabel="share recovered", xlim=(0, 22), xticks=transition.ks)
plt.legend()
plt.show()

# %% [markdown]
# **Is this particular signal recovered?** That can be tested. Call a vector $\theta$ *dual feasible* if
# $\|D_i^\top\theta\| \le 1$ for every block. Then any $c$ with $Dc = x$ has
#
# $$\langle x, \theta\rangle = \sum_i \langle c_i, D_i^\top\theta\rangle \le \sum_i \|c_i\|\|D_i^\top\theta\|
# \le \sum_i \|c_i\| .$$
#
# The first step puts in $x = \sum_i D_ic_i$, the second is the Cauchy–Schwarz inequality, and the third is dual
# feasibility. So each such $\theta$ gives a lower bound on the optimum. The *dual problem* is to find the highest of
# these bounds. The highest equals the optimum, by the strong duality theorem of convex optimisation, which we do not
# prove here.
#
# With two rows we can draw the dual problem. A block of two atoms confines $\theta$ to an ellipse, and a single atom
# confines it to a strip. The best $\theta$ is the point of their intersection that lies furthest in the direction of
# $x$.

# %%
plane = Problem([[1, 0.3, 0.8, -0.5], [0, 0.7, 1, 0.8]], [1.5, 0.7], blocks=[0, 0, 1, 2])
solution = fast.solve(plane)
grid = np.array(np.meshgrid(*2 * [np.linspace(-1.8, 1.8, 300)]))
lengths = [np.linalg.norm(np.tensordot(plane.D[:, plane.blocks == b].T, grid, 1), axis=0) for b in range(3)]

figure, axes = plt.subplots(figsize=(6.8, 4.4), layout="constrained")
axes.contourf(*grid, np.max(lengths, axis=0), [0, 1], colors="lightsteelblue")
for b, length in enumerate(lengths):
    axes.contour(*grid, length, [1], colors=f"C{b}")
    axes.plot([], [], f"C{b}", label=f"block {b}: {'active' if solution.active_blocks[b, 0] else 'zero'}")
axes.axline(solution.dual, slope=-plane.X[0] / plane.X[1], color="k", linestyle=":", label="⟨x, θ⟩ = the optimum")
axes.plot(*solution.dual, "ko", label="the best θ")
axes.annotate("x", (0, 0), plane.X, arrowprops={"arrowstyle": "<-"})
axes.set(title="the dual feasible set", xlabel="$θ_1$", ylabel="$θ_2$", aspect="equal")
figure.legend(loc="outside right center")
plt.show()
print(f"the optimum is {solution.objective:.6f}, and ⟨x, θ⟩ = {plane.X @ solution.dual:.6f}")

# %% [markdown]
# The bound equals the penalty of $c$ exactly when $D_i^\top\theta = c_i/\|c_i\|$ for every block with $c_i \ne 0$. The
# reason is that Cauchy–Schwarz is an equality only for parallel vectors, and the third step needs
# $\|D_i^\top\theta\| = 1$. So if $\|D_i^\top\theta\| < 1$ at the best $\theta$, block $i$ is zero at every optimum.
#
# That gives a test for a known $c$, whose active blocks are $\Lambda$. Its fits are recovered if three things hold.
#
# 1. Some $\theta$ has $D_i^\top\theta = c_i/\|c_i\|$ on $\Lambda$. Then $\langle x, \theta\rangle$ equals the penalty
#    of $c$.
# 2. The same $\theta$ has $\|D_i^\top\theta\| < 1$ on every other block. Then $\theta$ is dual feasible, so $c$ is
#    optimal. Since these inequalities are strict, every optimum is zero outside $\Lambda$.
# 3. The spans of the blocks in $\Lambda$ are independent. Then $x$ is a sum of their fits in one way only.
#
# The first signal below passes, with four times as many blocks as the theorem guarantees. The second shows why the
# third condition is needed. Its first two atoms are equal. So $\theta = (1, 0)$ meets the first two conditions, but the
# two atoms can share $x$ in any proportion.

# %%
rng = np.random.default_rng(0)
support = rng.choice(n, 12, replace=False)
c = np.repeat(np.isin(np.arange(n), support), 2) * rng.normal(size=2 * n)
print(verification.certify_recovery(Problem(D, D @ c, blocks=2), support).reason)
print(verification.certify_recovery(Problem([[1, 1, 0], [0, 0, 1]], [2, 0], blocks=1), [0, 1]).reason)

# %% [markdown]
# ## Exercise
#
# Given $k$, which is at most 5, return a dictionary for which the theorem guarantees the recovery of $k$ blocks. It
# must have more atoms than rows, in blocks of two independent atoms. Use the condition $(2k - 1)\mu < 1$ to choose its
# size. The attempt below ignores $k$. Correct it. The last line says what is wrong with your function.


# %%
def attempt(k):
    return D


# %%
print(check_recovery(attempt))
