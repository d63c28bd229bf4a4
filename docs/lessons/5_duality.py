# %% [markdown]
# # 5. Duality
#
# **How can we know that an answer is right, without knowing the right answer?**
#
# Find a number that no answer can beat, as lesson 3 did for the exact form. For the penalised form of lesson 1, take
# any $\Theta$, shaped as $X$, with $\|D_b^\top\Theta\| \le \lambda$ for every block. Then for every $C$, with
# residual $R = X - DC$,
#
# $$\tfrac12\|R\|^2 \ge \langle R, \Theta\rangle - \tfrac12\|\Theta\|^2 \qquad\text{and}\qquad
# \lambda\|C_b\| \ge \langle D_bC_b, \Theta\rangle .$$
#
# Add them up, and $C$ drops out: the objective is at least $\langle X, \Theta\rangle - \frac12\|\Theta\|^2$. The
# difference is the *duality gap*, and the objective is at most that far above the optimum.
#
# Both inequalities are tight at the optimum, with $\Theta = R$. So for a $C$ near the optimum, a good $\Theta$ is its
# own residual, scaled down until it is allowed.

# %%
import matplotlib.pyplot as plt
import numpy as np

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
# The bound equals $\frac12\|X\|^2 - \frac12\|X - \Theta\|^2$. So the best $\Theta$ is the allowed point nearest to $X$,
# and what is left over, $X - \Theta$, is the fit $DC$. The set is that of lesson 3, scaled by $\lambda$. Once it is
# large enough to hold $X$, the fit is zero: that is $\lambda_{\max}$.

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
# Now spoil the first answer by a relative error $\epsilon$, in two ways. *Along the support*, where only the blocks in
# use move, the objective is smooth and its gradient is zero, so it rises like $\epsilon^2$. *Off the support* it has a
# kink. Waking a block with $\|D_b^\top R\| < \lambda$ costs more than it gains, and it rises like $\epsilon$.
#
# The gap from a scaled residual generally grows like $\epsilon$ even along the support, as the residual moves that far.

# %%
errors = np.logspace(-6, -2, 9)
unused = solution.coef == 0
off = unused * np.linalg.norm(solution.coef) / np.sqrt(unused.sum())
primal, dual = np.transpose([bounds(solution.coef * (1 - error)) for error in errors])
woken = np.array([bounds(solution.coef + error * off)[0] for error in errors])
curves = {
    "true excess along the support": (1 - solution.objective / primal, 2),
    "gap along the support": (1 - dual / primal, 1),
    "true excess off the support": (1 - solution.objective / woken, 1),
}
for name, (values, theory) in curves.items():
    plt.loglog(errors, values, "o-", label=name)
    print(f"slope of the {name}: {np.polyfit(np.log(errors), np.log(values), 1)[0]:.2f}; theory {theory}")
plt.gca().set(xlabel="relative error in c", ylabel="relative to the objective")
plt.legend()
plt.show()

# %% [markdown]
# So a small gap acquits, but a large one does not convict. That is why `certify` has three verdicts. It passes an
# answer when it has found a dual point whose bound is within `tol`, by default $10^{-6}$, of the objective. It fails it
# when it has found an answer that is better by more than that. Otherwise it is undecided. The first answer here passes
# though its own residual is not good enough, since `certify` looks for a better $\Theta$.

# %%
for error in (1e-4, 1e-2):
    upper, lower = bounds(solution.coef * (1 - error))
    certificate = verification.certify(problem, solution.coef * (1 - error))
    print(f"The residual's gap is {1 - lower / upper:.0e}. {certificate.verdict.capitalize()}: {certificate.reason}")

# %% [markdown]
# With a constraint there is one more trap. This answer meets $Dc = x$ to nine digits, at half the optimal cost. No
# feasible point is better, so it does not fail. But the only feasible point costs twice as much, so it does not pass.

# %%
print(verification.certify(Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1), [1, 0]).verdict)

# %% [markdown]
# ## Exercise
#
# Go back to the exact form, $\min \sum_b\|c_b\|$ subject to $Dc = x$, with blocks of three and an $x$ that $D$ can
# build. Return the best lower bound that any multiple of `theta` gives. This attempt forgets to make it feasible.


# %%
def attempt(D, x, theta):
    return x @ theta


# %% [markdown]
# `check` tries your function on several inputs, and says what it finds wrong.


# %%
class Mark(str):
    """An explanation, which is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check(lower_bound):
    flat, up = D * (np.arange(20) > 0)[:, None], np.eye(20)[0]  # No atom of `flat` has a part along `up`.
    cases = [(D, x, x), (D, x, x / 1e3), (D, x, -x), (1e3 * D[:, :24], x / 1e3, x + D[:, 0]), (flat, flat[:, 0], up)]
    for A, y, theta in cases:
        bound = lower_bound(A.copy(), y.copy(), theta.copy())
        # Multiples of θ are the dual points of the one equation θᵀDc = θᵀx, so its optimum is their best bound.
        best = fast.solve(Problem([theta @ A], [theta @ y], blocks=3)).objective
        if not np.isfinite(bound):
            return Mark("The bound is not finite. What do the multiples of θ give if Dᵀθ = 0?")
        if np.isclose(bound, best, rtol=1e-6, atol=0):
            continue
        if bound <= 0 < best and y @ theta < 0:
            return Mark("When ⟨x, θ⟩ is negative the bound is useless. A multiple may be negative too.")
        if np.isclose(bound, lower_bound(A.copy(), y.copy(), 2 * theta), atol=0):
            if bound > best:
                return Mark("The bound is too high: θ is scaled, but it still breaks some block's constraint.")
            return Mark("That is a bound, but not the best: θ is scaled so far that no block's constraint is tight.")
        if bound > best:
            return Mark("The bound is too high, and changes with the length of θ. Only a feasible θ gives a bound.")
        return Mark("That is a bound, but a short θ gives a poor one. A multiple may be longer too.")
    return Mark("Right.")


print(check(attempt))
