"""The blocks of a working set as descent needs them. There is a kind for each kind of dictionary."""

import math
from copy import copy
from functools import partial

import numpy as np

from bgsc._system._memory import require_memory
from bgsc.fast import _plan
from bgsc.fast._linalg._arrays import as_slice, blockwise, reciprocal
from bgsc.fast._linalg._svd import block_rotations, right_svd
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._implicit import OperatorDictionary, SparseDictionary, typical_norm
from bgsc.fast._model._model import Model
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._span import Span
from bgsc.fast._routes._run import Methods

STACK_ENTRIES = 2**16  # blocks are copied and rotated a stack at a time, which stays in cache
SPARE_ROWS = 4  # times as many as are needed are reserved, which costs nothing until they are written


class DenseBlocks:
    """Each block is weighted, projected and rotated once, when it joins, and none ever leaves.

    A block's coefficients are C_b = V_bY_b, where V_b makes its atoms orthogonal. If the penalty is entrywise, V_b is
    the identity, and `e` only bounds the block's Gram matrix. Weights by entry stay outside, in each batch's `Span`.

    Attributes:
        atoms: As rows, divided by `scale`, which is the largest norm among the first to join.
        largest: The largest norm of all so far, after that division.
    """

    keeps_members = True

    def __init__(self, model: Model) -> None:
        self.model = model
        self.scale = self.largest = 0.0
        self.atoms = self._reserved = np.empty((0, len(model.data.X)))
        self.e = np.empty(0)
        self.labels = self.columns = np.empty(0, np.intp)
        self.single = self._reserved_single = np.empty(self.atoms.shape, np.float32)
        self.gram = np.empty((0, 0), np.float32)
        self._rotations: list[np.ndarray] = []

    def select(self, joining: np.ndarray) -> None:
        """Append these blocks."""
        penalty, n = self.model.penalty, self.atoms.shape[1]
        sizes = penalty.sizes[joining]
        self._reserve(len(self.atoms) + sizes.sum())
        labels, columns, e = [self.labels], [self.columns], [self.e]
        for k in np.unique(sizes).tolist() if sizes.min() < sizes.max() else [int(sizes[0])]:
            alike = joining[sizes == k]
            labels.append(alike)
            columns.append((penalty.starts[alike, None] + np.arange(k)).ravel())
            count = k * max(1, STACK_ENTRIES // (n * k))
            stacks = [self._add_stack(columns[-1][i : i + count], k) for i in range(0, len(columns[-1]), count)]
            e += [squares for squares, _ in stacks]
            self._add_rotations(np.concatenate([V for _, V in stacks]))
        self.labels, self.columns, self.e = np.concatenate(labels), np.concatenate(columns), np.concatenate(e)
        self.largest = math.sqrt(self.e.max())
        self.penalty = self._penalty()
        self._dictionary = Dictionary(self.atoms.T)

    def dictionary(self, span: Span) -> tuple[Dictionary, float]:
        """Also returns what it was divided by."""
        if span.is_shared:
            return self._dictionary, self.scale
        relative, largest = copy(span), span.roots.max()  # Descent needs weights of at most 1.
        relative.roots = span.roots / largest
        return Dictionary(self.atoms.T, relative, self._dictionary.norms()), self.scale * largest

    def to_model(self, Y: np.ndarray) -> np.ndarray:
        C = np.zeros((*Y.shape[:2], len(self.model.atoms)))
        C[..., as_slice(self.columns)] = self._rotated(Y, [V.mT for V in self._rotations])
        return C

    def from_model(self, C: np.ndarray) -> np.ndarray:
        return self._rotated(C[..., as_slice(self.columns)], self._rotations)

    def extend_gram(self) -> None:
        known, width = len(self.gram), len(self.atoms)
        if not known:
            self.gram = self.single @ self.single.T
        elif known < width:
            old, new = self.single[:known], self.single[known:]
            gram = np.empty((width, width), np.float32)
            gram[:known, :known] = self.gram
            gram[known:, known:] = new @ new.T
            gram[known:, :known] = new @ old.T
            gram[:known, known:] = gram[known:, :known].T
            self.gram = gram

    def _rotated(self, C: np.ndarray, rotations: list[np.ndarray]) -> np.ndarray:
        parts, first = [], 0
        for V in rotations:
            own = C[..., first : first + len(V) * V.shape[1]]
            parts.append(own if V.shape[1:] == (1, 1) else blockwise(own, V))
            first += own.shape[-1]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def _add_stack(self, columns: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Blocks of k atoms. Returns their e and their V. An entry that is not rotated has a V of 1."""
        model, n = self.model, self.atoms.shape[1]
        stack = model.projected(columns).reshape(-1, k, n)
        scales = model.scales[columns[::k], None, None]
        is_rotated = k > 1 and not model.penalty.is_entrywise
        V = np.ones((len(columns), 1, 1))
        if is_rotated:
            # The Gram matrix hides weak directions, but so does single precision. V is orthogonal whatever it hides.
            # Without the copy NumPy calls BLAS's symmetric product, which is several times as slow on small blocks.
            V = np.linalg.eigh(stack @ stack.copy().mT)[1] if k <= n else block_rotations(stack.mT)[1]
        if not self.scale:
            self.scale = float((np.sqrt(np.vecdot(stack, stack)) * scales[..., 0]).max()) or 1.0

        first, last = len(self.atoms), len(self.atoms) + len(V) * V.shape[2]
        new = self._reserved[first:last].reshape(len(stack), -1, n)
        if is_rotated:
            np.matmul(V.mT * (scales / self.scale), stack, out=new)
        else:
            np.multiply(stack, scales / self.scale, out=new)
        self._reserved_single[first:last] = self._reserved[first:last]
        self.atoms, self.single = self._reserved[:last], self._reserved_single[:last]
        e = np.vecdot(new, new)
        return (e if is_rotated or k == 1 else _bound_on_gram(new, e, model.penalty.parts)).ravel(), V

    def _add_rotations(self, V: np.ndarray) -> None:
        if self._rotations and self._rotations[-1].shape[1:] == V.shape[1:]:
            V = np.concatenate([self._rotations.pop(), V])
        self._rotations.append(V)

    def _penalty(self) -> Penalty:
        """A rotated block has no more atoms than there are rows."""
        whole = self.model.penalty
        if len(self.atoms) == len(self.columns):
            is_whole = len(self.atoms) == len(whole.tau) and isinstance(as_slice(self.labels), slice)
            return whole if is_whole else whole.take(self.labels)[0]
        sizes = np.minimum(whole.sizes[self.labels], self.atoms.shape[1])
        rho = whole.rho[whole.starts[self.labels]].repeat(sizes)
        return Penalty(sizes, whole.w[self.labels], np.zeros(len(rho)), rho)

    def _reserve(self, rows: int) -> None:
        if rows > len(self._reserved):
            shape = min(SPARE_ROWS * rows, len(self.model.atoms)), self.atoms.shape[1]
            require_memory(12 * int(rows) * shape[1], "Copying the blocks for the fast solver")
            self._reserved, self._reserved_single = np.empty(shape), np.empty(shape, np.float32)
            self._reserved[: len(self.atoms)] = self.atoms
            self._reserved_single[: len(self.atoms)] = self.single


def _bound_on_gram(stack: np.ndarray, squared_norms: np.ndarray, parts: int) -> np.ndarray:
    """An e with diag(e) ⪰ each block's Gram matrix. The two columns of a complex entry get the same."""
    unit_atoms = stack * reciprocal(np.sqrt(squared_norms))[..., None]
    e = squared_norms * np.maximum(right_svd(unit_atoms.mT)[0].max(axis=1, keepdims=True), 1) ** 2
    e = np.where(e > 0, e, e.max(axis=1, keepdims=True))
    return e.reshape(-1, parts).max(axis=1).repeat(parts)


class SparseBlocks:
    """Their columns are cheap to copy, so the set is chosen afresh in each round."""

    keeps_members = False

    def __init__(self, model: Model) -> None:
        self.model = model
        self.methods: Methods = partial(_plan.methods_for_implicit, max_sweeps=_plan.max_sparse_sweeps(model))

    def select(self, blocks: np.ndarray) -> None:
        self.penalty, self.columns = self.model.penalty.take(blocks)
        self.A = self.model.implicit_columns[:, self.columns]
        self.scale = float(np.abs(self.A.data).max()) or 1.0
        self.A.data /= self.scale

    def dictionary(self, span: Span) -> tuple[Dictionary, float]:
        return SparseDictionary(self.A, span), self.scale

    def to_model(self, Y: np.ndarray) -> np.ndarray:
        C = np.zeros((*Y.shape[:2], len(self.model.atoms)))
        C[..., self.columns] = Y
        return C

    def from_model(self, C: np.ndarray) -> np.ndarray:
        return C[..., self.columns]


class OperatorBlocks:
    """A product costs as much on some blocks as on all, so all are members.

    A gradient step needs atoms of one length, so the model's scales are undone.
    """

    keeps_members = True

    def __init__(self, model: Model) -> None:
        self.methods: Methods = partial(_plan.methods_for_implicit, max_sweeps=_plan.max_sparse_sweeps(model))
        whole, self.scales = model.penalty, model.scales
        units = 1 / self.scales
        terms = whole.w * units[whole.starts[:-1]], whole.tau * units, whole.rho * units**2
        self.penalty = Penalty(whole.sizes, *terms, whole.nonnegative, whole.parts)
        A = model.implicit_columns if (units == 1).all() else model.implicit_columns * units
        self.scale = typical_norm(A) if A.size else 1.0
        self.A = A * np.full(1, 1 / self.scale)
        self._dictionary: OperatorDictionary | None = None

    def dictionary(self, span: Span) -> tuple[Dictionary, float]:
        if self._dictionary is None or self._dictionary.span is not span:
            self._dictionary = OperatorDictionary(self.A, span)
        return self._dictionary, self.scale

    def to_model(self, Y: np.ndarray) -> np.ndarray:
        return Y / self.scales

    def from_model(self, C: np.ndarray) -> np.ndarray:
        return C * self.scales
