from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_module_in_the_current_folder(bgsc, monkeypatch):
    monkeypatch.syspath_prepend("")  # so that the path is restored afterwards
    Path("mine.py").write_text(
        "from bgsc import fast\n"
        "def solve(q):\n"
        "    print('chatter')\n"
        "    if 100 < len(q.D) < 1000: raise ValueError('<b>too tall</b>')\n"
        "    return fast.solve(q)\n"
    )
    two = "--check", "weights", "--check", "large blocks"
    outcome = bgsc("check-solver mine:solve --supports groups,weights --cases 2 --json --report page.html", *two)
    (failure,) = [check for check in outcome.json["checks"] if not check["passed"]]
    assert (outcome.status, failure["name"]) == (1, "large blocks")
    assert failure["kind"] == "refused"
    assert "large blocks: fail: refused" in outcome.err
    assert "&lt;b&gt;too tall" in Path("page.html").read_text(encoding="utf-8")
    assert bgsc("check-solver mine.py:solve --problem", failure["file"]).status == 1
    assert bgsc("check-solver bgsc.fast:solve --problem", failure["file"]).status == 0
    assert (
        bgsc("check-solver mine:solve --supports weights --expect-failure", "large blocks", "known", *two).status == 0
    )


def test_a_path_and_one_check(bgsc):
    outcome = bgsc("check-solver bgsc.fast:path --path --json --check", "a coarse path")
    assert (outcome.status, [check["name"] for check in outcome.json["checks"]]) == (0, ["a coarse path"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name one solver"),
        ("nothing", "module:function"),
        ("no_such_module:solve", "ModuleNotFoundError"),
        ("json.py:loads", "rename the file"),
        ("bgsc.fast:solve --save-to D.npy/here", "not a folder"),
        ("math:pi", "must be a function"),
        ("bgsc.fast:solve --supports group", "unknown word"),
        ("--command no-such-program", "must start with a program"),
    ],
)
def test_bad_input(bgsc, line, message):
    outcome = bgsc(f"check-solver {line}")
    assert (outcome.status, message in outcome.err) == (2, True)


@pytest.mark.parametrize(("name", "supports"), [("sklearn_lasso", ""), ("sklearn_multitask", "groups")])
def test_the_adapters_for_scikit_learn(bgsc, name, supports):
    assert (
        bgsc(
            "check-solver", f"{EXAMPLES / 'adapters.py'}:{name}", "--cases", "3", "--supports", f"only-lasso {supports}"
        ).status
        == 0
    )
