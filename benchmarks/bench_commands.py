"""The demo, and each command on it."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.harness import BASELINE, Cost, Row, cellwake_of, time_command
from benchmarks.studies import row_beside_baseline, time_cellwake


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "demo")
        first_before, before = _demos(Path(scratch, "baseline"), BASELINE) if BASELINE else (None, None)
        first, ours = _demos(root, None)
        yield Row("`demo`, the first after installing", first, first_before or "")
        yield row_beside_baseline("`demo`", ours, before, 0.5)
        yield _row("`--help`", time_command([*cellwake_of(), "--help"]), 0.5)
        yield _row("`sql`", time_cellwake(root, "sql", "SELECT first_type, count(*) FROM cells GROUP BY 1"), 1)
        yield _row("`run`, with nothing to do", time_cellwake(root, "run"), 3)
        for arguments in (["status"], ["check"], ["report", "--panel", "wide"], ["export", "h5ad"]):
            yield Row(f"`{' '.join(arguments)}`", time_cellwake(root, *arguments))


def _demos(root: Path, tree: Path | None) -> tuple[Cost, Cost]:
    """One that compiles the kernels, and one that finds them."""
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(root.with_suffix(".kernels"))):
        return time_cellwake(root.with_suffix(".first"), "demo", tree=tree), time_cellwake(root, "demo", tree=tree)


def _row(job: str, cost: Cost, limit: float) -> Row:
    return Row(job, cost, target=f"{limit:g} s", met=cost.seconds < limit)
