"""Floating point with proved error bounds: balls, norms, numerical rank and spans."""
