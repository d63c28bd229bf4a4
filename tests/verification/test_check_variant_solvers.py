"""Independent solvers for three variants pass, and each of five bugs planted in their source is caught."""

import runpy
from functools import cache, partial
from pathlib import Path

import pytest
from hypothesis import settings

from bgsc.verification import certify, check_solver
from bgsc.verification._checker._check_solver import suite_for

DEEP = settings().max_examples > 1000
ROOT = Path(__file__).parents[2]
VARIANTS = runpy.run_path(ROOT / "examples" / "variants.py")
NONNEGATIVE = "nonnegative_sparse_group"
SOLVERS = {
    NONNEGATIVE: ("examples/nonnegative_admm.py", "solve"),
    "low_rank": ("tests/support/variant_solvers.py", "low_rank"),
    "logistic": ("tests/support/variant_solvers.py", "logistic"),
}
PLAIN = "plain problems"
GROUPS = "groups of signals"
MAX_ITER = 3000  # A wrong solver may never converge.
BUGS = {  # the variant, the right code, the wrong code, and the check that is to catch it
    "no clipping": (
        NONNEGATIVE,
        "np.maximum(V - threshold / 2, 0)",
        "np.sign(V) * np.maximum(abs(V) - threshold / 2, 0)",
        PLAIN,
    ),
    "the blocks are shrunk before the entries": (
        NONNEGATIVE,
        "prox(problem, C + U, problem.lam / rho)",
        "np.maximum(shrink_blocks(problem, C + U, problem.lam / rho) - problem.lam / rho / 2, 0)",
        PLAIN,
    ),
    "the threshold is not divided by rho": (NONNEGATIVE, "problem.lam / rho", "problem.lam", PLAIN),
    "the dual is not accumulated": (NONNEGATIVE, "U = U + C - Z", "U = C - Z", PLAIN),
    "an absolute tolerance": (NONNEGATIVE, "tol * max(norm(Z), norm(U))", "tol", "small signals"),
    "singular values are cut, not shrunk": (
        "low_rank",
        "np.maximum(values - threshold, 0)",
        "(values * (values > threshold))",
        GROUPS,
    ),
    "singular values go negative": ("low_rank", "np.maximum(values - threshold, 0)", "(values - threshold)", GROUPS),
    "rho is counted for one copy": ("low_rank", "+ 2 * rho", "+ rho", PLAIN),
    "the two proximal steps are composed": (
        "low_rank",
        "shrink_singular_values(C + U[1], threshold)",
        "shrink_singular_values(Z[0] + U[1], threshold)",
        GROUPS,
    ),
    "the groups are ignored": ("low_rank", "* problem.groups", "* 0 * problem.groups", GROUPS),
    "the loss is a mean": ("logistic", "-D.T @ (X * errors)", "-D.T @ (X * errors) / len(D)", PLAIN),
    "the sigmoid has the wrong sign": ("logistic", "1 - np.tanh", "1 + np.tanh", PLAIN),
    "the labels are taken for 0 and 1": (
        "logistic",
        "(X * errors)",
        "(X - (1 + np.tanh(D @ ahead / 2)) / 2)",
        PLAIN,
    ),
    "the threshold lacks the step": ("logistic", "problem.lam / lipschitz", "problem.lam", PLAIN),
    "too few iterations": ("logistic", "range(max_iter)", "range(100)", "small lambda"),
}


def solver(variant, right="", wrong=""):
    file, name = SOLVERS[variant]
    source = (ROOT / file).read_text("utf-8")
    assert right in source
    names = {"shrink_blocks": runpy.run_path(ROOT / SOLVERS["low_rank"][0])["shrink_blocks"]}
    exec(source.replace(right, wrong), names)
    return names[name]


@pytest.mark.parametrize("seed", range(20 if DEEP else 1))
@pytest.mark.parametrize("variant", SOLVERS)
def test_a_right_solver_passes(variant, seed, tmp_path):
    report = check_solver(
        solver(variant), variant=VARIANTS[variant], cases=None if DEEP else 1, seed=seed, save_to=tmp_path
    )
    assert report, str(report)
    reasons = {reason for check in report.checks for reason in check.unsuitable}
    assert reasons <= ({"the variant cannot be stated"} if variant == "logistic" else set())  # It refuses labels 0, 1.
    assert all(check.cases > check.skipped for check in report.checks)


@cache
def suite(variant, groups):
    """Shared between bugs, as its probes take longer than catching one."""
    return suite_for(solver(variant), variant=VARIANTS[variant], supports=["groups"] * groups)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A wrong solver may diverge.
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug):
    variant, right, wrong, check = BUGS[bug]
    shared = suite(variant, groups=check == GROUPS)
    shared.solver.solve = partial(solver(variant, right, wrong), max_iter=MAX_ITER)
    results = shared.runs[check]()
    assert results.verdict == "fail"
    fault = results.failure.exception
    assert fault.kind == "wrong", str(fault)
    without_bug = solver(variant)(fault.problem)
    assert certify(fault.problem, without_bug, variant=VARIANTS[variant])  # So the bug is to blame.
