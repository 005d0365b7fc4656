"""How RCTD's cost grows with genes and types: the time to start, and that of each further cell."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from anndata import AnnData

import cellwake as cw
from benchmarks.harness import BASELINE, DATA, Row, python_of, time_command
from benchmarks.tissues import real_section
from cellwake.simulate.atlas import simulate_atlas, simulate_reference
from cellwake.simulate.tissue import simulate_section

_CELLS = 6000


def measure() -> Iterator[Row]:
    if DATA.is_dir():
        lung = real_section("cosmx_lung_cancer")
        yield _beside_baseline("RCTD, real CosMx, 960 genes, 31 types", lung.cells, lung.reference, None, 200 / 132)
    for n_genes, depth, start in ((5000, 400, 3), (18_000, 1000, 6)):
        yield _beside_baseline(f"RCTD, {n_genes:,} genes, 30 types", *_simulated(n_genes, 30, depth), start, 2)
    costs = {n_types: _costs(*_simulated(300, n_types, 150, 5 * _CELLS)) for n_types in (15, 30, 60, 120)}
    for n_types in (15, 30, 60):
        yield Row(f"RCTD, 300 genes, {n_types} types", _describe(*costs[n_types]))
    met = costs[120][1] <= 10 * costs[60][1]
    yield Row("RCTD, 300 genes, 120 types", _describe(*costs[120]), target="10× the cost of 60", met=met)


def _beside_baseline(job: str, cells: AnnData, means: pd.DataFrame, most_start: float | None, gain: float) -> Row:
    start, per_cell = _costs(cells, means)
    target = (f"{most_start} s; " if most_start else "") + f"{gain:.1f}× per cell"
    if not BASELINE:
        return Row(job, _describe(start, per_cell), "not run: set CELLWAKE_BASELINE", target)
    before = _costs(cells, means, BASELINE)
    met = start <= (most_start or start) and before[1] >= gain * per_cell
    return Row(job, _describe(start, per_cell), f"{_describe(*before)} ({before[1] / per_cell:.1f}×)", target, met)


def _simulated(n_genes: int, n_types: int, depth: float, n_cells: int = _CELLS) -> tuple[AnnData, pd.DataFrame]:
    atlas = simulate_atlas(n_genes, n_types, seed=1)
    cells = simulate_section(atlas, n_cells, depth=depth)
    return cells, cw.build_profiles(simulate_reference(atlas, 50), cells.var, labels="cell_type").means


def _costs(cells: AnnData, means: pd.DataFrame, tree: Path | None = None) -> tuple[float, float]:
    with TemporaryDirectory() as scratch:
        AnnData(cells.X, cells.obs[[]], cells.var).write_h5ad(Path(scratch, "cells.h5ad"))
        means.to_parquet(Path(scratch, "means.parquet"))
        time_command([*python_of(tree), Path(__file__).with_name("rctd_costs.py"), scratch])
        start, per_cell = map(float, Path(scratch, "costs").read_text().split())
    return start, per_cell


def _describe(start: float, per_cell: float) -> str:
    return f"{start:.1f} s, then {1000 * per_cell:.3f} ms per cell"
