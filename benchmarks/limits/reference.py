"""What the reference costs on large problems, and when it warns of that. It needs Linux.

python benchmarks/limits/reference.py [--gigabytes 2] [--seconds 60] [WORD ...]

Each case runs in a process of its own, under those limits. The words choose the cases whose names hold one of them.
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from typing import Any

import numpy as np

from bgsc import Problem, reference


def planted(rows: int, atoms: int, signals: int, *, noise: float = 0.05, **options: Any) -> Problem:
    """Three blocks make the signals. `lam` and `max_residual` are shares of the values at which C = 0."""
    rng = np.random.default_rng(0)
    options = {"blocks": 5, "groups": "all"} | options
    D = rng.normal(size=(rows, atoms)) / np.sqrt(rows)
    used = 3 * options["blocks"]
    X = D[:, :used] @ rng.normal(size=(used, signals)) + noise * rng.normal(size=(rows, signals))
    first = X if options["groups"] == "all" else X[:, :1]
    if "lam" in options:
        q = np.inf if options.get("p") == 1 else 1 / (1 - 1 / options.get("p", 2))
        options["lam"] *= np.linalg.norm((D.T @ first).reshape(atoms // options["blocks"], -1), q, axis=1).max()
    if "max_residual" in options:
        options["max_residual"] *= np.linalg.norm(first)
    return Problem(D, X, **options)


CASES: dict[str, tuple[tuple[int, int, int], dict[str, Any]]] = {
    "penalised": ((100, 1000, 20), {"lam": 0.1}),
    "blocks of 10": ((100, 1000, 20), {"lam": 0.1, "blocks": 10}),
    "reconstructed": ((100, 1000, 20), {"lam": 0.1, "reconstructed": True}),
    "p = 1.5": ((100, 1000, 20), {"lam": 0.3, "p": 1.5}),
    "p = 1": ((100, 1000, 20), {"lam": 0.1, "p": 1}),
    "bounded": ((100, 1000, 20), {"max_residual": 0.15}),
    "exact": ((100, 1000, 20), {"noise": 0}),
    "exact, with noise": ((100, 1000, 20), {}),
    "many signals": ((10, 20, 2000), {"lam": 0.1}),
    "at the limit, one group": ((100, 1000, 200), {"lam": 0.1}),
    "at the limit, non-negative": ((100, 1000, 200), {"lam": 0.1, "nonnegative": True}),
    "at the limit, groups of one": ((10, 20, 100_000), {"lam": 0.1, "groups": 1}),
    "at the limit, wide": ((10, 2_000_000, 1), {"lam": 0.1}),
    "at the limit, tall": ((200_000, 100, 1), {"lam": 0.1}),
    "past the limit": ((100, 1000, 201), {"lam": 0.1}),
}


def measure(name: str, gigabytes: float, seconds: int) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (int(gigabytes * 2**30),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    shape, options = CASES[name]
    problem = planted(*shape, **options)
    start = time.process_time()

    def say(text: object, *_: object) -> None:
        print(f"  {time.process_time() - start:5.1f} s: {text}", flush=True)

    warnings.showwarning = say
    try:
        outcome = repr(reference.solve(problem))
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"
    say(f"{outcome}, at a peak of {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--gigabytes", type=float, default=2, help="of address space")
    parser.add_argument("--seconds", type=int, default=60, help="of CPU time")
    args = parser.parse_args()
    for name, (shape, _) in CASES.items():
        if not args.words or any(word in name for word in args.words):
            print(name, " × ".join(map(str, shape)), sep=", ", flush=True)
            process = multiprocessing.Process(target=measure, args=(name, args.gigabytes, args.seconds))
            process.start()
            process.join()
            if process.exitcode:
                print(f"  ended with code {process.exitcode}")


if __name__ == "__main__":
    main()
