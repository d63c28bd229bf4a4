"""Rank truncation: drop the directions of some atoms that are only rounding error. `formulate` and `solve` use it."""
