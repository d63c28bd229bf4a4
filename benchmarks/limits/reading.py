"""Read a CSV of 60,000 × 784 integers, against numpy.loadtxt: `python benchmarks/limits/reading.py`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

READERS = {
    "numpy.loadtxt": "import numpy; array = numpy.loadtxt(sys.argv[1], delimiter=',')",
    "bgsc": "from bgsc.cli._files._arrays import read_table; array = read_table(sys.argv[1]).array",
}
PEAK = "print(array.sum(), next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pixels.csv")
        np.savetxt(path, np.random.default_rng(0).integers(256, size=(60_000, 784), dtype=np.uint8), "%d", ",")
        print(f"{path.stat().st_size / 1e6:.0f} MB")
        for name, code in list(READERS.items()) * 3:
            start = time.perf_counter()
            output = subprocess.check_output([sys.executable, "-c", f"import sys; {code}; {PEAK}", path])
            seconds = time.perf_counter() - start
            total, kilobytes = map(float, output.split())
            print(f"{name:<14}{seconds:5.2f} s {kilobytes / 1000:5.0f} MB, sum {total:.0f}")


if __name__ == "__main__":
    main()
