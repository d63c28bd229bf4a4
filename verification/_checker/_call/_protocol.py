"""The files through which a program is given a problem, and answers it. docs/files.md describes them."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bgsc import InputError, Problem, _fields
from bgsc._problem import weights_by_entry
from bgsc.verification._checker._call._answer import Answer

# A program reads no file but those of its version, so a problem that uses another field is not sent.
VERSION_1 = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")
VERSION_2 = (*VERSION_1, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex")
LOSS_NUMBERS = {"squares": 0, "logistic": 1, "multinomial": 2, "poisson": 3}
VERSION_3 = (*VERSION_2, "offset", *LOSS_NUMBERS)
MAX_BYTES_PER_NUMBER = 1000  # in an answer, where 25 would do


def version(problem: Problem) -> int:
    """The lowest that can express the problem."""
    _fields.require_known(problem, VERSION_3, "Version 3 of the protocol", "Check a Python function instead.")
    if _fields.further(problem, VERSION_2):
        return 3
    return 2 if _fields.further(problem, VERSION_1) else 1


def write_problem(problem: Problem, folder: Path) -> None:
    values = {name: getattr(problem, name) for name in VERSION_1} if version(problem) == 1 else _version_2(problem)
    if version(problem) == 3:  # X has other names again, so that a program for version 2 fails.
        values |= {"loss": LOSS_NUMBERS[problem.loss], "offset": (0 * weights_by_entry(problem).T + problem.offset.T).T}
        values |= {"Y_real": values.pop("X_real"), "Y_imag": values.pop("X_imag")}
    for name, value in (values | {"protocol": version(problem)}).items():
        array = np.atleast_1d(0 if value is None else value).astype(float)
        np.savetxt(folder / f"{name}.csv", array, fmt="%.17g", delimiter=",")
    if problem.params:
        _write_params(problem, folder)


def _write_params(problem: Problem, folder: Path) -> None:
    """Each has a file of its own. params.csv lists them with their shapes, which an empty file would not show."""
    listing = []
    for name, value in problem.params.items():
        if np.ndim(value) > 2 or np.iscomplexobj(value):
            raise InputError(f"A program takes only real numbers, vectors and matrices as params, and not {name}.")
        matrix = np.reshape(value, (*np.shape(value), 1, 1)[:2]).astype(float)
        np.savetxt(folder / f"param_{name}.csv", matrix if matrix.size else [], fmt="%.17g", delimiter=",")
        listing.append(f"{name},{matrix.shape[0]},{matrix.shape[1]}\n")
    (folder / "params.csv").write_text("".join(listing), "ascii")


def _version_2(problem: Problem) -> dict[str, Any]:
    """It has no D.csv and no X.csv, so a program for version 1 fails even if it never reads protocol.csv."""
    values = {name: getattr(problem, name) for name in VERSION_2 if name != "complex"}
    for name in ("D", "X"):
        array = values.pop(name)
        values |= {f"{name}_real": array.real, f"{name}_imag": array.imag}
    return values | {"fit_weights": weights_by_entry(problem), "complex": problem._is_complex}


def read_answer(problem: Problem, folder: Path) -> np.ndarray | Answer:
    """The coefficients, with the intercept if the program gave one. A part that it owes raises FileNotFoundError."""
    n_coefficients = len(problem.blocks) * len(problem.groups)
    if version(problem) == 1:
        return _read(folder / "C.csv", n_coefficients)
    C = _read_parts(folder, "C", n_coefficients, problem._is_complex)
    if not any(folder.glob("mu_*.csv")):
        return C
    return Answer(C, _read_parts(folder, "mu", len(problem.groups), problem._is_complex))


def _read_parts(folder: Path, name: str, count: int, is_complex: bool) -> np.ndarray:
    real = _read(folder / f"{name}_real.csv", count)
    imaginary_file = folder / f"{name}_imag.csv"
    if not is_complex and not imaginary_file.exists():
        return real
    imaginary = _read(imaginary_file, count)
    if imaginary.shape != real.shape:
        raise ValueError(f"{name}_real.csv has shape {real.shape}, but {name}_imag.csv has {imaginary.shape}.")
    return real + 1j * imaginary if imaginary.any() else real


def _read(path: Path, count: int) -> np.ndarray:
    if not path.is_file():
        raise FileNotFoundError(path.name)
    if path.stat().st_size > MAX_BYTES_PER_NUMBER * count:
        raise ValueError(f"{path.name} is far too large to be the answer.")
    with warnings.catch_warnings(action="ignore"):  # An empty file is reported by its shape.
        return np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
