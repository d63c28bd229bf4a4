"""Forty wrong solvers, paths and proximal operators. A model wrote them without seeing the checks.

Each has one mistake of a kind that is made in real code, and `MISTAKES` says which. An iteration that runs out of
steps hands over to `bgsc.fast.solve`, so that a wrong answer comes from the mistake and not from slow convergence.
"""

from collections.abc import Callable
from itertools import islice, pairwise
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import bgsc.fast

GAP = 1e-7  # the relative duality gap at which an iteration stops
LOOSE_GAP = 1e-6  # that of the solvers whose mistake is in what they report
STALLED = 1e-12  # a relative change in every coefficient that is no more than rounding
DIVERGED = 1e6  # a multiple of the objective at zero that no convergent method reaches
MAX_STEPS = 1500  # this and the next keep a call on a 100 × 1000 dictionary under about 0.3 s
MAX_BLOCK_UPDATES = 10_000


class Mistake(NamedTuple):
    function: Callable
    kind: str
    supports: str
    cause: str


# The parts that are right.


def exact(problem, **changes):
    return np.array(bgsc.fast.solve(problem.replace(**changes)).coef)


def zeros(problem):
    return np.zeros(problem.blocks.shape + problem.X.shape[1:])


def exact_on(problem, keep):
    """The optimum over the blocks in the mask `keep`."""
    return exact(problem, weights=np.where(keep, problem.weights, np.inf)) if keep.any() else zeros(problem)


def divide(a, b):
    """a / b, and 0 where b is 0."""
    return np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b != 0)


def norms(problem, v):
    squares = v**2 if v.ndim == 1 else (v**2).sum(axis=1)
    return np.sqrt(np.bincount(problem.blocks, squares))


def members(labels):
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]


def residual(problem, coef):
    return problem.X - problem.D @ coef


def scores(problem, R):
    return norms(problem, problem.D.T @ R)


def objective(problem, coef):
    """The objective of one group, with unit weights."""
    return np.sum(residual(problem, coef) ** 2) / 2 + problem.lam * norms(problem, coef).sum()


def dual_point(problem, coef):
    R = residual(problem, coef)
    return R / max(1, scores(problem, R).max() / problem.lam)


def absolute_gap(problem, coef):
    dual = dual_point(problem, coef)
    return max(float(objective(problem, coef) - np.sum(dual * (problem.X - dual / 2))), 0.0)


def relative_gap(problem, coef):
    return float(divide(absolute_gap(problem, coef), objective(problem, coef)))


def shrinkage(lengths, threshold):
    return divide(np.maximum(lengths - threshold, 0), lengths)


def shrink(problem, v, threshold):
    return (v.T * shrinkage(norms(problem, v), threshold)[problem.blocks]).T


def soft(v, threshold):
    return np.sign(v) * np.maximum(np.abs(v) - threshold, 0)


def squared_spectral_norm(A):
    return np.linalg.eigvalsh(A @ A.T if len(A) < A.shape[1] else A.T @ A)[-1]


def iterate(problem, iterates, stop=None, gap=GAP, max_steps=MAX_STEPS, every=10):
    """Follow `iterates` until the gap is small, they stall or diverge, or `stop(coef, previous)` holds."""
    previous = zeros(problem)
    ceiling = DIVERGED * objective(problem, previous)
    if relative_gap(problem, previous) <= gap:
        return previous
    for step, coef in enumerate(islice(iterates, max_steps), 1):
        if step % every == 0 or step < every:
            stalled = step >= every and coef.any() and np.allclose(coef, previous, rtol=STALLED, atol=0)
            if stalled or relative_gap(problem, coef) <= gap or objective(problem, coef) > ceiling:
                return coef
            if stop and stop(coef, previous):
                return coef
        previous = coef
    return exact(problem)


def fista(problem, prox=shrink, lipschitz=squared_spectral_norm):
    """The iterates of FISTA with gradient restarts."""
    step = 1 / lipschitz(problem.D)
    coef = point = zeros(problem)
    t = 1
    while True:
        new = prox(problem, point + step * (problem.D.T @ residual(problem, point)), step * problem.lam)
        if np.vdot(point - new, new - coef) > 0:
            t = 1
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        coef, point, t = new, new + (t - 1) / t_next * (new - coef), t_next
        yield coef


