"""Face recognition under occlusion on Extended Yale B, through the classifier and by hand through `Problem`.

python benchmarks/coding/occlusion.py FOLDER [--validate]
"""

import argparse
import time
from functools import partial
from itertools import product
from pathlib import Path

import datasets
import numpy as np

from bgsc import Problem, fast
from bgsc.learning import BlockSparseClassifier

SIDE = 32
SQUARE = 18  # the least side that covers 30% of a face
GROUP_SIZE = 4
VALIDATION, TEST = slice(0, 4), slice(4, 24)  # of each subject's faces that do not train
TOL = 1e-3
LAMS = (0.002, 0.005, 0.02, 0.1)
ERROR_WEIGHTS = (None, 0.1, 0.2, 0.4)
# the best of those on the validation faces, taken singly
LAM_WITHOUT_ERROR = 0.02
LAM, ERROR_WEIGHT = 0.002, 0.2


def occluded(faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each with a square of uniform noise, in a place of its own."""
    images = faces.reshape(-1, SIDE, SIDE).copy()
    for image in images:
        top, left = rng.integers(SIDE - SQUARE + 1, size=2)
        image[top : top + SQUARE, left : left + SQUARE] = rng.integers(256, size=(SQUARE, SQUARE))
    return images.reshape(faces.shape)


def occluded_split(folder: Path, part: slice) -> datasets.Split:
    """Raw pixels. The faces to recognise come subject by subject, so consecutive ones make a group."""
    train, subjects, faces, truth = datasets.yale(folder, seed=0)
    faces = occluded(faces, np.random.default_rng(0))
    chosen = np.concatenate([np.flatnonzero(truth == who)[part] for who in np.unique(truth)])
    return train, subjects, faces[chosen], truth[chosen]


def by_estimator(split: datasets.Split, size: int, lam: float, error_weight: float | None) -> np.ndarray:
    train, subjects, faces, _ = split
    classifier = BlockSparseClassifier(lam=lam, error_weight=error_weight, normalize=True, tol=TOL, n_jobs=1)
    return classifier.fit(train, subjects).predict(faces, groups=size)


def by_hand(split: datasets.Split, size: int, lam: float, error_weight: float, *, shared: bool) -> np.ndarray:
    """Over [D, I]. If `shared`, a pixel is a block like any other, so a group's errors are drawn to the same pixels."""
    train, subjects, faces, _ = split
    D = datasets.unit_rows(train).T
    X = datasets.unit_rows(faces).T
    n, m = D.shape
    names, blocks = np.unique(subjects, return_inverse=True)
    pixel_weight, pixel_l1 = (error_weight, 0) if shared else (0, error_weight)
    problem = Problem(
        np.hstack([D, np.eye(n)]),
        X,
        blocks=np.append(blocks, len(names) + np.arange(n)),
        groups=size,
        lam=lam,
        weights=np.sqrt(size) * np.repeat([1, pixel_weight], [len(names), n]),
        l1=np.repeat([0, pixel_l1], [m, n]),
    )
    C, E = np.split(fast.solve(problem, tol=TOL, n_jobs=1).coef, [m])
    residuals = [X - E - D[:, subjects == who] @ C[subjects == who] for who in names]
    squares = np.sum(np.square(residuals).reshape(len(names), n, -1, size), axis=(1, 3))
    return np.repeat(names[squares.argmin(axis=0)], size)


METHODS = {
    "classifier": by_estimator,
    "by hand, the same model": partial(by_hand, shared=False),
    "by hand, plain blocks": partial(by_hand, shared=True),
}


def report(split: datasets.Split, method: str, size: int, lam: float, error_weight: float | None) -> None:
    """The faces of a group are right or wrong together, so the standard error counts groups."""
    start = time.process_time()
    is_right = METHODS[method](split, size, lam, error_weight) == split[3]
    milliseconds = 1000 * (time.process_time() - start) / len(is_right)
    count = len(is_right) // size
    accuracy = is_right.mean()
    standard_error = np.sqrt(accuracy * (1 - accuracy) / count)
    result = f"{is_right.sum() // size} of {count} | {100 * accuracy:.1f} ± {100 * standard_error:.1f}"
    print(method, size, lam, error_weight, result, f"{milliseconds:.0f}", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds yaleb_32x32.mat")
    parser.add_argument("--validate", action="store_true", help="try the grid, on faces that are not tested")
    args = parser.parse_args()
    split = occluded_split(args.folder, VALIDATION if args.validate else TEST)
    print("method | group size | lam | error weight | right | accuracy, % | ms per face")
    if args.validate:
        for lam, error_weight in product(LAMS, ERROR_WEIGHTS):
            report(split, "classifier", 1, lam, error_weight)
        return
    for size in (1, GROUP_SIZE):
        report(split, "classifier", size, LAM_WITHOUT_ERROR, None)
        for method in METHODS:
            report(split, method, size, LAM, ERROR_WEIGHT)


if __name__ == "__main__":
    main()
