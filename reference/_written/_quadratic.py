"""`quad_form`, made safe for CVXPY's rewriting.

CVXPY tests a matrix's definiteness to an absolute tolerance, believes `psd_wrap`, and drops the pivots below 2e-10 of
the largest. So the matrix is first given a diagonal near 1, by powers of two, which rounds nothing.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import psd_wrap
from cvxpy.atoms.quad_form import QuadForm
from scipy import sparse
from scipy.sparse.linalg import splu

from bgsc._arguments._precision import DOUBLE

ROUNDING = 16 * DOUBLE  # times the order and the largest row sum: what forming and factoring a matrix can lose


class Balanced(NamedTuple):
    """An equal expression. `is_clear` says whether it is convex or concave by more than rounding could change."""

    expression: cp.Expression
    is_clear: bool


def balanced_quad_form(x: cp.Expression, matrix: Any) -> Balanced | None:
    """None if the matrix is indefinite."""
    P = sparse.csc_array(matrix)
    x = cp.vec(x, order="F")
    if x.is_complex():
        x, P = cp.hstack([cp.real(x), cp.imag(x)]), sparse.block_array([[P.real, -P.imag], [P.imag, P.real]])
    P = sparse.csc_array((P + P.T).real / 2, dtype=float)
    (used,) = abs(P).sum(axis=0).nonzero()
    if not used.size:
        return Balanced(cp.Constant(0.0), is_clear=True)
    P = P[used][:, used]
    sign = np.sign(P.diagonal()[0])
    if not (sign * P.diagonal() > 0).all():
        return None

    sizes = 2.0 ** np.round(np.log2(sign * P.diagonal()) / 2)
    unit = sparse.csc_array(sign * P / sizes / sizes[:, None])
    row_sums = abs(unit).sum(axis=0)
    shift = ROUNDING * np.sqrt(len(used)) * row_sums.max() * sparse.eye_array(len(used))
    is_clear = bool((2 * unit.diagonal() >= row_sums).all()) or _is_definite(unit - shift)
    if not (is_clear or _is_definite(unit + shift)):
        return None
    convex = QuadForm(cp.multiply(sizes, x[used]), psd_wrap(unit if sparse.issparse(matrix) else unit.toarray()))
    return Balanced(convex if sign > 0 else -convex, is_clear)


def _is_definite(P: sparse.csc_array) -> bool:
    """Whether elimination along the diagonal, as in Cholesky's method, meets only positive pivots."""
    try:
        factors = splu(sparse.csc_array(P), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # It is exactly singular.
        return False
    return bool((factors.perm_r == factors.perm_c).all() and (factors.U.diagonal() > 0).all())
