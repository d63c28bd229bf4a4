"""Compare paths with those of grpreg, gglasso and glmnet, on their own example data, and grpreg's cross-validation too.

python benchmarks/regression/r_packages.py RSCRIPT [RSCRIPT ...]

Between them, those installations of R must have the three packages.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.model_selection import PredefinedSplit

from bgsc.learning import BlockSparseLogisticRegressionCV, BlockSparseRegressorCV

GRPREG = {"weights": "sqrt", "standardize": "blocks"}
MODELS = {  # In each, λ is the number of samples times the package's lambda.
    "grpreg-gaussian": BlockSparseRegressorCV(**GRPREG),
    "grpreg-binomial": BlockSparseLogisticRegressionCV(**GRPREG),
    "grpreg-poisson": BlockSparseRegressorCV(loss="poisson", **GRPREG),
    "gglasso-ls": BlockSparseRegressorCV(weights="sqrt"),
    "gglasso-logit": BlockSparseLogisticRegressionCV(weights="sqrt"),
    "glmnet-multinomial": BlockSparseLogisticRegressionCV(standardize="features"),
}


def report(name: str, folder: Path) -> None:
    theirs = {path.suffix[1:]: np.loadtxt(path) for path in folder.glob(f"{name}.*")}
    n, folds = len(theirs["X"]), PredefinedSplit(theirs["fold"]) if "fold" in theirs else 2
    model = MODELS[name].set_params(blocks=theirs["blocks"], lams=n * theirs["lambda"], cv=folds)
    path = model.fit(theirs["X"], theirs["y"]).coef_path_.reshape(len(model.lams_), -1)
    print(f"{name}: coefficients differ by {np.abs(path - theirs['beta'].T).max() / np.abs(path).max():.0e}", end="")
    if "fold" in theirs:
        errors = np.average(model.deviance_path_, axis=1, weights=model.fold_weights_)
        print(f"; errors by {np.abs(errors / theirs['error'] - 1).max():.0e}", end="")
        print(f"; the chosen λ by {abs(model.lam_ / (n * theirs['best']) - 1):.0e}", end="")
    print(flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rscript in sys.argv[1:]:
            subprocess.run([rscript, Path(__file__).with_suffix(".R"), folder], check=True)
        for name in MODELS:
            report(name, Path(folder))
