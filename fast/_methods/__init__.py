"""The iterative methods for the standard form. `_plan.py` chooses among them."""
