"""Run one other solver down a ladder of its own tolerances, and save each answer with its time.

speed.py starts this file, in whichever environment has the solver, so it does not import bgsc.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

Solver = Callable[[np.ndarray, float], np.ndarray]  # from one group's signals and a tolerance, to its coefficients
MANY = 10**6  # iterations: only the tolerance is to stop a solver


def scikit_style(estimator: type, D: np.ndarray, block: int, s: int, lam: float) -> Solver:
    """These take one target, so a group is lifted. Their loss is divided by the number of rows."""
    design = np.asfortranarray(D) if s == 1 else sparse.kron(D, sparse.eye(s), format="csc")

    def solve(X: np.ndarray, tol: float) -> np.ndarray:
        model = estimator(groups=block * s, alpha=lam / X.size, tol=tol, fit_intercept=False, max_iter=MANY // 1000)
        return model.fit(design, X.ravel()).coef_.reshape(-1, s)

    return solve


def skglm(*problem: object) -> Solver:
    from skglm import GroupLasso

    return scikit_style(GroupLasso, *problem)


def celer(*problem: object) -> Solver:
    from celer import GroupLasso

    return scikit_style(GroupLasso, *problem)


def adelie(D: np.ndarray, block: int, s: int, lam: float) -> Solver:
    import adelie as ad

    threads = os.cpu_count() if s > 1 else 1
    design, starts = ad.matrix.dense(np.asfortranarray(D), n_threads=threads), np.arange(0, D.shape[1], block)

    def solve(X: np.ndarray, tol: float) -> np.ndarray:
        glm = ad.glm.gaussian(X[:, 0].copy()) if s == 1 else ad.glm.multigaussian(np.ascontiguousarray(X))
        state = ad.grpnet(
            design,
            glm,
            groups=starts,
            penalty=np.ones(len(starts)),
            lmda_path=np.array([lam / X.size]),  # A path down to it is no quicker.
            intercept=False,
            early_exit=False,
            tol=tol**2,  # Its tolerance is on squared steps.
            max_iters=MANY,
            n_threads=threads,
            progress_bar=False,
        )
        return state.betas[-1].toarray().reshape(-1, s)

    return solve


def cvxpy(D: np.ndarray, block: int, s: int, lam: float) -> Solver:
    import cvxpy as cp

    C, signals = cp.Variable((D.shape[1], s)), cp.Parameter((len(D), s))
    penalty = cp.sum(cp.norm(cp.reshape(C, (-1, block * s), order="C"), axis=1))
    objective = cp.sum_squares(D @ C - signals) / 2 + lam * penalty if lam else penalty
    program = cp.Problem(cp.Minimize(objective), [] if lam else [signals == D @ C])

    def solve(X: np.ndarray, tol: float) -> np.ndarray:
        signals.value = X
        program.solve(solver=cp.CLARABEL, tol_gap_rel=tol, tol_gap_abs=tol, tol_feas=max(tol, 1e-10))
        return C.value

    return solve


PEERS = {"skglm": skglm, "celer": celer, "adelie": adelie, "CVXPY": cvxpy}


def main(name: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    given = np.load(folder / "work.npz")
    D, X, block, s, lam = given["D"], given["X"], int(given["block"]), int(given["group"]), float(given["lam"])
    PEERS[name](D[:4, : 2 * block].copy(), block, s, lam and lam / 100)(D[:4, :1] * np.ones(s), 1e-6)  # compiles it
    solve = PEERS[name](D, block, s, lam)
    print(flush=True)
    for tol in 10.0 ** -np.arange(3, 13):
        start = time.perf_counter()
        C = np.hstack([solve(group, tol) for group in np.split(X, X.shape[1] // s, axis=1)])
        np.savez(folder / "answer.npz", C=C, seconds=time.perf_counter() - start)
        print(flush=True)
        if not sys.stdin.readline():  # speed.py has seen enough
            return


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
