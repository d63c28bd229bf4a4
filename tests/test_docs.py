"""The examples of the manual run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from bgsc.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_examples_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    names = {}
    for language, source in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(source, page, "exec"), names)
        for line in source.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            if "octave" not in line or shutil.which("octave-cli"):
                assert (program, main(arguments)) == ("bgsc", 0), line


@pytest.mark.parametrize("folder", ["core", "reference", "fast", "verification/_certificates", "verification/_proofs"])
def test_the_architecture_page_names_each_file_once(folder):
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    section = page.split(f": `{folder}/`\n")[1].split("\n## ")[0]
    files = [path.relative_to(ROOT / folder).as_posix() for path in (ROOT / folder).rglob("_[a-z]*.py")]
    assert sorted(re.findall(r"`(_\S+\.py)`", section)) == sorted(files)
