"""Verdicts on a variant: proved bounds on cone programs, which trust only CVXPY's rewriting."""
