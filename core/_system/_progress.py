"""Let long work show its progress, as a bar of tqdm's. By default there is none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

QUIET_SECONDS = 1  # quicker work shows no bar

is_shown: ContextVar[bool] = ContextVar("is_shown", default=False)


@contextmanager
def progress(total: int, unit: str, stage: str = "") -> Iterator[Callable[[int], object]]:
    """Yields the function to call with each amount of work, once that is done."""
    if not is_shown.get():
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, desc=stage, delay=QUIET_SECONDS, leave=False, smoothing=0) as bar:
        yield bar.update
        bar.clear()  # `tqdm.write` draws a bar before its delay is over, and closing would not clear that.
