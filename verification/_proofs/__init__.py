"""Verdicts in exact rational arithmetic, about the numbers exactly as given."""
