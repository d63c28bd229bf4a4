"""How a result looks in a notebook. Every value is escaped, so none is read as HTML or mathematics."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

LEFT = 'style="text-align: left; vertical-align: top; padding-right: 1.2em; white-space: pre-wrap"'
VERDICT_COLOURS = {"pass": "#2e8540", "fail": "#d1342f"}  # They show on a light theme and on a dark one.
NEUTRAL_COLOUR = "#8a93a3"


def card(title: str, facts: Mapping[str, object], verdict: str = "", html: str = "") -> str:
    """A title above a table of the facts that are not empty, and then more HTML."""
    shown = [(name, value) for name, value in facts.items() if value != ""]
    border = f"border-left: 4px solid {VERDICT_COLOURS.get(verdict, NEUTRAL_COLOUR)}; padding-left: 0.8em"
    ignored_by_mathjax = 'class="tex2jax_ignore mathjax_ignore"'
    return f'<div {ignored_by_mathjax} style="{border}"><b>{escape(title)}</b>{table(shown)}{html}</div>'


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    head = "".join(f"<th {LEFT}>{escape(name)}</th>" for name in header)
    body = ["".join(f"<td {LEFT}>{escape(str(cell))}</td>" for cell in row) for row in rows]
    lines = "".join(f"<tr>{line}</tr>" for line in [head, *body] if line)
    return f'<table style="margin: 0.3em 0">{lines}</table>' if body else ""


def folded(summary: str, html: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{escape(summary)}</summary>{html}</details>"


def preformatted(text: str) -> str:
    return f'<pre style="white-space: pre-wrap">{escape(text)}</pre>'
