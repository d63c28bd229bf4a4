"""The fast solver, for p = 1 and 2. It does not use CVXPY, and it stops only when the duality gap is small.

Use `solve` for one problem, `path` for a list of λ, and `lam_max` for the λ at which a path starts.
"""

from bgsc.fast._solve import lam_max, path, solve
from bgsc.fast._updates import atom_update, bgsc_update, rbgsc_update

__all__ = ["atom_update", "bgsc_update", "lam_max", "path", "rbgsc_update", "solve"]
