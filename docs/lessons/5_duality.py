# %% [markdown]
# # 5. Duality
#
# **How can we know that an answer is right, without knowing the right answer?**
#
# We find a lower bound on the objective of every answer, as lesson 3 did for the exact form. The first half of this
# lesson does so for the squared error, and the second half for the logistic and Poisson losses.
#
# ## The duality gap
#
# The *penalised form* of lesson 1 minimises $\frac12\|X - DC\|^2 + \lambda\sum_b\|C_b\|$. Call a matrix $\Theta$, with
# the shape of $X$, *dual feasible* if $\|D_b^\top\Theta\| \le \lambda$ for every block. Take such a $\Theta$, and any
# $C$, with the residual $R = X - DC$.
#
# 1. $\frac12\|R\|^2 \ge \langle R, \Theta\rangle - \frac12\|\Theta\|^2$, because the left side minus the right side is
#    $\frac12\|R - \Theta\|^2$.
# 2. $\lambda\|C_b\| \ge \|D_b^\top\Theta\|\|C_b\| \ge \langle D_bC_b, \Theta\rangle$, by dual feasibility and then the
#    Cauchy–Schwarz inequality.
# 3. Add step 1, and step 2 for every block. $C$ cancels, because $R + \sum_b D_bC_b = X$.
#
# So the objective of every $C$ is at least the *dual value* $\langle X, \Theta\rangle - \frac12\|\Theta\|^2$. The
# objective, or *primal* value, minus the dual value is the *duality gap*. The optimum lies between the two, so the
# objective exceeds the optimum by at most the gap. bgsc reports the gap divided by the objective.
#
# At the optimum, $\Theta = R$ closes the gap. It makes step 1 an equality. And by lesson 4,
# $D_b^\top R = \lambda C_b/\|C_b\|$ for an active block and $\|D_b^\top R\| \le \lambda$ for a zero block, so $R$ is
# feasible and step 2 is an equality too. For a $C$ near the optimum, a good $\Theta$ is therefore its own residual,
# scaled down until it is feasible.

# %%
import matplotlib.pyplot as plt
import numpy as np
from grading import check_duality, check_poisson
from scipy.special import expit, xlogy

from bgsc import Problem, fast, verification

rng = np.random.default_rng(0)
D, x, lam = rng.normal(size=(20, 30)), rng.normal(size=20), 3
problem = Problem(D, x, blocks=3, lam=lam)
solution = fast.solve(problem, tol=1e-13)


def bounds(c):
    r = x - D @ c
    theta = r / max(1, np.linalg.norm((D.T @ r).reshape(-1, 3), axis=1).max() / lam)
    return r @ r / 2 + lam * np.linalg.norm(c.reshape(-1, 3), axis=1).sum(), x @ theta - theta @ theta / 2


print("at the optimum the theory has primal = dual: {:.10f} and {:.10f}".format(*bounds(solution.coef)))

# %% [markdown]
# Completing the square shows that the dual value is $\frac12\|X\|^2 - \frac12\|X - \Theta\|^2$. So the best $\Theta$ is
# the feasible point nearest to $X$. Since that $\Theta$ is the optimal residual, $X - \Theta$ is the fit $DC$.
#
# The feasible set is that of lesson 3, scaled by $\lambda$. Once the set contains $X$, the nearest point is $X$ itself,
# and the fit is zero. That first happens at $\lambda_{\max}$.

# %%
plane = Problem([[1, 0.3, 0.8, -0.5], [0, 0.7, 1, 0.8]], [1.5, 0.7], blocks=[0, 0, 1, 2], lam=1)
grid = np.array(np.meshgrid(*2 * [np.linspace(-2.9, 2.9, 300)]))
lengths = [np.linalg.norm(np.tensordot(plane.D[:, plane.blocks == b].T, grid, 1), axis=0) for b in range(3)]

figure, panels = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
for axes, share in zip(panels, (0.3, 0.6, 1), strict=True):
    level = share * fast.lam_max(plane)
    residual = plane.X - plane.D @ fast.solve(plane.replace(lam=level)).coef
    axes.contourf(*grid, np.max(lengths, axis=0), [0, level], colors="lightsteelblue")
    axes.add_patch(plt.Circle(plane.X, np.linalg.norm(plane.X - residual), fill=False, linestyle=":"))
    axes.plot(*residual, "ko", label="the optimal residual")
    axes.plot(*plane.X, "rx", label="x")
    axes.set(title=f"λ = {share} λ_max", xlabel="$θ_1$", aspect="equal")
figure.suptitle("the dual feasible set, and its point nearest to x")
panels[0].set(ylabel="$θ_2$")
panels[0].legend(loc="lower left")
plt.show()

