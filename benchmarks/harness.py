"""Timing in fresh processes, so that one job's memory and caches do not colour the next."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

DATA = Path(os.environ.get("CELLWAKE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
BASELINE = Path(os.environ["CELLWAKE_BASELINE"]).resolve() if "CELLWAKE_BASELINE" in os.environ else None
"""A checkout of the first release, 8b437d6, with its own `.venv`."""


class Cost(NamedTuple):
    seconds: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_gb:.2f} GB"


@dataclass
class Row:
    job: str
    ours: object
    peer: object = ""
    target: str = ""
    met: bool | None = None

    def __post_init__(self) -> None:
        self.met = None if self.met is None else bool(self.met)


def time_call(prepare: Callable[..., Callable[[], Any]], *arguments: Any, repeats: int = 5) -> Cost:
    """The median time of the call that `prepare(*arguments)` returns, after one untimed call.

    With no repeats, the time of that first call. The peak is the whole process's.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_time_here, prepare, arguments, repeats).result()


def time_command(command: Sequence[object], **options: Any) -> Cost:
    """Wall time, and the peak of the memory of the process and its children together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, **options)
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, peak / 1e9)


def peak_gb(pid: int) -> float:
    """Of a running process. Not getrusage, whose peak a child inherits from its parent."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def python_of(tree: Path | None) -> list[object]:
    """This interpreter; or that of another checkout, kept from importing this one's code from the working folder."""
    return [tree / ".venv" / "bin" / "python", "-P"] if tree else [sys.executable]


def cellwake_of(tree: Path | None = None) -> list[object]:
    return [*python_of(tree), "-m", "dagster_project.cli"]


def _time_here(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...], repeats: int) -> Cost:
    warnings.simplefilter("ignore")
    call, times = prepare(*arguments), []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return Cost(statistics.median(times[1:] or times), peak_gb(os.getpid()))
