"""Propose the Z that the dual of a reconstructed block needs, where it has no closed form.

For the term w‖LC‖_p + Σ_j τ_j‖c_j‖₁ + ½ρ‖C‖², the correlations G = DᴴΘ must split as G = LᴴZ + E + F. There ‖Z‖_q ≤ w
and |E| ≤ τ, or only E ≤ τ under C ≥ 0. The ridge takes F, and the dual loses ‖F‖²/2ρ. The callers check each Z.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._complex import constant, moduli, product, variable
from bgsc.reference._penalty import entrywise_norms, p_norm
from bgsc.reference._solver._backends import FALLBACKS, Backend, attempt
from bgsc.reference._truncation._span import least_squares

FAR_OUTSIDE = 1e3  # Correlations of more than this many times their limits are scaled down for the solver.
SMALL_LOSS = 1e-10  # No other back end is asked once every split loses less,
LARGE_LOSS = 1e-3  # nor if a Z is further over its limit, by as much as the solver says that it is
LEFT_TO_L1 = 1e-9  # So slight an excess costs less there than in Z, which nearly dependent atoms would magnify.
BACKENDS = [backend for backend in FALLBACKS if backend.solver == "CLARABEL"]
MAX_ROUNDS = 10  # of `pull_inside`, each of which holds more correlations at their limits


class Term(NamedTuple):
    """One block's L, G and w. `l1` is a column of τ, and `ridge` is the ‖F‖ at which ‖F‖²/2ρ equals the objective."""

    L: np.ndarray
    G: np.ndarray
    weight: float
    l1: np.ndarray
    ridge: float


def proposed_splits(terms: list[Term], q: float, nonnegative: bool) -> list[np.ndarray]:
    """For each term, the Z of a split that needs G to be scaled down least. There are none if every solver fails."""
    bases = [np.linalg.qr(term.L).Q if q == 2 else None for term in terms]  # At q = 2 the best Z is in the span of L.
    height = max(len(term.L) if Q is None else Q.shape[1] for term, Q in zip(terms, bases, strict=True))
    bases = [Q if Q is None else np.pad(Q, [(0, 0), (0, height - Q.shape[1])]) for Q in bases]
    short = [term if Q is None else term._replace(L=Q.conj().T @ term.L) for term, Q in zip(terms, bases, strict=True)]
    best: dict[int, tuple[float, np.ndarray]] = {}
    for backend in BACKENDS:
        found, is_final = _solved(short, q, nonnegative, backend)
        for b, Z in enumerate(found):
            loss = _loss(short[b], Z, q, nonnegative)
            if b not in best or loss < best[b][0]:
                best[b] = loss, Z
        if is_final or (best and max(loss for loss, _ in best.values()) <= SMALL_LOSS):
            break
    return [Z if Q is None else Q @ Z for (_, Z), Q in zip(best.values(), bases, strict=False)]


def _loss(term: Term, Z: np.ndarray, q: float, nonnegative: bool) -> float:
    """Roughly, the part of the objective that the split takes from the lower bound."""
    F = beyond(term.G - term.L.conj().T @ Z, term.l1, nonnegative)
    over_norm = max(p_norm(Z, q) / term.weight - 1, 0)
    if term.ridge:
        return over_norm + p_norm(F / term.ridge, 2) ** 2
    return max(over_norm, np.abs(F / np.where(term.l1 > 0, term.l1, np.inf)).max())


