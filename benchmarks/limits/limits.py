"""Calls just inside and just outside each stated limit, each in a process of its own with 2 GiB of address space.

python benchmarks/limits/limits.py [WORD ...] [--gib 2] [--timeout 100]

Inside, a call must finish, or say at once what it needs. Outside, it must be refused in a second. It runs on Linux.
To add a limit, write a function that builds the input for a size and returns the call, and give it a row in `CASES`.
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bgsc import InputError, Problem, verification

AT_ONCE_SECONDS = 1
Call = Callable[[], object]


class Case(NamedTuple):
    """`prepare(size)` is not timed, and may write files in the working folder. A side with no size is left out."""

    name: str
    prepare: Callable[[Any], Call]
    inside: Any
    outside: Any = None


def unit_atoms(rows: int, atoms: int) -> np.ndarray:
    D = np.random.default_rng(0).normal(size=(rows, atoms))
    D /= np.sqrt(np.einsum("ij,ij->j", D, D))
    return D


def sparse_atoms(rows: int, atoms: int, per_atom: int = 5) -> sparse.csc_array:
    rng = np.random.default_rng(0)
    places = (rng.integers(rows, size=atoms * per_atom), np.repeat(np.arange(atoms), per_atom))
    return sparse.csc_array((rng.normal(size=atoms * per_atom), places), shape=(rows, atoms))


def planted(D: Any, signals: int = 1, **options: Any) -> Problem:
    """Signals that are made of the first eight atoms."""
    X = D[:, :8] @ np.random.default_rng(1).normal(size=(8, signals))
    return Problem(D, X, **{"blocks": 4, "groups": 1} | options)


def many_blocks(measure: str, n_blocks: int, size: int = 1, **options: Any) -> Call:
    return partial(getattr(verification, measure), unit_atoms(64, n_blocks * size), size, **options)


def one_wide_block(measure: str, shape: tuple[int, int, int], **options: Any) -> Call:
    """The other blocks are single atoms."""
    rows, atoms, width = shape
    blocks = np.maximum(np.arange(atoms) - width + 1, 0)
    return partial(getattr(verification, measure), unit_atoms(rows, atoms), blocks, **options)


def sparse_blocks(shape: tuple[int, int, int]) -> Call:
    rows, atoms, size = shape
    return partial(verification.coherence, sparse_atoms(rows, atoms), size)


def coherence_command(n_blocks: int) -> Call:
    np.save("D.npy", unit_atoms(64, n_blocks))
    return command("coherence", "D.npy", "--blocks", "1")


def command(*arguments: str) -> Call:
    from bgsc.cli._main import COMMANDS, _parse

    return partial(COMMANDS[arguments[0]].run, _parse(list(arguments)))


def subsets(shape: tuple[int, int, int]) -> Call:
    rows, atoms, k = shape
    return partial(verification.restricted_isometry, unit_atoms(rows, atoms), 1, k)


def recovery(shape: tuple[int, int, int], support: Any = (0, 1)) -> Call:
    rows, atoms, width = shape
    blocks = np.minimum(np.arange(atoms) // 4, (atoms - width) // 4)
    return partial(verification.certify_recovery, planted(unit_atoms(rows, atoms), blocks=blocks), support)


def compiled_solve() -> Callable[..., Any]:
    """With the kernels loaded, so that the time is that of the call."""
    from bgsc import fast

    fast.solve(planted(unit_atoms(8, 16), lam=0.1))
    return fast.solve


def scaled(size: float) -> Call:
    solve = compiled_solve()
    return lambda: solve(planted(size * unit_atoms(20, 40), lam=0.1 * size**2))


def exponent(p: float) -> Call:
    return partial(compiled_solve(), planted(unit_atoms(20, 40), lam=0.1, p=p))


def solve_sparse(shape: tuple[int, int], **options: Any) -> Call:
    return partial(compiled_solve(), planted(sparse_atoms(*shape), **options))


def solve_wide_block(shape: tuple[int, int, int], **options: Any) -> Call:
    rows, atoms, width = shape
    blocks = np.maximum(np.arange(atoms) - width + 1, 0)
    return partial(compiled_solve(), planted(unit_atoms(rows, atoms), blocks=blocks, **options))


def certify_sparse(shape: tuple[int, int], **options: Any) -> Call:
    compiled_solve()
    return partial(verification.certify, planted(sparse_atoms(*shape), **options), np.zeros(shape[1]))


def certify_sparse_answer(shape: tuple[int, int], **options: Any) -> Call:
    problem = planted(sparse_atoms(*shape), **options)
    return partial(verification.certify, problem, compiled_solve()(problem).coef)


def read_sparse(shape: tuple[int, int]) -> Call:
    return partial(getattr, planted(sparse_atoms(*shape)), "D")


def prove(shape: tuple[int, int, int], p: float = 2, **options: Any) -> Call:
    rows, atoms, signals = shape
    problem = planted(unit_atoms(rows, atoms), signals, **options)
    answer = compiled_solve()(problem)
    run = verification.prove
    return lambda: run(problem.replace(p=p), answer).save("proof.json")


def prove_wrong(shape: tuple[int, int, int]) -> Call:
    """At p = 3 only the cone program has witnesses."""
    rows, atoms, size = shape
    problem = planted(unit_atoms(rows, atoms), blocks=size, lam=0.1, p=3)
    return partial(verification.prove, problem, np.zeros(atoms))


def check(path: str) -> None:
    from bgsc.verification import check_proof

    with redirect_stdout(StringIO()) as output:
        check_proof.main([path])
    message = output.getvalue().strip().removeprefix("REJECTED: ")
    if "memory" in message.lower():
        raise MemoryError(message)
    if not message.startswith("Every claim holds"):
        raise InputError(message)


def check_largest_proof(shape: tuple[int, int, int], **options: Any) -> Call:
    prove(shape, **options)()
    return partial(check, "proof.json")


def check_padded(n_bytes: int) -> Call:
    prove((8, 16, 1), lam=0.1)()
    Path("proof.json").write_bytes(Path("proof.json").read_bytes().ljust(n_bytes))
    return partial(check, "proof.json")


def check_long_integer(digits: int) -> Call:
    prove((8, 16, 1), lam=0.1)()
    proof = json.loads(Path("proof.json").read_text())
    dual = proof["witnesses"][0]["dual"]
    dual["denominator"] = dual["denominator"].removeprefix("0x").zfill(digits)
    Path("proof.json").write_text(json.dumps(proof))
    return partial(check, "proof.json")


def check_long_witness(products: float) -> Call:
    """The dual point's fractions are lengthened by a common factor, of words of 1024 bits."""
    rows, atoms = 64, 1024
    prove((rows, atoms, 1), lam=0.1)()
    proof = json.loads(Path("proof.json").read_text())
    dual = proof["witnesses"][0]["dual"]
    words = int(np.sqrt(products / (rows * atoms))) - 1
    zeros = "0" * 256 * words
    dual["numerators"] = [[entry + zeros for entry in row] for row in dual["numerators"]]
    dual["denominator"] += zeros
    Path("proof.json").write_text(json.dumps(proof))
    return partial(check, "proof.json")


