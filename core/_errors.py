"""The three ways to get no answer, and the warnings that an answer is arbitrary or will be costly."""

from bgsc._solution import Solution


class InputError(ValueError):
    """An argument is malformed or past a stated limit. The message names it."""


class InfeasibleError(ValueError):
    """No coefficients bring `group` within its bound: at best they leave `least_residual`."""

    def __init__(self, group: int, least_residual: float, nonnegative: bool = False) -> None:
        super().__init__(group, least_residual, nonnegative)
        self._nonnegative = nonnegative
        self.group = group
        self.least_residual = least_residual

    def __str__(self) -> str:
        where = "outside the non-negative cone of the atoms" if self._nonnegative else "out of the dictionary's reach"
        return (
            f"Group {self.group} of X is {where}: the least possible residual is "
            f"{self.least_residual:.6g}. Give a max_residual above that, or use the penalised form with lam."
        )


class ConvergenceError(RuntimeError):
    """A solver missed its tolerance. `solution` is the best that it found, with its true gap."""

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message, solution)
        self.solution = solution

    def __str__(self) -> str:
        return str(self.args[0])


class CostWarning(UserWarning):
    """A call will be slow, or may not fit in memory. The message has an estimate of both, and the call goes on."""


class IllPosedWarning(UserWarning):
    """Atoms have no clear numerical rank, and the optimum depends on where their singular values are cut."""

    def __str__(self) -> str:
        return (
            "The problem is ill-posed: some atoms are dependent almost to within their rounding errors, so the answer "
            "depends on where their rank is cut. Give a max_residual well above those errors or a lam in place of the "
            "exact form, and let nearly dependent atoms pay the coefficient penalty."
        )
