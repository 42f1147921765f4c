"""Waits for C++: takes Ctrl-C meanwhile, and draws a bar once the work proves long."""

from __future__ import annotations

import atexit
import os
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ._core import Task

Outcome = TypeVar("Outcome")

QUIET_SECONDS = 1.0
POLL_SECONDS = 0.1

_running: set[Task[Any]] = set()


def finish(task: Task[Outcome], progress: bool = False) -> Outcome:
    bar = None
    try:
        _running.add(task)
        start = time.monotonic()
        while not task.wait(POLL_SECONDS):
            stage, done = task.progress()
            if progress and stage and time.monotonic() - start >= QUIET_SECONDS:
                if bar is None:
                    bar = _new_bar(stage, done)
                bar.set_description_str(stage, refresh=False)
                bar.n = min(max(done, 0.0), 1.0)
                bar.refresh()
        return task.result()
    finally:
        _stop(task)
        if bar is not None:
            bar.close()


def _new_bar(stage: str, done: float) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Without ipywidgets it warns, and draws text.
        from tqdm.auto import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")  # There, stderr is red.
    file = sys.stdout if in_notebook else sys.stderr
    return tqdm(
        file=file, desc=stage, total=1.0, initial=min(done, 1.0), bar_format=layout, leave=False
    )


def _stop(task: Task[Any]) -> None:
    task.stop()
    while not task.wait(POLL_SECONDS):
        pass
    _running.discard(task)


@atexit.register
def _stop_all() -> None:
    """A daemon thread's work must end before C++ frees the catalogs."""
    for task in list(_running):
        _stop(task)


os.register_at_fork(after_in_child=_running.clear)
