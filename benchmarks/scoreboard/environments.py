"""An environment for each solver: venv and pip for Python, micromamba and conda-forge for R."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from catalogue import HERE, Entry

R_WRAPPER = HERE.parents[1] / "examples" / "bgsc_serve.R"
MAX_PROGRAM_SECONDS = 120


class InstallError(Exception):
    """Says why a solver could not be installed."""


class Environment:
    def __init__(self, entry: Entry, envs: Path) -> None:
        self.entry = entry
        self.folder = envs / entry.packages[0]
        self.interpreter = str(self.folder / "bin" / ("Rscript" if entry.language == "R" else "python"))

    def install(self) -> None:
        """Unless that has been done."""
        record, wanted = self.folder / "installed.txt", "\n".join(self.entry.packages)
        if record.exists() and record.read_text() == wanted:
            return
        if self.entry.language == "R":
            if not shutil.which("micromamba"):
                raise InstallError("micromamba is not on the PATH.")
            channel = ["--override-channels", "--channel", "conda-forge"]
            _install_step("micromamba", "create", "--yes", "--prefix", str(self.folder), *channel, *self.entry.packages)
        else:
            _install_step(sys.executable, "-m", "venv", str(self.folder))
            options = ["--prefer-binary", "--no-compile", "--disable-pip-version-check"]
            _install_step(self.interpreter, "-m", "pip", "install", *options, *self.entry.packages)
        record.write_text(wanted)

    def version(self) -> str:
        package = self.entry.packages[0]
        if self.entry.language == "R":
            return self.output_of(f'cat(packageDescription("{package.removeprefix("r-")}")$Version)')
        return self.output_of(f"from importlib.metadata import version; print(version({package!r}))")

    def command(self, settings: str) -> list[str]:
        """The adapter as a program for bgsc, with "tight" or "default" settings."""
        adapter = HERE / "adapters" / self.entry.adapter
        if self.entry.language == "R":
            return [self.interpreter, str(adapter.with_name("serve.R")), str(R_WRAPPER), str(adapter), settings]
        return [self.interpreter, str(adapter.with_name("serve.py")), adapter.stem, settings]

    def output_of(self, source: str) -> str:
        """What a program prints, without tracebacks, colours, times, warnings about speed or the environment's path."""
        try:
            text = subprocess.run(
                [self.interpreter, "-"] if self.entry.language == "R" else [self.interpreter, "-u", "-"],
                input=source + "\n",
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=MAX_PROGRAM_SECONDS,
                cwd=self.folder,
            ).stdout
        except subprocess.TimeoutExpired:
            return f"(stopped after {MAX_PROGRAM_SECONDS} s)"
        text = re.sub(r"Traceback \(most recent call last\):\n(?: .*\n)*", "", text)
        text = re.sub(r"\x1b\[[\d;]*m|\d{4}-\d\d-\d\d [\d:,]+ - |.*PerformanceWarning.*\n .*\n", "", text)
        return re.sub(rf"{re.escape(str(self.folder))}(\S*/site-packages)?/", "", text).strip()


def _install_step(*words: str) -> None:
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        print(done.stdout, file=sys.stderr)
        lines = done.stdout.strip().splitlines() or [f"exit status {done.returncode}"]
        telling = [line for line in lines if re.search("does not exist|No matching distribution", line)]
        raise InstallError(re.sub(r"\S+://\S+", "…", (telling or lines)[-1]).strip(" └├─│"))
