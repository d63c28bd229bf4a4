"""A report as one HTML page that needs nothing else."""

import base64
import io
import platform
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2

from bgsc.verification._checker._report import Report, error_text
from bgsc.verification._selfcheck import _report

LIBRARIES = ("bgsc", "numpy", "scipy", "cvxpy", "clarabel", "scs", "numba", "hypothesis")


def page(report: Report, title: str, figure_rows: Iterable[Any] = ()) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    source = files("bgsc.verification._html").joinpath("_page.html").read_text(encoding="utf-8")
    template = environment.from_string(source)
    return template.render(
        title=title,
        report=report,
        is_self_check=isinstance(report, _report.SelfCheckReport),
        prose=_report,
        error_text=error_text,
        figure_rows=figure_rows,
        embedded=_embedded,
        versions={"Python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    )


def _embedded(figure: Any) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=170)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
