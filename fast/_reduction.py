"""The change of variables from a user's dictionary to the standard form, and back."""

from typing import NamedTuple

import numpy as np

from bgsc._problem import Problem
from bgsc.fast import _rank
from bgsc.fast._factor import block_rotations, reciprocal, right_svd, run, slabs
from bgsc.fast._objective import residual
from bgsc.fast._rows import MAX_PLAIN_CONDITION, Rows, leading_range, plain_rows, twofold_rows, whole_range
from bgsc.fast._standard import Spectrum, Standard, blockwise
from bgsc.fast._twofold import Twofold, rounded, stacked, twofold
from bgsc.fast._unpenalised import Unpenalised


class Slab(NamedTuple):
    """Blocks of one size, each with C_b = T_b Y_b and D_b C_b = A_b Y_b for the standard coefficients Y_b."""

    atoms: np.ndarray
    T: np.ndarray
    A: np.ndarray
    norms: np.ndarray  # the spectral norm of each A_b
    exact_T: np.ndarray | Twofold  # gives the same fit as T, with no rounding between it and A
    unclear: bool = False  # whether the rank of some block is

    def stack(self, D: np.ndarray) -> np.ndarray:
        return D[:, self.atoms].swapaxes(0, 1)


class Reduction:
    """Applies the rank rule, absorbs the weights, and projects out the unpenalised blocks.

    Attributes:
        standard: The standard form in the user's rows, or None if no penalised block is of any use.
        scale: What the standard dictionary was divided by, to be of unit size.
        free: The unpenalised atoms, if there are any.
        unclear: Whether any rank was a close call.
        cancels: Whether the coefficients can be far larger than their penalty, so that rounding them matters.
    """

    def __init__(self, problem: Problem, wanted: np.ndarray | None = None) -> None:
        weights, (n, self.n_atoms) = problem.weights, problem.D.shape
        self.problem, self.D = problem, problem.D
        self.lam, self.max_residual = problem.lam or 0.0, problem.max_residual or 0.0
        wanted = np.isfinite(weights) if wanted is None else wanted
        parts = _slabs(problem, wanted & (weights > 0))
        L = None
        if problem.p == 1 and problem.reconstructed and parts:
            parts = [_padded(part, max(part.A.shape[2] for part in parts)) for part in parts]
            L = np.concatenate([part.A * reciprocal(part.norms)[:, None, None] for part in parts])

        free_atoms = np.flatnonzero((wanted & (weights == 0))[problem.blocks])
        self.free = Unpenalised(problem.D, free_atoms, problem._precision) if free_atoms.size else None
        self.unclear = any(part.unclear for part in parts) or bool(self.free and self.free.unclear)
        self.cancels = bool(self.free) or any(isinstance(part.exact_T, Twofold) for part in parts)
        self.scale = max((part.norms.max() for part in parts), default=0.0) or 1.0
        self.parts = [_projected(part, self.free, problem.p) for part in parts] if self.free else parts
        self.maps = [(run(part.atoms.ravel()), part.T.mT / self.scale) for part in self.parts]

        A = _joined([part.A for part in self.parts], n)
        A /= self.scale
        self.width, self.standard = A.shape[1], None
        if A.any():
            sizes = np.concatenate([np.full(len(part.A), part.A.shape[2]) for part in parts])
            self.standard = Standard(A, np.append(0, np.cumsum(sizes)), problem.p == 1, L)
        self._rotated: tuple[Rows, Standard] | None = None
        if problem.form != "penalised" and self.standard is not None:
            self._rotate(self._cut_range(problem, parts, A), self.standard)
        self.parts = [part._replace(A=np.empty(0)) for part in self.parts]  # The standard form has a copy.

    def rotated(self) -> tuple[Rows, Standard]:
        """The standard form with orthogonal rows. The penalised form needs it only at a small λ, and cuts nothing."""
        assert self.standard is not None
        if self._rotated is not None:
            return self._rotated
        atoms = self._twofold_atoms()
        norms = np.linalg.norm(atoms.high, axis=1, keepdims=True)
        atoms = self._outside_free(atoms)
        return self._rotate(twofold_rows(atoms.mT, whole_range((atoms * reciprocal(norms)).mT)), self.standard)

    def accurate_dictionary(self) -> Twofold:
        """The standard dictionary in the user's rows, in twofold precision."""
        return self._outside_free(self._twofold_atoms()).mT

    def remainder(self, X: np.ndarray) -> np.ndarray | Twofold:
        """What the unpenalised atoms leave of X, which is groups × signals × rows."""
        return self.free.remainder(X) if self.free else X

    def to_user(self, Y: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The user's coefficients for standard ones. Both are groups × signals × columns."""
        C, at = np.zeros((*Y.shape[:2], self.n_atoms)), 0
        for atoms, T in self.maps:
            width = T.shape[0] * T.shape[1]
            C[..., atoms] = blockwise(Y[..., at : at + width], T)
            at += width
        if self.free:
            left = residual(self.D, C, X).reshape(-1, len(self.D))
            alone = np.repeat(~C.any(axis=(1, 2)), C.shape[1])
            free = np.empty((len(alone), len(self.free.atoms)))
            free[alone] = self.free.fit_entrywise(left[alone])[0]
            free[~alone] = self.free.fit(left[~alone])[0]
            C[..., self.free.atoms] = free.reshape(*Y.shape[:2], -1)
        return C

    def from_user(self, C: np.ndarray) -> np.ndarray:
        """Standard coefficients for the user's."""
        pieces = [blockwise(C[..., atoms], np.linalg.pinv(T)) for atoms, T in self.maps]
        return np.concatenate([C[..., :0], *pieces], axis=-1)

    def _rotate(self, rows: Rows, like: Standard) -> tuple[Rows, Standard]:
        standard = Standard(rows.A, like.starts, like.entrywise, like.L)
        standard.made["spectrum"] = Spectrum(np.eye(len(rows.A)), rows.A, np.einsum("nm,nm->n", rows.A, rows.A))
        self._rotated = rows, standard
        return self._rotated

    def _cut_range(self, problem: Problem, parts: list[Slab], A: np.ndarray) -> Rows:
        """The rows that the penalised blocks add to the unpenalised span, at the numerical rank of all the atoms."""
        n, atoms = len(self.D), [_cut_atoms(part, problem) for part in parts]
        if self.free:
            atoms.append((self.free.basis.high @ (self.free.basis.high.T @ self.free.D))[None])
        everything = _joined(atoms, n)
        norms = _rank.atom_norms(everything)
        (S,), (U,) = right_svd((everything * reciprocal(norms)).T[None])
        kept, unclear = _rank.significant(S, n, norms, problem._precision)
        self.unclear |= unclear
        if not self.free and S.max() < MAX_PLAIN_CONDITION * S[kept].min() and (rows := plain_rows(A, U[:, kept])):
            return rows
        rank = max(int(kept.sum()) - (self.free.rank if self.free else 0), 0)
        penalised = stacked([_twofold_cut_atoms(part, problem).mT.reshape(-1, n) for part in parts])
        unit_atoms = self._outside_free(penalised * reciprocal(norms[: len(penalised.high), None]))
        return twofold_rows(self.accurate_dictionary(), leading_range(unit_atoms.mT, rank))

    def _twofold_atoms(self) -> Twofold:
        """The standard atoms, as rows, before the unpenalised span is projected out."""
        blocks = (twofold(part.stack(self.D)) @ part.exact_T for part in self.parts)
        return stacked([block.mT.reshape(-1, len(self.D)) for block in blocks]) * (1 / self.scale)

    def _outside_free(self, atoms: Twofold) -> Twofold:
        return self.free.project_off(atoms) if self.free else atoms


def _slabs(problem: Problem, wanted: np.ndarray) -> list[Slab]:
    parts = []
    for labels, atoms, stack in slabs(problem.D, problem.blocks, wanted):
        discount = 1 / problem.weights[labels, None, None]
        if problem.reconstructed:
            cut = _rank.cut_blocks(stack, problem._precision)
            A = rounded(cut.basis) * discount
            norms = discount.ravel() * A.any(axis=(1, 2))
            parts.append(Slab(atoms, cut.least_norm * discount, A, norms, cut.T * discount, cut.unclear))
            continue
        if problem.p == 2:
            S, V = block_rotations(stack)
        else:  # The ℓ1 norm does not survive a rotation.
            S, V = right_svd(stack)[0], np.eye(stack.shape[2])
        T = V * discount
        parts.append(Slab(atoms, T, (T.mT @ stack.mT).mT, S.max(axis=1) * discount.ravel(), T))
    return parts


def _projected(part: Slab, free: Unpenalised, p: float) -> Slab:
    """The slab outside the unpenalised span, with orthogonal atoms again at p = 2."""
    A, basis = part.A * (free.rank < len(free.D)), free.basis.high
    for _ in range(2):  # The second pass removes what rounding left of the span.
        A = A - basis @ (basis.T @ A)
    if p == 1:
        return part._replace(A=A)
    V = right_svd(A)[1]
    return part._replace(T=part.T @ V, A=A @ V, exact_T=twofold(part.exact_T) @ V)


def _cut_atoms(part: Slab, problem: Problem) -> np.ndarray:
    """The slab's own atoms, after the rank rule."""
    if not problem.reconstructed:
        return part.stack(problem.D)
    basis = part.A * reciprocal(part.norms)[:, None, None]
    return basis @ (basis.mT @ part.stack(problem.D))


def _twofold_cut_atoms(part: Slab, problem: Problem) -> Twofold:
    """As `_cut_atoms`, and inside the span of each block to twofold precision."""
    stack = twofold(part.stack(problem.D))
    if not problem.reconstructed:
        return stack
    A = stack @ part.exact_T
    return A @ (A.high.mT @ stack.high * reciprocal(part.norms)[:, None, None] ** 2)


def _padded(part: Slab, width: int) -> Slab:
    padding, exact_T = ((0, 0), (0, 0), (0, width - part.A.shape[2])), twofold(part.exact_T)
    exact_T = Twofold(np.pad(exact_T.high, padding), np.pad(exact_T.low, padding))
    return part._replace(T=np.pad(part.T, padding), A=np.pad(part.A, padding), exact_T=exact_T)


def _joined(stacks: list[np.ndarray], n: int) -> np.ndarray:
    """Side by side, with each atom contiguous in memory."""
    return np.concatenate([np.zeros((0, n)), *(stack.mT.reshape(-1, n) for stack in stacks)]).T
