"""Watch the fast solver's methods, and make it use one alone, so that no fallback can hide a broken one."""

from contextlib import contextmanager

import pytest

from bgsc import ConvergenceError, fast
from bgsc.fast import _plan
from bgsc.fast._methods import _descent
from bgsc.fast._routes import _working_set

METHODS = ("only_point", "block_descent", "splitting", "newton", "box_interior_point", "interior_point")


@contextmanager
def only(*allowed, gram=None):
    """Yields the set of the methods that have iterated. Descent also adds "gram" or "atoms", for its kernel.

    All the blocks are one working set, and the bounded form is not a root in λ. `gram` forces the kernel's choice.
    """
    ran, descend = set(), _descent.descend

    def watched(name, method):
        def run(best, **options):
            before = best.iterations_left.sum()
            if name in allowed:
                method(best, **options)
            if best.iterations_left.sum() < before:
                ran.add(name)

        return run

    def watched_kernel(atoms, *args):
        ran.add("gram" if atoms.is_gram else "atoms")
        return descend(atoms, *args)

    with pytest.MonkeyPatch.context() as patch:
        for name in METHODS:
            patch.setattr(_plan, name, watched(name, getattr(_plan, name)))
        patch.setattr(_descent, "descend", watched_kernel)
        if "newton" not in allowed:  # The others then have nothing to give way to.
            patch.setattr(_plan, "_splitting_iterations", lambda best: 3000 * _suits_splitting(best))
        if allowed == ("block_descent",):
            patch.setattr(_plan, "_budget", lambda *_: 1e10)
            patch.setattr(_plan, "NEWTON_SWEEPS", 10**5)
        patch.setattr(_plan, "WHOLE_SHARE", 0)
        patch.setattr(_plan, "SMALL_SAVING", 0)
        patch.setattr(_plan, "MIN_ROOT_ENTRIES", float("inf"))
        if gram is not None:
            patch.setattr(_plan, "work_before_gram", lambda *_: 0.0 if gram else float("inf"))
            patch.setattr(_plan, "is_gram_worthwhile", lambda *_: gram)
        yield ran


def _suits_splitting(best):
    return best.standard.dictionary.is_shared and best.standard.penalty.L is None


@contextmanager
def working_sets(force=True):
    """Yields the size of each working set solved. With `force`, every problem that can has one, and it grows slowly."""
    sizes, solve = [], _working_set.WorkingSet._on_members

    def watched(working_set, *args):
        sizes.append(working_set.members.sum())
        return solve(working_set, *args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_working_set.WorkingSet, "_on_members", watched)
        if force:
            patch.setattr(_plan, "WHOLE_ENTRIES", 0)
            patch.setattr(_plan, "SMALL_SAVING", 0)
            patch.setattr(_plan, "TALL", float("inf"))
            patch.setattr(_plan, "WHOLE_SHARE", float("inf"))
            for name in ("JOINING_ATOMS", "JOINING_PER_ACTIVE"):
                patch.setattr(_working_set, name, 0)
        yield sizes


def rounded_optimum(problem, **options):
    """The solution, even if rounding its coefficients to doubles has cost more than `tol`."""
    try:
        return fast.solve(problem, **options)
    except ConvergenceError as error:
        if "rounded to double precision" not in str(error):
            raise
        return error.solution
