# %% [markdown]
# # 9. Further terms
#
# **Which additions to the model need a new solver, and which can be rewritten as the plain problem?**
#
# `Problem` takes [five further terms](../terms.md). Three change the penalty: an $\ell_1$ term, which makes zeros
# *within* a block; a ridge, which spreads the coefficients over similar atoms; and the constraint $c \ge 0$. Two change
# the fit: an intercept $\mu$, and fit weights $W$, where a weight of zero marks a missing entry.
#
# $$\min_{c \ge 0,\ \mu}\ \tfrac12\sum_i W_i\,(x - Dc - \mu)_i^2 + \lambda\sum_b g(c_b), \qquad
# g(z) = \|z\| + \tau\|z\|_1 + \tfrac\rho2\|z\|^2 .$$
#
# ## The proximal operator
#
# The *proximal operator*, or *prox*, of $tg$ at $v$ is the $z$ that minimises $\frac12\|z - v\|^2 + t\,g(z)$. It takes
# three steps.
#
# 1. Move each entry of $v$ towards zero by $t\tau$, stopping at zero. Under $c \ge 0$, also set negative entries to
#    zero. Call the result $s$.
# 2. Shrink the block: multiply $s$ by $(1 - t/\|s\|)_+$, where $(u)_+$ means $\max(u, 0)$.
# 3. Divide by $1 + t\rho$.
#
# The order matters. If the block were shrunk first, its norm would include entries that step 1 sets to zero.
#
# *Proof.* A *subgradient* of a convex function at $z$ is the slope of a plane that touches the function at $z$ and is
# nowhere above it. A point is a minimum exactly when 0 is a subgradient there. So we must show that $v - z$ is a
# subgradient of $tg$ at $z$. Subgradients of a sum can be added, so we split $v - z$ as $(v - s) + (s - z)$. Let $h$ be
# $t\tau\|\cdot\|_1$, together with the constraint $c \ge 0$ if there is one.
#
# - $v - s$ is a subgradient of $h$ at $s$, because step 1 is the prox of $h$.
# - $v - s$ is also a subgradient of $h$ at $z$. Steps 2 and 3 multiply $s$ by a number from 0 to 1. A positive factor
#   keeps the signs, and the subgradients of $h$ depend only on the signs. If the factor is 0, the subgradients of $h$
#   at zero include those at every other point.
# - If $z \ne 0$, steps 2 and 3 say that $(1 + t\rho)z = s - ts/\|s\|$. As $z$ and $s$ have the same direction, this
#   gives $s - z = tz/\|z\| + t\rho z$, which is the gradient of the other two terms of $tg$.
# - If $z = 0$, then $\|s\| \le t$ by step 2. So $s - z = s$ is a subgradient of $t\|\cdot\|$ at zero, by the
#   Cauchy–Schwarz inequality, and the ridge has the gradient 0 there. ∎

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_terms

from bgsc import Problem, fast, reference
from bgsc.plots import plot_path

v, t, tau, rho = np.array([4, 5, 0.5, -12]), 2, 0.5, 0.25
s = np.maximum(v - t * tau, 0)
print("three steps:", s * max(1 - t / np.linalg.norm(s), 0) / (1 + t * rho))
solved = reference.solve(Problem(np.eye(4), v, blocks=4, lam=t, l1=tau, ridge=rho, nonnegative=True))
print("CVXPY:      ", solved.coef.round(4))

# %% [markdown]
# ## The least λ at which every block is zero
#
# Let $r$ be the residual at $c = 0$, with the best intercept, multiplied by $W$. Then $z = D_b^\top r$ is minus the
# gradient of the squared error in block $b$. So zero is optimal for that block exactly when $z$ is a subgradient of
# $\lambda g$ at zero. By the proof above, that is when the prox of $\lambda g$ sends $z$ to zero, and by steps 1 and 2
# it does so when
#
# $$\|(|z| - \lambda\tau)_+\| \le \lambda .$$
#
# Under $c \ge 0$, put $z$ in place of $|z|$. The ridge does not appear, because its gradient at zero is 0.
#
# As $\lambda$ grows, the left side never rises and the right side does. So the two sides cross once for each block, and
# $\lambda_{\max}$ is the largest of these crossings. The other crossings need not be where their blocks become active:
# below $\lambda_{\max}$ the residual is no longer $r$.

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
# Three of the terms can be removed by changing the data.
#
# - **The intercept.** With equal fit weights, the best $\mu$ is the mean of $x - Dc$. Substituting it centres $x$ and
#   every atom.
# - **The ridge.** $\frac{\lambda\rho}{2}\|c\|^2$ is the squared error of fitting zeros by $\sqrt{\lambda\rho}\,c$. So
#   stack $\sqrt{\lambda\rho}\,I$ under $D$, and zeros under $x$.
# - **The fit weights.** $W_ir_i^2 = (\sqrt{W_i}\,r_i)^2$, so multiply row $i$ of $x$ and $D$ by $\sqrt{W_i}$. The row
#   of a missing entry becomes zero, and can be dropped.
#
# Each reduction changes $D$. The paper (Chi, Ali, Rajwade and Ho, "Block and Group Regularized Sparse Modeling for
# Dictionary Learning", CVPR 2013) has two programs. The penalty of P is $\|c_b\|$, which does not involve $D$, so the
# reductions are exact. The penalty of P′ is $\|D_bc_b\|$, which changes with $D$, so there each reduction gives a
# different problem.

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
# Even for P, rows can be dropped only if all signals of a group miss the same entries, because the signals share one
# $D$.
#
# The $\ell_1$ term and the constraint $c \ge 0$ have no such reduction. Rotating the atoms of a block does not change
# the plain problem's optimum, because the opposite rotation of $c_b$ restores the fit and keeps $\|c_b\|$. Lesson 4
# relied on that to diagonalise $D_b^\top D_b$. But a rotation does change $\|c_b\|_1$ and the signs, so with either
# term it changes the optimum.

# %%
rotated = D @ np.kron(np.eye(4), np.linalg.qr(rng.normal(size=(3, 3))).Q)
for term, arguments in {"ridge": {"ridge": rho}, "l1": {"l1": tau}, "sign": {"nonnegative": True}}.items():
    before, after = (fast.solve(Problem(A, x, blocks=3, lam=3, **arguments)).objective for A in (D, rotated))
    print(f"{term:5}: optimum {before:.5f}, with rotated blocks {after:.5f}")

# %% [markdown]
# ## Exercise
#
# Return $\lambda_{\max}$ for blocks of three, with an intercept, an $\ell_1$ term $\tau \ge 0$, and coefficients of
# either sign. The attempt below returns $\lambda_{\max}$ of the plain problem. Correct it. The last line says what is
# wrong with your function.


# %%
def attempt(D, x, tau):
    return np.linalg.norm((D.T @ x).reshape(-1, 3), axis=1).max()


# %%
print(check_terms(attempt))
