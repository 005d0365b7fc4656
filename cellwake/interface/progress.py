"""One line that shows how a long call is getting on, where somebody is watching."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_VARIABLE = "CELLWAKE_QUIET"
DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_LINE = "{desc} {elapsed}{postfix} |{bar:20}|"
_bar: ContextVar[Any] = ContextVar("bar", default=None)


@contextmanager
def shows_progress(task: str) -> Iterator[None]:
    """Show `task`, the time so far and a bar of the present step, once it has taken a while. Also a decorator.

    The line is erased at the end. Of nested tasks the outermost is shown.
    """
    if _bar.get() is not None or not _is_watched():
        yield
        return
    from tqdm import tqdm

    with tqdm(desc=task, total=1, delay=DELAY_SECONDS, leave=False, miniters=0, bar_format=_LINE) as bar:
        bar.steps = 0
        finished, outer = threading.Event(), _bar.set(bar)

        def keep_time() -> None:  # also while a kernel compiles, or a library works
            while not finished.wait(_REFRESH_SECONDS):
                bar.update(0)

        clock = threading.Thread(target=keep_time, name="progress", daemon=True)
        clock.start()
        try:
            yield
        finally:
            finished.set()
            clock.join()
            _bar.reset(outer)


def as_step[Item](items: Iterable[Item], total: int) -> Iterator[Item]:
    """The items, counted as the next step of the task that is shown, if one is."""
    if (bar := _bar.get()) is None:
        yield from items
        return
    bar.steps += 1
    bar.n, bar.total = 0, total
    bar.set_postfix_str(f"step {bar.steps}", refresh=False)
    for item in items:
        bar.n += 1
        yield item


def _is_watched() -> bool:
    """In a notebook or on a terminal; never in a pipeline's worker, which may share its parent's terminal."""
    if os.environ.get(QUIET_VARIABLE) or multiprocessing.parent_process():
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
