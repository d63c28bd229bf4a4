"""The authors' USPS experiment from scratch: learn a dictionary, code each digit alone, and classify the codes.

python benchmarks/digits.py FOLDER [--figure digits.png]
"""

import argparse
import time
from pathlib import Path

import datasets
import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from bgsc.learning import BlockSparseCoder, ICSDictionaryLearning

BLOCKS, SIZE, BETA = 20, 25, 400
SCHEDULE = np.geomspace(0.4, 1.5, 60)  # the authors' range, in fewer steps
TRAINING_LAM, TEST_LAM = 0.2, 0.25


def experiment(split: datasets.Split, beta: float, seed: int) -> tuple[ICSDictionaryLearning, float]:
    """The SVM's C is chosen by cross-validation on the training half."""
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
        BlockSparseCoder(atoms, blocks=SIZE, lam=lam).transform(X)
        for X, lam in [(train, TRAINING_LAM), (test, TEST_LAM)]
    )
    svm = GridSearchCV(LinearSVC(random_state=0), {"C": [0.3, 1, 3, 10]}).fit(known, digits)
    return model, 100 * svm.score(unknown, truth)


def draw(models: dict[float, ICSDictionaryLearning], path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplot_mosaic([["0", "1"], ["0", "1"], ["coherence", "coherence"]])
    for index, (beta, model) in enumerate(models.items()):
        tiles = model.components_.reshape(BLOCKS, SIZE, 16, 16).transpose(0, 2, 1, 3).reshape(BLOCKS * 16, -1)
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
        for seed in range(args.seeds):
            start = time.perf_counter()
            models[beta], accuracy = experiment(split, beta, seed)
            accuracies.append(accuracy)
            coherence, seconds = models[beta].history_[-1]["coherence"], time.perf_counter() - start
            print(f"β = {beta}, seed {seed}: {accuracy:.2f}%, coherence {coherence:.3f}, {seconds:.0f} s", flush=True)
        print(f"β = {beta}: mean {np.mean(accuracies):.2f}%")
    draw(models, args.figure)


if __name__ == "__main__":
    main()
