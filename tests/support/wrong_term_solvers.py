"""Bugs to plant in the source of term_solver.py: for each term, one that ignores it and some that are subtler."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).with_name("term_solver.py").read_text(encoding="utf-8")
MAX_ITER = 2000  # A wrong solver may never converge.


class Bug(NamedTuple):
    """The solver's words, the check that is to catch it, a part of the diagnosis, and the changes to the source."""

    supports: str
    check: str
    diagnosis: str
    edits: dict[str, str]

    def solver(self):
        source = SOURCE
        for right, wrong in self.edits.items():
            assert source.count(right) == 1, right
            source = source.replace(right, wrong)
        names = {}
        exec(source, names)
        return partial(names["solve"], max_iter=MAX_ITER)


l1 = partial(Bug, "l1", "an l1 term")
ridge = partial(Bug, "ridge", "a ridge term")
nonnegative = partial(Bug, "nonnegative", "non-negative coefficients")
intercept = partial(Bug, "intercept", "an intercept")
fit_weights = partial(Bug, "fit-weights", "fit weights")
missing = partial(Bug, "fit-weights", "missing entries")
complex_data = partial(Bug, "complex", "complex data")

NO_CLIPPING = {"if problem.nonnegative:": "if False:"}
WEIGHTED_MEAN = "(W * (X - D @ C)).sum(axis=0) / W.sum(axis=0)"
BEFORE_SOLVING = "    def intercept(C):"
ENTRY_STEP = "shrink(Z, np.abs(Z), t * problem.l1[:, None])"
BLOCK_STEP = "shrink(Z, block_norms(problem, Z), t * problem.weights[problem.blocks, None])"
BUGS = {
    "l1 ignored": l1("ℓ1 term ignored", {"t * problem.l1": "0 * problem.l1"}),
    "l1 without lambda": l1("not multiplied by λ", {"t * problem.l1": "step * problem.l1"}),
    "ridge ignored": ridge("ridge term ignored", {"t * problem.ridge": "0 * problem.ridge"}),
    "ridge without the half": ridge("without the ½", {"t * problem.ridge": "2 * t * problem.ridge"}),
    "ridge without lambda": ridge("not multiplied by λ", {"t * problem.ridge": "step * problem.ridge"}),
    "nonnegative ignored": nonnegative("C ≥ 0 ignored", NO_CLIPPING),
    "clipped after solving": nonnegative(
        "then clips", NO_CLIPPING | {"coef=C": "coef=C.clip(0) if problem.nonnegative else C"}
    ),
    "intercept ignored": intercept("intercept ignored", {"problem.intercept *": "0 *"}),
    "only X centred": intercept("only X centred", {WEIGHTED_MEAN: "X.mean(axis=0)"}),
    "intercept penalised": intercept(
        "intercept penalised",
        {WEIGHTED_MEAN: "shrink(m := (X - D @ C).mean(axis=0), abs(m), problem.lam / len(D))"},
    ),
    "the mean of X returned": intercept(
        "its intercept is not", {"intercept=intercept(C)": "intercept=problem.intercept * X.mean(axis=0)"}
    ),
    "fit weights ignored": fit_weights("fit weights ignored", {"problem.fit_weights": "np.ones(len(D))"}),
    "W for its root": fit_weights("fit weights squared", {"problem.fit_weights": "(problem.fit_weights**2)"}),
    "missing taken as zeros": missing(
        "taken as zeros", {BEFORE_SOLVING: f"    X, W = X * (W > 0), W + (W == 0)\n{BEFORE_SOLVING}"}
    ),
    "complex ignored": complex_data(
        "imaginary parts ignored", {"D = problem.D": "D = problem.D.real", "X = problem.X": "X = problem.X.real"}
    ),
    "real and imaginary apart": complex_data(
        "penalised apart",
        {BLOCK_STEP: f"{BLOCK_STEP.replace('Z', 'Z.real')} + 1j * {BLOCK_STEP.replace('Z', 'Z.imag')}"},
    ),
    "no conjugate": complex_data("D conjugated", {"D = problem.D": "D = problem.D.conj()"}),
    # To take a sparse D as an array is right, so that word cannot be ignored.
    "only the pattern": Bug(
        "sparse", "a sparse dictionary", "only the pattern", {"D = problem.D": "D = 1.0 * (problem.D != 0)"}
    ),
    "unweighted centring": Bug(
        "intercept fit-weights",
        "further terms together",
        "plain means",
        {WEIGHTED_MEAN: "(X - D @ C).mean(axis=0)", "-D.conj().T": "-(D - problem.intercept * D.mean(axis=0)).T"},
    ),
    "l1 on each part": Bug(
        "l1 complex",
        "further terms together",
        "their modulus",
        {
            ENTRY_STEP: "shrink(Z.real, abs(Z.real), tau := t * problem.l1[:, None])"
            " + (1j * shrink(Z.imag, abs(Z.imag), tau) if np.iscomplexobj(Z) else 0)"
        },
    ),
}
