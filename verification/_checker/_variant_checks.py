"""Which checks are fair to a solver of a variant. A few ordinary problems, the probes, show what kind it is."""

from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, reference
from bgsc.reference._conic._cone_program import compiled
from bgsc.reference._variant import Variant, state
from bgsc.reference._written._errors import ModelError
from bgsc.reference._written._program import Written
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._checks import KNOWN_ANSWERS, PLAIN, SYMMETRY_CHECKS, TERM_SCALES, CheckSpec
from bgsc.verification._checker._ground_truth import VariantTruth
from bgsc.verification._checker._params import ParamSource
from bgsc.verification._checker._results import Unsuitable
from bgsc.verification._generate._spec import ProblemSpec
from bgsc.verification._generate._symmetries import rescaled

PROBE_FACTORS = (1e-6, 1e6)  # of the data: far enough to meet a threshold or a bound that is idle at unit size
PROBE_TOL = 1e-5  # relative: well above the reference's gap, and well below the effect of a term that does not scale
SEMIDEFINITE_MAX_BLOCKS = 5
SEMIDEFINITE_MAX_GROUPS = 2
SEMIDEFINITE_MAX_GROUP_SIZE = 7

ABOUT_THE_PLAIN_PROBLEM = {
    KNOWN_ANSWERS: "they are those of the plain problem",
    "lambda near lambda_max": "the variant's λ_max is not known",
    "tiny lambda": "the variant's λ_max is not known",
    **dict.fromkeys(SYMMETRY_CHECKS, "a variant need not have the plain problem's symmetries"),
}
SCALE_CHECKS = {
    "X": ("small signals", "large signals", TERM_SCALES),
    "D": ("a small dictionary", "a large dictionary", TERM_SCALES),
}
LARGE_CHECKS = (
    "many groups",
    "many blocks",
    "large blocks",
    "a coherent dictionary",
    "a block that screening would drop",
)
TOO_LARGE_CHECKS = (
    "a large group",
    "over a thousand atoms",
    "a thousand rows",
    "ten thousand rows",
    "seventy thousand rows",
    "hundreds of active blocks",
    "labels past 8 and 16 bits",
    "a block's size past 8 and 16 bits",
)
MAX_SHARE = 4  # A verdict on a variant takes ten times as long.


class FairChecks(NamedTuple):
    specs: dict[str, CheckSpec]
    left_out: dict[str, str]  # the reason, under the name of each check


def fair_checks(
    variant: Variant, params: ParamSource, supports: frozenset[str], specs: dict[str, CheckSpec]
) -> FairChecks:
    """Raises the variant's error, if it can be stated for no probe."""
    programs = _programs(variant, params, _probes(supports))
    solutions = _solutions(variant, list(programs))
    left_out = ABOUT_THE_PLAIN_PROBLEM | dict.fromkeys(TOO_LARGE_CHECKS, "their cone programs would take too long")
    unit_scales = {}
    for array, names in SCALE_CHECKS.items():
        if not _scales(variant, params, solutions, of_D=array == "D"):
            left_out |= dict.fromkeys(names, f"they apply only if a variant's solution rescales when {array} does")
            unit_scales[f"{array}_scales"] = getattr(PLAIN, f"{array}_scales")
    # The checks on the scale of D vary that of X too, and the other way round.
    specs = {
        name: spec._replace(problems=spec.problems._replace(**unit_scales), share=min(spec.share, MAX_SHARE))
        for name, spec in specs.items()
    }
    if any(map(_is_semidefinite, programs.values())):
        left_out |= dict.fromkeys(LARGE_CHECKS, "the variant is a semidefinite program, so all problems are kept small")
        specs = {name: spec._replace(problems=_small(spec.problems)) for name, spec in specs.items()}
    return FairChecks(specs, left_out)


def _probes(supports: frozenset[str]) -> list[Problem]:
    """A vector and a matrix of signals, and each other penalty and form that scales in a way of its own."""
    rng = np.random.default_rng(0)
    D = rng.normal(size=(6, 12)) / np.sqrt(6)
    X = rng.normal(size=(6, 3 if "groups" in supports else 1))
    D = np.eye(6) if "only-identity" in supports else D
    matrix = Problem(D, X, blocks=1 if "only-lasso" in supports else 3, groups="all", lam=0.2)
    others = {
        "reconstructed": matrix.replace(reconstructed=True),
        "exact": matrix.replace(lam=None),
        "bounded": matrix.replace(lam=None, max_residual=0.5 * np.linalg.norm(X)),
    }
    return [matrix.replace(X=X[:, 0]), matrix, *(probe for word, probe in others.items() if word in supports)]


def _programs(variant: Variant, params: ParamSource, probes: list[Problem]) -> dict[Problem, Written]:
    """The variant of each probe that has one. It may be meant only for vectors, matrices or one form."""
    programs = {}
    errors: list[InputError] = []
    for probe in probes:
        try:
            posed = params.posed(probe)
            programs[posed] = state(posed, variant).written
        except Unsuitable as error:
            errors.append(InputError(error.detail))
        except ModelError as error:
            errors.append(error)
    if not programs:
        raise errors[0]
    return programs


def _solutions(variant: Variant, probes: list[Problem]) -> dict[Problem, np.ndarray]:
    """The reference's answer to each probe that has one."""
    solutions = {}
    for probe in probes:
        with suppress(InputError, InfeasibleError, ConvergenceError):
            solutions[probe] = reference.solve(probe, variant=variant).coef
    return solutions


def _scales(variant: Variant, params: ParamSource, solutions: dict[Problem, np.ndarray], of_D: bool) -> bool:
    """Whether each solution, rescaled as the plain problem's would be, solves its probe with D or X rescaled."""
    truth = VariantTruth(variant)
    for (probe, C), factor in product(solutions.items(), PROBE_FACTORS):
        a, b = (factor, 1.0) if of_D else (1.0, factor)
        try:
            if not truth.certify(params.posed(rescaled(probe, a, b)), Answer(C * b / a), PROBE_TOL):
                return False
        except Unsuitable:
            return False
    return bool(solutions)


def _is_semidefinite(written: Written) -> bool:
    return bool(compiled(written, written.objective, written.constraints).cones.semidefinite)


def _small(spec: ProblemSpec) -> ProblemSpec:
    """An interior point's time grows as the sixth power of a semidefinite cone's order, such as atoms + signals."""
    return spec._replace(
        n_blocks=range(spec.n_blocks.start, min(spec.n_blocks.stop, SEMIDEFINITE_MAX_BLOCKS + 1)),
        n_groups=range(1, SEMIDEFINITE_MAX_GROUPS + 1),
        group_sizes=tuple(size for size in spec.group_sizes if size <= SEMIDEFINITE_MAX_GROUP_SIZE),
    )
