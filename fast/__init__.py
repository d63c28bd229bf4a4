"""The fast solver. It never uses CVXPY, and it stops only on the duality gap."""

from bgsc.fast._solve import lam_max, path, solve
from bgsc.fast._updates import atom_update, bgsc_update, rbgsc_update

__all__ = ["atom_update", "bgsc_update", "lam_max", "path", "rbgsc_update", "solve"]
