"""The search for witnesses. Nothing here is trusted: each point is made feasible and evaluated exactly."""
