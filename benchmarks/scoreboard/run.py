"""Install published solvers, check each one, and write docs/scoreboard.md and a page for each solver.

python benchmarks/scoreboard/run.py [--envs FOLDER] [--keep-checks] [NAME ...]
"""

import argparse
import json
import os
from pathlib import Path

import page
from catalogue import HERE, Entry, read_entries
from environments import Environment, InstallError
from measure import measure, reproduce

ROOT = HERE.parents[1]
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def update(entry: Entry, envs: Path, file: Path, keep_checks: bool) -> None:
    environment = Environment(entry, envs)
    try:
        environment.install()
    except InstallError as error:
        result = {"not_installed": str(error)}
    else:
        result = json.loads(file.read_text()) if keep_checks and file.exists() else {}
        if "checks" not in result:
            result = measure(environment, file.with_suffix(""))
        result["outputs"] = reproduce(environment)
    file.write_text(json.dumps(result, indent=1))


def main() -> None:
    entries = read_entries()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(entries)}")
    parser.add_argument("--envs", type=Path, default=ROOT / "build" / "scoreboard", help="for environments and results")
    parser.add_argument("--keep-checks", action="store_true", help="run only the reproducers, where there are results")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in entries]:
        parser.error(f"no such solver: {', '.join(unknown)}. Choose from {', '.join(entries)}.")

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    envs = arguments.envs.resolve()
    (envs / "results").mkdir(parents=True, exist_ok=True)
    files = {name: envs / "results" / f"{name}.json" for name in entries}
    for name in arguments.names or entries:
        print(name, flush=True)
        update(entries[name], envs, files[name], arguments.keep_checks)
    results = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    for name, text in page.render(entries, results).items():
        (ROOT / "docs" / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
