# %% [markdown]
# # Directions of arrival
#
# **Can an array tell apart two sources that lie within one beam?**
#
# Take $n$ sensors in a line, half a wavelength apart. A narrowband wave from the angle $\theta$ reaches sensor $k$ with
# the phase $\pi k \sin\theta$. Those phases make a complex *steering vector*, and the steering vectors of a grid of
# angles are our atoms. A *snapshot*, one reading of all the sensors, is a signal.
#
# We simulate two sources, with new random amplitudes in each snapshot. They lie off the grid, as real ones would.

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
# The classical beamformer correlates the snapshots with each atom, $D^H X$. Sparse coding asks for few atoms that
# explain them together. The amplitudes change between snapshots but the directions do not, so all the snapshots are one
# group, and each atom is a block: a row of $C$ is used by all of them or by none. For comparison, we also code each
# snapshot alone.
#
# λ should just silence the noise. Over $s$ snapshots, noise of deviation σ has a correlation of length about
# $\sigma\sqrt s$ with a unit atom, and the largest among $m$ atoms is seldom more than $\sigma\sqrt{\log m}$ above
# that. Both codings get their λ from this rule, which takes σ as known, but not the number of sources.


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
# Alone, each snapshot picks its own atoms, and noise moves them about. The group keeps a few rows around the sources.
#
# To read off directions, we average each angle's power over the snapshots, and take the peaks that reach a tenth of the
# highest.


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
# The beamformer merges the sources into one lobe. The group finds both, each to about a step of the grid. Coding
# alone splits the lobe too, once it is averaged, but it spreads the power over more angles and often adds false peaks.
# Most single snapshots get the directions wrong:


# %%
def finds_both(amplitudes):
    found = directions(amplitudes)
    return len(found) == len(sources) and np.all(np.abs(found - sources) <= 1.5)


successes = sum(finds_both(alone.coef[:, [snapshot]]) for snapshot in range(SNAPSHOTS) if alone.coef[:, snapshot].any())
print(f"{successes} of {SNAPSHOTS} snapshots find both sources to within 1.5°")
print(f"angles used alone: {alone.active_labels}\nas one group: {together.active_labels}")

# %% [markdown]
# Neighbouring atoms are nearly parallel, which makes the problem hard for a solver, and a spectrum that looks right
# proves nothing. `certify` shows that this one's objective is the optimum, to within the gap that it prints.

# %%
certificate = verification.certify(problem, together)
print(f"{certificate.verdict}: {certificate.reason}")
