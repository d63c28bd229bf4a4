"""Answer bgsc's command protocol with a Python adapter. It runs in the library's environment, without bgsc.

python serve.py MODULE tight|default FOLDER

The module has `solve(regression, tight)`. It may list in `REFUSALS` the messages with which the library refuses an
input, and set `CONSECUTIVE` if the library wants the atoms of a block side by side.
"""

import sys
import time
import traceback
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from regression import Regression

POLL_SECONDS = 0.001
MAX_IDLE_SECONDS = 600


def answer(adapter: ModuleType, tight: bool, folder: Path) -> None:
    def read(name: str, ndmin: int = 1) -> np.ndarray:
        return np.loadtxt(folder / f"{name}.csv", delimiter=",", ndmin=ndmin)

    suffix = "_real" if read("protocol").item() == 2 else ""
    D, X = read(f"D{suffix}", 2), read(f"X{suffix}", 2)
    blocks, groups, weights = read("blocks").astype(int), read("groups"), read("weights")
    numbers = {name: read(name).item() for name in ("lam", "max_residual")}
    flags = {name: bool(suffix and read(name).item()) for name in ("intercept", "nonnegative")}

    atoms = np.flatnonzero(np.isfinite(weights[blocks]))  # To exclude a block by its weight is bgsc's convention.
    if getattr(adapter, "CONSECUTIVE", False):
        atoms = atoms[np.argsort(blocks[atoms], kind="stable")]
    kept, labels = np.unique(blocks[atoms], return_inverse=True)
    C, mu = np.zeros((D.shape[1], X.shape[1])), X.mean(axis=0)
    for group in np.unique(groups) if atoms.size else ():
        signals = np.flatnonzero(groups == group)
        regression = Regression(D[:, atoms], X[:, signals], labels, weights[kept], **numbers, **flags)
        coef, mu[signals] = adapter.solve(regression, tight)
        C[np.ix_(atoms, signals)] = np.reshape(coef, (len(atoms), len(signals)))

    np.savetxt(folder / f"C{suffix}.csv", C, fmt="%.17g", delimiter=",")
    if flags["intercept"]:
        np.savetxt(folder / "mu_real.csv", mu, fmt="%.17g")


def outcome(adapter: ModuleType, tight: bool, folder: Path) -> str:
    try:
        answer(adapter, tight, folder)
    except Exception as error:
        if any(message in str(error) for message in getattr(adapter, "REFUSALS", ())):
            print(error, flush=True)
            return "bgsc-refused"
        traceback.print_exc()  # No answer counts as a crash too, and spares a new start and its compiling.
    return "bgsc-answered"


def next_problem_arrives(marker: Path) -> bool:
    deadline = time.monotonic() + MAX_IDLE_SECONDS
    while marker.exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return not marker.exists() and marker.with_name("protocol.csv").exists()


def main(module: str, settings: str, folder: str) -> None:
    adapter = import_module(module)
    warnings.simplefilter("ignore")
    while True:
        marker = Path(folder, outcome(adapter, settings == "tight", Path(folder)))
        marker.touch()
        if not next_problem_arrives(marker):
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
