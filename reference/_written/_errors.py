"""What can be wrong with a user's CVXPY model."""

import textwrap
from typing import Any

from bgsc._errors import InputError

SHOWN_CHARACTERS = 100  # of an expression, whose text has all of its constants


class ModelError(InputError):
    """A variant or a program does not state a convex problem that can be solved or judged."""


def quoted(term: Any) -> str:
    return f"`{textwrap.shorten(str(term), SHOWN_CHARACTERS, placeholder=' …')}`"
