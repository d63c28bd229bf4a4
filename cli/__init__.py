"""The `bgsc` command: arguments, files and printing."""

from bgsc.cli._main import main

__all__ = ["main"]
