"""The real data, read from a folder that the user supplies. docs/experiments.md says where each file comes from."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # training samples as rows, their labels, and the test's
FACES_PER_SUBJECT = 32


def unit_rows(samples: np.ndarray) -> np.ndarray:
    return samples / np.linalg.norm(samples, axis=1, keepdims=True)


def authors_dictionary(folder: Path) -> np.ndarray:
    """256 × 500, in blocks of 25."""
    return loadmat(folder / "usps_dictionary.mat")["D"]


def usps(folder: Path) -> Split:
    """The digits at unit norm, in the authors' two halves."""
    stored = loadmat(folder / "usps.mat")
    order = loadmat(folder / "usps_dictionary.mat")["train_idx"].astype(int).ravel() - 1
    images = unit_rows(np.vstack([stored["Xt"].T, stored["Xs"].T]))[order]
    labels, half = np.append(stored["Lt"], stored["Ls"])[order], len(order) // 2
    return images[:half], labels[:half], images[half:], labels[half:]


def yale(folder: Path, seed: int) -> Split:
    """32 random faces of each subject, in the order of the subjects, and the rest."""
    stored, rng = loadmat(folder / "yaleb_32x32.mat"), np.random.default_rng(seed)
    faces, subjects = stored["fea"].astype(float), stored["gnd"].ravel()
    chosen = [rng.choice(np.flatnonzero(subjects == who), FACES_PER_SUBJECT, replace=False) for who in set(subjects)]
    train = np.concatenate(chosen)
    test = rng.permutation(np.delete(np.arange(len(faces)), train))
    return faces[train], subjects[train], faces[test], subjects[test]
