"""The fast solver. It never uses CVXPY, and it stops only on the duality gap."""

from bgsc.fast._solve import solve
from bgsc.fast._updates import bgsc_update, rbgsc_update

__all__ = ["bgsc_update", "rbgsc_update", "solve"]
