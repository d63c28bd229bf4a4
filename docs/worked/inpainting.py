# %% [markdown]
# # Inpainting
#
# **Half of a photograph's pixels are missing. Can we restore them from the others?**
#
# A small patch of a photograph is close to a sum of a few cosines. So we fit cosines to the known pixels, and use the
# fit's values at the missing ones.
#
# We take a detail of each photograph that comes with scikit-learn, in grey. One is full of texture, and the other is
# smooth. scikit-learn's description credits both to [danielbuechele](https://www.flickr.com/photos/danielbuechele/),
# and links the flower to [vultilion](https://www.flickr.com/photos/vultilion/), under
# [CC BY 2.0](https://creativecommons.org/licenses/by/2.0/).

# %%
import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct
from scipy.interpolate import griddata
from sklearn.datasets import load_sample_image

from bgsc import Problem, fast, verification

SEED = 0
SIDE, PATCH, STEP = 80, 8, 4
rng = np.random.default_rng(SEED)
images = {
    "temple": load_sample_image("china.jpg")[216:, 150:][:SIDE, :SIDE].mean(axis=2) / 255,
    "flower": load_sample_image("flower.jpg")[120:, 200:][:SIDE, :SIDE].mean(axis=2) / 255,
}
is_known = rng.random((SIDE, SIDE)) < 0.5
damaged = {name: np.where(is_known, image, np.nan) for name, image in images.items()}

# %% [markdown]
# The *atoms*, or columns of the dictionary `D`, are the basis images of the 8 × 8 discrete cosine transform. An edge or
# a texture tends to have large coefficients at neighbouring frequencies. So we make each 2 × 2 square of frequencies a
# *block*, whose atoms are used or dropped together.
#
# A block's weight is the square root of its size, times its mean frequency. That penalises high frequencies more, since
# photographs have less energy there. We leave out the constant atom and use an intercept, so that a patch's brightness
# is not shrunk.

# %%
cosines = dct(np.eye(PATCH), norm="ortho")
D = np.kron(cosines, cosines)[:, 1:]
vertical, horizontal = np.divmod(np.arange(1, PATCH**2), PATCH)
frequency = np.hypot(vertical, horizontal)
squares = vertical // 2 * PATCH + horizontal // 2


def weights(blocks):
    return {block: np.sqrt(np.sum(blocks == block)) * frequency[blocks == block].mean() for block in np.unique(blocks)}


# %% [markdown]
# Each patch is a *signal*, a column of `X`. With `groups=1`, each patch selects its own blocks. `fit_weights` is 0 at
# the missing pixels, which leaves them out of the fit. The patches overlap, and averaging them hides their seams.

# %%
pixels = np.arange(SIDE**2).reshape(SIDE, SIDE)
patches = sliding_window_view(pixels, (PATCH, PATCH))[::STEP, ::STEP].reshape(-1, PATCH**2).T  # a column of pixels each


def coding(image, lam, blocks=squares):
    X = image.ravel()[patches]
    return Problem(
        D, X, blocks=blocks, groups=1, weights=weights(blocks), lam=lam, intercept=True, fit_weights=~np.isnan(X)
    )


def filled(image, solution):
    fits = D @ solution.coef + solution.intercept
    average = np.bincount(patches.ravel(), fits.ravel()) / np.bincount(patches.ravel())
    return np.where(np.isnan(image), average[pixels], image)


def psnr(estimate, truth, where):
    return -10 * np.log10(np.mean((estimate - truth)[where] ** 2))


# %% [markdown]
# We must choose λ without seeing the missing pixels. So we also hide a tenth of the known pixels, and take the λ that
# restores those best. The score is the peak signal-to-noise ratio (PSNR) in decibels (dB), and higher is better.

# %%
is_hidden = is_known & (rng.random((SIDE, SIDE)) < 0.1)


def best_lam(image, blocks=squares):
    rest = np.where(is_hidden, np.nan, image)
    lams = [0.03, 0.01, 0.003, 0.001]
    path = fast.path(coding(rest, lams[0], blocks), lams)
    return lams[np.argmax([psnr(filled(rest, solution), image, is_hidden) for solution in path])]


problems = {name: coding(image, best_lam(image)) for name, image in damaged.items()}
solutions = {name: fast.solve(problem) for name, problem in problems.items()}
print("λ:", {name: problem.lam for name, problem in problems.items()})

# %% [markdown]
# We compare with two other methods. One is interpolation between the known pixels. The other is the same fit with each
# atom as its own block, which shows what the blocks add. We score only the missing pixels, since every method keeps the
# known ones.


# %%
def interpolated(image, method):
    known = np.argwhere(is_known), image[is_known]
    inside, nearest = (griddata(*known, tuple(np.indices(image.shape)), method=how) for how in (method, "nearest"))
    return np.where(np.isnan(inside), nearest, inside)  # At the border there may be nothing to interpolate between.


singles = np.arange(D.shape[1])
scores = {}
figure, rows = plt.subplots(2, 4, figsize=(10, 5.4), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
for (name, image), panels in zip(damaged.items(), rows, strict=True):
    estimates = {
        "linear": interpolated(image, "linear"),
        "cubic": interpolated(image, "cubic"),
        "single atoms": filled(image, fast.solve(coding(image, best_lam(image, singles), singles))),
        "blocks": filled(image, solutions[name]),
    }
    scores[name] = {method: psnr(estimate, images[name], ~is_known) for method, estimate in estimates.items()}
    print(f"{name}:", ", ".join(f"{method} {score:.1f} dB" for method, score in scores[name].items()))
    shown = {name: images[name], "what is left": image, "cubic": estimates["cubic"], "blocks": estimates["blocks"]}
    for axes, (title, picture) in zip(panels, shown.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
        axes.set(title=title, facecolor="steelblue")
plt.show()

# %% [markdown]
# On the temple, the sparse fit beats interpolation by about 2 dB: cosines continue the stripes across a gap, and
# interpolation blurs them. On the smooth flower, cubic interpolation is much simpler and comes within 1 dB. With
# another `SEED` it can win.
#
# The gain comes from the cosines, and not from the blocks. Single atoms do as well, to within about 0.5 dB. Blocks help
# when their coefficients really are zero together, as an angle's are in [directions of arrival](arrival.py). For
# neighbouring frequencies that is only roughly true.
#
# Last, `certify` checks that each patch's coefficients are optimal for that patch's problem.

# %%
certificates = {name: verification.certify(problems[name], solutions[name]) for name in images}
for name, certificate in certificates.items():
    print(f"{name}, {certificate.verdict}: {certificate.reason}")
