"""Time bgsc.fast and its peers to the same certified accuracy, and draw gap against time.

python benchmarks/coding/speed.py [--data FOLDER] [--adelie PYTHON] [--figure speed.png] [WORKLOAD ...]
"""

import argparse
import os
import select
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import datasets
import numpy as np
from matplotlib.figure import Figure
from peers import PEERS

from bgsc import Problem, fast
from bgsc.verification._certificates._optimum import bounds_from

TOL = 1e-6
MOST_LIFTED = 5e7
Curve = list[tuple[float, float]]  # seconds, and the gap that they bought


class Work(NamedTuple):
    D: np.ndarray
    X: np.ndarray
    block: int
    group: int
    lam: float  # zero for the exact form
    sample: int  # The peers solve this many groups, and their times are scaled up.

    def problem(self) -> Problem:
        return Problem(self.D, self.X, blocks=self.block, groups=self.group, lam=self.lam or None)


def generated(rng: np.random.Generator, n: int, m: int, block: int, N: int, used: int, shared: float) -> tuple:
    """Unit atoms, of which the part `shared` lies in a few common directions, and signals on the first blocks."""
    atoms = rng.normal(size=(m, n)) + shared * rng.normal(size=(m, 10)) @ rng.normal(size=(10, n))
    D = np.ascontiguousarray(datasets.unit_rows(atoms).T)
    return D, D[:, : used * block] @ rng.normal(size=(used * block, N))


def workloads(folder: Path | None) -> Iterator[tuple[str, Work]]:
    rng = np.random.default_rng(0)
    if folder:
        D, (train, digits, test, _) = datasets.authors_dictionary(folder), datasets.usps(folder)
        yield "digits", Work(D, test.T, 25, 1, 0.25, 40)
        groups = [rng.choice(train[digits == digit], 50, replace=False) for digit in np.tile(np.unique(digits), 15)]
        yield "digit-groups", Work(D, np.vstack(groups).T, 25, 50, 0.8, 1)
        train, _, test, _ = datasets.yale(folder, seed=0)
        axes = np.linalg.svd(train, full_matrices=False)[2][:300].T
        yield "faces", Work(*(datasets.unit_rows(part @ axes).T for part in (train, test)), 32, 1, 0.02, 5)
    else:
        D, X = generated(rng, 200, 600, 20, 2000, 3, shared=0.5)
        yield "coherent", Work(D, datasets.unit_rows(X.T).T + 0.01 * rng.normal(size=X.shape), 20, 1, 0.05, 20)
    D, X = generated(rng, 1000, 20000, 10, 10, 20, shared=0)
    work = Work(D, X + 0.05 * rng.normal(size=X.shape), 10, 10, 1, 1)
    yield "wide", work._replace(lam=0.05 * fast.lam_max(work.problem()))
    yield "exact", Work(*generated(rng, 100, 400, 4, 8, 8, shared=0), 4, 8, 0, 1)


def gap(work: Work, C: np.ndarray) -> float:
    """The worst relative gap. The dual point is the residual, or in the exact form the same one for every solver."""
    problem = work._replace(X=work.X[:, : C.shape[1]]).problem()
    Theta = problem.X - problem.D @ C if work.lam else fast.solve(problem, tol=1e-11).dual
    optimum = bounds_from(problem, C, Theta)
    return max(float((1 - optimum.lower / optimum.upper).max()), 1e-12)


def ours(work: Work) -> Curve:
    """The best of three, with building the problem and every factorisation, but without compilation."""
    curve = []
    for tol in (1e-2, 1e-4, TOL, 1e-8):
        runs = []
        for _ in range(3):
            start = time.perf_counter()
            C = fast.solve(work.problem(), tol=tol).coef
            runs.append(time.perf_counter() - start)
        curve.append((min(runs), gap(work, C)))
    return curve


def floor(work: Work) -> float:
    """A copy of D, and the two products that any check of an answer needs."""
    return min(timeit.repeat(lambda: work.D.copy() @ (work.D.T @ work.X), number=1, repeat=3))


def theirs(work: Work, name: str, python: str, limit: float) -> Curve:
    """A peer is credited with perfect use of every core, if there are groups enough to share out."""
    groups, curve = work.X.shape[1] // work.group, []
    factor = groups / work.sample / min(groups, os.cpu_count() or 1)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "work.npz"), **work._replace(X=work.X[:, : work.sample * work.group])._asdict())
        command = [python, str(Path(__file__).with_name("peers.py")), name, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as peer:
            peer.stdout.readline()  # It has compiled.
            while select.select([peer.stdout], [], [], limit)[0] and peer.stdout.readline():
                answer = np.load(Path(folder, "answer.npz"))
                curve.append((factor * float(answer["seconds"]), gap(work, answer["C"])))
                if curve[-1][1] <= TOL:
                    break
                peer.stdin.write(b"\n")
            peer.kill()
    return curve


def summary(curve: Curve, our_seconds: float) -> str:
    if reached := [seconds for seconds, gap in curve if gap <= TOL]:
        return f"{min(reached):.3g} s, {min(reached) / our_seconds:.0f}×"
    if not curve:
        return "no answer within the limit"
    seconds, best = min(curve, key=lambda point: point[1])
    return f"only {best:.0e}, in {seconds:.3g} s, {seconds / our_seconds:.0f}×"


def draw(results: dict[str, dict[str, Curve]], path: Path) -> None:
    columns = min(3, len(results))
    rows = -(-len(results) // columns)
    figure, lines = Figure(figsize=(3.6 * columns, 3 * rows + 0.4), layout="constrained"), {}
    for index, (title, curves) in enumerate(results.items(), 1):
        axes = figure.add_subplot(rows, columns, index, title=title, xlabel="seconds", ylabel="relative gap")
        axes.tick_params(which="minor", labelbottom=False)
        axes.axhline(TOL, color="grey", linestyle=":")
        for colour, name in enumerate(["bgsc", *PEERS]):
            if curves.get(name):
                (lines[name],) = axes.loglog(*np.transpose(curves[name]), "o-", color=f"C{colour}", markersize=3)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the folder with USPS and Yale B")
    parser.add_argument("--adelie", metavar="PYTHON", help="the interpreter of an environment that has adelie")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each run of a peer on its sample")
    parser.add_argument("--figure", type=Path, default=Path("speed.png"))
    args = parser.parse_args()
    pythons = {name: sys.executable if find_spec(name.lower()) else None for name in PEERS} | {"adelie": args.adelie}
    results = {}
    for title, work in workloads(args.data):
        if args.only and title not in args.only:
            continue
        results[title] = curves = {"bgsc": ours(work)}
        seconds = min(seconds for seconds, gap in curves["bgsc"] if gap <= TOL)
        print(f"{title}\n  floor   {floor(work):.3g} s\n  bgsc    {seconds:.3g} s", flush=True)
        for name, python in pythons.items():
            if name != "adelie" and work.D.size * work.group > MOST_LIFTED:
                print(f"  {name:7} not run: it needs the lifted dictionary, of {work.D.size * work.group:.0e} entries")
            elif work.lam or name == "CVXPY":  # The others have no exact form.
                curves[name] = theirs(work, name, python, args.limit) if python else []
                print(f"  {name:7} {summary(curves[name], seconds) if python else 'not installed'}", flush=True)
    if not results:
        parser.error("no such workload")
    draw(results, args.figure)


if __name__ == "__main__":
    main()
