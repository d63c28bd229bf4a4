"""The spelling property of `bgsc verify`, on hostile problems with mixed terms.

python tests/support/spelling_survey.py PROBLEMS_PER_KIND [FIRST_SEED]    prints each difference, and then the counts
"""

import sys
from collections import Counter

import hostile
import soundness
from joblib import Parallel, delayed

from bgsc.verification._selfcheck._spellings import chosen_spellings, outcomes


def differences(kind, seed):
    """Between the two spellings of one problem. One problem in four has no further terms to begin with."""
    problem, _ = soundness.problem_and_rng(kind, seed % 4 > 0, seed)
    first, second = outcomes(problem, chosen_spellings(problem))
    found = []
    for name in first.errors.keys() & second.errors.keys():
        errors, optima = {first.errors[name], second.errors[name]}, (first.optima[name], second.optima[name])
        if len(errors) > 1:
            found.append(f"{name.split()[4]}: {' and '.join(sorted(errors))}")
        elif errors == {"no error"} and not first.may_be_zero and abs(optima[0] - optima[1]) > 1e-7 * optima[0]:
            found.append(f"{name.split()[4]}: optima")
    for name in first.verdicts.keys() & second.verdicts.keys():
        if len(verdicts := {first.verdicts[name], second.verdicts[name]}) > 1:
            found.append(f"{name.split()[3]}: {' and '.join(sorted(verdicts))}")
    return found


if __name__ == "__main__":
    count, first_seed = map(int, [*sys.argv[1:], 0][:2])
    cases = [(kind, seed) for seed in range(first_seed, first_seed + count) for kind in hostile.KINDS]
    counts = Counter(problems=len(cases))
    for case, found in zip(
        cases, Parallel(-1, return_as="generator")(delayed(differences)(*c) for c in cases), strict=True
    ):
        counts.update(found)
        if found:
            print(*case, found, flush=True)
    print(*(f"{what}: {count}" for what, count in counts.items()), sep="\n")
