"""What ten times the rows, the atoms, the signals or the entries of a sparse D costs bgsc.fast.

python benchmarks/regression/growth.py

The signals are noise-free sums of a fixed number of blocks, and λ is large enough that few others are active.
"""

import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from regressions import TOL, chain, scattered

from bgsc import Problem, fast

BLOCK = 5
USED = 10  # blocks
LAM = 0.3  # as a part of λ_max


def dense(n: int, m: int) -> Callable[[np.random.Generator], np.ndarray]:
    return lambda rng: chain(rng, n, m, 0.5)


def _with_loss(loss: str, size: int) -> tuple:
    return dense(5000 * size, 200), 3 if loss == "multinomial" else 1, "all"


LABELS = {  # drawn from η
    "logistic": lambda rng, eta: 1.0 * (eta + rng.logistic(size=eta.shape) > 0),
    "multinomial": lambda rng, eta: np.eye(eta.shape[1])[(eta + rng.gumbel(size=eta.shape)).argmax(axis=1)],
    "poisson": lambda rng, eta: 1.0 * rng.poisson(np.exp(eta)),
}

# Each is the dictionary, the number of signals, and their groups, at a size of 1 or 10.
CASES = {
    "rows, from 5,000 × 1,000": lambda size: (dense(5000 * size, 1000), 1, 1),
    **{f"rows of a {loss} fit, from 5,000 × 200": partial(_with_loss, loss) for loss in LABELS},
    "atoms, from 500 × 10,000": lambda size: (dense(500, 10_000 * size), 1, 1),
    "signals, from 2,000 over 500 × 1,000": lambda size: (dense(500, 1000), 2000 * size, 1),
    "signals of one group, from 40 over 500 × 5,000": lambda size: (dense(500, 5000), 40 * size, "all"),
    "entries, from 1,000,000 in 20,000 × 50,000": lambda size: (
        lambda rng: scattered(rng, 20_000, 50_000, 1_000_000 * size),
        1,
        1,
    ),
}


def cost(name: str, size: int) -> tuple[float, float, float]:
    """The best time of five, the most memory that a call has allocated at once, and the active blocks of a group."""
    rng = np.random.default_rng(0)
    draw, n_signals, groups = CASES[name](size)
    D = draw(rng)
    blocks = rng.normal(size=(USED, BLOCK, n_signals))
    blocks /= np.linalg.norm(blocks, axis=1, keepdims=True)
    X = D[:, : USED * BLOCK] @ blocks.reshape(-1, n_signals)
    terms: dict = {"blocks": BLOCK, "groups": groups}
    if loss := next((loss for loss in LABELS if loss in name), None):
        X, terms = LABELS[loss](rng, X / X.std()), terms | {"loss": loss, "intercept": True}
    first = Problem(D, X if groups == "all" else X[:, 0], lam=1, **terms)
    lam = LAM * fast.lam_max(first)
    del first

    def solve() -> float:
        solution = fast.solve(Problem(D, X, lam=lam, **terms), tol=TOL)
        return solution.active_blocks.sum(axis=0).mean()

    seconds = min(timeit.repeat(solve, number=1, repeat=5))
    tracemalloc.start()
    active = solve()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak / 1e6, active


def main() -> None:
    for name in CASES:
        small, large = cost(name, 1), cost(name, 10)
        seconds = f"{small[0]:.3g} s → {large[0]:.3g} s ({large[0] / small[0]:.1f}×)"
        memory = f"{small[1]:.0f} MB → {large[1]:.0f} MB ({large[1] / small[1]:.1f}×)"
        print(f"{name}: {seconds}, {memory}, {small[2]:.0f} → {large[2]:.0f} active blocks", flush=True)


if __name__ == "__main__":
    main()
