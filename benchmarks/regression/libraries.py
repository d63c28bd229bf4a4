"""Time bgsc.fast and four libraries on the libraries' own kind of work, to the same accuracy. Linux only.

python benchmarks/regression/libraries.py PYTHON [--objective] [--grid] [--seed N] [--figure libraries.png]
"""

import argparse
import json
import subprocess
import time
import timeit
from pathlib import Path

import numpy as np
from library_solvers import LADDER, LIBRARIES, REPEATS
from matplotlib.figure import Figure
from regressions import FURTHER_WORKLOADS, TOL, WORKLOADS, Regression, grid, worst_error

from bgsc import Problem, fast

LIMIT = 15  # times bgsc's time, after which a library's run is stopped
GRID_LIMIT = 2
IDLE_SECONDS = 0.1  # BLAS's threads spin for a while, and would slow whoever runs next
WORST_CELLS = 8
OPTIMUM_TOL = 1e-9  # the proved gap of the objectives that stand for the optima


def solve(work: Regression, tol: float) -> list[np.ndarray]:
    terms = {"ridge": work.ridge, "nonnegative": work.nonnegative, "fit_weights": work.fit_weights}
    problem = Problem(work.D, work.X, blocks=work.block, groups="all", lam=work.lams[0], loss=work.loss, **terms)
    solutions = fast.path(problem, work.lams, tol=tol) if len(work.lams) > 1 else [fast.solve(problem, tol=tol)]
    return [solution.coef for solution in solutions]


def ours(works: list[Regression], optima: list | None) -> float:
    """To an equal objective, bgsc goes down the same ladder as the libraries. The runs that are checked compile too."""
    for tol in [TOL] if optima is None else LADDER:
        if worst_error(works, [solve(work, tol) for work in works], optima) <= 1.001 * TOL:
            return min(timeit.repeat(lambda tol=tol: [solve(work, tol) for work in works], number=1, repeat=REPEATS))
    raise AssertionError("bgsc's answers are not accurate.")


def floor(works: list[Regression]) -> float:
    """A copy of D, and for each λ the two products that any check of an answer needs."""

    def check() -> None:
        for work in works:
            D = work.D.copy() if hasattr(work.D, "nnz") else work.D.copy("K")
            for _ in work.lams:
                D @ (D.T @ work.X)

    return min(timeit.repeat(check, number=1, repeat=REPEATS))


def start(python: str, library: str) -> subprocess.Popen:
    command = [python, str(Path(__file__).with_name("library_solvers.py")), library]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    process.stdout.readline()  # It has compiled.
    return process


def theirs(process: subprocess.Popen, name: str, seed: int, limit: float, optima: list | None) -> float:
    time.sleep(IDLE_SECONDS)
    print(json.dumps([name, seed, limit, optima]), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline()) or np.inf


def draw(results: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(8, 1.6 + len(results) / 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel=f"seconds to an accuracy of {TOL:g}")
    for solver, marker in zip(["bgsc", *LIBRARIES, "floor"], "o^vsD|", strict=True):
        axes.plot([times[solver] for times in results.values()], list(results), marker, label=solver, markersize=8)
    axes.invert_yaxis()
    axes.grid(axis="y", linestyle=":")
    figure.legend(loc="outside upper center", ncols=len(LIBRARIES) + 2)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", metavar="PYTHON", help="the interpreter of an environment that has the libraries")
    parser.add_argument("--objective", action="store_true", help="ask only for an objective near the optimum")
    parser.add_argument("--grid", action="store_true", help="time the grid of shapes, and list its worst cells")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--figure", type=Path, help="where to draw the times")
    args = parser.parse_args()
    processes = {library: start(args.python, library) for library in LIBRARIES}
    results, speedups = {}, {}
    workloads = dict(grid()) if args.grid else WORKLOADS | (FURTHER_WORKLOADS if args.objective else {})
    for name, workload in workloads.items():
        works = workload(np.random.default_rng(args.seed))
        optima = [work.objectives(solve(work, OPTIMUM_TOL)).tolist() for work in works] if args.objective else None
        results[name] = times = {"floor": floor(works), "bgsc": ours(works, optima)}
        limit = (GRID_LIMIT if args.grid else LIMIT) * times["bgsc"]
        times |= {library: theirs(process, name, args.seed, limit, optima) for library, process in processes.items()}
        speedups[name] = min(times[library] for library in LIBRARIES) / times["bgsc"]
        listed = ", ".join(f"{solver} {seconds:.3g} s" for solver, seconds in times.items() if seconds < np.inf)
        print(f"{name}: {listed}; {speedups[name]:.2f}×", flush=True)
    if not args.grid:
        draw(results, args.figure or Path("libraries-objective.png" if args.objective else "libraries.png"))
        return
    wins = sum(speedup > 1 for speedup in speedups.values())
    print(f"bgsc is the fastest in {wins} of {len(speedups)} cells. The worst:")
    for name in sorted(speedups, key=speedups.get)[:WORST_CELLS]:
        print(f"  {name}: {speedups[name]:.2f}×")


if __name__ == "__main__":
    main()
