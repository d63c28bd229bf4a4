"""Verdicts in floating point, with every rounding error bounded."""
