# %% [markdown]
# # 2. The lift
#
# **Is a group of signals just one long signal?**
#
# The theory of block sparsity is about one signal. The paper extends it to a group of $s$ by a *lift*. Stack the
# columns of $X$ into $x'$ and the rows of $C$ into $c'$. Then $DC = X$ says the same as $D'c' = x'$, where
#
# $$D' = [\,I_s \otimes d_1,\ \dots,\ I_s \otimes d_m\,] .$$
#
# A block of $k$ atoms becomes a block of $ks$, which holds the entries of $C_b$. So the penalty is unchanged.

# %%
import matplotlib.pyplot as plt
import numpy as np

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
# **What it keeps.** It keeps the optimum. It also keeps the *subspace coherence* $\mu_{ij}$, the largest cosine between
# the spans of two blocks: $D'$ is $s$ copies of $D$ in separate rows, and a copy makes no new angle.

# %%
print("optimum:  ", *(f"{reference.solve(problem, lifted=lifted).objective:.8f}" for lifted in (False, True)))
print("coherence:", *(f"{verification.coherence(A.D, A.blocks).mutual:.8f}" for A in (problem, lift)))

# %% [markdown]
# **What it does not.** Recovery also depends on how well a block's price $M(Z)$, the least penalty at which it produces
# $Z$, tracks the length of $Z$. The *isometry bounds* are the best $a$ and $b$ with $a\,M(Z) \le \|Z\| \le b\,M(Z)$.
#
# Repeat one signal $s$ times. Its length grows by $s^{1/2}$, but its price in the $p$-norm grows by $s^{1/p}$. So in
# theory the lift multiplies $b/a$ by $s^{|1/p - 1/2|}$, which is 1 only at $p = 2$. The supplement says that all
# constants are kept, and this is where it needs a correction.

# %%
for p in (1, 2, np.inf):
    before, after = (verification.isometry(A.D, A.blocks, p=p) for A in (problem, lift))
    growth = (after.b.upper / after.a.lower) / (before.b.upper / before.a.lower)
    print(f"p = {p:3}: b/a grows by {growth:.6f}; theory {s ** abs(1 / p - 1 / 2):.6f}")

# %% [markdown]
# ## Exercise
#
# Build $D'$ yourself. The obvious Kronecker product has the right shape and the right columns, but not in an order that
# keeps a block together.


# %%
def attempt(D, s):
    return np.kron(np.eye(s), D)


def check(lifted):
    return np.array_equal(lifted(problem.D, s), lift.D.toarray())


print("right" if check(attempt) else "not yet")
