# %% [markdown]
# # Inpainting
#
# **Half of a photograph's pixels are lost. Can the others bring them back?**
#
# A small patch of a photograph is close to a sum of a few cosines. So we fit cosines to the pixels that are left, and
# read the missing ones off the fit.
#
# We take a detail of each photograph that comes with scikit-learn, in grey: one is full of texture, and the other is
# smooth. Its description credits both to [danielbuechele](https://www.flickr.com/photos/danielbuechele/), and links the
# flower to [vultilion](https://www.flickr.com/photos/vultilion/), under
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
# The atoms are those of the 8 × 8 discrete cosine transform. An edge or a texture tends to excite neighbouring
# frequencies together, so each 2 × 2 square of them is a block. A block's weight is the root of its size, times its
# mean frequency, since photographs have less energy at high frequencies. The constant atom is left out: a patch's
# brightness should not be shrunk, so it is the intercept.

# %%
cosines = dct(np.eye(PATCH), norm="ortho")
D = np.kron(cosines, cosines)[:, 1:]
vertical, horizontal = np.divmod(np.arange(1, PATCH**2), PATCH)
frequency = np.hypot(vertical, horizontal)
squares = vertical // 2 * PATCH + horizontal // 2


def weights(blocks):
    return {block: np.sqrt(np.sum(blocks == block)) * frequency[blocks == block].mean() for block in np.unique(blocks)}


# %% [markdown]
# Each patch is a signal, and is coded alone. `fit_weights` is 0 at its missing pixels, which leaves them out of the
# fit. The patches overlap, and averaging them hides their seams.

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
# λ must be chosen without the lost pixels. So we hide a tenth of the known ones too, and take the λ that restores those
# best. The measure is the peak signal-to-noise ratio, PSNR, and higher is better.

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
# The obvious rival is interpolation between the known pixels. Another is the same coding with each atom as its own
# block, which shows what the blocks add. We score only the lost pixels, since every method keeps the others.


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
# On the temple, coding beats interpolation by about 2 dB: cosines carry its stripes across a gap, and interpolation
# smears them. On the smooth flower, cubic interpolation is much simpler and comes within a decibel. With another
# `SEED` it can win.
#
# The gain comes from the cosines, and not from the blocks. Single atoms do as well, to about half a decibel. A mixed
# norm pays when coefficients really vanish together, as a row's do in [directions of arrival](arrival.py). Neighbouring
# frequencies do so only loosely.
#
# Last, `certify` checks every patch's code against the optimum of its own problem.

# %%
certificates = {name: verification.certify(problems[name], solutions[name]) for name in images}
for name, certificate in certificates.items():
    print(f"{name}, {certificate.verdict}: {certificate.reason}")
