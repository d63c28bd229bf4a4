"""Watch the fast solver's methods, and make it use one alone, so that no fallback can hide a broken one."""

from contextlib import contextmanager

import pytest

from bgsc.fast._methods import _choice, _descent, _working_set

METHODS = ("block_descent", "splitting", "interior_point")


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
        if not gram:
            patch.setattr(_choice, "MAX_GRAM_ATOMS", 0)
        yield ran


@contextmanager
def working_sets(force=True):
    """Yields the size of each working set solved. With `force`, any dictionary counts as wide, and sets grow slowly."""
    sizes, presolve = [], _working_set.Presolve

    def watched(problem, blocks):
        sizes.append(blocks.sum())
        return presolve(problem, blocks)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_working_set, "Presolve", watched)
        if force:
            patch.setattr(_working_set, "JOINING_BLOCKS", 1)
            for name in ("WIDE_ATOMS", "WIDE_ATOMS_PER_ROW", "WIDE_MULTIPLICATIONS"):
                patch.setattr(_choice, name, 0)
        yield sizes
