"""The duality gap of one group in the penalised form. In NumPy it would cost as much as a small problem's descent."""

import numpy as np

from bgsc.fast._kernels._compile import at, kernel


@kernel
def measure(X: np.ndarray, Y: np.ndarray, R: np.ndarray, Q: np.ndarray, starts: np.ndarray, mu: float) -> tuple:
    """For R = X − YA and Q = RAᵀ: the objective, the α ≤ 1 that makes αR dual feasible, and the dual's value there."""
    s, m = Y.shape
    penalty = 0.0
    largest_Q = mu
    for b in range(len(starts) - 1):
        squared_Y = squared_Q = 0.0
        for t in range(s):
            y, q = at(Y, t * m), at(Q, t * m)
            for i in range(starts[b], starts[b + 1]):
                squared_Y += y[i] * y[i]
                squared_Q += q[i] * q[i]
        penalty += np.sqrt(squared_Y)
        largest_Q = np.sqrt(squared_Q) if np.sqrt(squared_Q) > largest_Q else largest_Q
    alpha = mu / largest_Q

    x, r = at(X, 0), at(R, 0)
    squared_R = inner_XR = 0.0
    for i in range(R.size):
        squared_R += r[i] * r[i]
        inner_XR += x[i] * r[i]
    return squared_R / 2 + mu * penalty, alpha, alpha * (inner_XR - alpha * squared_R / 2)
