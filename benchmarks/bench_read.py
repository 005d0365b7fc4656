"""Reading a Xenium bundle beside scanpy, a wide CosMx table, and `cellwake check`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from anndata import AnnData

import cellwake as cw
from benchmarks.harness import Row, cellwake_of, time_call, time_command
from cellwake.simulate.atlas import simulate_atlas, simulate_reference
from cellwake.simulate.tissue import simulate_section, xenium_ids
from cellwake.simulate.vendors import write_xenium

TILE = 20_000


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        study = Path(scratch)
        write_large_xenium(study / "xenium", 1_000_000)
        ours, peer = (time_call(prepare, study / "xenium", repeats=3) for prepare in (prepare_xenium, prepare_scanpy))
        job = "Read a Xenium bundle, 1,000,000 cells × 313 genes, with its cell table"
        yield Row(job, ours, f"scanpy.read_10x_h5, matrix only: {peer}", "no slower", ours.seconds <= peer.seconds)

        n_cells, n_genes = 300_000, 1000
        write_large_cosmx(study / "cosmx", n_cells, n_genes)
        ours, dense_gb = time_call(prepare_cosmx, study / "cosmx", repeats=0), n_cells * n_genes * 4 / 1e9
        job = f"Read a CosMx table, {n_cells:,} cells × {n_genes:,} genes"
        yield Row(job, ours, "", f"whole process under the dense matrix's {dense_gb:.1f} GB", ours.peak_gb < dense_gb)

        simulate_reference(simulate_atlas(313)).write_h5ad(study / "reference.h5ad")
        (study / "cellwake.yaml").write_text("references: {atlas: {path: reference.h5ad}}\n")
        (study / "samples.csv").write_text("sample,panel,platform,path,reference\nA,p,xenium,xenium,atlas\n")
        yield Row(
            "`cellwake check`, one section of 1,000,000 cells",
            time_command([*cellwake_of(), "check", "--study", study]),
        )


def prepare_xenium(folder: Path) -> Callable[[], object]:
    return lambda: cw.read(folder)


def prepare_scanpy(folder: Path) -> Callable[[], object]:
    import scanpy as sc

    return lambda: sc.io.read_10x_h5(folder / "cell_feature_matrix.h5")


def prepare_cosmx(folder: Path) -> Callable[[], object]:
    read = cw.read
    return lambda: read(folder, "cosmx")


def write_large_xenium(folder: Path, n_cells: int) -> None:
    """One simulated tile, repeated side by side."""
    tile = simulate_section(simulate_atlas(313), TILE)
    copies, rows = np.divmod(np.arange(n_cells), TILE)
    xy = tile.obsm["spatial"][rows]
    xy[:, 0] += copies * np.ptp(xy[:, 0])
    ids = xenium_ids(n_cells, np.random.default_rng(0))
    write_xenium(AnnData(tile.X[rows], pd.DataFrame(index=ids), tile.var, obsm={"spatial": xy}), folder)


def write_large_cosmx(folder: Path, n_cells: int, n_genes: int) -> None:
    """A tenth of the values are not zero."""
    folder.mkdir()
    rows = [",".join(map(str, row)) for row in np.random.default_rng(0).poisson(0.1, (1000, n_genes)).tolist()]
    fields, numbers = np.divmod(np.arange(n_cells), len(rows))
    with (folder / "exprMat_file.csv").open("w") as file:
        file.write("fov,cell_ID," + ",".join(f"G{n}" for n in range(n_genes)) + "\n")
        file.writelines(f"{field},{number + 1},{rows[number]}\n" for field, number in zip(fields, numbers, strict=True))
    cells = {"fov": fields, "cell_ID": numbers + 1, "CenterX_global_px": numbers * 80, "CenterY_global_px": fields * 80}
    pd.DataFrame(cells).to_csv(folder / "metadata_file.csv", index=False)
