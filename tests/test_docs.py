"""The examples of the manual run as written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from bgsc.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_examples_of_a_page(page, tmp_path, monkeypatch, capfd):
    """A block of text right below an example holds lines that it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    plt.switch_backend("agg")
    for folder in ("examples", "verification"):
        Path(folder).symlink_to(ROOT / folder)
    names = {}
    for language, source, shown in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(source, page, "exec"), names)
        for line in source.splitlines() if language == "sh" else ():
            run(line)
        printed = capfd.readouterr().out
        assert all(line in printed for line in shown.splitlines()), printed
    plt.close("all")


def run(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *arguments], check=True)
    elif "octave" not in line or shutil.which("octave-cli"):
        assert (program, main(arguments)) == ("bgsc", 0), line
