"""A CVXPY variable with any attributes, as an expression in real variables that have none.

Symmetry and zeros are built into the expression. Signs, bounds and definiteness are left to `variable.domain`, so that
they become constraints, which an answer may miss by its tolerance as it may any other.
"""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import hermitian_wrap, nonneg_wrap, nonpos_wrap, symmetric_wrap
from scipy import sparse

SYMMETRIC = ("symmetric", "PSD", "NSD", "hermitian")


class Part(NamedTuple):
    """The real or the imaginary part: `unit` times `basis` times the entries of `numbers`, all by columns."""

    numbers: cp.Variable
    basis: sparse.csr_array
    unit: complex


class Unknown:
    def __init__(self, variable: cp.Variable) -> None:
        self.variable = variable
        units = [1] * (not variable.attributes["imag"]) + [1j] * variable.is_complex()
        self.parts: list[Part] = []
        terms = []
        for unit in units:
            basis = _basis(variable, unit)
            if basis.shape[1]:
                is_full = basis.shape[1] == variable.size
                numbers = cp.Variable(variable.shape if is_full else basis.shape[1], name=variable.name())
                term = numbers if is_full else cp.reshape(basis @ numbers, variable.shape, order="F")
                self.parts.append(Part(numbers, basis, unit))
                terms.append(term if unit == 1 else 1j * term)
        self.expression = _wrapped(
            variable, sum(terms[1:], terms[0]) if terms else cp.Constant(np.zeros(variable.shape))
        )
        self.size = sum(part.numbers.size for part in self.parts)

    def to_numbers(self, value: np.ndarray) -> np.ndarray:
        """Those of the nearest value that has the variable's symmetry and zeros."""
        entries = np.ravel(value, "F")
        numbers = [basis.T @ (entries / unit).real / abs(basis).sum(axis=0) for _, basis, unit in self.parts]
        return np.concatenate([*numbers, []])

    def to_value(self, numbers: np.ndarray) -> np.ndarray:
        entries: Any = np.zeros(self.variable.size)
        for own, basis, unit in self.parts:
            entries, numbers = entries + unit * (basis @ numbers[: own.size]), numbers[own.size :]
        return entries.reshape(self.variable.shape, order="F")


def value_of(leaf: Any) -> Any:
    """As an array, or None."""
    with warnings.catch_warnings(action="ignore"):  # CVXPY would rather give a sparse leaf's entries alone.
        value = leaf.value
    return value.toarray() if sparse.issparse(value) else value


def _basis(variable: cp.Variable, unit: complex) -> sparse.csr_array:
    """A column for each free number, with ±1 in the entries that hold it."""
    attributes, identity = variable.attributes, sparse.eye_array(variable.size, format="csr")
    places = np.arange(variable.size).reshape(variable.shape, order="F")
    if attributes["sparsity"]:
        return identity[:, np.unique(places[variable.sparse_idx])]
    if not (attributes["diag"] or any(attributes[name] for name in SYMMETRIC)):
        return identity
    own, mirrored = places.ravel("F"), places.swapaxes(-1, -2).ravel("F")
    diagonal, below = identity[:, own[own == mirrored]], own < mirrored
    if attributes["diag"]:
        return diagonal
    if unit == 1j and not attributes["symmetric"]:
        return identity[:, own[below]] - identity[:, mirrored[below]]
    return sparse.hstack([diagonal, identity[:, own[below]] + identity[:, mirrored[below]]], "csr")


def _wrapped(variable: cp.Variable, expression: cp.Expression) -> cp.Expression:
    """With what CVXPY's rules know of the variable."""
    if variable.is_nonneg() or variable.is_nonpos():
        expression = nonneg_wrap(expression) if variable.is_nonneg() else nonpos_wrap(expression)
    attributes = variable.attributes
    if variable.ndim == 2 and any(attributes[name] for name in (*SYMMETRIC, "diag")):
        if not variable.is_complex():
            return symmetric_wrap(expression)
        if not (attributes["symmetric"] or attributes["diag"]):
            return hermitian_wrap(expression)
    return expression
