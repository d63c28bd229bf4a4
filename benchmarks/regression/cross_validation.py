"""Time 5 folds of 100 λ on the `path` workload, in bgsc and in adelie, at a ladder of tolerances.

python benchmarks/regression/cross_validation.py PYTHON    where that interpreter has adelie

Beside each time is the worst relative gap that the same setting leaves along one path over all the samples.
"""

import subprocess
import sys
import timeit
from functools import partial

import numpy as np
from regressions import WORKLOADS, Regression

FOLDS = 5


def centred(work: Regression) -> Regression:
    """It has the gaps of the problem with an intercept."""
    return work._replace(D=work.D - work.D.mean(axis=0), X=work.X - work.X.mean())


def ours(work: Regression, **options: float) -> tuple[float, float]:
    from bgsc import Problem, fast
    from bgsc.learning import BlockSparseRegressorCV

    model = BlockSparseRegressorCV(blocks=work.block, lams=len(work.lams), eps=0.01, cv=FOLDS, **options)
    problem = Problem(work.D, work.X, blocks=work.block, intercept=True, lam=1)
    path = fast.path(problem, work.lams, tol=model.tol)  # It compiles too.
    seconds = min(timeit.repeat(partial(model.fit, work.D, work.X.ravel()), number=1, repeat=2))
    return seconds, centred(work).worst_gap([solution.coef for solution in path])


def theirs(work: Regression, **options: float) -> tuple[float, float]:
    import adelie
    from library_solvers import adelie_arguments

    arguments = adelie_arguments(work) | options | {"early_exit": False}
    run = partial(adelie.cv_grpnet, **arguments, n_folds=FOLDS, lmda_path_size=len(work.lams), min_ratio=0.01, seed=0)
    seconds = min(timeit.repeat(run, number=1, repeat=2))
    state = adelie.grpnet(**arguments, lmda_path=work.lams / work.X.size)
    return seconds, centred(work).worst_gap(list(state.betas.toarray()))


def main(argument: str) -> None:
    (work,) = WORKLOADS["path"](np.random.default_rng(0))
    name, solver, tols = ("adelie", theirs, [1e-11, 1e-15]) if argument == "--adelie" else ("bgsc", ours, [1e-6, 1e-3])
    for options in [{}] + [{"tol": tol} for tol in tols]:
        seconds, gap = solver(work, **options)
        print(f"{name}, {options or 'default'}: {seconds:.3g} s, to a gap of {gap:.1e}", flush=True)
    if name == "bgsc":
        subprocess.run([argument, __file__, "--adelie"], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
