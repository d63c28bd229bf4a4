"""bgsc on dictionaries that are operators, against restarted FISTA and spgl1 on the same operators.

pip install spgl1
python benchmarks/coding/operators.py [SEED]

Each time is the best of three, and ours includes making the `Problem`, which tests the operator.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from bgsc import Problem, fast, verification

BLOCK = 4
TOL = 1e-6
NOISE = 0.01  # of the signal's norm
SIDE = 128
ACCURACY = 1e-4  # of the objective and of the bound on the residual, that both solvers of the bounded form must reach


class Counted(LinearOperator):
    def __init__(self, shape: tuple[int, int], dtype: type, forward: Callable, adjoint: Callable) -> None:
        super().__init__(dtype, shape)
        self.forward, self.backward, self.products = forward, adjoint, 0

    def _matvec(self, c: np.ndarray) -> np.ndarray:
        self.products += 1
        return self.forward(c)

    def _rmatvec(self, r: np.ndarray) -> np.ndarray:
        self.products += 1
        return self.backward(r)


def sampled(rng: np.random.Generator, m: int, dtype: type, transform: Callable, inverse: Callable) -> Counted:
    """A random quarter of the rows of an orthonormal transform."""
    rows = np.sort(rng.choice(m, m // 4, replace=False))

    def adjoint(r: np.ndarray) -> np.ndarray:
        padded = np.zeros(m, dtype)
        padded[rows] = r
        return inverse(padded, norm="ortho")

    return Counted((len(rows), m), dtype, lambda c: transform(c, norm="ortho")[rows], adjoint)


def blur(width: float = 1.5) -> Counted:
    """A circular Gaussian one. A block is four pixels of a row."""
    frequencies = np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE))
    response = np.exp(-2 * (np.pi * width * frequencies) ** 2)

    def convolve(image: np.ndarray) -> np.ndarray:
        return fft.irfft2(response * fft.rfft2(image.reshape(SIDE, SIDE))).ravel()

    return Counted((SIDE**2, SIDE**2), float, convolve, convolve)


def measured(rng: np.random.Generator, D: Counted, share: float) -> tuple[np.ndarray, float]:
    """A noisy signal from that share of the blocks, and the norm of its noise."""
    parts = D.dtype.itemsize // 8
    n, m = D.shape
    x = D @ (rng.normal(size=m * parts).view(D.dtype) * (rng.random(m // BLOCK) < share).repeat(BLOCK))
    noise = rng.normal(size=n * parts).view(D.dtype)
    size = NOISE * np.linalg.norm(x)
    return x + noise * size / np.linalg.norm(noise), size


def block_norms(c: np.ndarray) -> np.ndarray:
    blocks = np.ascontiguousarray(c).view(float).reshape(len(c) // BLOCK, -1)
    return np.sqrt(np.einsum("ij,ij->i", blocks, blocks))


def fista(D: Counted, x: np.ndarray, lam: float) -> np.ndarray:
    """With the gradient restart, and the exact Lipschitz constant of 1. It measures its gap every ten steps."""
    c = y = np.zeros(D.shape[1])
    t = 1.0
    for step in range(1, 10_000):
        v = y + D.rmatvec(x - D @ y)
        new = (v.reshape(-1, BLOCK) * (1 - lam / np.maximum(block_norms(v), lam))[:, None]).ravel()
        change = new - c
        t = 1.0 if (y - new) @ change > 0 else t
        following = (1 + np.sqrt(1 + 4 * t * t)) / 2
        c, y, t = new, new + (t - 1) / following * change, following
        if step % 10 == 0:
            r = x - D @ c
            theta = r / max(1, block_norms(D.rmatvec(r)).max() / lam)
            primal = r @ r / 2 + lam * block_norms(c).sum()
            if primal - (x @ theta - theta @ theta / 2) <= TOL * primal:
                break
    return c


def by_spgl1(D: Counted, x: np.ndarray, eps: float, tol: float) -> np.ndarray:
    from spgl1 import oneprojector, spgl1

    def project(c: np.ndarray, weights: Any, tau: float) -> np.ndarray:
        norms = block_norms(c)
        return (c.reshape(-1, BLOCK) * (oneprojector(norms, 1, tau) / np.maximum(norms, 1e-300))[:, None]).ravel()

    norms = {"primal_norm": lambda c, _: block_norms(c).sum(), "dual_norm": lambda c, _: block_norms(c).max()}
    options = {"opt_tol": tol, "iter_lim": 20_000, "iscomplex": D.dtype.kind == "c"}
    return spgl1(D, x, sigma=eps, project=project, **norms, **options)[0]


def timed(name: str, D: Counted, solve: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(3):
        D.products, start = 0, time.perf_counter()
        solve()
        seconds.append(time.perf_counter() - start)
    print(f"  {name:24} {min(seconds):7.2f} s {D.products:7,} products", flush=True)
    return min(seconds)


def penalised(rng: np.random.Generator) -> None:
    D = sampled(rng, 2**18, float, fft.dct, fft.idct)
    x, _ = measured(rng, D, 0.04)
    for share in (0.1, 0.01):
        lam = share * block_norms(D.rmatvec(x)).max()
        print(f"partial DCT, 65,536 × 262,144, λ = {share} λ_max")

        def ours(lam: float = lam) -> tuple:
            return (problem := Problem(D, x, blocks=BLOCK, lam=lam)), fast.solve(problem, tol=TOL)

        ratio = timed("restarted FISTA", D, lambda lam=lam: fista(D, x, lam)) / timed("bgsc", D, ours)
        tracemalloc.start()
        certificate = verification.certify(*(solved := ours()), tol=2 * TOL)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        timed("certify", D, lambda solved=solved: verification.certify(*solved, tol=2 * TOL))
        print(f"  {ratio:.2f} times as fast; {certificate.verdict}; arrays of {peak / 1e6:.0f} MB at the peak")


def bounded(name: str, rng: np.random.Generator, D: Counted, share: float) -> None:
    """Each solver gets the loosest of its tolerances at which it reaches ACCURACY."""
    x, eps = measured(rng, D, share)
    print(f"{name}, {D.shape[0]:,} × {D.shape[1]:,}, {share:.0%} of the blocks in use, bounded")
    solvers = {
        "bgsc": lambda tol: fast.solve(Problem(D, x, blocks=BLOCK, max_residual=eps), tol=tol).coef,
        "spgl1": lambda tol: by_spgl1(D, x, eps, tol),
    }
    optimum = block_norms(solvers["bgsc"](TOL)).sum()
    seconds = {}
    for solver, solve in solvers.items():
        for tol in 10.0 ** -np.arange(1, 8):
            c = solve(tol)
            error = max(abs(block_norms(c).sum() / optimum - 1), np.linalg.norm(x - D @ c) / eps - 1)
            if error <= ACCURACY:
                break
        seconds[solver] = timed(f"{solver}, error {error:.0e}", D, lambda solve=solve, tol=tol: solve(tol))
    print(f"  {seconds['spgl1'] / seconds['bgsc']:.2f} times as fast")


if __name__ == "__main__":
    generator = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    penalised(generator)
    for active in (0.04, 0.08, 0.12):
        bounded("partial Fourier", generator, sampled(generator, SIDE**2, complex, fft.fft, fft.ifft), active)
    bounded("blur", generator, blur(), 0.02)
