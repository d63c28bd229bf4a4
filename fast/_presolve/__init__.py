"""Presolve: the transforms from a model to the standard form in orthogonal rows. `_rotation.py` applies them."""