def _solved(terms: list[Term], q: float, nonnegative: bool, backend: Backend) -> tuple[list[np.ndarray], bool]:
    """One back end's proposals, and whether no other need be asked. Each block's limits are times its gauge."""
    units = [term.weight * p_norm(term.L, 2, axis=0)[:, None] + term.l1 + term.ridge for term in terms]
    units = [np.where(unit > 0, unit, 1) for unit in units]
    excesses = [np.abs(beyond(term.G / unit, 0, nonnegative)).max() for term, unit in zip(terms, units, strict=True)]
    scales = np.maximum(np.array(excesses) / FAR_OUTSIDE, 1)
    unit = np.vstack(units)
    labels = np.repeat(np.arange(len(terms)), [len(term.G) for term in terms])
    G = np.vstack([term.G / scale for term, scale in zip(terms, scales, strict=True)]) / unit
    G = np.maximum(G, -FAR_OUTSIDE) if nonnegative else G
    Lh = sparse.diags_array(1 / unit[:, 0]) @ sparse.block_diag([term.weight * term.L.conj().T for term in terms])
    l1 = np.vstack([term.l1 for term in terms]) / unit
    ridge = np.array([term.ridge for term in terms])[labels, None] / unit
    if not all(np.isfinite(part).all() for part in (G, Lh.data, l1, ridge)):
        return [], True

    Z = variable((Lh.shape[1], G.shape[1]), np.iscomplexobj(G), "Z")
    gauges = cp.Variable(len(terms))
    F = cp.Variable(G.shape)
    rest = constant(G) - product(Lh, Z)
    limits = cp.multiply(l1, gauges[labels, None]) @ np.ones((1, G.shape[1])) + cp.multiply(ridge + 0 * G.real, F)
    constraints = [entrywise_norms(Z, len(terms), q, backend.approx) <= gauges, gauges >= 1 - 1 / FAR_OUTSIDE]
    is_equation = (l1 + ridge == 0)[:, 0] & (not nonnegative)
    if is_equation.any():
        constraints.append(rest[is_equation] == 0)
    if not is_equation.all():
        sizes: Any = rest if nonnegative else moduli(rest) if rest.is_complex() else cp.abs(rest)
        constraints.append(sizes[~is_equation] <= limits[~is_equation])
    if ridge.any():
        constraints.append(gauges[np.unique(labels[ridge[:, 0] > 0])] >= 1)
    program = cp.Problem(cp.Minimize(4 * cp.sum(gauges) + cp.sum_squares(F)), constraints)
    if not attempt(program, backend):
        return [], False

    proposals = []
    reached = np.maximum(limits.value, 0) * unit * (1 + LEFT_TO_L1)
    for b, (term, part) in enumerate(zip(terms, np.split(Z.value, len(terms)), strict=True)):
        part = part * term.weight * scales[b]
        rest = term.G - term.L.conj().T @ part  # The solver meets its constraints only nearly.
        pulled = part + pull_inside(term.L, rest, reached[labels == b] * scales[b], nonnegative)
        # Nearly dependent atoms magnify that step. Where each has an ℓ1 term, the excess may cost less there.
        is_worse = term.l1.all() and _loss(term, pulled, q, nonnegative) > _loss(term, part, q, nonnegative)
        proposals.append(part if is_worse else pulled)
    found = np.array([p_norm(part, q) / term.weight for part, term in zip(proposals, terms, strict=True)])
    is_far_outside = (found > 1 + LARGE_LOSS) & (np.abs(gauges.value * scales / found - 1) < LARGE_LOSS)
    return proposals, program.status == cp.OPTIMAL or bool(is_far_outside.any())


def beyond(E: np.ndarray, limits: np.ndarray | float, nonnegative: bool) -> np.ndarray:
    """The part of each entry of E that is over its limit. Under C ≥ 0 only positive entries can be."""
    return np.maximum(E - limits, 0) if nonnegative else np.sign(E) * np.maximum(np.abs(E) - limits, 0)


def pull_inside(M: np.ndarray, E: np.ndarray, limits: np.ndarray, nonnegative: bool) -> np.ndarray:
    """A short step Δ that brings E − MᴴΔ within the limits, which are shaped as E, if it is nearly within them."""
    norms = np.maximum(p_norm(M, 2, axis=0), np.finfo(float).tiny)[:, None]
    rows = M.conj().T / norms
    step = np.zeros((len(M), E.shape[1]), E.dtype)
    for t in np.flatnonzero(beyond(E, limits, nonnegative).any(axis=0)):
        is_held = np.zeros(len(E), bool)
        for _ in range(MAX_ROUNDS):
            over = beyond(E[:, t] - M.conj().T @ step[:, t], limits[:, t], nonnegative) / norms[:, 0]
            if not over[~is_held].any():
                break
            is_held |= over != 0
            step[:, t] += least_squares(rows[is_held], over[is_held])
    return step
