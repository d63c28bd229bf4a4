"""Judge answers and solvers: `certify`, `prove`, `check_solver`, measures of recovery, and `verify`."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, as CVXPY and Hypothesis are slow to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
