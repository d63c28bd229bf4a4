"""The outcome of `verify`, for someone who has not read the paper: is bgsc right, and is the paper right?"""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass

from bgsc._display import _notebook
from bgsc._display._wording import counted, printable
from bgsc.verification._checker._report import LINE_LENGTH, Check, Report, error_text
from bgsc.verification._selfcheck._findings import Finding

ABOUT_BGSC = (
    "Three solvers are run on generated problems and on handwritten digits: the fast solver, the reference in CVXPY, "
    "and the reference on the lifted problem, in which a group's signals are stacked into one. Each answer must get a "
    "certificate from code that shares no formula with the solvers. Differences are relative, and may be up to 1e-6."
)
ABOUT_THE_PAPER = (
    "These are statements in the supplement to Chi, Ali, Rajwade and Ho, CVPR 2013. A false statement is an erratum "
    "of the paper, not a fault in bgsc. 'Right' means true on every case that was tried, which is not a proof."
)
SYMBOLS = (
    "The columns of the dictionary D are atoms, and D_[i] is its block i. The columns of X are a group of s signals, "
    "to be built as DC from few blocks. P_ℓ0,p counts the blocks C_[i] that are not zero, and P_ℓ1,p adds up their "
    "p-norms. P′ does the same with the products D_[i]C_[i]. Lifted, the group is one long signal x′ = D′c′, where D′ "
    "has s copies of each atom, one for each signal. In learning an atom d, ν is what the other atoms leave of the "
    "signals, weighted by its coefficients, t is the sum of their squares, and β and γ are penalty weights. "
    "[1 2; 3 4] is a matrix, by rows."
)
MEANINGS = {
    "fast = reference = lifted": "the three solvers find the same optimum",
    "reference = lifted, at other p": "the two references agree with other norms",
    "fast = reference = lifted, with further terms": "all three agree with a ridge, an intercept and so on",
    "fast = reference = lifted, with other losses": "all three agree on logistic, multinomial and Poisson fits",
    "one problem in two spellings": "the way that a problem is written changes no answer",
    "every way of the fast solver": "each route and method of the fast solver is right, also for a sparse matrix",
    "optimality conditions": "the fast answer meets the optimality conditions",
    "permuting the data": "the fast answer is right after the data are reordered",
    "rotating the data": "the fast answer is right after the data are rotated",
    "scaling the data": "the fast answer is right after the data are rescaled",
    "the lift keeps subspace coherences": "lifting keeps the angles between blocks",
    "formulate = formulate over D′ = fast": "the programs, solved by plain CVXPY, agree too",
    "further terms = their plain statements": "a further term, written out as data, changes nothing",
    "fast.solve passes check_solver": "the fast solver passes the check that yours would get",
    "digits: fast = reference = lifted": "the three solvers agree on handwritten digits",
    "digits: all 1697 certified": "the fast answers for all the digits are certified",
}
UNBROKEN = re.compile(r" [=+−≤≥>] |[(\[][^()\[\]]{,14}[)\]]")
NO_BREAK = "\N{NO-BREAK SPACE}"
VERDICT_WORDS = {"holds": "right", "holds with a correction": "right once corrected", "refuted": "false as we read it"}


