# %% [markdown]
# # 9. Further terms
#
# **Which additions to the model need a new solver, and which are the old problem in disguise?**
#
# `Problem` takes [five more](../terms.md). Three change the penalty: an $\ell_1$ term for zeros *within* a block, a
# ridge that spreads the work over similar atoms, and a sign. Two change the fit: an intercept $\mu$, and weights $W$,
# of which a zero marks a missing entry.
#
# $$\min_{c \ge 0,\ \mu}\ \tfrac12\sum_i W_i\,(x - Dc - \mu)_i^2 + \lambda\sum_b g(c_b), \qquad
# g(z) = \|z\| + \tau\|z\|_1 + \tfrac\rho2\|z\|^2 .$$
#
# ## The prox
#
# The prox of $tg$ at $v$ takes three steps. Their order matters: if the block were shortened first, its norm would
# count entries that are about to be cut.
#
# 1. move each entry towards zero by $t\tau$, and under $c \ge 0$ clip it at zero, which gives $s$;
# 2. shorten the block by $t$, or to nothing;
# 3. divide by $1 + t\rho$.
#
# *Proof.* $z$ is the prox just when $v - z$ is a slope, or subgradient, of $tg$ at $z$. Split it as $(v - s) + (s -
# z)$. By step 1, $v - s$ is a slope at $s$ of the $\ell_1$ term and the sign constraint. Their slopes depend only on
# the signs of the entries, and a zero allows them all. Steps 2 and 3 multiply $s$ by a number from 0 to 1, so $v - s$
# is still a slope at $z$. And those steps make $s - z$ equal to $tz/\|z\| + t\rho z$, the gradient of the other two
# terms, or else $z = 0$ and $\|s\| \le t$, which is a slope of the norm at zero. ∎

# %%
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

from bgsc import Problem, fast, reference
from bgsc.plots import plot_path

v, t, tau, rho = np.array([4, 5, 0.5, -12]), 2, 0.5, 0.25
s = np.maximum(v - t * tau, 0)
print("three steps:", s * max(1 - t / np.linalg.norm(s), 0) / (1 + t * rho))
solved = reference.solve(Problem(np.eye(4), v, blocks=4, lam=t, l1=tau, ridge=rho, nonnegative=True))
print("CVXPY:      ", solved.coef.round(4))

# %% [markdown]
# ## Where everything vanishes
#
# At $c = 0$ the fit pulls on a block with $z = D_b^\top r$, where $r$ is the residual there, times $W$. The block stays
# at zero if the prox of $\lambda g$ sends $z$ to zero, which is when
#
# $$\|(|z| - \lambda\tau)_+\| \le \lambda ,$$
#
# with $z$ in place of $|z|$ under $c \ge 0$. The ridge is flat at zero, so it has no say. As $\lambda$ grows the left
# side falls or stays, and the right side rises. They cross once, and $\lambda_{\max}$ is the last block's crossing. The
# other crossings need not be where their blocks enter the path, since by then the residual has changed.

# %%
rng = np.random.default_rng(0)
D = rng.normal(size=(20, 12)) + 1
x = D[:, :6] @ [2, 0, -1, 0, 1, 0] + 0.3 * rng.normal(size=20)
problem = Problem(D, x, blocks=3, lam=1, l1=tau, ridge=rho)
lam_max = fast.lam_max(problem)
lams = lam_max * np.geomspace(1.5, 0.02, 40)
left = np.linalg.norm(np.maximum(abs(D.T @ x) - lams[:, None] * tau, 0).reshape(len(lams), 4, 3), axis=2)

figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
panels[0].plot(lams, left, color="0.6")
panels[0].plot(lams, lams, "k")
panels[0].set(title="each block's left side, and λ in black", xlabel="λ")
plot_path(problem, lams, fast.path(problem, lams), ax=panels[1])
for axes in panels:
    axes.axvline(lam_max, color="k", linestyle=":")
panels[1].set(title="the path; dotted is fast.lam_max")
plt.show()