# %% [markdown]
# ## A large gap does not prove an answer wrong
#
# Now we perturb the first solution by a relative error $\epsilon$, in two ways. Its *support* is the set of its active
# blocks.
#
# - *Along the support*, only active blocks change. There the objective is smooth and its gradient is zero, so it rises
#   like $\epsilon^2$.
# - *Off the support*, zero blocks become active. Giving such a block the norm $\epsilon$ adds $\lambda\epsilon$ to the
#   penalty, and lowers the squared error by at most $\|D_b^\top R\|\epsilon$. If $\|D_b^\top R\| < \lambda$, the
#   objective rises like $\epsilon$.
#
# The gap from a scaled residual generally grows like $\epsilon$ even along the support. The residual moves by about
# $\epsilon$, and the dual value changes in proportion, because the dual's maximum is on the boundary of the feasible
# set, where its gradient is not zero. Below, the *true excess* is the objective minus the optimum.

# %%
errors = np.logspace(-6, -2, 9)
is_zero = solution.coef == 0
off = is_zero * np.linalg.norm(solution.coef) / np.sqrt(is_zero.sum())
primal, dual = np.transpose([bounds(solution.coef * (1 - error)) for error in errors])
activated = np.array([bounds(solution.coef + error * off)[0] for error in errors])
curves = {
    "true excess along the support": (1 - solution.objective / primal, 2),
    "gap along the support": (1 - dual / primal, 1),
    "true excess off the support": (1 - solution.objective / activated, 1),
}
for name, (values, theory) in curves.items():
    plt.loglog(errors, values, "o-", label=name)
    print(f"slope of the {name}: {np.polyfit(np.log(errors), np.log(values), 1)[0]:.2f}; theory {theory}")
plt.gca().set(xlabel="relative error in c", ylabel="relative to the objective")
plt.legend()
plt.show()

# %% [markdown]
# So a small gap proves that an answer is nearly optimal, but a large gap does not prove that it is suboptimal. That is
# why `certify` has three verdicts.
#
# - **Pass:** it has found a dual feasible point whose relative gap is at most `tol`, by default $10^{-6}$.
# - **Fail:** it has found feasible coefficients that are better by more than `tol`, or the answer breaks a constraint
#   by more than is allowed.
# - **Undecided:** it has found neither.
#
# The first answer below passes, though the gap from its own residual is too large, because `certify` looks for a better
# $\Theta$.

# %%
for error in (1e-4, 1e-2):
    upper, lower = bounds(solution.coef * (1 - error))
    certificate = verification.certify(problem, solution.coef * (1 - error))
    print(f"The residual's gap is {1 - lower / upper:.0e}. {certificate.verdict.capitalize()}: {certificate.reason}")

# %% [markdown]
# With a constraint, being nearly feasible is not enough. Take the exact form with $D = \operatorname{diag}(1, 10^{-9})$
# and $x = (1, 10^{-9})$. The only feasible point is $(1, 1)$, whose objective is 2. The answer $(1, 0)$ meets $Dc = x$
# to nine digits, and its objective is 1. No feasible point is better, so the answer does not fail. But its objective is
# far from the optimum, so it does not pass.

# %%
print(verification.certify(Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1), [1, 0]).verdict)

# %% [markdown]
# ## Exercise: a bound for the exact form
#
# Go back to the exact form, $\min \sum_b\|c_b\|$ subject to $Dc = x$, with blocks of three and an $x$ in the range of
# $D$. Return the best lower bound that any multiple of `theta` gives. The attempt below does not make `theta` feasible.
# Correct it. The line after it says what is wrong with your function.


# %%
def attempt(D, x, theta):
    return x @ theta


# %%
print(check_duality(attempt))

# %% [markdown]
# ## The dual of a loss
#
# **What is the lower bound when $x$ holds labels or counts?**
#
# ### The convex conjugate
#
# The *convex conjugate* of a convex function $A$ is
#
# $$A^*(m) = \sup_\eta\ \big(m\eta - A(\eta)\big) .$$
#
# The supremum is at least the value at any one $\eta$. Rearranged, that is the **Fenchel–Young inequality**:
#
# $$A(\eta) + A^*(m) \ge m\eta \qquad\text{for all } \eta \text{ and } m .$$
#
# It is an equality exactly when $m = A'(\eta)$. The reason is that $m\eta - A(\eta)$ is concave in $\eta$, so it is
# largest where its derivative $m - A'(\eta)$ is zero. This also tells us how to find $A^*$: solve $m = A'(\eta)$ for
# $\eta$, and substitute. For $A(\eta) = e^\eta$ we get $\eta = \log m$, and so $A^*(m) = m\log m - m$.
#
# Each of our three losses comes from one such $A$. Its derivative turns the linear predictor $\eta = Dc$ into the mean
# that the model predicts.
#
# | loss | $A(\eta)$ | the mean $A'(\eta)$ | $A^*(m)$ | domain of $A^*$ |
# |---|---|---|---|---|
# | squares | $\eta^2/2$ | $\eta$ | $m^2/2$ | all $m$ |
# | logistic | $\log(1 + e^\eta)$ | $1/(1 + e^{-\eta})$ | $m\log m + (1 - m)\log(1 - m)$ | $0 \le m \le 1$ |
# | Poisson | $e^\eta$ | $e^\eta$ | $m\log m - m$ | $m \ge 0$ |
#
# Here $0\log 0 = 0$, its limit. Outside the domain, $m\eta - A(\eta)$ has no upper bound, so $A^*(m) = \infty$. We
# check the table against a maximum over a fine grid of $\eta$, and check the case of equality too.

