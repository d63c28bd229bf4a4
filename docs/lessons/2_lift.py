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
# A block of $k$ atoms becomes a block of $ks$, which holds the entries of $C_b$. So P's penalty is unchanged,
# also if a block is charged the $p$-norm of its entries in place of their length.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse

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
# A signal beside $s - 1$ zero ones keeps its length and its price. Repeat it $s$ times instead, and its length grows by
# $s^{1/2}$, but its price in the $p$-norm by $s^{1/p}$. By Hölder's inequality every other group lies between these two
# extremes. So one of $a$ and $b$ stays and the other moves: the lift multiplies $b/a$ by $s^{|1/p - 1/2|}$, which for
# $s > 1$ is 1 only at $p = 2$. The supplement says that all constants are kept, and here it needs a correction.

# %%
for p in (1, 2, np.inf):
    before, after = (verification.isometry(A.D, A.blocks, p=p) for A in (problem, lift))
    growth = (after.b.upper / after.a.lower) / (before.b.upper / before.a.lower)
    print(f"p = {p:3}: b/a grows by {growth:.6f}; theory {s ** abs(1 / p - 1 / 2):.6f}")

# %% [markdown]
# ## Exercise
#
# Build $D'$ yourself, dense or sparse. This attempt is the obvious Kronecker product. It has the right columns, but not
# in an order that keeps a block together.


# %%
def attempt(D, s):
    return np.kron(np.eye(s), D)


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(lifted):
    for D, s in [(problem.D, 3), (problem.D.T / 1e9, 2), (problem.D[:, [0, 0, 1]] * [1, 1, 0], 4), (problem.D, 1)]:
        answer = sparse.coo_array(lifted(D.copy(), s)).toarray()
        right = reference.lift(Problem(D, np.zeros((len(D), s)), blocks=1, groups="all")).D.toarray()
        if answer.shape != right.shape:
            return Mark(f"For s = {s} the shape is {answer.shape}, but x′ and c′ have {right.shape} entries.")
        if np.allclose(answer, right, atol=0):
            continue
        if sorted(answer.T.tolist()) == sorted(right.T.tolist()):
            return Mark("The columns are right, but not their order: c′ stacks the rows of C.")
        if sorted(answer.tolist()) == sorted(right.tolist()):
            return Mark("The rows are right, but not their order: x′ stacks the columns of X.")
        if np.count_nonzero(answer) > np.count_nonzero(right):
            return Mark("Too few entries are zero: a coefficient of one signal must not reach another signal.")
        return Mark("D′c′ is not x′. Each column should hold one atom, unchanged, in the rows of one signal.")
    return Mark("Right.")


print(check(attempt))
