"""The errors and warnings that bgsc raises."""

from bgsc._solution import Solution


class InputError(ValueError):
    """An argument is invalid, or exceeds a documented limit. The message names the argument."""


class InfeasibleError(ValueError):
    """No coefficients meet the constraint of the exact or bounded form.

    Attributes:
        group: The number of the group of signals that cannot be fitted, counted from 0.
        least_residual: The smallest ‖X − DC‖ that any coefficients give for that group.
    """

    def __init__(self, group: int, least_residual: float, nonnegative: bool = False) -> None:
        super().__init__(group, least_residual, nonnegative)
        self._nonnegative = nonnegative
        self.group = group
        self.least_residual = least_residual

    def __str__(self) -> str:
        where = "outside the non-negative cone of the atoms" if self._nonnegative else "outside the range of D"
        return (
            f"Group {self.group} of X is {where}: the least possible residual is "
            f"{self.least_residual:.6g}. Give a max_residual above that, or use the penalised form with lam."
        )


class ConvergenceError(RuntimeError):
    """A solver stopped before its duality gap fell to `tol`.

    Attributes:
        solution: The best `Solution` that the solver found, with its true gap.
    """

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message, solution)
        self.solution = solution

    def __str__(self) -> str:
        return str(self.args[0])


class CostWarning(UserWarning):
    """A call may be slow, or may not fit in memory. The message says why, and the call continues."""


class IllPosedWarning(UserWarning):
    """Some atoms have no clear numerical rank, and the optimum depends on which singular values count as zero."""

    def __str__(self) -> str:
        return (
            "The problem is ill-posed: some atoms are linearly dependent almost to within their rounding errors, so "
            "the answer depends on where their rank is truncated. In place of the exact form, give lam, or a "
            "max_residual well above those errors. Give nearly dependent atoms a positive weight, with "
            "reconstructed=False."
        )
