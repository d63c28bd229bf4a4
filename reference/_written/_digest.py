"""Tell whether two programs are the same, though their variables and constraints are different objects."""

import hashlib
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._written._program import Written
from bgsc.reference._written._unknown import value_of

PLAIN = (type(None), type(...), str, int, float, complex, slice, Fraction, np.generic)


def digest(written: Written) -> bytes | None:
    """It is None if an atom holds something whose content cannot be read."""
    reader = _Reader()
    try:
        reader.read([written.sign, written.variables, written.objective, written.constraints])
    except TypeError:
        return None
    return reader.hash.digest()


class _Reader:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.seen: dict[int, int] = {}

    def read(self, item: Any) -> None:
        self.hash.update(f"<{type(item).__qualname__}>".encode())
        if isinstance(item, PLAIN):
            self.hash.update(repr(item).encode())
        elif isinstance(item, list | tuple):
            for each in (len(item), *item):
                self.read(each)
        elif sparse.issparse(item):
            entries = item.tocoo()
            self.read([item.shape, entries.coords, entries.data])
        elif isinstance(item, np.ndarray) and item.dtype != object:
            self.read([item.shape, item.dtype.str, item.flags.f_contiguous])
            self.hash.update(item.ravel("F" if item.flags.f_contiguous else "C").data)
        elif isinstance(item, cp.Expression | cp.Constraint) and type(item).__module__.startswith("cvxpy."):
            self._read_node(item)
        else:
            raise TypeError(type(item))

    def _read_node(self, node: Any) -> None:
        """CVXPY rebuilds a node from its arguments and its data, so those are all of it."""
        is_new = id(node) not in self.seen
        self.read(self.seen.setdefault(id(node), len(self.seen)))
        if not is_new:
            return
        if isinstance(node, cp.Variable):
            self.read([node.shape, list(node.attributes.values())])
        elif isinstance(node, cp.Constant | cp.Parameter):
            self.read(node.value if isinstance(node, cp.Constant) else value_of(node))
        else:
            data = node.get_data() or []
            self.read([node.args, data[:-1] if isinstance(node, cp.Constraint) else data])  # A constraint's id is last.