def load(n_bytes: int) -> Call:
    """D is all ones, and is written a row at a time."""
    atoms = 2**17
    rows = n_bytes // (8 * atoms)
    np.savez("problem.npz", format_version=1, X=np.ones(rows), blocks=4)
    with (
        zipfile.ZipFile("problem.npz", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("D.npy", "w", force_zip64=True) as file,
    ):
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (rows, atoms)})
        for _ in range(rows):
            file.write(np.ones(atoms).tobytes())
    return partial(Problem.load, "problem.npz")


def read(name: str) -> Call:
    from bgsc.cli._files._arrays import read_table

    return partial(read_table, name)


def read_npy(entries: int, dtype: type = float) -> Call:
    """The file is a hole on the disk."""
    with open("A.npy", "wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (entries,)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + entries * np.dtype(dtype).itemsize)
    return read("A.npy")


def solve_npy(entries: int, dtype: type) -> Call:
    """D has 2¹⁴ rows."""
    compiled_solve()
    np.save("D.npy", np.ones((2**14, entries // 2**14), dtype))
    np.save("x.npy", np.ones(2**14))
    return command("solve", "D.npy", "x.npy", "--blocks", "1", "--lam", "1")


def read_v73(entries: int) -> Call:
    import h5py
    import matio

    matio.save_to_mat("A.mat", {"x": np.ones(1)})
    with h5py.File("A.mat", "a") as file:
        file.create_dataset("A", (1, entries), float, chunks=True).attrs["MATLAB_class"] = np.bytes_("double")
    return read("A.mat:A")


def read_text(n_bytes: int, line: str) -> Call:
    Path("A.csv").write_text((line * (n_bytes // len(line))).ljust(n_bytes))
    return read("A.csv")


LARGEST_ARRAY = (2**14, 2**16)
PAST_LARGEST_ARRAY = (2**14 + 1, 2**16)
WIDE_BLOCK = (100, 20_000, 19_000)  # rows, atoms, and the atoms in the block: 16 MB
RECONSTRUCTED = {"lam": 0.1, "reconstructed": True}

CASES = [
    Case("numbers: the largest", scaled, 1e59, 1e61),
    Case("numbers: the smallest", scaled, 1e-59, 1e-61),
    Case("fast: p", exponent, 2, 2.5),
    Case("fast: a wide block, penalised", partial(solve_wide_block, lam=0.1), WIDE_BLOCK),
    Case("fast: a wide block, exact", solve_wide_block, WIDE_BLOCK),
    Case("fast: a wide block, reconstructed", partial(solve_wide_block, **RECONSTRUCTED), WIDE_BLOCK),
    Case("fast: a wide block, p = 1", partial(solve_wide_block, p=1), WIDE_BLOCK),
    Case("fast: padded blocks at p = 1", partial(solve_wide_block, p=1, **RECONSTRUCTED), (1000, 2000, 900)),
    Case("fast: a wide block, l1", partial(solve_wide_block, lam=0.1, l1=0.1), WIDE_BLOCK),
    Case("sparse D: read as an array", read_sparse, LARGEST_ARRAY, PAST_LARGEST_ARRAY),
    Case("sparse D: fast, penalised", partial(solve_sparse, lam=0.1), LARGEST_ARRAY),
    Case("sparse D: fast, many signals", partial(solve_sparse, signals=4000, lam=0.1), (2**10, 2**20)),
    Case("sparse D: fast, exact", solve_sparse, LARGEST_ARRAY),
    Case("sparse D: fast, out of descent's reach", partial(solve_sparse, lam=1e-14), (2**12, 2**15)),
    Case("sparse D: fast, reconstructed", partial(solve_sparse, **RECONSTRUCTED), LARGEST_ARRAY, PAST_LARGEST_ARRAY),
    Case("sparse D: fast, reconstructed, 1 GiB", partial(solve_sparse, **RECONSTRUCTED), (2**12, 2**15)),
    Case("sparse D: fast, reconstructed, 0.5 GiB", partial(solve_sparse, **RECONSTRUCTED), (2**12, 2**14)),
    Case("sparse D: certify, penalised", partial(certify_sparse, lam=0.1), LARGEST_ARRAY),
    Case("sparse D: certify, exact", certify_sparse, LARGEST_ARRAY),
    Case("sparse D: certify a right answer, penalised", partial(certify_sparse_answer, lam=0.1), LARGEST_ARRAY),
    Case("sparse D: certify a right answer, exact", certify_sparse_answer, LARGEST_ARRAY),
    Case(
        "sparse D: certify, reconstructed", partial(certify_sparse, **RECONSTRUCTED), LARGEST_ARRAY, PAST_LARGEST_ARRAY
    ),
    Case("sparse D: certify, reconstructed, 0.5 GiB", partial(certify_sparse, **RECONSTRUCTED), (2**12, 2**14)),
    Case("sparse D: certify, reconstructed, 0.25 GiB", partial(certify_sparse, **RECONSTRUCTED), (2**11, 2**14)),
    Case("coherence: blocks", partial(many_blocks, "coherence"), 10_000, 10_001),
    Case("coherence: blocks of 2", partial(many_blocks, "coherence", size=2), 10_000, 10_001),
    Case("coherence: the command", coherence_command, 10_000, 10_001),
    Case("coherence: a wide block", partial(one_wide_block, "coherence"), WIDE_BLOCK),
    Case("coherence: a wide block of full rank", partial(one_wide_block, "coherence"), (1000, 2000, 900)),
    Case("coherence: wide sparse blocks", sparse_blocks, (20_000, 40_000, 20_000)),
    Case("guarantee: blocks", partial(many_blocks, "guarantee"), 10_000, 10_001),
    Case("guarantee: a wide block", partial(one_wide_block, "guarantee", p=1), WIDE_BLOCK),
    Case("isometry: blocks", partial(many_blocks, "isometry", p=1), 10_000, 10_001),
    Case("isometry: a wide block", partial(one_wide_block, "isometry", p=3), WIDE_BLOCK),
    Case("δ_k: blocks", partial(many_blocks, "restricted_isometry", k=3), 10_000, 10_001),
    Case("δ_k: a wide block", partial(one_wide_block, "restricted_isometry", k=3), WIDE_BLOCK),
    Case("δ_k: 49,770 subsets", subsets, (64, 316, 2)),
    Case("δ_k: all of 10,000 blocks", subsets, (64, 10_000, 10_000)),
    Case("recovery: a wide block", recovery, WIDE_BLOCK),
    Case("recovery: a wide block in the support", partial(recovery, support=[0, 1, 250]), WIDE_BLOCK),
    Case("recovery: 5,000 blocks", recovery, (100, 20_000, 4)),
    Case("prove: p", partial(prove, (8, 16, 1), lam=0.1), 16, 17),
    Case("prove: entries of D", partial(prove, lam=0.1), (500, 1000, 1), (501, 1000, 1)),
    Case("prove: entries of a wide D", partial(prove, lam=0.1), (10, 50_000, 1), (10, 50_004, 1)),
    Case("prove: entries of a tall D", partial(prove, lam=0.1), (62_500, 8, 1), (62_501, 8, 1)),
    Case("prove: a wide block", partial(prove, lam=0.1, blocks=50_000), (10, 50_000, 1)),
    Case("prove: a wide block, exact form", partial(prove, blocks=50_000), (10, 50_000, 1)),
    Case("prove: a wide block, reconstructed", partial(prove, blocks=50_000, **RECONSTRUCTED), (10, 50_000, 1)),
    Case("prove: a wrong answer in a wide block", prove_wrong, (10, 50_000, 50_000)),
    Case("prove: a wrong answer, by the cone program", prove_wrong, (500, 1000, 4)),
    Case("prove: entries of a tall D, exact form", prove, (62_500, 8, 1)),
    Case("prove: entries of X", partial(prove, lam=0.1, groups="all"), (50, 8, 10_000), (50, 8, 10_001)),
    Case("prove: seconds, many signals", partial(prove, lam=0.1), (64, 128, 2600), (64, 128, 2800)),
    Case("prove: seconds, exact form", prove, (312, 624, 1), (320, 640, 1)),
    Case("prove: seconds, reconstructed", partial(prove, reconstructed=True), (188, 376, 1), (190, 380, 1)),
    Case("prove: seconds, bounded form", partial(prove, max_residual=0.1), (174, 348, 1), (176, 352, 1)),
    Case("checker: the largest D", partial(check_largest_proof, lam=0.1), (500, 1000, 1)),
    Case("checker: the largest X", partial(check_largest_proof, lam=0.1, groups="all"), (50, 8, 10_000)),
    Case("checker: the exact form", check_largest_proof, (312, 624, 1)),
    Case("checker: reconstructed", partial(check_largest_proof, reconstructed=True), (188, 376, 1)),
    Case("checker: products", check_long_witness, 0.9e9, 1.1e9),
    Case("checker: bytes", check_padded, 2**27, 2**27 + 1),
    Case("checker: digits", check_long_integer, 2**17, 2**17 + 1),
    Case("file: doubles", read_npy, 2**28, 2**28 + 1),
    Case("file: bytes", partial(read_npy, dtype=np.uint8), 2**28, 2**28 + 1),
    Case("file: bytes, solved", partial(solve_npy, dtype=np.uint8), 2**28),
    Case("file: MAT v7.3", read_v73, 2**28, 2**28 + 1),
    Case("file: text, wide", partial(read_text, line="7," * 1023 + "7\n"), 2**28, 2**28 + 1),
    Case("file: text, one column", partial(read_text, line="0.12345678901234567\n"), 2**28, 2**28 + 1),
    Case("saved problem: 4 GiB", load, 2**32 - 2**20, 2**32),
    Case("saved problem: 1 GiB", load, 2**30),
    Case("saved problem: 0.5 GiB", load, 2**29),
]


def run_here(case: Case, side: str, timeout: int) -> None:
    """Prints the outcome, the seconds and the message as JSON."""
    call = case.prepare(getattr(case, side))
    signal.alarm(timeout)
    start = time.perf_counter()
    try:
        call()
        outcome, message = "finished", ""
    except (InputError, MemoryError) as error:
        message = str(error)
        outcome = "refused" if isinstance(error, InputError) else "out of memory"
        if "of memory, and" in message:
            outcome = "says what it needs"
    except Exception as error:
        outcome, message = type(error).__name__, str(error)
    print(json.dumps([outcome, time.perf_counter() - start, message]))


def run_in_child(case: Case, side: str, args: argparse.Namespace) -> bool:
    """Prints a row, and returns whether the limit is true on this side."""
    limit = int(args.gib * 2**30)
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (limit, limit))
    line = [sys.executable, os.path.abspath(__file__), case.name, "--side", side, "--timeout", str(args.timeout)]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(line, cwd=folder, preexec_fn=cap, stdout=subprocess.PIPE, text=True) as child,
    ):
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        outcome = "timed out" if os.WTERMSIG(status) == signal.SIGALRM else "died"
        seconds, message = np.nan, ""
    else:
        outcome, seconds, message = json.loads(output.splitlines()[-1])
    is_prompt = seconds <= AT_ONCE_SECONDS
    if side == "inside":
        holds = outcome == "finished" or (outcome == "says what it needs" and is_prompt)
    else:
        holds = outcome == "refused" and is_prompt
    row = (case.name, side, outcome if holds else outcome.upper(), f"{seconds:.2f}", usage.ru_maxrss // 1000, message)
    print(*row, sep=" | ", flush=True)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name has one of these")
    parser.add_argument("--gib", type=float, default=2)
    parser.add_argument("--timeout", type=int, default=100, help="seconds for each call")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        run_here(next(case for case in CASES if case.name == args.words[0]), args.side, args.timeout)
        return 0
    print("limit | side | outcome | s | peak MB | message")
    cases = [case for case in CASES if any(word in case.name for word in args.words or [""])]
    sides = [(case, side) for case in cases for side in ("inside", "outside") if getattr(case, side) is not None]
    failures = [case.name for case, side in sides if not run_in_child(case, side, args)]
    return int(bool(failures) or not sides)


if __name__ == "__main__":
    sys.exit(main())