@dataclass(frozen=True, kw_only=True, repr=False)
class SelfCheckReport(Report):
    """The checks of bgsc, and a `Finding` for each claim of the paper.

    A finding fails only if its verdict differs from the documented verdict. A known erratum is not a failure.
    """

    @property
    def _own_checks(self) -> list[Check]:
        return [check for check in self.checks if not isinstance(check, Finding)]

    @property
    def _findings(self) -> list[Finding]:
        return [check for check in self.checks if isinstance(check, Finding)]

    @property
    def _errata(self) -> list[Finding]:
        return [finding for finding in self._findings if finding.verdict != "holds" and finding.passed]

    @property
    def _is_bgsc_right(self) -> str:
        if self.passed:
            return f"Yes: all {counted(len(self._own_checks), 'check')} passed."
        failed = sum(not check.passed for check in self._own_checks)
        unexpected = len(self.failures) - failed
        verdicts = f", and {counted(unexpected, 'verdict')} on the paper differed from the documented one"
        return f"NO: {failed} of {len(self._own_checks)} checks failed{verdicts if unexpected else ''}."

    @property
    def _is_the_paper_right(self) -> str:
        counts = Counter(self._verdict_on(finding) for finding in self._findings)
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        lead = "Not in every line." if self._errata else "No erratum was found."
        return f"{lead} {counted(len(self._findings), 'statement')}: {verdicts}."

    @property
    def _outcome(self) -> str:
        if not self.passed:
            return f"FAILED, with seed {self.seed}. Is bgsc right? {self._is_bgsc_right}"
        return f"Passed, with seed {self.seed}: bgsc is right in all {len(self._own_checks)} checks."

    @property
    def summary(self) -> str:
        """The outcome, in a sentence or two."""
        errata = f" The paper has {len(self._errata)} known errata, and all were found."
        return self._outcome + errata * self.passed

    @staticmethod
    def _meaning(check: Check) -> str:
        return MEANINGS.get(check.name, check.name)

    @staticmethod
    def _verdict_on(finding: Finding) -> str:
        return VERDICT_WORDS[finding.verdict] if finding.passed else "NOT AS DOCUMENTED"

    @staticmethod
    def _explanation(erratum: Finding) -> dict[str, str]:
        return {"It says": erratum.statement, "Counterexample": erratum.counterexample, "In fact": erratum.correction}

    def _check_rows(self) -> list[tuple[str, ...]]:
        return [
            (self._meaning(check), str(check.cases), error_text(check), check.outcome) for check in self._own_checks
        ]

    def _finding_rows(self) -> list[tuple[str, ...]]:
        return [(finding.name, self._verdict_on(finding)) for finding in self._findings]

    def _check_lines(self) -> list[str]:
        lines = [_paragraph(ABOUT_BGSC), ""]
        lines += _columns([("check", "cases", "largest difference", "result"), *self._check_rows()])
        for check in self.failures:
            lines += ["", f"   FAILED: {check.name}", textwrap.indent(f"  {check.detail}", "   ")]
        return lines

    def _brief_text(self) -> str:
        """What `bgsc verify` prints by default: the checks, and one line on the paper."""
        unexpected = sum(not finding.passed for finding in self._findings)
        right = len(self._findings) - len(self._errata) - unexpected
        counts = f"{right} right, {len(self._errata)} with an erratum"
        counts += f", {unexpected} not as documented" if unexpected else ""
        paper = f"The paper's claims: {counts}. `bgsc verify --errata` lists them."
        lines = [f"Is bgsc right? {self._is_bgsc_right}", "", *self._check_lines(), "", paper, "", self._outcome]
        return printable("\n".join(lines))

    def __str__(self) -> str:
        lines = [f"1. Is bgsc right? {self._is_bgsc_right}", "", *self._check_lines()]
        lines += ["", _paragraph(f"2. Is the paper right? {self._is_the_paper_right}").lstrip(), ""]
        lines += [_paragraph(ABOUT_THE_PAPER), "", _paragraph(SYMBOLS), "", *_columns(self._finding_rows())]
        for number, erratum in enumerate(self._errata, 1):
            lines += ["", f"   Erratum {number}. {erratum.name}"]
            lines += [_paragraph(text, f"     {part}:".ljust(21)) for part, text in self._explanation(erratum).items()]
        return printable("\n".join([*lines, "", self.summary]))

    def _repr_html_(self) -> str:
        answers = {"Is bgsc right?": self._is_bgsc_right, "Is the paper right?": self._is_the_paper_right}
        checks = _notebook.table(self._check_rows(), ("check", "cases", "largest difference", "result"))
        html = _notebook.folded("The checks of bgsc", checks, is_open=not self.passed)
        html += "".join(_notebook.preformatted(f"{check.name}\n  {check.detail}") for check in self.failures)
        statements = _notebook.preformatted(SYMBOLS) + _notebook.table(self._finding_rows())
        html += _notebook.folded("The paper's statements", statements)
        for erratum in self._errata:
            html += _notebook.folded(f"Erratum, {erratum.name}", _notebook.table(self._explanation(erratum).items()))
        return _notebook.card("bgsc verify", answers, "pass" if self.passed else "fail", html)


def _paragraph(text: str, start: str = "   ") -> str:
    """A line does not break beside an operator, or within a short bracket."""
    joined = UNBROKEN.sub(lambda formula: formula[0].replace(" ", NO_BREAK), text)
    lines = textwrap.fill(joined, LINE_LENGTH, initial_indent=start, subsequent_indent=" " * len(start))
    return lines.replace(NO_BREAK, " ")


def _columns(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
