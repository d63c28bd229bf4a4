"""A variant as a cone program: compiled by CVXPY, brought to unit size, and solved by Clarabel."""
