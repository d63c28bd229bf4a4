"""Draw supports.png, beside this file: which coefficients are not zero, for the lasso, for blocks and for a group.

python docs/figures/supports.py
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bgsc import Problem, fast

SIZES = {"lasso": (1, 1), "blocks": (3, 1), "blocks and a group": (3, 8)}  # of a block, and of a group


def draw() -> Figure:
    rng = np.random.default_rng(0)
    D = rng.normal(size=(20, 30))
    X = D[:, 6:12] @ rng.normal(size=(6, 8)) + 1.5 * rng.normal(size=(20, 8))
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    panels = figure.subplots(1, len(SIZES), sharey=True)
    for axes, (title, (blocks, groups)) in zip(panels, SIZES.items(), strict=True):
        # Noise's correlation with a block grows as the root of the number of its coefficients, and so must λ.
        problem = Problem(D, X, blocks=blocks, groups=groups, lam=12 * np.sqrt(blocks * groups))
        axes.imshow(fast.solve(problem).coef != 0, cmap="Blues", aspect="auto")
        axes.set(title=title, xlabel="signal")
    panels[0].set(ylabel="atom (6 to 11 were used)")
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_name("supports.png"), dpi=90)
