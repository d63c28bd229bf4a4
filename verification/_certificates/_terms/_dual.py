"""The lower bound on each group's optimum that any Θ gives, for the coefficient penalty. By weak duality it is

    ⟨X, Θ⟩ − ½‖Θ/√W‖² − (λΩ)*(AᵀΘ)    in the penalised form
    ⟨X, Θ⟩ − ε‖Θ/√W‖ − Ω*(AᵀΘ)        in the others

Θ has to be 0 wherever W is, and orthogonal to the free atoms, so it is first projected. Then it is shortened a little.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, up
from bgsc.verification._certificates._arithmetic._spans import CutBlock
from bgsc.verification._certificates._terms._fit import Fit
from bgsc.verification._certificates._terms._penalty import Penalty

# Under C ≥ 0 a free atom only needs a correlation that is not positive. It is made 0 if its cosine is above this.
NEARLY_ACTIVE = -1e-7
HALVINGS = 6  # in the search among the 2⁶ multiples 1 − 2⁻ᵏ of Θ


class LowerBound(NamedTuple):
    Theta: np.ndarray
    value: np.ndarray
    is_cut: bool  # whether free atoms were cut to their numerical rank


class Dual:
    def __init__(self, fit: Fit, penalty: Penalty) -> None:
        self.fit = fit
        self.penalty = penalty
        self._free = np.flatnonzero(fit.is_free)
        self._spans: dict[bytes, CutBlock] = {}

    def lower_bound(self, proposal: np.ndarray, C: np.ndarray) -> LowerBound:
        """C is a nearly optimal point, if there is one yet. It cannot make the bound wrong."""
        fit, groups, problem = self.fit, self.fit.groups, self.fit.problem
        proposal = np.where(fit.W > 0, proposal, 0)
        is_orthogonal = self._to_project(proposal)
        Theta, remainder, is_cut = self._projected(proposal, is_orthogonal)

        Z = fit.correlations(Theta)
        for part in (Z.centre, Z.radius):
            part[self._free] *= ~is_orthogonal
        sizes = self.penalty.sizes(Z)
        inner = groups.inner_below(remainder, Theta)
        norm = groups.norms(Theta * (fit.root_W + (fit.W == 0)).reciprocal())

        def value(t: np.ndarray) -> np.ndarray:
            fit_term = norm * t * norm * t * 0.5 if problem.lam else norm * t * (problem.max_residual or 0)
            conjugate = self.penalty.conjugate_above(up(sizes * t[groups.labels]), problem.lam or 1, C)
            return down(t * inner) - (fit_term + Bounds(conjugate, conjugate)).upper

        t = _best_multiple(value, groups.count)
        return LowerBound(Theta.centre * t[groups.labels], down(np.fmax(value(t), 0)), is_cut)

    def _to_project(self, Theta: np.ndarray) -> np.ndarray:
        """Free atoms × signals: those to which Θ is made orthogonal."""
        fit = self.fit
        lengths = np.outer(fit.column_norms[self._free], np.linalg.norm(Theta, axis=0))
        is_nearly_active = fit.A[:, self._free].T @ Theta >= NEARLY_ACTIVE * lengths
        return is_nearly_active | ~fit.is_nonnegative[self._free, None]

    def _projected(self, proposal: np.ndarray, is_orthogonal: np.ndarray) -> tuple[Ball, Ball, bool]:
        """Θ, and X less a fit by the same atoms: that leaves ⟨X, Θ⟩ as it is, and keeps an offset from cancelling."""
        Theta, remainder = Ball.exact(proposal.copy()), Ball.exact(self.fit.X.copy())
        is_cut = False
        for block, place in self.spans(is_orthogonal):
            rough = proposal[place] - block.span.project_roughly(proposal[place])
            Theta[place] = rough - block.span.project(rough)
            remainder[place] = block.remainder(self.fit.X[place])
            is_cut |= block.is_changed
        return Theta, remainder, is_cut

    def spans(self, is_used: np.ndarray) -> Iterator[tuple[CutBlock, tuple[np.ndarray, ...]]]:
        """The span of the used free atoms on the observed rows, and the part of X that it is for."""
        fit = self.fit
        is_observed = fit.W > 0
        alike = defaultdict(list)
        for signal in np.flatnonzero(is_used.any(axis=0)):
            alike[is_used[:, signal].tobytes() + is_observed[:, signal].tobytes()].append(signal)
        for key, signals in alike.items():
            rows = np.flatnonzero(is_observed[:, signals[0]])
            atoms = fit.columns(self._free[is_used[:, signals[0]]])[rows]
            if atoms.any():
                if key not in self._spans:
                    self._spans[key] = CutBlock(atoms, np.arange(atoms.shape[1]), fit.problem._precision)
                yield self._spans[key], np.ix_(rows, signals)


def _best_multiple(value: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """For each group, the t = 1 − 2⁻ᵏ at which a concave function is about greatest, by bisection on k."""
    k = np.ones(count)
    for step in 2.0 ** np.arange(HALVINGS)[::-1]:
        higher = value(1 - 2 ** -(k + step))
        is_rising = (higher > -np.inf) & (higher >= value(1 - 2 ** -(k + step - 1)))
        k += step * is_rising
    return 1 - 2**-k
