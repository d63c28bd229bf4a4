"""Watch the fast solver's methods, and make it use one alone, so that no fallback can hide a broken one."""

from contextlib import contextmanager

import pytest

from bgsc.fast import _solve
from bgsc.fast._methods import _choice, _descent
from bgsc.fast._working_set import _route
from bgsc.fast._working_set._choice import has_scores

METHODS = ("only_point", "block_descent", "splitting", "newton", "box_interior_point", "interior_point")


@contextmanager
def only(*allowed, gram=True):
    """Yields the set of the methods that have iterated. Descent also adds "gram" or "atoms", for its kernel."""
    ran, descend = set(), _descent.descend

    def watched(name, method):
        def run(best, start, **options):
            before = best.iterations_left.sum()
            if name in allowed:
                method(best, start, **options)
            if best.iterations_left.sum() < before:
                ran.add(name)

        return run

    def watched_kernel(dictionary, *args):
        ran.add("gram" if dictionary.is_gram else "atoms")
        return descend(dictionary, *args)

    with pytest.MonkeyPatch.context() as patch:
        for name in METHODS:
            patch.setattr(_choice, name, watched(name, getattr(_choice, name)))
        patch.setattr(_descent, "descend", watched_kernel)
        if "newton" not in allowed:  # Splitting then has nothing to give way to.
            patch.setattr(_choice, "_splitting_iterations", lambda _: 1000)
        patch.setattr(_solve, "working_set_route", lambda *_: None)
        if not gram:
            patch.setattr(_choice, "MAX_GRAM_ATOMS", 0)
        yield ran


@contextmanager
def working_sets(force=True):
    """Yields the size of each working set solved. With `force`, all groups that can get one, and it grows slowly."""
    sizes, solve = [], _route.WorkingSet.solve

    def watched(working_set):
        sizes.append(working_set.members.sum())
        solve(working_set)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_route.WorkingSet, "solve", watched)
        if force:
            patch.setattr(_solve, "working_set_route", lambda problem, _: has_scores(problem) and _route.WorkingSets)
            for name in ("JOINING_ATOMS", "JOINING_PER_ACTIVE", "WHOLE_ENTRIES"):
                patch.setattr(_route, name, 0)
        yield sizes
