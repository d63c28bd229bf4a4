"""The fast solver. It never uses CVXPY, and it stops only on the duality gap."""

from bgsc.fast._atoms import atom_update
from bgsc.fast._lam_max import lam_max
from bgsc.fast._solve import path, solve
from bgsc.fast._updates import bgsc_update, rbgsc_update

__all__ = ["atom_update", "bgsc_update", "lam_max", "path", "rbgsc_update", "solve"]