# %%
losses = {  # A, its derivative and its conjugate. xlogy(m, m) is m log m, and is 0 at m = 0.
    "squares": (lambda eta: eta**2 / 2, lambda eta: eta, lambda m: m**2 / 2),
    "logistic": (lambda eta: np.logaddexp(0, eta), expit, lambda m: xlogy(m, m) + xlogy(1 - m, 1 - m)),
    "poisson": (np.exp, np.exp, lambda m: xlogy(m, m) - m),
}
etas, ms = np.linspace(-20, 20, 40_001), np.linspace(0, 1, 11)
for loss, (A, mean, conjugate) in losses.items():
    supremum = (ms[:, None] * etas - A(etas)).max(axis=1)
    eta = np.linspace(-3, 3, 13)
    slack = A(eta) + conjugate(mean(eta)) - mean(eta) * eta  # Fenchel–Young at m = A′(η)
    print(f"{loss:8}: A* is within {abs(conjugate(ms) - supremum).max():.0e} of the grid's maximum", end="")
    print(f", and the equality holds to {abs(slack).max():.0e}")

# %% [markdown]
# ### The dual problem
#
# For an entry $x_i$ with the predictor $\eta_i$, the loss is
#
# $$\ell_i(\eta_i) = A(\eta_i) + A^*(x_i) - x_i\eta_i .$$
#
# This is the negative log-likelihood, plus a constant. By Fenchel–Young it is never negative, and it is 0 when the mean
# equals $x_i$. Statisticians call it half the deviance. For squares it is $\frac12(x_i - \eta_i)^2$. We minimise
# $\sum_i \ell_i(\eta_i) + \lambda\sum_b\|c_b\|$ with $\eta = Dc$, and bound it in three steps.
#
# 1. Fenchel–Young at $m = x_i - \theta_i$ says that $A(\eta_i) \ge (x_i - \theta_i)\eta_i - A^*(x_i - \theta_i)$. So
#    $\ell_i(\eta_i) \ge A^*(x_i) - A^*(x_i - \theta_i) - \theta_i\eta_i$.
# 2. If $\|D_b^\top\theta\| \le \lambda$ for every block, then $\lambda\sum_b\|c_b\| \ge \langle Dc, \theta\rangle$, by
#    Cauchy–Schwarz as before.
# 3. Add step 1 over all entries, and add step 2. The terms in $c$ cancel, because
#    $\sum_i\theta_i\eta_i = \langle Dc, \theta\rangle$.
#
# What remains is a lower bound on the objective of every $c$. The dual problem is to maximise it:
#
# $$\max_\theta\ \sum_i \big(A^*(x_i) - A^*(x_i - \theta_i)\big) \qquad\text{subject to}\quad
# \|D_b^\top\theta\| \le \lambda \text{ for every block} .$$
#
# The blocks' constraints are the same for every loss. But $m = x - \theta$ must also lie in the domain of $A^*$, or the
# bound is $-\infty$. Putting in the three conjugates gives:
#
# | loss | the dual value, with $m = x - \theta$ | further constraint |
# |---|---|---|
# | squares | $\langle x, \theta\rangle - \frac12\lVert\theta\rVert^2$, as before | none |
# | logistic, with labels 0 and 1 | $-\sum_i \big(m_i\log m_i + (1 - m_i)\log(1 - m_i)\big)$ | $0 \le m \le 1$ |
# | Poisson | $\sum_i (x_i\log x_i - m_i\log m_i - \theta_i)$ | $m \ge 0$ |
#
# ### From a residual to a dual feasible point
#
# Step 1 is an equality when $x - \theta = A'(\eta)$. So the natural $\theta$ is the *residual* $r = x - A'(Dc)$, the
# data minus the predicted mean. At the optimum it is the best $\theta$: $-D_b^\top r$ is the gradient of the loss in
# block $b$, so lesson 4's optimality conditions make $r$ feasible and make step 2 an equality. For other $c$, the
# residual may break a block's constraint, so we scale it down:
#
# $$\theta = r/s, \qquad s = \max\big(1,\ \max_b\|D_b^\top r\|/\lambda\big) .$$
#
# - The blocks' constraints hold, by the choice of $s$.
# - The further constraint holds too, because $x - \theta = (1 - \frac1s)\,x + \frac1s A'(Dc)$. As $s \ge 1$, that is a
#   weighted average of the data and the mean. Both lie in the domain of $A^*$, which is an interval. With $s < 1$ this
#   argument would fail, so we never scale a residual up.
#
# We make one problem for each loss. At its solution, our objective should equal bgsc's. The general dual value and the
# table's formula should equal that objective too.

