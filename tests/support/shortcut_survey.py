"""How many of the wrong solvers with a shortcut `check_solver` catches.

python tests/support/shortcut_survey.py FIRST LAST [SET]    prints, for each of those seeds, the ones that pass
"""

import sys

import more_shortcuts
import shortcuts
import third_shortcuts

from bgsc.verification import certify
from bgsc.verification._checker._check_solver import suite_for
from bgsc.verification._checker._suite import fault_in

SHORTCUTS = {
    (module.__name__, name): shortcut
    for module in (shortcuts, more_shortcuts, third_shortcuts)
    for name, shortcut in module.SHORTCUTS.items()
}
LIKELIEST = ("small whole numbers", "structured dictionaries")


def check_that_catches(shortcut, seed):
    """The name of one that proves an answer wrong, or None. An exception does not count."""
    witness = shortcut.witness()
    assert certify(witness, shortcut.function(witness)).verdict == "fail"
    runs = suite_for(shortcut.function, supports=shortcut.supports.split(), seed=seed).runs
    for name in sorted(runs, key=lambda name: name not in LIKELIEST):
        if (fault := fault_in(runs[name]())) and fault.kind == "wrong":
            return name
    return None


if __name__ == "__main__":
    chosen = {key: shortcut for key, shortcut in SHORTCUTS.items() if sys.argv[3:] in ([], [key[0]])}
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        missed = [key for key, shortcut in chosen.items() if not check_that_catches(shortcut, seed)]
        print(f"seed {seed}: {len(chosen) - len(missed)} of {len(chosen)} caught, but not {missed}", flush=True)
