"""Wrong solvers, paths and operators by an author who had not seen the checks. Each is caught for its own mistake."""

import pytest
from blind_mistakes import MISTAKES
from hypothesis import settings
from shortcut_survey import SHORTCUTS, check_that_catches

from bgsc.verification import check_path, check_solver

DEEP = settings().max_examples > 1000
HIDDEN = "a block that screening would drop"
SCREENED = "some blocks left out"
ABSOLUTE = "absolute"
PLAIN = "plain problems"

# The check that is to catch it, and words of the one diagnosis that would be true of it. The others have none.
EXPECTED = {
    "stops_on_absolute_change": ("small signals", ABSOLUTE),
    "stops_on_slow_progress": ("a coherent dictionary", "stop early"),
    "stops_on_floored_gap": ("small signals", ABSOLUTE),
    "block_step_from_longest_atom": ("a coherent dictionary", None),
    "strong_rule_taken_as_safe": (HIDDEN, SCREENED),
    "safe_rule_assumes_unit_blocks": (HIDDEN, SCREENED),
    "working_set_capped_at_rows": (PLAIN, SCREENED),
    "absolute_kkt_tolerance": ("small signals", ABSOLUTE),
    "last_chunk_dropped": ("many blocks", SCREENED),
    "jitter_in_tall_branch": ("a small dictionary", "1e-08·½‖C‖² added"),
    "admm_keeps_old_factorisation": (PLAIN, "λ multiplied by a factor that depends"),
    "blocks_assumed_contiguous": ("scattered blocks", "consecutive"),
    "constant_atoms_dropped": ("a constant atom", "constant atoms"),
    "zero_shortcut_skips_free_blocks": ("zero and infinite weights", None),
    "clipped_after_shrinking": ("non-negative coefficients", None),
    "ridge_rows_without_square_root": ("a ridge term", "not its root"),
    "only_signal_centred": ("an intercept", "only X centred"),
    "reports_objective_from_single_precision_gram": ("tiny lambda", None),
    "path_unsorted_by_same_permutation": ("lambda in no order", "permuted again"),
    "path_shares_warm_start": (PLAIN, "updated in place"),
    "path_cached_by_rounded_lam": ("small signals", ABSOLUTE),
    "path_strong_rule_unchecked": (HIDDEN, SCREENED),
    "path_stops_when_saturated": ("tiny lambda", "stop early"),
    "path_accepts_stale_warm_start": ("small lambda", "stop early"),
    "path_never_readmits": ("blocks that leave the path", SCREENED),
    "prox_divides_by_zero_norm": ("zero atoms, blocks and signals", None),
    "prox_epsilon_in_denominator": ("small signals", ABSOLUTE),
    "prox_sparse_group_in_wrong_order": ("an l1 term", None),
    "prox_ridge_before_threshold": ("a ridge term", "norms multiplied by a factor that depends"),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A wrong solver may diverge.
@pytest.mark.parametrize("name", MISTAKES)
def test_it_is_caught(name, tmp_path, monkeypatch):
    monkeypatch.setattr("bgsc.verification._checker._suite.shrink", lambda solver, fault, *_: fault)
    mistake = MISTAKES[name]
    check, diagnosis = EXPECTED.get(name, (PLAIN, None))
    run = check_path if mistake.kind == "path" else check_solver
    report = run(mistake.function, supports=mistake.supports.split(), checks=None if DEEP else check, save_to=tmp_path)
    assert {failure.name: failure.kind for failure in report.failures}[check] == "wrong"
    assert diagnosis in report.diagnosis if diagnosis else not report.diagnosis


UNCAUGHT = {  # with seed 0
    "block_rank_truncated",
    "level_counts_in_bytes",
    "nearly_constant_atoms_flattened",
    "neighbours_tested_for_orthogonality",
}


@pytest.mark.parametrize("key", [key for key in SHORTCUTS if key[1] not in UNCAUGHT][:: 1 if DEEP else 9], ids=str)
def test_a_shortcut_is_caught(key):
    assert check_that_catches(SHORTCUTS[key], seed=0)