# %%
design = rng.normal(size=(60, 12)) / 2
true_eta = design[:, :3].sum(axis=1)
responses = {
    "squares": true_eta + rng.normal(size=60),
    "logistic": rng.binomial(1, expit(true_eta)),
    "poisson": rng.poisson(np.exp(true_eta)),
}
problems = {loss: Problem(design, response, blocks=3, lam=3, loss=loss) for loss, response in responses.items()}
optima = {loss: fast.solve(problem, tol=1e-12) for loss, problem in problems.items()}
table = {
    "squares": lambda x, theta: x * theta - theta**2 / 2,
    "logistic": lambda x, theta: -xlogy(x - theta, x - theta) - xlogy(1 - x + theta, 1 - x + theta),
    "poisson": lambda x, theta: xlogy(x, x) - xlogy(x - theta, x - theta) - theta,
}


def loss_bounds(problem, c):
    """Return the objective of c, the dual value at its scaled residual θ, and θ."""
    (A, mean, conjugate), D, x, lam = losses[problem.loss], problem.D, problem.X, problem.lam
    eta = D @ c
    r = x - mean(eta)
    theta = r / max(1, np.linalg.norm((D.T @ r).reshape(-1, 3), axis=1).max() / lam)
    objective = (A(eta) + conjugate(x) - x * eta).sum() + lam * np.linalg.norm(c.reshape(-1, 3), axis=1).sum()
    return objective, (conjugate(x) - conjugate(x - theta)).sum(), theta


for loss, optimum in optima.items():
    upper, lower, theta = loss_bounds(problems[loss], optimum.coef)
    from_table = table[loss](problems[loss].X, theta).sum()
    print(f"{loss:8}: bgsc {optimum.objective:.7f}, objective {upper:.7f}, dual {lower:.7f}, table {from_table:.7f}")

# %% [markdown]
# ### Our gap beside `certify`'s
#
# Now we multiply each solution by $1 - \epsilon$, and compare three numbers, each relative to the objective: the true
# excess over the optimum, the gap from the scaled residual, and the gap that `certify` reports. No valid gap can be
# below the true excess.

# %%
for loss, optimum in optima.items():
    for error in (1e-4, 1e-1):
        answer = optimum.coef * (1 - error)
        upper, lower, _ = loss_bounds(problems[loss], answer)
        certificate = verification.certify(problems[loss], answer)
        print(f"{loss:8} ε = {error:.0e}: true excess {1 - optimum.objective / upper:.1e}", end="")
        print(f", our gap {1 - lower / upper:.1e}, certify's gap {certificate.gap:.1e}, {certificate.verdict}")

# %% [markdown]
# For every loss, the scaled residual gives a valid but loose bound. `certify`'s gap equals ours where it needs no
# better dual point: either ours is within `tol` already, or it has found better coefficients and fails the answer. For
# squares and Poisson at $\epsilon = 10^{-4}$, our gap is too large for a pass. There `certify` finds a better dual
# point, whose gap is close to the true excess.
#
# An intercept adds the constraint $\sum_i\theta_i = 0$, since otherwise its term would not cancel in step 3. Scaling
# cannot meet that constraint. Optimise the intercept first: its derivative is $-\sum_i r_i$, so the residual then sums
# to zero.
#
# ## Exercise: counts with an offset
#
# Counts are often observed over unequal times $t_i$. The Poisson model then has $\eta = Dc + o$, with the known
# *offset* $o_i = \log t_i$. Redo the three steps for this $\eta$. Return the dual value at the scaled residual of `c`,
# for blocks of three. Some counts may be 0.
#
# The attempt below uses the offset in the residual, and nowhere else. Correct it. The last line says what is wrong with
# your function.


# %%
def poisson_attempt(D, x, offset, c, lam):
    r = x - np.exp(D @ c + offset)
    theta = r / max(1, np.linalg.norm((D.T @ r).reshape(-1, 3), axis=1).max() / lam)
    return table["poisson"](x, theta).sum()


# %%
print(check_poisson(poisson_attempt))
