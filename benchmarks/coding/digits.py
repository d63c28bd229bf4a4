"""The authors' USPS experiment from scratch: learn a dictionary, code each digit alone, and classify the codes.

python benchmarks/coding/digits.py FOLDER [--figure digits.png]
"""

import argparse
import time
from pathlib import Path

import datasets
import numpy as np
from matplotlib.figure import Figure
from sklearn.svm import LinearSVC

from bgsc.learning import BlockSparseCoder, ICSDictionaryLearning

BLOCKS, SIZE, BETA = 20, 25, 400
TRAINING_LAM, TEST_LAM = 0.2, 0.25
SCHEDULE = 0.4 * 1.008 ** np.arange(166)  # up to 1.5
SVM_C = 5  # This, and the use of shifts, were chosen by three-fold validation on the training half.
SCORES = "{:.2f}%, or {:.2f}% with shifts"


def shifted(samples: np.ndarray) -> np.ndarray:
    """Four copies of the images, each moved by one pixel."""
    framed = np.pad(samples.reshape(-1, 16, 16), ((0, 0), (1, 1), (1, 1)))
    moved = [framed[:, i : i + 16, j : j + 16] for i, j in [(0, 1), (2, 1), (1, 0), (1, 2)]]
    return datasets.unit_rows(np.concatenate(moved).reshape(-1, 256))


def experiment(split: datasets.Split, beta: float, seed: int) -> tuple[ICSDictionaryLearning, list[float]]:
    """The accuracy by the protocol, and that of an SVM which also sees the codes of shifted training images."""
    train, digits, test, truth = split
    model = ICSDictionaryLearning(
        n_blocks=BLOCKS,
        block_size=SIZE,
        lam=SCHEDULE,
        beta=beta,
        groups_per_class=15,
        max_iter=len(SCHEDULE),
        random_state=seed,
    )
    atoms = model.fit(train, digits).components_
    known, unknown = (
        BlockSparseCoder(atoms, blocks=SIZE, lam=lam, tol=1e-6).transform(X)
        for X, lam in [(np.vstack([train, shifted(train)]), TRAINING_LAM), (test, TEST_LAM)]
    )
    svms = (
        LinearSVC(C=SVM_C, random_state=0).fit(known[: copies * len(train)], np.tile(digits, copies))
        for copies in (1, 5)
    )
    return model, [100 * svm.score(unknown, truth) for svm in svms]


def draw(models: dict[float, ICSDictionaryLearning], path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplot_mosaic([["0", "1"], ["0", "1"], ["coherence", "coherence"]])
    for index, (beta, model) in enumerate(models.items()):
        # The images are stored by columns.
        tiles = model.components_.reshape(BLOCKS, SIZE, 16, 16).transpose(0, 3, 1, 2).reshape(BLOCKS * 16, -1)
        panels[str(index)].imshow(tiles, cmap="gray", vmin=-0.2, vmax=0.2)
        panels[str(index)].set(title=f"β = {beta:g}: one block in each row", xticks=[], yticks=[])
        panels["coherence"].plot(
            np.arange(model.n_iter_) + 1, [step["coherence"] for step in model.history_], label=f"β = {beta:g}"
        )
    panels["coherence"].set(xlabel="iteration", ylabel="largest cosine in a block", ylim=(0, 1.02))
    panels["coherence"].legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds usps.mat and usps_dictionary.mat")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--figure", type=Path, default=Path("digits.png"))
    args = parser.parse_args()
    split, models = datasets.usps(args.folder), {}
    for beta in (BETA, 0):
        accuracies = []
        for seed in range(args.seeds if beta else 1):
            start = time.perf_counter()
            models[beta], accuracy = experiment(split, beta, seed)
            accuracies.append(accuracy)
            coherence, seconds = models[beta].history_[-1]["coherence"], time.perf_counter() - start
            print(
                f"β = {beta}, seed {seed}: {SCORES.format(*accuracy)}, coherence {coherence:.3f}, {seconds:.0f} s",
                flush=True,
            )
        print(f"β = {beta}, mean:   {SCORES.format(*np.mean(accuracies, axis=0))}")
    draw(models, args.figure)


if __name__ == "__main__":
    main()
