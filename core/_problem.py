"""The statement of a block- and group-sparse coding problem."""

from __future__ import annotations

import inspect
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bgsc import _fields, _objective, _problem_file
from bgsc._arguments import _inputs, _labels, _loss, _terms
from bgsc._arguments._params import Params
from bgsc._arguments._partition import Partition, labelled_partition
from bgsc._arguments._precision import as_given, precision_of
from bgsc._display import _notebook, _statement
from bgsc._errors import InputError
from bgsc._operator import Operator

SCALARS = (type(None), str, int, float, np.generic)


class _ShortHelp(type):
    """Keeps `help(Problem)` to one screen, by hiding private names and the types of the arguments."""

    def __dir__(cls) -> list[str]:
        return [name for name in super().__dir__() if not name.startswith("_")]

    @property
    def __signature__(cls) -> inspect.Signature:
        _, *parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
        return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Problem(metaclass=_ShortHelp):
    """A group lasso problem: fit X ≈ DC with few non-zero blocks of C. D is the design matrix, and X is the response.

    A block is a set of atoms (features) that are selected together. A group is a set of signals (responses) that use
    the same blocks. With the penalty Ω(C) = Σ_b w_b ‖C_b‖_p, in entrywise norms, each group solves one of::

        exact       minimise Ω(C)  subject to DC = X              by default
        penalised   minimise ½‖X − DC‖² + λΩ(C)                   given lam = λ > 0
        bounded     minimise Ω(C)  subject to ‖X − DC‖ ≤ ε        given max_residual = ε ≥ 0

    A problem is immutable. Each argument becomes an attribute, as an array where possible. The attributes `blocks` and
    `groups` count from 0, and `block_labels` and `group_labels` hold your labels, sorted. Bad input raises InputError.

    Args:
        D: The dictionary, rows × atoms. It may be complex, sparse, a data frame, or a linear operator.
        X: The signals, rows × signals, or one signal as a vector. C is atoms × signals, and complex if D or X is.
        blocks: A block size, one label per atom, or each block's list of indices.
        groups: The same for the signals, or "all" for a single group. Required if X has several columns.
        p: The norm within a block, from 1 to infinity.
        reconstructed: Whether to penalise each block's fit D_b C_b in place of its coefficients C_b.
        weights: w, one per block, as a dict by label or in the order of the sorted labels. "sqrt" gives each block the
            square root of its size. A weight of 0 removes the block's norm from Ω, and inf forces the block to zero.
        l1: τ, one number or one per atom. It adds Σ_j τ_j‖c_j‖₁ to Ω, over the rows c_j of C.
        ridge: ρ, one number or one per block. It adds ½ Σ_b ρ_b‖C_b‖² to Ω.
        nonnegative: Whether to require C ≥ 0.
        intercept: Whether to add an unpenalised constant μ to the fit of each signal.
        fit_weights: W, sample weights on the loss, one per row or per entry of X. Where W is 0, X may be NaN.
        loss: "squares", or for the penalised form "logistic" (X holds 0 and 1), "multinomial" (X has a column for each
            class) or "poisson" (X holds counts). Half the deviance then replaces ½‖X − DC‖².
        offset: A known term that is added to DC: a number, one per row, or one per entry of X.
        params: Named numbers and arrays for your own model (a variant) and its solver. bgsc's own models ignore them.
    """

    D: np.ndarray
    X: np.ndarray
    blocks: np.ndarray
    groups: np.ndarray
    lam: float | None
    max_residual: float | None
    p: float
    reconstructed: bool
    weights: np.ndarray
    l1: np.ndarray
    ridge: np.ndarray
    nonnegative: bool
    intercept: bool
    fit_weights: np.ndarray
    loss: str
    offset: np.ndarray
    params: Params
    block_labels: np.ndarray
    group_labels: np.ndarray
    _D: Any  # D as stored: an array, a `csc_array` or an `Operator`. The attribute `D` is a dense array, made lazily.
    _is_nan: np.ndarray | None  # where X was NaN (stored as 0), so that `replace` can check new fit weights against it
    _precision: float  # the machine epsilon of the given D, which sets the numerical rank of its blocks
    _signal_precision: float  # the same for X. It bounds how far rounding may have moved X out of the range of D.
    _by_label: dict[str, dict]  # weights and ridge that were given by label, so that `replace` can apply them again
    _shorthand: dict[str, Any]  # arguments such as blocks=4, so that `replace` can expand them for new shapes

    def __init__(
        self,
        D: ArrayLike,
        X: ArrayLike,
        *,
        blocks: ArrayLike | Mapping,
        groups: ArrayLike | None = None,
        lam: float | None = None,
        max_residual: float | None = None,
        p: float = 2,
        reconstructed: bool = False,
        weights: ArrayLike | Mapping | None = None,
        l1: ArrayLike | None = None,
        ridge: ArrayLike | Mapping | None = None,
        nonnegative: bool = False,
        intercept: bool = False,
        fit_weights: ArrayLike | None = None,
        loss: str = "squares",
        offset: ArrayLike | None = None,
        params: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        shorthand = _shorthand(arguments := locals())
        _labels.require_frames_alike(arguments)
        atoms, precision = _terms.dictionary(D)
        signals, fit_weights, is_nan = _terms.signals(X, fit_weights)
        if len(signals) != atoms.shape[0]:
            hint = " One of them looks transposed." if set(signals.shape) & set(atoms.shape) else ""
            raise InputError(
                f"D has shape {atoms.shape} and X has shape {signals.shape}, but they need the same number of rows: "
                f"atoms and signals are columns.{hint}"
            )
        in_blocks = labelled_partition("blocks", blocks, atoms.shape[1], "atom")
        in_groups = _groups(groups, signals.size // len(signals))
        n_blocks = len(in_blocks.labels)
        lam, max_residual = _form(lam, max_residual)
        vars(self).update(
            X=signals,
            blocks=in_blocks.parts,
            groups=in_groups.parts,
            lam=lam,
            max_residual=max_residual,
            p=_inputs.exponent(p),
            reconstructed=_inputs.flag("reconstructed", reconstructed),
            weights=_inputs.block_weights(_labels.by_block("weights", weights, in_blocks), n_blocks),
            l1=_terms.one_or_each("l1", l1, atoms.shape[1], "atom"),
            ridge=_terms.one_or_each("ridge", _labels.by_block("ridge", ridge, in_blocks), n_blocks, "block"),
            nonnegative=_inputs.flag("nonnegative", nonnegative),
            intercept=_inputs.flag("intercept", intercept),
            fit_weights=fit_weights,
            loss=_loss.loss(loss),
            offset=_loss.offset(offset, signals.shape),
            params=params if isinstance(params, Params) else Params(params),
            block_labels=in_blocks.labels,
            group_labels=in_groups.labels,
            _D=atoms,
            _is_nan=is_nan,
            _precision=precision,
            _signal_precision=precision_of(X),
            _by_label=_labels.mappings(in_blocks, weights=weights, ridge=ridge),
            _shorthand=shorthand,
        )
        if self.nonnegative and self._is_complex:
            raise InputError("nonnegative=True needs real data, but D or X is complex, and so are the coefficients.")
        if self.loss != "squares":
            _loss.require_fitting_data(self)

    if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept every misspelt attribute.

        def __getattr__(self, name: str) -> np.ndarray:
            if name != "D":
                raise AttributeError(f"'Problem' object has no attribute {name!r}", name=name, obj=self)
            return vars(self).setdefault("D", _terms.as_array(self._D))

    @property
    def _is_sparse(self) -> bool:
        return sparse.issparse(self._D)

    @property
    def _is_operator(self) -> bool:
        return isinstance(self._D, Operator)

    @property
    def _is_complex(self) -> bool:
        return "c" in (self._D.dtype.kind, self.X.dtype.kind)

    @property
    def form(self) -> Literal["exact", "penalised", "bounded"]:
        """The form of the problem: "exact", "penalised" or "bounded"."""
        if self.lam is not None:
            return "penalised"
        return "exact" if self.max_residual is None else "bounded"

    def objective(self, coef: ArrayLike, intercept: ArrayLike | None = None) -> float:
        """Return the objective at `coef`, summed over groups. Constraints are not checked.

        If the problem has an intercept and none is given, the best intercept for `coef` is used.
        """
        C = _inputs.coefficients("coef", coef, self._D, self.X)
        if intercept is not None and np.any(intercept) and not self.intercept:
            raise InputError("intercept is not 0, but the problem has none.")
        is_given = self.intercept and intercept is not None
        mu = _inputs.intercepts(intercept, self.X, self._is_complex) if is_given else None
        return float(_objective.objectives(self, C, mu).sum())

    def replace(self, **changes: Any) -> Problem:
        """Return a copy with some arguments changed. To change the form, set `lam` or `max_residual` to None."""
        if unknown := sorted(changes.keys() - _fields.names()):
            raise InputError(f"A Problem has no argument {unknown[0]!r}. It has {', '.join(_fields.names())}.")
        D = _terms.Dictionary(self._D, self._precision)
        blocks = changes.get("blocks", [""])
        # Values by label carry over only to blocks with text labels: new numbers may stand for other blocks.
        is_named = np.iterable(blocks) and isinstance(next(iter(blocks), None), str)
        by_label = self._by_label if is_named else {}
        arguments: dict[str, Any] = self._arguments() | self._shorthand | by_label | {"D": D} | changes
        changed = Problem(**arguments)
        if changes.keys() <= {"lam", "max_residual"} and "_is_attained" in vars(self):
            vars(changed)["_is_attained"] = True
        return changed

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the problem to the .npz file `path`. If writing fails, an existing file is left as it was."""
        _problem_file.write(path, with_matrix(self)._arguments(), set(_fields.further(self)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Problem:
        """Read a problem that `save` wrote, without unpickling. A bad file or an unknown field raises InputError."""
        try:
            return cls(**_problem_file.read(path))
        except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot load a problem from {path}: {error}") from error

    def _arguments(self) -> dict[str, Any]:
        arguments = {name: getattr(self, name) for name in _fields.names() if name != "D"}
        arguments |= {"blocks": self.block_labels[self.blocks], "groups": self.group_labels[self.groups]}
        X = self.X if self._is_nan is None else np.where(self._is_nan, np.nan, self.X)
        return arguments | {"D": as_given(self._D, self._precision), "X": as_given(X, self._signal_precision)}

    def __repr__(self) -> str:
        shapes = [f"{name} {shape}" for name, shape in _statement.shapes(self).items()]
        return f"Problem({_statement.summary(self)}; {', '.join(shapes)})"

    def _repr_html_(self) -> str:
        facts = {"each group": _statement.program(self), **_statement.shapes(self)}
        return _notebook.card(f"Problem: {_statement.summary(self)}", facts | {"blocks": _statement.block_names(self)})


def require_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a bgsc.Problem, not {type(problem).__name__}.")


def posed(problem: Problem) -> Problem:
    """Prepare a problem for a solver or a certificate.

    With the squared loss, subtract the offset from X. With another loss, raise InputError if no optimum exists.
    """
    if problem.loss != "squares" and "_is_attained" not in vars(problem):
        _loss.require_attained(problem)
        vars(problem)["_is_attained"] = True
    if problem.loss != "squares" or not problem.offset.any():
        return problem
    X = (problem.X.T - problem.offset.T).T
    moved = problem.replace(X=X, offset=None)
    vars(moved)["_signal_precision"] = problem._signal_precision
    return moved


def with_matrix(problem: Problem) -> Problem:
    """The same problem, with an operator D replaced by its matrix. Raises InputError if the matrix is too large."""
    return problem.replace(D=_terms.Dictionary(problem.D, problem._precision)) if problem._is_operator else problem


def weights_by_entry(problem: Problem) -> np.ndarray:
    """W as a read-only matrix, rows × signals."""
    n = len(problem.X)
    return np.broadcast_to(problem.fit_weights.reshape(n, -1), (n, len(problem.groups)))


def take(problem: Problem, **indices: np.ndarray) -> Problem:
    """The sub-problem with the given `rows`, `atoms` and `signals`, in the given order. Every field is indexed alike.

    With `atoms`, `blocks` may list the old block numbers in their new order. By default the blocks keep their order.
    """
    arguments = problem._arguments()
    if "atoms" in indices:
        old_labels = indices.setdefault("blocks", np.unique(problem.blocks[indices["atoms"]]))
        new_labels = np.zeros(len(problem.weights), dtype=int)
        new_labels[old_labels] = np.arange(len(old_labels))
        arguments["blocks"] = new_labels[problem.blocks]
    changes = {}
    for field in _fields.FIELDS:
        value = arguments[field.name]
        if field.name in problem._shorthand and field.kind != "labels":  # a default, or one number for all
            continue
        for dimension, axis in enumerate(field.axes[: np.ndim(value)]):  # One signal may have no axis of its own.
            if axis in indices:
                value = value[(slice(None),) * dimension + (indices[axis],)]
                changes[field.name] = value
    return problem.replace(**changes)


def _shorthand(arguments: dict[str, Any]) -> dict[str, Any]:
    """The array arguments that were given as a size, a word or a default, such as blocks=4 or weights=None."""
    return {name: arguments[name] for name in _fields.array_names() if isinstance(arguments.get(name, ()), SCALARS)}


def _groups(groups: Any, n_signals: int) -> Partition:
    if groups is None and n_signals > 1:
        raise InputError(
            f"groups is required, as X has {n_signals} signals: use groups=1 to code each alone, "
            "groups='all' to make them share their blocks, or give one label per signal."
        )
    together = groups is None or (isinstance(groups, str) and groups == "all")
    return labelled_partition("groups", n_signals if together else groups, n_signals, "signal")


def _form(lam: Any, max_residual: Any) -> tuple[float | None, float | None]:
    if lam is not None and max_residual is not None:
        raise InputError(
            "Give lam, for the penalised form, or max_residual, for the bounded form, but not both. "
            "To change the form with replace, set the other to None."
        )
    if lam is not None:
        lam = _inputs.number("lam", lam)
        if not 0 < lam < np.inf:
            raise InputError(f"lam must be positive and finite, not {lam:g}. Leave it out for the exact form.")
    if max_residual is not None:
        max_residual = _inputs.amount("max_residual", max_residual, zero=True)
    return lam, max_residual
