"""Take one library down a ladder of its own tolerances, until its answers are as accurate as those of bgsc.

libraries.py starts this file in the libraries' environment, so it does not import bgsc. Each line of input is a
workload's name, its seed, a limit in seconds, and the optima or null, as JSON. The line of output is the time, or null
if it was not within the limit.
"""

import json
import multiprocessing
import os
import sys
import time
import warnings
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from regressions import FURTHER_WORKLOADS, TOL, WORKLOADS, Regression, chain, grid, regression, scattered, worst_error
from scipy import sparse

MANY = 10**6  # iterations: only the tolerance is to stop a solver
LADDER = 10 ** -np.arange(2, 15, 0.5)
NEAR = 20  # times TOL. Further from it than this, a rung is skipped.
REPEATS = 3
THREADED_ENTRIES = 5e6  # adelie is quicker on one thread with fewer
START_SECONDS = 1  # that a run may take beyond the limit, for its check


def adelie_arguments(work: Regression) -> dict[str, Any]:
    import adelie

    n, m = work.D.shape
    threads = os.cpu_count() if work.X.size * m > THREADED_ENTRIES else 1
    matrix = adelie.matrix.sparse if sparse.issparse(work.D) else adelie.matrix.dense
    W = None if work.fit_weights is None else work.fit_weights / work.fit_weights.sum()
    squares = "gaussian" if work.X.size == n else "multigaussian"
    family = getattr(adelie.glm, {"squares": squares, "logistic": "binomial"}.get(work.loss, work.loss))
    glm = family(work.X.ravel() if work.X.size == n else work.X, weights=W)
    return {
        "X": matrix(work.D, n_threads=threads),
        "glm": glm,
        "groups": np.arange(0, m, work.block),
        "penalty": np.ones(m // work.block),
        "alpha": 1 / (1 + work.ridge),
        "n_threads": threads,
        "max_iters": MANY,
        "progress_bar": False,
    }


def adelie_path(work: Regression, tol: float) -> list[np.ndarray]:
    """Its loss is a mean, and its tolerance is on squares."""
    from adelie import grpnet

    if work.nonnegative:
        raise ValueError("It is not timed with a sign constraint.")
    lams = work.lams * (1 + work.ridge) / (work.X.size if work.fit_weights is None else work.fit_weights.sum())
    tols = {"tol": tol * tol, "irls_tol": tol * tol}
    state = grpnet(**adelie_arguments(work), lmda_path=lams, intercept=False, early_exit=False, **tols)
    return [row.toarray().ravel() for row in state.betas]


def estimator_path(library: str, work: Regression, tol: float) -> list[np.ndarray]:
    if work.ridge or work.fit_weights is not None:
        raise ValueError("It has no group elastic net.")
    if work.loss != "squares":
        raise ValueError("Only adelie is timed with the other losses.")
    models = import_module(library)
    n, s = work.X.shape
    name = "GroupLasso" if work.block > 1 else "Lasso" if s == 1 else "MultiTaskLasso"
    model = getattr(models, name)(**{"groups": work.block} if work.block > 1 else {})
    model.set_params(fit_intercept=False, tol=tol, max_iter=MANY // 10, warm_start=len(work.lams) > 1)
    model.set_params(**{"positive": True} if work.nonnegative else {})
    path = []
    for lam in work.lams:
        model.set_params(alpha=lam / n).fit(work.D, work.X.ravel() if s == 1 else work.X)
        path.append(np.array(model.coef_.T))
    return path


LIBRARIES = {
    "adelie": adelie_path,
    "celer": partial(estimator_path, "celer"),
    "skglm": partial(estimator_path, "skglm"),
    "scikit-learn": partial(estimator_path, "sklearn.linear_model"),
}


def climb(library: str, works: list[Regression], optima: list | None, pipe: Connection) -> None:
    """Send the seconds of each run, and whether it was accurate."""
    rung = accurate_runs = 0
    while rung < len(LADDER) and accurate_runs < REPEATS:
        start = time.perf_counter()
        try:
            paths = [LIBRARIES[library](work, LADDER[rung]) for work in works]
            seconds = time.perf_counter() - start
            error = worst_error(works, paths, optima)
        except (AttributeError, ValueError):  # It has no such model, or returned too few answers.
            return
        pipe.send((seconds, error <= TOL))
        accurate_runs += error <= TOL
        rung += 0 if error <= TOL else 1 if error < NEAR * TOL else 2


def best_time(library: str, works: list[Regression], optima: list | None, limit: float) -> float | None:
    """In a child process, which can be stopped, and inherits what has been compiled."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=climb, args=(library, works, optima, theirs))
    child.start()
    theirs.close()
    times = []
    try:
        while ours.poll(limit + START_SECONDS):
            seconds, is_accurate = ours.recv()
            times += [seconds] * is_accurate
    except EOFError:
        pass
    child.kill()
    child.join()
    return min(times, default=None)


def warm_up(library: str) -> None:
    """skglm compiles each model. adelie must not start its threads before a fork."""
    rng = np.random.default_rng(0)
    dense, thin = chain(rng, 20, 10, 0), scattered(rng, 20, 10, 100)
    for D, block, signals in [(dense, 1, 1), (dense, 2, 1), (thin, 2, 1), (dense, 1, 2)]:
        work = regression(rng, D, block, 2, [0.1, 0.01], signals)
        if library == "skglm" or (block, signals) == (1, 1):
            LIBRARIES[library](work, TOL)


def main(library: str) -> None:
    warnings.simplefilter("ignore")
    warm_up(library)
    workloads = WORKLOADS | FURTHER_WORKLOADS | dict(grid())
    print(flush=True)
    for line in sys.stdin:
        name, seed, limit, optima = json.loads(line)
        works = workloads[name](np.random.default_rng(seed))
        print(json.dumps(best_time(library, works, optima, limit)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
