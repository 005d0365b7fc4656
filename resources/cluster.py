"""Where partitions are computed: processes on this machine, or the workers of a Dask cluster."""

import atexit
import gc
import math
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from typing import Any

import psutil

from cellwake.errors import InputError
from cellwake.interface.extras import import_extra
from cellwake.parallel import THREADS_VARIABLE, available_threads
from resources.study.folder import Study
from resources.study.operation_settings import ClusterSettings
from resources.study.partitions import Cohort, GenePanel, Partition, Reference, Section

_BYTES_PER_WORKER = 800e6
_BYTES_PER_INPUT_BYTE = 50  # a non-zero count takes about 75 bytes at the peak, and 1.5 in a Xenium bundle
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SLURM_JOBS = 10
_LEAST_SLURM_BYTES, _SLURM_MARGIN = 4 << 30, 1.5


def available_memory() -> int:
    """Free bytes, within the limits of the container and of the SLURM job."""
    limits = [psutil.virtual_memory().available]
    for path in map(Path, _CGROUP_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdecimal():
            limits.append(int(limit))
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        limits.append(megabytes << 20)
    if megabytes := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        limits.append(available_threads() * megabytes << 20)
    return min(limits)


def input_size(partition: Partition) -> int:
    """The bytes of input from which its memory is estimated. What spans sections holds one at a time."""
    if isinstance(partition, GenePanel | Cohort):
        return max(map(input_size, partition.sections), default=0)
    if isinstance(partition, Reference):  # held once and seldom compressed, it weighs less than a section of its size
        return partition.source.size() // 10
    assert isinstance(partition, Section)
    return partition.source.size() + (input_size(partition.reference) if partition.reference else 0)


def runs_at_once(study: Study) -> int:
    """How many runs Dagster's daemon may have under way."""
    workers = study.settings.cluster.workers
    if study.settings.automation.cluster not in (None, "local"):
        return workers or _SLURM_JOBS
    sizes = [input_size(section) for section in study.sections.values()]
    arrivals = [max(sizes, default=0)] * available_threads()  # taken to be as large as the largest so far
    return min(workers_that_fit(arrivals), workers or available_threads())


def slurm_memory(settings: ClusterSettings, size: int) -> int:
    """Bytes for a job's first attempt: `cluster.memory`, or a power of two that holds an input of this size."""
    if settings.memory:
        import_extra("cluster")
        from dask.utils import parse_bytes

        return parse_bytes(settings.memory)
    needed = _SLURM_MARGIN * (_BYTES_PER_WORKER + _BYTES_PER_INPUT_BYTE * size)
    return max(1 << math.ceil(math.log2(needed)), _LEAST_SLURM_BYTES)


def workers_that_fit(input_sizes: list[int]) -> int:
    """How many sections to run at once, so that even the largest ones fit together."""
    free, workers = float(available_memory()), 0
    for size in sorted(input_sizes, reverse=True)[: available_threads()]:
        free -= _BYTES_PER_WORKER + _BYTES_PER_INPUT_BYTE * size
        workers += free >= 0
    return max(workers, 1)


class _Worker(SpawnProcess):
    def terminate(self) -> None:
        """Kill it, and any segmenter that it runs. A broken pool waits for this, and Dagster takes over SIGTERM."""
        if not self.is_alive():  # its pid may be another process's by now
            return
        with suppress(psutil.NoSuchProcess):
            for program in psutil.Process(self.pid).children(recursive=True):
                program.kill()
        self.kill()


class _Spawner(SpawnContext):
    Process = _Worker


def local_pool(workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, _Spawner(), _start_worker, (_threads_each(workers),))


def kill_local_workers() -> None:
    for child in multiprocessing.active_children():
        if isinstance(child, _Worker):
            child.terminate()


@contextmanager
def dask_pool(cluster: str, settings: ClusterSettings, input_sizes: list[int]) -> Iterator[Executor]:
    """`cluster` is `local` or a scheduler's address. A worker takes one partition at a time."""
    import_extra("cluster")
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if cluster == "local":
            workers = min(settings.workers or workers_that_fit(input_sizes), max(len(input_sizes), 1))
            environment = {THREADS_VARIABLE: str(_threads_each(workers))}
            target = stack.enter_context(
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    memory_limit=0,
                    dashboard_address=None,
                    # Throwaway TLS keys: otherwise any account on this machine could run code as the user.
                    security=True,
                    host="127.0.0.1",
                    protocol="tls://",
                    env=environment,
                )
            )
        elif ":" in cluster:
            target = cluster
        else:
            raise InputError(f"--cluster is '{cluster}'. Give local, slurm or an address such as tcp://host:8786.")
        yield stack.enter_context(Client(target, set_as_default=False)).get_executor(pure=False)


@contextmanager
def slurm_pool(settings: ClusterSettings, memory: int, n_tasks: int, logs: Path) -> Iterator[Executor]:
    import_extra("cluster")
    from distributed import Client

    with _slurm_cluster(settings, memory, n_tasks, logs) as slurm, Client(slurm, set_as_default=False) as client:
        yield client.get_executor(pure=False)


def _slurm_cluster(settings: ClusterSettings, memory: int, n_tasks: int, logs: Path) -> Any:
    if not shutil.which("sbatch"):
        raise InputError("--cluster slurm needs sbatch, which is not on the path. Run it on a login node.")
    on_interrupt = signal.getsignal(signal.SIGINT)
    from dask_jobqueue import SLURMCluster

    signal.signal(signal.SIGINT, on_interrupt)  # the import makes Ctrl-C exit with success
    options: dict[str, Any] = {
        "cores": 1,
        "job_cpu": settings.cpus,
        "memory": f"{memory}B",
        "walltime": settings.walltime,
        "log_directory": str(logs),
        "scheduler_options": {"dashboard_address": "127.0.0.1:0", "dashboard": False, "allowed_failures": 1},
        # Throwaway TLS keys: otherwise anyone on the network could run code as the user.
        "security": True,
        "shared_temp_directory": str(logs),
    }
    logs.mkdir(parents=True, exist_ok=True)
    slurm = SLURMCluster(**options | settings.jobqueue)
    # Adapting replaces jobs that reach their time limit. The short target asks for a job per waiting section.
    slurm.adapt(minimum_jobs=1, maximum_jobs=min(settings.workers or _SLURM_JOBS, n_tasks), target_duration="100ms")
    return slurm


def _threads_each(workers: int) -> int:
    return max(available_threads() // workers, 1)


def _start_worker(threads: int) -> None:
    for variable in (THREADS_VARIABLE, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = str(threads)
    atexit.register(gc.freeze)  # on its way out, Python would search all objects for garbage several times
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
