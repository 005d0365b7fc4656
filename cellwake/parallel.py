"""Threads for compiled kernels: how many, and how rows are shared among them.

Kernels release the GIL and work on a range of rows. Ranges do not depend on the number of threads,
so neither do results.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from cellwake.errors import InputError
from cellwake.interface.progress import as_step

THREADS_VARIABLE = "CELLWAKE_THREADS"
_THREAD_NAME = "cellwake-ranges"
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # of cgroups 2, and of 1


def available_threads() -> int:
    """The CPUs granted by affinity, cgroup and SLURM, or fewer if CELLWAKE_THREADS says so."""
    limits = [os.process_cpu_count() or 1, *_container_quota()]
    for variable in (THREADS_VARIABLE, "SLURM_CPUS_PER_TASK"):
        if value := os.environ.get(variable):
            if not value.isdecimal() or int(value) < 1:
                raise InputError(f"{variable} is '{value}'. Set it to a whole number of 1 or more.")
            limits.append(int(value))
    return min(limits)


def _container_quota() -> Iterator[int]:
    for names in _QUOTA_FILES:
        if (_CGROUP / names[0]).exists():
            quota, period = " ".join((_CGROUP / name).read_text() for name in names).split()
            if quota.isdecimal():  # "max" and -1 mean no limit
                yield math.ceil(int(quota) / int(period))


@contextmanager
def blas_threads(most: int | None = None) -> Iterator[None]:
    """Hold BLAS and OpenMP to so many threads, or to the granted CPUs; left alone they take every core of the host.

    Beside `map_ranges` give them one: idle ones would spin, and the last digits of sums would depend on their number.
    """
    with _thread_pools(len(sys.modules)).limit(limits=most or available_threads()):
        yield


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Finding them is slow, and only an import brings another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def map_ranges[Result](work: Callable[[int, int], Result], n_rows: int, rows_per_range: int = 8192) -> list[Result]:
    """Call `work(start, stop)` on consecutive ranges of rows, in threads; results come in order.

    Called from within such work, it starts no more threads.
    """
    starts = range(0, n_rows, rows_per_range)
    stops = [min(start + rows_per_range, n_rows) for start in starts]
    if len(starts) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return list(map(work, starts, stops, strict=True))
    with ThreadPoolExecutor(threads := available_threads(), _THREAD_NAME) as pool:
        results = pool.map(work, starts, stops) if threads > 1 else map(work, starts, stops, strict=True)
        return list(as_step(results, len(starts)))
