# %% [markdown]
# # Directions of arrival
#
# **Can a sensor array tell apart two sources that lie within one beam?**
#
# Take $n$ sensors in a line, half a wavelength apart. A narrowband wave from the angle $\theta$ arrives at sensor $k$
# with the phase $\pi k \sin\theta$. Those phases make a complex *steering vector*. The steering vectors for a grid of
# angles are our *atoms*, the columns of the dictionary $D$. A *snapshot* is one reading of all the sensors. Each
# snapshot is a *signal*, a column of $X$.
#
# We simulate two sources, with new random amplitudes in each snapshot. Their angles are not on the grid, as real ones
# would not be.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import find_peaks

from bgsc import Problem, fast, verification
from bgsc.plots import plot_coefficients

SEED = 0
SENSORS, SNAPSHOTS, NOISE = 12, 30, 0.1
rng = np.random.default_rng(SEED)
grid, sources = np.arange(-40, 41), np.array([4.8, 11.2])  # degrees


def steering(degrees):
    return np.exp(1j * np.pi * np.outer(np.arange(SENSORS), np.sin(np.radians(degrees)))) / np.sqrt(SENSORS)


def complex_normal(*shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


D = steering(grid)
X = steering(sources) @ complex_normal(len(sources), SNAPSHOTS) + NOISE * complex_normal(SENSORS, SNAPSHOTS)
beam = np.degrees(np.arcsin(2 / SENSORS))
print(f"The sources are {np.ptp(sources):.1f}° apart. A beam's first null is {beam:.1f}° from its peak.")

# %% [markdown]
# The classical beamformer correlates the snapshots with each atom, which gives $D^H X$. Sparse coding instead looks for
# coefficients $C$ with $DC \approx X$ that use few atoms.
#
# The amplitudes change between snapshots, but the directions do not. So we put all the snapshots in one *group*, which
# makes them use the same blocks, and we make each atom a *block* of its own. An angle is then used by all the snapshots
# or by none. For comparison, we also solve for each snapshot alone.
#
# λ should be just large enough that noise alone activates no atom. Over $s$ snapshots, the correlations of a unit atom
# with noise of standard deviation σ have a norm of about $\sigma\sqrt s$. The largest such norm among $m$ atoms is
# seldom more than $\sigma\sqrt{\log m}$ above that. So both problems take $\lambda = \sigma(\sqrt s + \sqrt{\log m})$.
# This rule needs σ, but not the number of sources.


# %%
def coding(group_size):
    lam = NOISE * (np.sqrt(group_size) + np.sqrt(np.log(len(grid))))
    return Problem(D, X, blocks=grid, groups=group_size, lam=lam)  # Each block's label is its angle.


problem = coding(SNAPSHOTS)
together, alone = fast.solve(problem), fast.solve(coding(1))

figure, panels = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
plot_coefficients(coding(1), alone, ax=panels[0]).set(title="each snapshot alone", xlabel="snapshot", ylabel="degrees")
plot_coefficients(problem, together, ax=panels[1]).set(title="one group", xlabel="snapshot", xticks=[], ylabel="")
plt.show()

# %% [markdown]
# Solved alone, each snapshot selects its own angles, which vary with the noise. Solved as a group, the snapshots share
# a few angles around the sources.
#
# To estimate the directions, we average each angle's power over the snapshots, and take the peaks that are at least a
# tenth as high as the highest.


# %%
def power(amplitudes):
    mean = np.mean(np.abs(amplitudes) ** 2, axis=1)
    return mean / mean.max()


def directions(amplitudes):
    return grid[find_peaks(power(amplitudes), height=0.1)[0]]


estimates = {"beamformer": D.conj().T @ X, "each snapshot alone": alone.coef, "one group": together.coef}
figure, axes = plt.subplots(figsize=(8, 3.4), layout="constrained")
for name, amplitudes in estimates.items():
    print(f"{name:<20} peaks at {directions(amplitudes).tolist()}")
    axes.plot(grid, power(amplitudes), ".-", label=name)
axes.vlines(sources, 0, 1.05, colors="black", linestyles=":", label="the sources")
axes.set(xlabel="angle, degrees", ylabel="relative power", xlim=(-10, 26))
axes.legend()
plt.show()

# %% [markdown]
# The beamformer merges the two sources into one peak. The group finds both, each to within about one step of the grid.
# The average of the separate solutions also splits the peak, but it spreads the power over more angles, and often adds
# false peaks. Most single snapshots get the directions wrong:


# %%
def finds_both(amplitudes):
    found = directions(amplitudes)
    return len(found) == len(sources) and np.all(np.abs(found - sources) <= 1.5)


successes = sum(finds_both(alone.coef[:, [snapshot]]) for snapshot in range(SNAPSHOTS) if alone.coef[:, snapshot].any())
print(f"{successes} of {SNAPSHOTS} snapshots find both sources to within 1.5°")
print(f"angles used alone: {alone.active_labels}\nas one group: {together.active_labels}")

# %% [markdown]
# Neighbouring atoms are nearly parallel, which makes the problem hard for a solver. A plausible spectrum does not show
# that the solver converged. `certify` does: it proves that the objective is within the printed relative gap of the
# optimum.

# %%
certificate = verification.certify(problem, together)
print(f"{certificate.verdict}: {certificate.reason}")
