# %% [markdown]
# # 8. Exact proofs
#
# **Can a computer prove that an answer is right, when all its sums are rounded?**
#
# Rounding can close a gap that is open. But every finite float is a fraction, and fractions can be added, multiplied
# and compared with no error at all. A proof is then about the numbers as stored, which may not be those that we typed.

# %%
import json
import subprocess
import sys
from fractions import Fraction
from importlib.resources import files
from math import isqrt
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np

from bgsc import Problem, fast, verification

print("0.1 is stored as", Fraction(0.1))
print("1 + 1e-17 > 1 in floats:", 1 + 1e-17 > 1, "and in fractions:", 1 + Fraction(1e-17) > 1)

# %% [markdown]
# ## A proof by hand
#
# Lesson 5 needs two *witnesses*: a $c$, whose objective is an upper bound on the optimum, and an allowed $\theta$,
# which gives a lower bound. Where they came from does not matter, so the solver need not be trusted.
#
# Only the norms are not fractions. But $\|D_b^\top\theta\| \le \lambda$ can be checked by its square, and an upper
# bound stays one if each root in it is rounded *up*. Here the solver's answer is cut to three decimals.

# %%
D = np.array([[2, 1, 0, 1, 1, 0], [0, 2, 1, 0, -1, 1], [1, 0, 2, 1, 0, -1], [0, 1, 0, 2, 1, 1]], dtype=object)
x, lam, blocks = np.array([7, 6, 3, 2], dtype=object), 2, [slice(0, 2), slice(2, 4), slice(4, 6)]
problem = Problem(D.astype(float), x.astype(float), blocks=2, lam=lam)
solution = fast.solve(problem, tol=1e-13)


def root_above(square):
    root = Fraction(isqrt(int(square * 10**40)) + 1, 10**20)
    assert root**2 >= square
    return root


def norm_above(v):
    return root_above((v * v).sum())


def witnesses(decimals):
    c = np.array([round(Fraction(entry), decimals) for entry in solution.coef])
    r = x - D @ c
    theta = r * lam / max(lam, *(norm_above(D[:, b].T @ r) for b in blocks))
    assert all(sum((D[:, b].T @ theta) ** 2) <= lam**2 for b in blocks)
    return c, theta, r @ r / 2 + lam * sum(norm_above(c[b]) for b in blocks), x @ theta - theta @ theta / 2


c, theta, upper, lower = witnesses(3)
print("c =", *c)
print(f"The optimum lies between two {type(lower).__name__}s, near {float(lower):.6f} and {float(upper):.6f}.")

# %% [markdown]
# ## What else the gap proves
#
# Let $G$ be the upper bound less the lower, and mark an optimum with a star.
#
# **Zero blocks.** The dual objective is $-\frac12\|x - \theta\|^2$ and a constant, and $\theta^*$ maximises it over a
# convex set. So it is lower at $\theta$ by at least $\frac12\|\theta - \theta^*\|^2$, and $\|\theta - \theta^*\| \le
# \sqrt{2G}$. A block can be used only if $\|D_b^\top\theta^*\| = \lambda$. It is therefore zero at *every* optimum if
#
# $$\|D_b^\top\theta\| + \|D_b\|\sqrt{2G} < \lambda .$$
#
# The Frobenius norm will do for $\|D_b\|$, as it is at least the largest singular value. A smaller gap proves more.

# %%
decimals, sides = range(7), []
for _, theta, above, below in map(witnesses, decimals):
    radius = root_above(2 * (above - below))
    sides.append([norm_above(D[:, b].T @ theta) + norm_above(D[:, b]) * radius for b in blocks])
print("proved zero from three decimals:", [b for b, side in enumerate(sides[3]) if side < lam])

plt.plot(decimals, np.array(sides, dtype=float), "o-", label=["block 0", "block 1", "block 2"])
plt.axhline(lam, color="k", linestyle=":", label="λ: below it, proved zero")
plt.gca().set(xlabel="decimals kept in c", ylabel="the left side of the test")
plt.legend()
plt.show()

