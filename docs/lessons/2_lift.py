# %% [markdown]
# # 2. The lift
#
# **Is a group of signals just one long signal?**
#
# The theory of block sparsity is about one signal. The supplement to the paper (Chi, Ali, Rajwade and Ho, "Block and
# Group Regularized Sparse Modeling for Dictionary Learning", CVPR 2013) extends it to a group of $s$ signals, by a
# rewriting that we call the *lift*. Stack the columns of $X$ into one vector $x'$, and the rows of $C$ into one vector
# $c'$. Then $DC = X$ says the same as $D'c' = x'$, where
#
# $$D' = [\,I_s \otimes d_1,\ \dots,\ I_s \otimes d_m\,] .$$
#
# Here $d_1, \dots, d_m$ are the atoms, and the Kronecker product $I_s \otimes d$ has $s$ copies of $d$ down its
# diagonal, one for each signal.
#
# A block of $k$ atoms becomes a block of $ks$ atoms, whose coefficients are the entries of $C_b$. So the penalty
# $\sum_b\|C_b\|$ is unchanged. That is also true if each block is penalised by the $p$-norm of its entries, for any
# $p$.

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_lift

from bgsc import Problem, reference, verification

rng, s = np.random.default_rng(1), 3
problem = Problem(rng.normal(size=(5, 6)), rng.normal(size=(5, s)), blocks=2, groups="all")
lift = reference.lift(problem)

figure, panels = plt.subplots(1, 2, figsize=(8, 3.6), width_ratios=[1, 2])
for axes, title, matrix in zip(panels, ["D", "D′"], [problem.D, lift.D.toarray()], strict=True):
    axes.imshow(matrix, cmap="RdBu", vmin=-2, vmax=2)
    axes.set(title=title, xlabel="atom")
plt.show()

# %% [markdown]
# **What the lift keeps.** The optimum is the same, because the constraint and the penalty are the same.
#
# So is the *subspace coherence* $\mu_{ij}$, the largest cosine between the spans of blocks $i$ and $j$. If $U_i$ is an
# orthonormal basis of block $i$, then $\mu_{ij}$ is the largest singular value of $U_i^\top U_j$. The lifted block has
# the basis $I_s \otimes U_i$, so the lift turns $U_i^\top U_j$ into $I_s \otimes U_i^\top U_j$. That matrix has $s$
# copies of the old one down its diagonal, and so has the same singular values.

# %%
print("optimum:  ", *(f"{reference.solve(problem, lifted=lifted).objective:.8f}" for lifted in (False, True)))
print("coherence:", *(f"{verification.coherence(A.D, A.blocks).mutual:.8f}" for A in (problem, lift)))

# %% [markdown]
# **What the lift changes.** For $Z$ in the span of block $i$, let $M(Z)$ be the least penalty $\|C_i\|_p$ among the
# coefficients with $D_iC_i = Z$. Lesson 3's theorem on recovery needs $M(Z)$ to be close to a multiple of $\|Z\|$. The
# *isometry bounds* are the largest $a$ and the least $b$ with $a\,M(Z) \le \|Z\| \le b\,M(Z)$ in every block.
#
# The lift multiplies $b/a$ by $s^{|1/p - 1/2|}$. To see why, take $a$ and $b$ for one signal. Let $Z$ have the columns
# $z_1, \dots, z_s$, and let $v = (M(z_1), \dots, M(z_s))$.
#
# 1. $M(Z) = \|v\|_p$, because each column has coefficients of its own, and the $p$-norm is taken over all entries.
# 2. $a\|v\|_2 \le \|Z\| \le b\|v\|_2$. To get this, square the bounds for each column, and add them.
# 3. By Hölder's inequality, $\|v\|_2/\|v\|_p$ lies between 1 and $s^{1/2 - 1/p}$.
# 4. Both ends occur. One signal beside $s - 1$ zero signals gives 1, and $s$ copies of one signal give $s^{1/2 - 1/p}$.
#
# So one of $a$ and $b$ stays, and the other is multiplied by $s^{1/2 - 1/p}$. For $s > 1$ that factor is 1 only at
# $p = 2$. The supplement says that the lift keeps all such constants, which needs a correction for other $p$.

# %%
for p in (1, 2, np.inf):
    before, after = (verification.isometry(A.D, A.blocks, p=p) for A in (problem, lift))
    growth = (after.b.upper / after.a.lower) / (before.b.upper / before.a.lower)
    print(f"p = {p:3}: b/a grows by {growth:.6f}; theory {s ** abs(1 / p - 1 / 2):.6f}")

# %% [markdown]
# ## Exercise
#
# Build $D'$ yourself, dense or sparse. The attempt below is the obvious Kronecker product. It has the right columns,
# but their order does not keep a block together. Correct it. The last line says what is wrong with your function.


# %%
def attempt(D, s):
    return np.kron(np.eye(s), D)


# %%
print(check_lift(attempt))
