"""The steps that `_solve.py` takes, and the conic solvers behind them."""
