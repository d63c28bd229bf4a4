"""What it takes to solve a program in floating point: scaling, back ends, the dual, and bounds on the optimum."""
