# %% [markdown]
# # An image from a quarter of its Fourier samples
#
# **An MRI scanner measures Fourier coefficients, and each one takes time. How few will do?**
#
# An image has few large wavelet coefficients, so we look for sparse coefficients that explain the samples. The
# dictionary is then a wavelet transform followed by an FFT. As a matrix it would take 600 MB, so we give it to
# bgsc as an [operator](../operators.md).
#
# The image is a detail of a photograph that comes with scikit-learn. Its description credits it to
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
# Most of an image's energy is at low frequencies, so we sample those more densely. The image is real, so half of its
# spectrum is all there is to measure. Each sample gives two real numbers, which are two rows of the problem.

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
# The wavelet transform is orthonormal, so its adjoint is its inverse. `Problem` tests that claim when it takes the
# operator, and would name a missing conjugate or a wrong scale.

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
# An edge makes neighbouring wavelet coefficients large together. So a block is a 2 × 2 square of them, and the rival
# has each atom as its own block. Both fit the samples to within the noise. The 64 coarsest coefficients are never
# small, so they are not penalised.

# %%
rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1)
is_coarse = (rows < SIDE >> LEVELS) & (columns < SIDE >> LEVELS)


def recovery(width):
    blocks = np.where(is_coarse, -1, rows // width * SIDE + columns // width)
    weights = np.unique(blocks) >= 0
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
# The score is the peak signal-to-noise ratio, and higher is better. Blocks gain about a decibel.
#
# `certify` judges the answer from products alone. It would judge your own solver's in the same way.

# %%
certificate = verification.certify(problems["blocks"], solutions["blocks"], tol=1e-4)
print(certificate, certificate.evidence)
