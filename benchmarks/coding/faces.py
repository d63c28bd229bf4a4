"""Face recognition against dimension on Extended Yale B: the counterpart of the supplement's Fig. 1.

python benchmarks/coding/faces.py FOLDER [--figure faces.png]
"""

import argparse
from pathlib import Path

import datasets
import numpy as np
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier

from bgsc.learning import BlockSparseClassifier

DIMENSIONS = (100, 200, 300, 400, 500)
CODING = {"lam": 0.02, "tol": 1e-4}
METHODS = {
    "BGSC": BlockSparseClassifier(**CODING),
    "R-BGSC": BlockSparseClassifier(reconstructed=True, **CODING),
    "ℓ1 coding": BlockSparseClassifier(p=1, **CODING),
    "nearest neighbour": KNeighborsClassifier(1),
}


def accuracies(split: datasets.Split) -> list[list[float]]:
    """Dimensions × methods, in per cent."""
    train, subjects, test, truth = split
    axes, rows = np.linalg.svd(train, full_matrices=False)[2].T, []  # Not centred, so each face keeps its subspace.
    for dimension in DIMENSIONS:
        known, unknown = (datasets.unit_rows(faces @ axes[:, :dimension]) for faces in (train, test))
        rows.append([100 * method.fit(known, subjects).score(unknown, truth) for method in METHODS.values()])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds yaleb_32x32.mat")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--figure", type=Path, default=Path("faces.png"))
    args = parser.parse_args()
    runs = np.array([accuracies(datasets.yale(args.folder, seed)) for seed in range(args.splits)])
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    whole, close = figure.subplots(1, 2, subplot_kw={"xlabel": "PCA dimensions", "xticks": DIMENSIONS})
    print("dimensions", *DIMENSIONS, sep=" | ")
    for name, mean, spread in zip(METHODS, runs.mean(axis=0).T, runs.std(axis=0).T, strict=True):
        print(name, *(f"{m:.1f} ± {s:.1f}" for m, s in zip(mean, spread, strict=True)), sep=" | ")
        for axes in (whole, close) if isinstance(METHODS[name], BlockSparseClassifier) else (whole,):
            axes.errorbar(DIMENSIONS, mean, spread, marker="o", markersize=4, capsize=3, label=name)
    whole.set(ylabel="accuracy, %", title="Mean and standard deviation of the splits")
    close.set(title="The three coders, closer")
    whole.legend()
    figure.savefig(args.figure, dpi=110)


if __name__ == "__main__":
    main()
