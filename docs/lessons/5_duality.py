# %% [markdown]
# # 5. Duality
#
# **How can we know that an answer is right, without knowing the right answer?**
#
# Find a number that no answer can beat. Take any $\Theta$, shaped as $X$, with $\|D_b^\top\Theta\| \le \lambda$ for
# every block. Then for every $C$, with residual $R = X - DC$,
#
# $$\tfrac12\|R\|^2 \ge \langle R, \Theta\rangle - \tfrac12\|\Theta\|^2 \qquad\text{and}\qquad
# \lambda\|C_b\| \ge \langle D_bC_b, \Theta\rangle .$$
#
# Add them up, and $C$ drops out: the objective is at least $\langle X, \Theta\rangle - \frac12\|\Theta\|^2$. The
# difference is the *duality gap*. Both inequalities are tight at the optimum, with $\Theta = R$. So a good $\Theta$ for
# any $C$ is its own residual, scaled down until it is allowed.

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
# Now spoil the answer by a relative error $\epsilon$. The objective is flat at its minimum, so it rises like
# $\epsilon^2$. The scaling of $\Theta$ is not flat, so the gap grows like $\epsilon$.

# %%
errors = np.logspace(-6, -2, 9)
primal, dual = np.transpose([bounds(solution.coef * (1 - error)) for error in errors])
curves = {"gap": (1 - dual / primal, 1), "true excess": (1 - solution.objective / primal, 2)}
for name, (values, theory) in curves.items():
    plt.loglog(errors, values, "o-", label=name)
    print(f"slope of the {name}: {np.polyfit(np.log(errors), np.log(values), 1)[0]:.2f}; theory {theory}")
plt.gca().set(xlabel="error in c", ylabel="relative to the objective")
plt.legend()
plt.show()

# %% [markdown]
# So a small gap acquits, but a large one does not convict. That is why `certify` has three verdicts. It passes an
# answer when it has found a dual point that is close, and fails it when it has found a better answer. Otherwise it is
# undecided.

# %%
for error in (1e-4, 1e-2):
    print(verification.certify(problem, solution.coef * (1 - error)).reason)

# %% [markdown]
# With a constraint there is one more trap. This answer meets $Dc = x$ to nine digits, at half the optimal cost. It does
# not pass.

# %%
print(verification.certify(Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1), [1, 0]).reason)

# %% [markdown]
# ## Exercise
#
# Derive the dual of the exact form, $\min \sum_b\|c_b\|$ subject to $Dc = x$. Return the best lower bound that a
# multiple of `theta` gives. This attempt forgets to make it feasible.


# %%
def attempt(D, x, theta):
    return x @ theta


def check(lower_bound):
    exact = fast.solve(problem.replace(lam=None))
    return np.isclose(lower_bound(D, x, 7 * exact.dual), exact.objective) and lower_bound(D, x, x) <= exact.objective


print("right" if check(attempt) else "not yet")
