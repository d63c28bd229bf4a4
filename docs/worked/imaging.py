# %% [markdown]
# # An image from a quarter of its Fourier samples
#
# **A magnetic resonance scanner measures Fourier coefficients, and each takes time. Are a quarter enough?**
#
# An image has few large wavelet coefficients, so we look for sparse wavelet coefficients that fit the samples. The
# dictionary `D` maps coefficients to samples: it is an inverse wavelet transform, followed by a fast Fourier transform.
# As a matrix it would take 600 MB. So we give it to bgsc as an [operator](../operators.md), a pair of functions that
# multiply by `D` and by its adjoint.
#
# The image is a detail of a photograph that comes with scikit-learn. scikit-learn's description credits it to
# [danielbuechele](https://www.flickr.com/photos/danielbuechele/), under
# [CC BY 2.0](https://creativecommons.org/licenses/by/2.0/).

# %%
import matplotlib.pyplot as plt
import numpy as np
import pywt
from scipy import fft
from scipy.sparse.linalg import LinearOperator
from sklearn.datasets import load_sample_image

from bgsc import Problem, fast, verification

SEED = 0
SIDE, NOISE = 128, 0.005
rng = np.random.default_rng(SEED)
image = load_sample_image("china.jpg")[120:, 120:][:SIDE, :SIDE].mean(axis=2) / 255

# %% [markdown]
# Most of an image's energy is at low frequencies, so we sample those more densely. The image is real, so one half of
# its spectrum determines the other, and we sample only that half. The real and imaginary parts of a sample are two rows
# of the problem.

# %%
frequency = np.hypot(fft.fftfreq(SIDE)[:, None], fft.fftfreq(SIDE))
is_sampled = rng.random((SIDE, SIDE)) < 1 / (1 + (frequency / 0.2) ** 2)
is_sampled[:, SIDE // 2 + 1 :] = False  # These mirror the others.


def measure(picture):
    return fft.fft2(picture, norm="ortho")[is_sampled].view(float)


def back_project(samples):
    """The adjoint of `measure`."""
    spectrum = np.zeros((SIDE, SIDE), complex)
    spectrum[is_sampled] = samples.view(complex)
    return fft.ifft2(spectrum, norm="ortho").real


samples = measure(image) + NOISE * rng.normal(size=2 * is_sampled.sum())
print(f"{len(samples):,} numbers for {image.size:,} pixels")

# %% [markdown]
# The wavelet transform is orthonormal, so its adjoint is its inverse. `Problem` tests that `rmatvec` is the adjoint of
# `matvec`. If a conjugate is missing or a scale is wrong, its error message says so.

# %%
WAVELET = {"wavelet": "sym4", "mode": "periodization"}
LEVELS = 4
_, layout = pywt.coeffs_to_array(pywt.wavedec2(image, level=LEVELS, **WAVELET))


def synthesise(coef):
    return pywt.waverec2(pywt.array_to_coeffs(coef.reshape(SIDE, SIDE), layout, "wavedec2"), **WAVELET)


def analyse(picture):
    return pywt.coeffs_to_array(pywt.wavedec2(picture, level=LEVELS, **WAVELET))[0].ravel()


D = LinearOperator(
    (len(samples), image.size),
    matvec=lambda coef: measure(synthesise(coef)),
    rmatvec=lambda residual: analyse(back_project(residual)),
)

# %% [markdown]
# An edge makes neighbouring wavelet coefficients large together. So we make each 2 × 2 square of them a *block*, whose
# coefficients are used or dropped together. For comparison, we also solve with each coefficient as its own block, which
# the figure calls *single atoms*.
#
# Both problems minimise the penalty, subject to a residual no larger than the expected norm of the noise,
# `max_residual`. The 64 coarsest coefficients are not sparse, so we leave them unpenalised, with the weight 0.

# %%
rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1)
is_coarse = (rows < SIDE >> LEVELS) & (columns < SIDE >> LEVELS)


def recovery(width):
    blocks = np.where(is_coarse, -1, rows // width * SIDE + columns // width)
    weights = np.where(np.unique(blocks) == -1, 0, 1)  # one for each block, in the order of the sorted labels
    return Problem(D, samples, blocks=blocks, weights=weights, max_residual=NOISE * np.sqrt(len(samples)))


problems = {"single atoms": recovery(1), "blocks": recovery(2)}
solutions = {name: fast.solve(problem, tol=1e-4) for name, problem in problems.items()}
estimates = {name: synthesise(solution.coef) for name, solution in solutions.items()}
scores = {name: -10 * np.log10(np.mean((estimate - image) ** 2)) for name, estimate in estimates.items()}

figure, panels = plt.subplots(1, 4, figsize=(10, 3), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
shown = {"the image": image, "the samples": fft.fftshift(is_sampled)}
shown |= {f"{name}, {scores[name]:.1f} dB": estimate for name, estimate in estimates.items()}
for axes, (title, picture) in zip(panels, shown.items(), strict=True):
    axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
    axes.set(title=title)
plt.show()

# %% [markdown]
# The score is the peak signal-to-noise ratio in decibels (dB), and higher is better. Blocks gain about 1 dB
# on this photograph. On an image with a few sharp edges, single atoms can do better.
#
# `certify` checks that the answer is optimal, using only products with `D` and its adjoint. You can check your own
# solver's answer in the same way.

# %%
certificate = verification.certify(problems["blocks"], solutions["blocks"], tol=1e-4)
print(certificate, certificate.evidence)
