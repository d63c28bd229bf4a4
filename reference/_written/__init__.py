"""A CVXPY program as the user wrote it: a private copy, its convexity, and its values at a point."""
