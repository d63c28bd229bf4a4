"""The worked examples run, what they say of their results is true, and each figure of the manual has a script."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
IMAGE = re.compile(
    r"""(?:!\[[^\]]*\]\(|<img[^>]*\ssrc=["']|(?:\{(?:image|figure)\}|(?:image|figure)::) +)([^\s)"']+)"""
)


@pytest.fixture
def run(monkeypatch):
    """Run an example, check that it draws so many figures, and return its variables."""
    shown = []
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: (shown.append(plt.gcf().canvas.draw()), plt.close()))

    def variables(name, figures):
        names = runpy.run_path(DOCS / "worked" / f"{name}.py")
        assert len(shown) == figures
        return names

    return variables


def test_regression(run):
    names = run("regression", figures=2)
    search, short, scores = names["search"], names["short"], names["scores"]
    assert np.allclose(names["scaled"].loc[names["train"]].mean(), 0), "scaled by the training patients alone"
    assert names["order"][0] == "s5"
    assert set(names["order"][:4]) == {"s5", "bp", "s3", "bmi"}
    assert set(names["order"][:4]) <= set(short.active_labels_) < set(search.active_labels_)
    assert short.lam > 2 * search.lam_
    for rival in ("lasso", "least squares", "blocks, one standard error"):
        assert scores["blocks, least error"] == pytest.approx(scores[rival], abs=0.03), rival
    assert scores["blocks, least error"] > scores["the training mean"] + 0.3
    assert max(scores, key=scores.get) == "least squares, no bands"
    assert names["certificate"]


def test_diagnosis(run):
    names = run("diagnosis", figures=2)
    model, shares = names["model"], names["shares"]
    assert names["certificate"]
    assert 3 <= len(model.active_labels_) < 10
    assert min(names["accuracies"].values()) > 0.92
    assert names["log_odds"]["refit"].abs().sum() > 1.5 * names["log_odds"]["penalised"].abs().sum()
    assert shares["radius"] > 0.9
    assert shares["texture"] > 0.9
    assert shares.between(0.1, 0.9).any()


def test_arrival(run):
    names = run("arrival", figures=2)
    found = {method: names["directions"](amplitudes) for method, amplitudes in names["estimates"].items()}
    assert np.ptp(names["sources"]) < names["beam"]
    assert len(found["beamformer"]) == 1
    assert found["one group"] == pytest.approx(names["sources"], abs=1)
    assert len(found["each snapshot alone"]) > 2
    assert 0 < names["successes"] < names["SNAPSHOTS"] / 2
    assert len(names["alone"].active_labels) > 2 * len(names["together"].active_labels)
    assert names["certificate"]


def test_inpainting(run):
    names = run("inpainting", figures=1)
    temple, flower = names["scores"]["temple"], names["scores"]["flower"]
    for name, problem in names["problems"].items():
        assert np.array_equal(problem.fit_weights > 0, names["is_known"].ravel()[names["patches"]]), "sees lost pixels"
        assert names["certificates"][name]
    assert temple["blocks"] - max(temple["linear"], temple["cubic"]) == pytest.approx(2, abs=0.5)
    assert flower["blocks"] == pytest.approx(flower["cubic"], abs=1)
    for scores in (temple, flower):
        assert scores["blocks"] == pytest.approx(scores["single atoms"], abs=0.5)


def test_imaging(run):
    names = run("imaging", figures=1)
    assert len(names["samples"]) / names["image"].size == pytest.approx(0.25, abs=0.05)
    assert names["scores"]["blocks"] - names["scores"]["single atoms"] == pytest.approx(1, abs=0.3)
    assert names["certificate"]


def test_each_image_is_shown_and_is_named_by_a_script_that_saves_a_figure():
    pages = [ROOT / "README.md", *(page for suffix in ("md", "rst", "py") for page in DOCS.rglob(f"*.{suffix}"))]
    shown = {(page.parent / link).resolve() for page in pages for link in IMAGE.findall(page.read_text("utf-8"))}
    assert shown == {image.resolve() for image in DOCS.glob("figures/*.png")}
    scripts = [script.read_text("utf-8") for script in [*ROOT.glob("benchmarks/*/*.py"), *DOCS.glob("figures/*.py")]]
    for image in shown:
        assert any(f'"{image.name}"' in script and ".savefig(" in script for script in scripts), image.name
