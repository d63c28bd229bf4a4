# %% [markdown]
# # 8. Exact proofs
#
# **Can a computer prove that an answer is right, when all its sums are rounded?**
#
# Rounding errors can make a duality gap look smaller than it is. But every finite floating-point number, or *float*, is
# a fraction, and fractions can be added, multiplied and compared with no error at all. A proof in fractions is about
# the numbers as they are stored, which may differ from the decimals that we typed.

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
from grading import check_proofs

from bgsc import Problem, fast, verification

print("0.1 is stored as", Fraction(0.1))
print("1 + 1e-17 > 1 in floats:", 1 + 1e-17 > 1, "and in fractions:", 1 + Fraction(1e-17) > 1)

# %% [markdown]
# ## A proof by hand
#
# Lesson 5 brackets the optimum with two points, which we call *witnesses*. The objective of any $c$ is an upper bound.
# A dual feasible $\theta$ gives a lower bound. The bounds hold wherever the points came from, so we need not trust the
# solver.
#
# The only quantities that are not fractions are the norms, which need square roots. But
# $\|D_b^\top\theta\| \le \lambda$ can be checked by squaring both sides. And an upper bound is still an upper bound if
# each square root in it is rounded *up*. Here $c$ is the solver's answer, rounded to three decimals.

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
# Let $G$ be the upper bound minus the lower bound. A star marks an optimum, as in $c^*$ and $\theta^*$.
#
# **Zero blocks.** The dual value is $q(\theta) = \frac12\|x\|^2 - \frac12\|x - \theta\|^2$.
#
# 1. Expanding the square gives
#    $q(\theta^*) - q(\theta) = \frac12\|\theta^* - \theta\|^2 + \langle x - \theta^*, \theta^* - \theta\rangle$.
# 2. The last term is at least 0. Otherwise a small step from $\theta^*$ towards $\theta$ would raise $q$, and that step
#    stays feasible because the feasible set is convex.
# 3. The left side is at most $G$, because $q(\theta^*)$ is at most the upper bound. So
#    $\|\theta^* - \theta\| \le \sqrt{2G}$.
# 4. By the triangle inequality, $\|D_b^\top\theta^*\| \le \|D_b^\top\theta\| + \|D_b\|\sqrt{2G}$, where $\|D_b\|$ is
#    the largest singular value of $D_b$.
# 5. An active block has $\|D_b^\top\theta^*\| = \lambda$. That is lesson 4's condition of zero gradient, as $\theta^*$
#    is the optimal residual.
#
# So block $b$ is zero at *every* optimum if
#
# $$\|D_b^\top\theta\| + \|D_b\|\sqrt{2G} < \lambda .$$
#
# The code uses the Frobenius norm for $\|D_b\|$. That is safe, since it is at least the largest singular value. The
# smaller the gap, the more blocks can pass this test.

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
# For an active block, the left side tends to $\lambda$ and never falls below it. The same happens for a zero block with
# $\|D_b^\top\theta^*\| = \lambda$. So a block that fails the test may still be zero.
#
# **Uniqueness.** Suppose that the atoms outside the proved zero blocks are linearly independent, with the least
# singular value $\sigma$.
#
# 1. Every optimum has the same fit, $Dc^* = x - \theta^*$. Its residual is $\theta^*$ by lesson 5, and $\theta^*$ is
#    unique because $q$ is strictly concave.
# 2. Every optimum uses only the independent atoms, so that fit determines $c^*$. The optimum is unique.
# 3. Lesson 5's first inequality has the slack $\frac12\|r - \theta\|^2$, where $r = x - Dc$. At $\theta^*$ that is
#    $\frac12\|D(c - c^*)\|^2$, by step 1. The slack is at most the gap between $c$ and $\theta^*$, which is at most
#    $G$.
# 4. If $c$ also uses only those atoms, then $\|D(c - c^*)\| \ge \sigma\|c - c^*\|$, by the definition of $\sigma$. With
#    step 3, $\|c - c^*\| \le \sqrt{2G}/\sigma$.
#
# `prove` does all this, and also looks for better witnesses. In the second call we add a copy of an active block to the
# dictionary. The answer still passes. But the two copies can share the coefficients, so the optimum is not unique, and
# `prove` does not claim that it is.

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
# ## Checking a proof without bgsc
#
# Finding witnesses takes a library, but checking them takes little more code than we wrote above. A saved proof holds
# the problem, the answer, the witnesses and the claims. [The checker](../proofs.md#the-checker) is one file that needs
# only Python. We run it with Python's flags `-I -S`, so that it could not even import NumPy. We give it our proof, and
# then a copy with a false claim.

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
# The checker's verdict is about the problem in the file. So that you can confirm that this is *your* problem, the
# checker prints each short array in full, and a hash of each long one.

# %% [markdown]
# ## Exercise
#
# The test for a zero block has the form $\sqrt a + \sqrt b < \lambda$, with fractions $a, b \ge 0$ and $\lambda > 0$.
# Rounding the roots up is safe, but can miss a zero block. Decide the inequality exactly, without taking any root. The
# attempt below uses floats. Correct it. The last line says what is wrong with your function.


# %%
def attempt(a, b, lam):
    return a**0.5 + b**0.5 < lam


# %%
print(check_proofs(attempt))
