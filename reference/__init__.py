"""The reference solver: the ground truth, written in CVXPY.

Use `solve` for a solution, and `formulate` for the CVXPY expressions of a problem. To compare the code with the paper,
read `_program.py`, `_penalty.py` and `_lift.py`.
"""

from bgsc.reference._atoms import atom_update
from bgsc.reference._lift import Lift, lift
from bgsc.reference._program import Formulation, formulate
from bgsc.reference._solve import solve
from bgsc.reference._sparsest import Sparsest, sparsest

__all__ = ["Formulation", "Lift", "Sparsest", "atom_update", "formulate", "lift", "solve", "sparsest"]
