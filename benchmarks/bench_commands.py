"""The demo, and each command on it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import BASELINE, Cost, Row, cellwake_of, time_command
from benchmarks.studies import row_beside_baseline, time_cellwake


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "demo")
        before = _demo(Path(scratch, "baseline"), BASELINE) if BASELINE else None
        yield row_beside_baseline("`demo`", _demo(root, None), before, 0.5)
        yield _row("`--help`", time_command([*cellwake_of(), "--help"]), 0.5)
        yield _row("`sql`", time_cellwake(root, "sql", "SELECT first_type, count(*) FROM cells GROUP BY 1"), 1)
        yield _row("`run`, with nothing to do", time_cellwake(root, "run"), 3)
        for arguments in (["status"], ["check"], ["report", "--panel", "wide"], ["export", "h5ad"]):
            yield Row(f"`{' '.join(arguments)}`", time_cellwake(root, *arguments))


def _demo(root: Path, tree: Path | None) -> Cost:
    """After another, which has compiled the kernels."""
    time_cellwake(root.with_suffix(".warm"), "demo", tree=tree)
    return time_cellwake(root, "demo", tree=tree)


def _row(job: str, cost: Cost, limit: float) -> Row:
    return Row(job, cost, target=f"{limit:g} s", met=cost.seconds < limit)