# %% [markdown]
# For a block in use the left side tends to $\lambda$, and never falls below it. The same goes for an unused block with
# $\|D_b^\top\theta^*\| = \lambda$, so failing the test proves nothing.
#
# **Uniqueness.** Every optimum has the same fit, $Dc^* = x - \theta^*$. If the atoms outside the zero blocks are
# independent, that fixes $c^*$. The objective also rises by at least $\frac12\|D(c - c^*)\|^2$. So if $\sigma$ is those
# atoms' least singular value, a $c$ that uses no others is within $\sqrt{2G}/\sigma$ of $c^*$.
#
# `prove` does all this, and looks for better witnesses. Then we repeat a block that is in use. The answer still passes,
# but the copies can share its work, and uniqueness is rightly not claimed.

# %%
proof = verification.prove(problem, solution)
assert lower <= proof.upper
assert proof.lower <= upper
print(f"{proof.verdict}; zero blocks {np.flatnonzero(proof.zero_blocks)}; unique: {proof.unique}", end="")
print(f", and within {proof.radius:.0e} of the answer")

repeated = Problem(problem.D[:, [0, 1, 2, 3, 4, 5, 0, 1]], problem.X, blocks=2, lam=lam)
second = verification.prove(repeated, np.append(solution.coef, [0, 0]))
print(f"{second.verdict}; zero blocks {np.flatnonzero(second.zero_blocks)}; unique: {second.unique}")

# %% [markdown]
# ## Trusting less
#
# Finding witnesses takes a library, but checking them takes little more than we wrote above. A saved proof holds the
# problem, the answer, the witnesses and the claims. [The checker](../proofs.md#the-checker) is one file that needs only
# Python: with `-I -S` it could not even import NumPy. We give it our proof, and then one with a false claim.

# %%
with TemporaryDirectory() as folder:
    path = Path(folder, "proof.json")
    command = [sys.executable, "-I", "-S", files("bgsc.verification") / "check_proof.py", path]
    proof.save(path)
    print(subprocess.run(command, capture_output=True, text=True, check=True).stdout, end="")

    forged = json.loads(path.read_text())
    forged["claims"]["zero_blocks"][0] = [True]
    path.write_text(json.dumps(forged))
    print(subprocess.run(command, capture_output=True, text=True).stdout, end="")

# %% [markdown]
# The checker vouches for the problem in the file. Its digests let you check that this is *your* problem.

# %% [markdown]
# ## Exercise
#
# The test for a zero block has the form $\sqrt a + \sqrt b < \lambda$, with fractions $a, b \ge 0$ and $\lambda > 0$.
# Rounding the roots up is safe, but can miss a block. Decide it exactly, with no root at all. This attempt uses floats.


# %%
def attempt(a, b, lam):
    return a**0.5 + b**0.5 < lam


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(is_below):
    hair, root = Fraction(1, 10**60), Fraction(isqrt(18 * 10**400), 10**200)  # √2 + √8 = √18, a little above `root`
    faults = {
        "It refuses a case with room to spare.": [(1, 4, 9, True), (9, 16, 8, True), (0, 0, 1, True), (0, 4, 3, True)],
        "It accepts a √a that alone is above λ. Squaring both sides forgets their signs.": [(81, 1, 2, False)],
        "It accepts a √b that alone is above λ. Both terms count, and so do signs.": [(1, 81, 2, False)],
        "It accepts √9 + √16 < 6. The square of a sum has a cross term.": [(9, 16, 6, False)],
        "It errs when the two sides are close, so something is rounded.": [
            (9, 16, 7 + hair, True),
            (9, 16, 7 - hair, False),
            (2, 8, root, False),
            (2, 8, root + Fraction(1, 10**200), True),
        ],
        "It accepts a tie, but a block whose constraint is tight may be in use.": [(9, 16, 7, False), (4, 0, 2, False)],
    }
    for fault, cases in faults.items():
        for a, b, lam, truth in cases:
            for unit in (Fraction(1), Fraction(1, 1000), Fraction(1000, 7)):
                if bool(is_below(a * unit**2, b * unit**2, lam * unit)) != truth:
                    return Mark(fault)
    return Mark("Right.")


print(check(attempt))