def block_descent(problem, lipschitz=squared_spectral_norm, update_when_zeroed=True):
    """Cyclic block coordinate descent, with one proximal gradient step on each block."""

    def sweeps():
        blocks = [(atoms, problem.D[:, atoms]) for atoms in members(problem.blocks)]
        blocks = [(atoms, A, lipschitz(A)) for atoms, A in blocks if A.any()]
        coef, R = zeros(problem), problem.X.copy()
        while True:
            for atoms, A, L in blocks:
                old = coef[atoms]
                v = old + R @ A / L
                length, threshold = np.sqrt(v @ v), problem.lam / L
                coef[atoms] = new = v * (1 - threshold / length if length > threshold else 0)
                if length > threshold or update_when_zeroed:
                    R -= A @ (new - old)
            yield coef.copy()

    return iterate(problem, sweeps(), max_steps=min(MAX_STEPS // 2, MAX_BLOCK_UPDATES // len(problem.weights)), every=2)


def admm(problem, refactorise=True):
    """The iterates of ADMM, with ρ balancing the residuals during the first steps."""
    _, s, Vt = np.linalg.svd(problem.D, full_matrices=False)
    correlations = problem.D.T @ problem.X
    rho = factored_rho = initial_rho = np.mean(s**2)
    z = u = zeros(problem)
    for step in range(1, MAX_STEPS + 1):
        q = correlations + factored_rho * (z - u)
        coef = (q - Vt.T @ (s**2 / (s**2 + factored_rho) * (Vt @ q))) / factored_rho
        previous, z = z, shrink(problem, coef + u, problem.lam / rho)
        u = u + coef - z
        primal, dual = np.linalg.norm(coef - z), rho / initial_rho * np.linalg.norm(z - previous)
        if step % 10 == 0 and step <= 100:
            factor = 2 if primal > 10 * dual else 0.5 if dual > 10 * primal else 1
            rho, u = rho * factor, u / factor
            factored_rho = rho if refactorise else factored_rho
        yield z


def working_set(problem, slack=0.0, max_atoms=np.inf):
    """Add the worst violators of the optimality conditions, as many again in each round, until there are none."""
    sizes = np.bincount(problem.blocks)
    keep, coef = np.zeros(len(sizes), dtype=bool), zeros(problem)
    for _ in sizes:
        excess = np.where(keep, -np.inf, scores(problem, residual(problem, coef)) - problem.lam)
        worst = np.argsort(-excess)[: max(10, keep.sum())]
        worst = worst[excess[worst] > slack]
        worst = worst[sizes[keep].sum() + np.cumsum(sizes[worst]) - sizes[worst] < max_atoms]
        if not len(worst):
            break
        keep[worst] = True
        coef = exact_on(problem, keep)
    return coef


def loosely(problem):
    return iterate(problem, fista(problem), gap=LOOSE_GAP)


# Solvers.


def step_from_unsquared_norm(problem):
    return iterate(problem, fista(problem, lipschitz=lambda D: np.sqrt(squared_spectral_norm(D))))


def stops_on_absolute_change(problem):
    return iterate(problem, fista(problem), lambda coef, previous: np.abs(coef - previous).max() < 1e-9)


def stops_on_slow_progress(problem):
    def stop(coef, previous):
        return abs(objective(problem, previous) - objective(problem, coef)) < 1e-7 * objective(problem, coef)

    return iterate(problem, fista(problem), stop)


def stops_on_floored_gap(problem):
    return iterate(problem, fista(problem), lambda c, _: absolute_gap(problem, c) < GAP * max(1, objective(problem, c)))


def block_step_from_longest_atom(problem):
    return block_descent(problem, lipschitz=lambda A: (A**2).sum(axis=0).max())


def residual_stale_after_zeroing(problem):
    return block_descent(problem, update_when_zeroed=False)


def admm_keeps_old_factorisation(problem):
    return iterate(problem, admm(problem, refactorise=False))


def strong_rule_taken_as_safe(problem):
    score = scores(problem, problem.X)
    return exact_on(problem, score >= 2 * problem.lam - score.max())


def safe_rule_assumes_unit_blocks(problem):
    score = scores(problem, problem.X)
    if score.max() <= problem.lam:
        return zeros(problem)
    radius = np.linalg.norm(problem.X) * (1 / problem.lam - 1 / score.max())
    return exact_on(problem, score / problem.lam + radius >= 1)


def working_set_capped_at_rows(problem):
    return working_set(problem, max_atoms=len(problem.X))


def absolute_kkt_tolerance(problem):
    return working_set(problem, slack=1e-6)


def last_chunk_dropped(problem):
    n_blocks, chunk = len(problem.weights), 128
    keep = np.zeros(n_blocks, dtype=bool)
    for k in range(max(1, n_blocks // chunk)):
        keep[k * chunk : (k + 1) * chunk] = True
    return exact_on(problem, keep)


def jitter_in_tall_branch(problem):
    n, m = problem.D.shape
    if n <= 2 * m:
        return exact(problem)
    # R is the Cholesky factor of DᵀD + 1e-8 I.
    Q, R = np.linalg.qr(np.vstack([problem.D, 1e-4 * np.eye(m)]))
    return exact(problem, D=R, X=Q[:n].T @ problem.X)


def blocks_assumed_contiguous(problem):
    return exact(problem, blocks=np.sort(problem.blocks))


def constant_atoms_dropped(problem):
    return exact(problem, D=problem.D * (np.ptp(problem.D, axis=0) > 0))


def signals_unsorted_by_same_permutation(problem):
    if problem.X.ndim == 1:
        return exact(problem)
    order = np.argsort(problem.groups, kind="stable")
    return exact(problem, X=problem.X[:, order], groups=problem.groups[order])[:, order]


def zero_shortcut_skips_free_blocks(problem):
    if divide(scores(problem, problem.X), problem.weights).max() <= problem.lam:
        return zeros(problem)
    return exact(problem)


def clipped_after_shrinking(problem):
    def prox(problem, v, threshold):
        return np.maximum(shrink(problem, v, threshold), 0 if problem.nonnegative else -np.inf)

    return iterate(problem, fista(problem, prox))


def ridge_rows_without_square_root(problem):
    if not problem.ridge.any():
        return exact(problem)
    rows = np.diag(problem.lam * problem.ridge[problem.blocks])
    D, X = np.vstack([problem.D, rows]), np.concatenate([problem.X, zeros(problem)])
    return exact(problem, D=D, X=X, ridge=None)


def only_signal_centred(problem):
    if not problem.intercept:
        return exact(problem)
    coef = exact(problem, X=problem.X - problem.X.mean(), intercept=False)
    return SimpleNamespace(coef=coef, intercept=residual(problem, coef).mean())


# Right coefficients with a wrong claim.


def reports_absolute_gap(problem):
    coef = loosely(problem)
    return SimpleNamespace(coef=coef, gap=absolute_gap(problem, coef), dual=dual_point(problem, coef))


def reports_gap_of_last_group(problem):
    X = problem.X.reshape(len(problem.X), -1)
    coef, dual = np.zeros((len(problem.blocks), X.shape[1])), np.zeros(X.shape)
    groups = members(problem.groups)
    for signals in groups:
        group = problem.replace(X=X[:, signals], groups="all")
        C = iterate(group, fista(group), gap=LOOSE_GAP, max_steps=MAX_STEPS // X.shape[1])
        coef[:, signals], dual[:, signals], gap = C, dual_point(group, C), relative_gap(group, C)
    return SimpleNamespace(coef=coef.reshape(zeros(problem).shape), gap=gap, dual=dual.reshape(problem.X.shape))


def reports_unscaled_residual(problem):
    coef = loosely(problem)
    return SimpleNamespace(coef=coef, dual=residual(problem, coef))


def reports_dual_over_lam(problem):
    coef = exact(problem)
    return SimpleNamespace(coef=coef, gap=relative_gap(problem, coef), dual=dual_point(problem, coef) / problem.lam)


def reports_unweighted_objective(problem):
    coef = exact(problem)
    return SimpleNamespace(coef=coef, objective=objective(problem, coef))


def reports_objective_from_single_precision_gram(problem):
    coef = exact(problem)
    active = coef != 0
    A, c = problem.D[:, active], coef[active]
    mantissa, exponent = np.frexp(A.T @ A)  # rounded apart from the exponent, so that no scale overflows
    gram = np.ldexp(mantissa.astype(np.float32).astype(float), exponent)
    fit = problem.X @ problem.X / 2 - problem.X @ A @ c + c @ gram @ c / 2
    return SimpleNamespace(coef=coef, objective=fit + problem.lam * norms(problem, coef).sum())


# Paths.


def downwards(path):
    """Run `path` on the λ in decreasing order, and give its answers back in the order asked for."""

    def in_given_order(problem, lams):
        order = np.argsort(-lams)
        answers = list(path(problem, lams[order]))
        return [answers[rank] for rank in np.argsort(order)]

    return in_given_order


def path_unsorted_by_same_permutation(problem, lams):
    order = np.argsort(-lams)
    answers = [exact(problem, lam=lam) for lam in lams[order]]
    return [answers[k] for k in order]


def path_shares_warm_start(problem, lams):
    coef, answers = zeros(problem), []
    for lam in lams:
        coef[:] = exact(problem, lam=lam)
        answers.append(coef)
    return answers


def path_cached_by_rounded_lam(problem, lams):
    cache = {}
    for lam in lams:
        if f"{lam:f}" not in cache:
            cache[f"{lam:f}"] = exact(problem, lam=lam)
    return [cache[f"{lam:f}"].copy() for lam in lams]


@downwards
def path_strong_rule_unchecked(problem, lams):
    coef = exact(problem, lam=lams[0])
    yield coef
    for previous, lam in pairwise(lams):
        strong = scores(problem, residual(problem, coef)) >= 2 * lam - previous
        coef = exact_on(problem.replace(lam=lam), strong | (norms(problem, coef) > 0))
        yield coef


@downwards
def path_stops_when_saturated(problem, lams):
    coef = zeros(problem)
    for lam in lams:
        if np.sum(residual(problem, coef) ** 2) >= 1e-3 * np.sum(problem.X**2):
            coef = exact(problem, lam=lam)
        yield coef.copy()


@downwards
def path_accepts_stale_warm_start(problem, lams):
    coef = zeros(problem)
    for lam in lams:
        if absolute_gap(problem.replace(lam=lam), coef) > 1e-4 * np.sum(problem.X**2):
            coef = exact(problem, lam=lam)
        yield coef.copy()


@downwards
def path_never_readmits(problem, lams):
    allowed = np.ones(len(problem.weights), dtype=bool)
    was_active = ~allowed
    for lam in lams:
        coef = exact_on(problem.replace(lam=lam), allowed)
        active = norms(problem, coef) > 0
        allowed, was_active = allowed & (active | ~was_active), active
        yield coef


@downwards
def path_taken_as_piecewise_linear(problem, lams):
    last = len(lams) - 1
    knots = {k: exact(problem, lam=lams[k]) for k in {*range(0, last, 2), last}}
    for k, lam in enumerate(lams):
        if k in knots:
            yield knots[k]
        elif np.array_equal(np.sign(knots[k - 1]), np.sign(knots[k + 1])):
            share = divide(lams[k - 1] - lam, lams[k - 1] - lams[k + 1])
            yield (1 - share) * knots[k - 1] + share * knots[k + 1]
        else:
            yield exact(problem, lam=lam)


# Proximal operators.


def prox_divides_by_zero_norm(problem):
    lengths = norms(problem, problem.X)
    with np.errstate(invalid="ignore"):
        return problem.X * (np.maximum(lengths - problem.lam, 0) / lengths)[problem.blocks]


def prox_epsilon_in_denominator(problem):
    return problem.X * np.maximum(1 - problem.lam / (norms(problem, problem.X) + 1e-10), 0)[problem.blocks]


def prox_spectral_norm(problem):
    X = problem.X.reshape(len(problem.X), -1)
    coef = np.zeros(X.shape)
    for signals in members(problem.groups):
        for atoms in members(problem.blocks):
            cell = np.ix_(atoms, signals)
            coef[cell] = X[cell] * shrinkage(np.linalg.norm(X[cell], 2), problem.lam)
    return coef.reshape(problem.X.shape)


def prox_weights_by_first_appearance(problem):
    coef = zeros(problem)
    for label, weight in zip(dict.fromkeys(problem.blocks), problem.weights, strict=True):
        atoms = problem.blocks == label
        coef[atoms] = problem.X[atoms] * shrinkage(np.linalg.norm(problem.X[atoms]), problem.lam * weight)
    return coef


def prox_sparse_group_in_wrong_order(problem):
    return soft(shrink(problem, problem.X, problem.lam), problem.lam * problem.l1)


def prox_ridge_before_threshold(problem):
    return shrink(problem, problem.X / (1 + problem.lam * problem.ridge[problem.blocks]), problem.lam)


MISTAKES = {
    "step_from_unsquared_norm": Mistake(
        step_from_unsquared_norm,
        "solver",
        "",
        "FISTA steps by 1/‖D‖ in place of 1/‖D‖², so it diverges once ‖D‖ is above about 2.",
    ),
    "stops_on_absolute_change": Mistake(
        stops_on_absolute_change,
        "solver",
        "",
        "FISTA stops when no coefficient moves by 1e-9, which is too soon when X is tiny or D is huge.",
    ),
    "stops_on_slow_progress": Mistake(
        stops_on_slow_progress,
        "solver",
        "",
        "FISTA stops when a step changes the objective little, which is too soon when D is ill-conditioned.",
    ),
    "stops_on_floored_gap": Mistake(
        stops_on_floored_gap,
        "solver",
        "",
        "The gap is divided by max(1, primal), so FISTA stops too soon when the objective is far below 1.",
    ),
    "block_step_from_longest_atom": Mistake(
        block_step_from_longest_atom,
        "solver",
        "",
        "A block's step comes from its longest atom, not its spectral norm, so blocks of correlated atoms diverge.",
    ),
    "residual_stale_after_zeroing": Mistake(
        residual_stale_after_zeroing,
        "solver",
        "",
        "Block descent skips the residual update when it zeroes a block, which shows when a block enters and leaves.",
    ),
    "admm_keeps_old_factorisation": Mistake(
        admm_keeps_old_factorisation,
        "solver",
        "",
        "ADMM adapts ρ but keeps the old linear system, so it solves for another λ whenever ρ has changed.",
    ),
    "strong_rule_taken_as_safe": Mistake(
        strong_rule_taken_as_safe,
        "solver",
        "",
        "The strong rule is not checked afterwards, so it loses blocks when λ > λ_max/2 and atoms differ in length.",
    ),
    "safe_rule_assumes_unit_blocks": Mistake(
        safe_rule_assumes_unit_blocks,
        "solver",
        "",
        "The safe sphere test leaves out ‖D_b‖, so it discards active blocks when atoms are much longer than 1.",
    ),
    "working_set_capped_at_rows": Mistake(
        working_set_capped_at_rows,
        "solver",
        "",
        "The working set stops growing at n atoms, the lasso's bound, which is too few for a wide D and a small λ.",
    ),
    "absolute_kkt_tolerance": Mistake(
        absolute_kkt_tolerance,
        "solver",
        "",
        "A block joins the working set only if its score exceeds λ by 1e-6, so blocks are lost when λ is tiny.",
    ),
    "last_chunk_dropped": Mistake(
        last_chunk_dropped,
        "solver",
        "",
        "Blocks are taken in chunks of 128, counted by floor division, so with more than 128 the remainder is lost.",
    ),
    "jitter_in_tall_branch": Mistake(
        jitter_in_tall_branch,
        "solver",
        "",
        "For n > 2m it factorises DᵀD + 1e-8 I, which biases the answer when a tall D has short atoms.",
    ),
    "blocks_assumed_contiguous": Mistake(
        blocks_assumed_contiguous,
        "solver",
        "",
        "Only the sizes of the blocks are read, so the answer is wrong when their atoms are interleaved.",
    ),
    "constant_atoms_dropped": Mistake(
        constant_atoms_dropped,
        "solver",
        "",
        "Atoms with no variance are dropped as if they were zero, which shows when a constant atom is needed.",
    ),
    "signals_unsorted_by_same_permutation": Mistake(
        signals_unsorted_by_same_permutation,
        "solver",
        "groups",
        "Signals are sorted by group and put back by the same permutation, which shows unless it is its own inverse.",
    ),
    "zero_shortcut_skips_free_blocks": Mistake(
        zero_shortcut_skips_free_blocks,
        "solver",
        "weights",
        "It returns zero above a λ_max that skips blocks of weight 0, which shows with such a block and a large λ.",
    ),
    "clipped_after_shrinking": Mistake(
        clipped_after_shrinking,
        "solver",
        "nonnegative",
        "FISTA clips at zero after shrinking, not before, which shows when the constraint binds in an active block.",
    ),
    "ridge_rows_without_square_root": Mistake(
        ridge_rows_without_square_root,
        "solver",
        "ridge",
        "The ridge is added as rows λρI in place of √(λρ)I, which shows unless λρ is 0 or 1.",
    ),
    "only_signal_centred": Mistake(
        only_signal_centred,
        "solver",
        "intercept",
        "X is centred for the intercept but D is not, which shows when the atoms have nonzero means.",
    ),
    "reports_absolute_gap": Mistake(
        reports_absolute_gap,
        "solver",
        "",
        "The gap is not divided by the primal, so it claims more than its dual proves when the objective is below 1.",
    ),
    "reports_gap_of_last_group": Mistake(
        reports_gap_of_last_group,
        "solver",
        "groups",
        "The loop over groups overwrites the gap, which is too small whenever the last group is not the worst.",
    ),
    "reports_unscaled_residual": Mistake(
        reports_unscaled_residual,
        "solver",
        "",
        "The dual point is the residual without rescaling, which is slightly infeasible short of the optimum.",
    ),
    "reports_dual_over_lam": Mistake(
        reports_dual_over_lam,
        "solver",
        "",
        "The dual point is Θ/λ, as in another convention, so it is infeasible for λ < 1 and proves little for λ > 1.",
    ),
    "reports_unweighted_objective": Mistake(
        reports_unweighted_objective,
        "solver",
        "weights",
        "The reported objective leaves out the weights, which shows when an active block's weight is not 1.",
    ),
    "reports_objective_from_single_precision_gram": Mistake(
        reports_objective_from_single_precision_gram,
        "solver",
        "",
        "The fit is expanded with a single-precision DᵀD, so the objective loses its digits when the fit is close.",
    ),
    "path_unsorted_by_same_permutation": Mistake(
        path_unsorted_by_same_permutation,
        "path",
        "",
        "The λ are sorted and put back by the same permutation, which shows on shuffled grids but not monotone ones.",
    ),
    "path_shares_warm_start": Mistake(
        path_shares_warm_start,
        "path",
        "",
        "The warm start is stored without a copy, so every answer is the last, which shows with two different λ.",
    ),
    "path_cached_by_rounded_lam": Mistake(
        path_cached_by_rounded_lam,
        "path",
        "",
        "Answers are cached under λ printed to six decimals, so different λ collide when they are tiny.",
    ),
    "path_strong_rule_unchecked": Mistake(
        path_strong_rule_unchecked,
        "path",
        "",
        "The sequential strong rule is not checked afterwards, so it loses blocks on fine grids with a coherent D.",
    ),
    "path_stops_when_saturated": Mistake(
        path_stops_when_saturated,
        "path",
        "",
        "Once 99.9% of X is explained the last answer is repeated, which shows at small λ when X can be fitted.",
    ),
    "path_accepts_stale_warm_start": Mistake(
        path_accepts_stale_warm_start,
        "path",
        "",
        "A warm start is kept if its gap is under 1e-4‖X‖², which shows when the objective is far below ‖X‖².",
    ),
    "path_never_readmits": Mistake(
        path_never_readmits,
        "path",
        "",
        "A block that leaves the model is dropped for good, which shows when it should return at a smaller λ.",
    ),
    "path_taken_as_piecewise_linear": Mistake(
        path_taken_as_piecewise_linear,
        "path",
        "",
        "Every other answer is interpolated if its neighbours' signs agree, which is exact only for the lasso.",
    ),
    "prox_divides_by_zero_norm": Mistake(
        prox_divides_by_zero_norm,
        "solver",
        "only-identity",
        "It divides by the norm of each block without a guard, so a block of zeros gives NaN.",
    ),
    "prox_epsilon_in_denominator": Mistake(
        prox_epsilon_in_denominator,
        "solver",
        "only-identity",
        "It adds 1e-10 to each norm to guard the division, so it shrinks too little when X is tiny.",
    ),
    "prox_spectral_norm": Mistake(
        prox_spectral_norm,
        "solver",
        "only-identity groups",
        "It takes norm(M, 2), which is spectral, so it shrinks too much when blocks and groups both exceed size 1.",
    ),
    "prox_weights_by_first_appearance": Mistake(
        prox_weights_by_first_appearance,
        "solver",
        "only-identity weights",
        "Weights go to blocks in order of first appearance, which shows with unequal weights and unsorted labels.",
    ),
    "prox_sparse_group_in_wrong_order": Mistake(
        prox_sparse_group_in_wrong_order,
        "solver",
        "only-identity l1",
        "It shrinks blocks before it thresholds entries, which shows with τ > 0 and blocks of several atoms.",
    ),
    "prox_ridge_before_threshold": Mistake(
        prox_ridge_before_threshold,
        "solver",
        "only-identity ridge",
        "It divides by 1 + λρ before it thresholds, so with ρ > 0 the threshold is too large by that factor.",
    ),
}