# %% [markdown]
# ## Reductions
#
# Three of the terms can be hidden in the data.
#
# - The best intercept is the mean of $x - Dc$. Putting it in centres $x$ and every atom.
# - A ridge is a squared error too. Stack $\sqrt{\lambda\rho}\,I$ under $D$, and zeros under $x$.
# - A missing entry takes its row out of $x$ and $D$. A weight multiplies the row by $\sqrt{W_i}$.
#
# Each changes $D$. P's penalty does not notice, but that of P′ is $\|D_bc_b\|$, so there it is a different problem.

# %%
seen = np.arange(20) >= 5
reductions = {
    "intercept": ({"intercept": True}, D - D.mean(axis=0), x - x.mean()),
    "ridge": ({"ridge": rho}, np.vstack([D, np.sqrt(3 * rho) * np.eye(12)]), np.append(x, np.zeros(12))),
    "missing": ({"fit_weights": seen}, D[seen], x[seen]),
}
for name, reconstructed in [("P ", False), ("P′", True)]:
    shared = {"blocks": 3, "lam": 3, "reconstructed": reconstructed}
    for term, (arguments, A, y) in reductions.items():
        stated, reduced = reference.solve(Problem(D, x, **shared, **arguments)), fast.solve(Problem(A, y, **shared))
        print(f"{name} {term:9}: optimum {stated.objective:.5f}, reduced {reduced.objective:.5f}")

# %% [markdown]
# Even for P, rows can be dropped only if all signals of a group miss the same ones. And the two other terms do not hide
# in this way. The plain problem cannot tell a block from a rotated copy of it, which is what let lesson 4 diagonalise.
# The $\ell_1$ term and the sign can.

# %%
rotated = D @ np.kron(np.eye(4), np.linalg.qr(rng.normal(size=(3, 3))).Q)
for term, arguments in {"ridge": {"ridge": rho}, "l1": {"l1": tau}, "sign": {"nonnegative": True}}.items():
    before, after = (fast.solve(Problem(A, x, blocks=3, lam=3, **arguments)).objective for A in (D, rotated))
    print(f"{term:5}: optimum {before:.5f}, with rotated blocks {after:.5f}")

# %% [markdown]
# ## Exercise
#
# Return $\lambda_{\max}$ for blocks of three, with an intercept and an $\ell_1$ term $\tau \ge 0$, and coefficients of
# either sign. This attempt is the plain problem's.


# %%
def attempt(D, x, tau):
    return np.linalg.norm((D.T @ x).reshape(-1, 3), axis=1).max()


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(largest):
    uneven, flat = D * [1, 0, 0.1, 1, 1, 1, 0, 0, 0, 1, 1, 1], np.full(20, 4.0)
    cases = [(D, x, 0.5), (D, -x, 3), (D, x, 0), (1e3 * D[:, 6:], x, 1), (D, x / 1e4, 0.2), (uneven, x, 2)]
    for A, y, tau in [*cases, (D, flat, 1)]:
        lam, right = largest(A.copy(), y.copy(), tau), fast.lam_max(Problem(A, y, blocks=3, l1=tau, intercept=True))
        close = partial(np.isclose, rtol=1e-5, atol=1e-10)
        if not np.isfinite(lam):
            return Mark("The answer is not finite. What if τ is 0, or nothing pulls on a block?")
        if close(lam, right):
            continue
        if not close(lam, largest(A.copy(), y + 5, tau)):
            return Mark("Adding a constant to x changes the answer, but the intercept would take it up for nothing.")
        if not close(lam, largest(A.copy(), -y, tau)):
            return Mark("Negating x changes the answer, but the coefficients may have either sign.")
        if close(lam, largest(A.copy(), y.copy(), tau + 1)):
            return Mark("The answer does not depend on τ, but the ℓ1 term helps to hold a block at zero.")
        if not close(2 * lam, largest(A.copy(), 2 * y, tau)):
            return Mark("Doubling x should double the answer. Does λ multiply every term of the penalty?")
        if lam > right:
            return Mark(f"Every block is zero at λ = {lam:.4g}, but at a smaller λ too. Where do the two sides cross?")
        return Mark(f"At λ = {lam:.4g} a block is still in use. Has every block crossed, with all of its entries?")
    return Mark("Right.")


print(check(attempt))
