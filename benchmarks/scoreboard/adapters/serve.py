"""Answer bgsc's command protocol with a Python adapter. It runs in the library's environment, without bgsc.

python serve.py MODULE tight|default FOLDER

The module has `solve(regression, tight)`. It may list in `REFUSALS` the messages with which the library refuses an
input, and set `CONSECUTIVE` if the library wants the atoms of a block side by side.

For a path it has `path(regression, tight)`, which returns a fit for each of `lams`. The protocol carries one answer, so
the params give the `lams` and the `place` of the one that is wanted. The places come in order.
"""

import sys
import time
import traceback
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from regression import Declined, Fit, Regression, require

POLL_SECONDS = 0.001
MAX_IDLE_SECONDS = 600
LOSSES = ("squares", "logistic", "multinomial", "poisson")
PATHS: dict[float, list[Fit]] = {}  # the last one of each group


def answer(adapter: ModuleType, tight: bool, folder: Path) -> None:
    def read(name: str, ndmin: int = 1) -> np.ndarray:
        return np.loadtxt(folder / f"{name}.csv", delimiter=",", ndmin=ndmin)

    def optional(name: str, default: np.ndarray) -> np.ndarray:
        return read(name, default.ndim) if (folder / f"{name}.csv").exists() else default

    version = int(read("protocol").item())
    suffix = "_real" * (version > 1)
    D, X = read(f"D{suffix}", 2), read("Y_real" if version == 3 else f"X{suffix}", 2)
    blocks, groups, weights = read("blocks").astype(int), read("groups"), read("weights")
    l1, ridge = optional("l1", np.zeros(len(blocks))), optional("ridge", np.zeros(len(weights)))
    W, offset = optional("fit_weights", np.ones(X.shape)), optional("offset", np.zeros(X.shape))
    options = {name: read(name).item() for name in ("lam", "max_residual")}
    options |= {name: bool(optional(name, np.zeros(1)).item()) for name in ("intercept", "nonnegative")}
    options |= {"loss": LOSSES[int(optional("loss", np.zeros(1)).item())], "lams": optional("param_lams", read("lam"))}
    place = optional("param_place", np.full(1, -1)).astype(int).item()

    atoms = np.flatnonzero(np.isfinite(weights[blocks]))  # To exclude a block by its weight is bgsc's convention.
    require(atoms.size > 0)
    if getattr(adapter, "CONSECUTIVE", False):
        atoms = atoms[np.argsort(blocks[atoms], kind="stable")]
    kept, labels = np.unique(blocks[atoms], return_inverse=True)
    C, mu = np.zeros((D.shape[1], X.shape[1])), np.zeros(X.shape[1])
    for group in np.unique(groups):
        signals = np.flatnonzero(groups == group)
        arrays = D[:, atoms], X[:, signals], labels, weights[kept], l1[atoms], ridge[kept]
        regression = Regression(*arrays, W[:, signals], offset[:, signals], **options)
        if place == 0:
            PATHS[group] = adapter.path(regression, tight)
        coef, mu[signals] = adapter.solve(regression, tight) if place < 0 else PATHS[group][place]
        C[np.ix_(atoms, signals)] = np.reshape(coef, (len(atoms), len(signals)))

    np.savetxt(folder / f"C{suffix}.csv", C, fmt="%.17g", delimiter=",")
    if options["intercept"]:
        np.savetxt(folder / "mu_real.csv", mu, fmt="%.17g")


def outcome(adapter: ModuleType, tight: bool, folder: Path) -> str:
    try:
        answer(adapter, tight, folder)
    except Declined:
        return "bgsc-declined"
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
