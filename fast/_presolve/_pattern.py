"""The model's columns for one pattern of weights, in orthogonal rows: weights → unpenalised span → range → rows.

In the exact and bounded forms the range is truncated to the numerical rank of all the atoms together. In the penalised
form it is not truncated. Each step is in double-double wherever double precision would lose digits that matter.
"""

import numpy as np

from bgsc._system._memory import require_memory
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, rounded, stacked
from bgsc.fast._linalg._svd import diagonalise, orthonormaliser, right_svd
from bgsc.fast._model import _rank
from bgsc.fast._model._dictionary import OrthogonalRows
from bgsc.fast._model._exact_span import ExactSpan
from bgsc.fast._model._model import Model
from bgsc.fast._presolve._rows import (
    MAX_PLAIN_CONDITION,
    Rows,
    double_double_rows,
    leading_range,
    plain_rows,
    whole_range,
)

COPIES = 5  # of the atoms, that are held at once at the least


class Pattern:
    """Signals are rows. They come and go with all their entries, and only the observed ones are used in between.

    Attributes:
        dictionary: The columns in the new rows, divided by `scale`.
        unclear: Whether a rank was a close call.
    """

    def __init__(self, model: Model, columns: np.ndarray, roots: np.ndarray, is_accurate: bool) -> None:
        """Unless it `is_accurate`, the penalised form is left in double precision."""
        require_memory(8 * COPIES * len(roots) * len(columns), "Factoring D for the fast solver")
        self.model = model
        self.columns = columns
        self.observed = slice(None) if roots.all() else roots.nonzero()[0]
        self.roots = roots[self.observed]
        self.span_atoms = model.span.atoms[self.observed]
        self.span = ExactSpan(self.span_atoms, self.roots, model.problem._precision) if self.span_atoms.size else None
        self.unclear = bool(self.span and self.span.unclear)

        weighted = model.dense_columns(columns)[:, self.observed] * self.roots
        self._lengths = np.linalg.norm(weighted, axis=1)
        norms = self._lengths * model.scales[columns]
        self.scale = norms.max(initial=0) or 1.0
        self._factors = model.scales[columns, None] / self.scale
        if not norms.any():
            self.rows = Rows(np.zeros((0, len(columns))), np.zeros((len(self.roots), 0)), [])
        elif model.problem.form != "penalised":
            self.rows = self._rows_within_range(weighted)
        else:
            self.rows = self._accurate_rows(weighted) if is_accurate else self._plain_rows()
        self.dictionary = OrthogonalRows(self.rows.A, norms=norms / self.scale)

    def remainder(self, X: np.ndarray) -> DoubleDouble:
        """What the unpenalised atoms leave of √W∘X."""
        X = X[:, self.observed]
        return self.span.project_off(X) if self.span else double_double(X) * self.roots

    def in_range(self, R: np.ndarray) -> np.ndarray:
        """The coordinates of a weighted residual in the unpenalised span and in the new rows."""
        bases = [rounded(part.basis) for part in (self.rows, self.span) if part]
        return R[:, self.observed] @ np.hstack(bases)

    def _plain_rows(self) -> Rows:
        """Those of the SVD. Some may be zero, which a λ that is not small allows."""
        P, A, _ = diagonalise((self._projected(is_exact=False).high * self._factors).T)
        return Rows(A, P, [])

    def _accurate_rows(self, weighted: np.ndarray) -> Rows:
        spans_all = not self.span and len(weighted) >= len(self.roots)  # What is outside would need more digits.
        if spans_all and (rows := plain_rows((weighted * self._factors).T)):
            return rows
        atoms = self._projected()
        return double_double_rows((atoms * self._factors).mT, whole_range((atoms * self._unit_factors()).mT))

    def _rows_within_range(self, weighted: np.ndarray) -> Rows:
        truncated = stacked(list(self.model.bases.truncated_atoms()))[:, self.observed] if self.model.bases else None
        atoms = self.model.dense_columns(self.columns)[:, self.observed] if truncated is None else truncated.high
        rank, basis = self._numerical_range(np.vstack([atoms, self._truncated_span_atoms()]).T)
        rank -= self.span.rank if self.span else 0
        is_plain = basis is not None and not self.span and (self.roots == self.roots[0]).all()
        if is_plain and (rows := plain_rows((weighted * self._factors).T, basis)):
            return rows
        projected = self._projected()
        unit_atoms = projected * self._unit_factors()
        if truncated is not None:
            unit_atoms = self._off_span(truncated) * reciprocal(
                np.linalg.norm(truncated.high * self.roots, axis=1, keepdims=True)
            )
        return double_double_rows((projected * self._factors).mT, leading_range(unit_atoms.mT, max(rank, 0)))

    def _numerical_range(self, atoms: np.ndarray) -> tuple[int, np.ndarray | None]:
        """The rank of these columns, and an orthonormal basis of their range if double precision gives a good one."""
        norms = _rank.atom_norms(atoms)
        unit_atoms = atoms * reciprocal(norms)
        is_tall = len(atoms) > atoms.shape[1]  # The right singular vectors then cost far less than the left ones.
        (S,), (V,) = right_svd((unit_atoms if is_tall else unit_atoms.T)[None])
        kept, unclear = _rank.significant(S, len(atoms), norms, self.model.problem._precision)
        self.unclear |= unclear
        if S.max() >= MAX_PLAIN_CONDITION * S[kept].min():
            return int(kept.sum()), None
        basis = unit_atoms @ (V[:, kept] / S[kept]) if is_tall else V[:, kept]
        return int(kept.sum()), basis @ orthonormaliser(basis) if is_tall else basis

    def _truncated_span_atoms(self) -> np.ndarray:
        """As rows, without their weights."""
        if not self.span or self.span.rank == self.span_atoms.shape[1]:
            return self.span_atoms.T
        basis = rounded(_rank.truncate_blocks(self.span_atoms[None], self.model.problem._precision).basis)[0]
        return self.span_atoms.T @ basis @ basis.T

    def _projected(self, is_exact: bool = True) -> DoubleDouble:
        """The columns as rows, with their weights and off the span, but without their scales."""
        model = self.model
        atoms = model.exact_columns(self.columns) if is_exact else double_double(model.dense_columns(self.columns))
        projected = self._off_span(atoms[:, self.observed])
        if self.span and model.penalty.unpenalised.size:
            return projected * (1.0 * ~model.is_rounding(self.columns, projected.high, self._lengths)[:, None])
        return projected

    def _off_span(self, atoms: DoubleDouble) -> DoubleDouble:
        if self.span:
            return self.span.project_off(atoms)
        return atoms if (self.roots == 1).all() else atoms * self.roots

    def _unit_factors(self) -> np.ndarray:
        return reciprocal(self._lengths)[:, None]
