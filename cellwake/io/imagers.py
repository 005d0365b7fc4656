"""The output of the imaging instruments: Xenium, CosMx and MERSCOPE."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from anndata import AnnData

from cellwake.contracts.sections import ABOUT
from cellwake.errors import InputError
from cellwake.io.cell_tables import (
    ROW_NUMBER_HEADER,
    header_of,
    id_column,
    place_cells,
    read_cell_table,
    require_columns,
)
from cellwake.io.features import section_of_genes
from cellwake.io.files import reading
from cellwake.io.layouts import Files
from cellwake.io.matrices import no_counts, read_wide_table
from cellwake.io.scale import cosmx_scale
from cellwake.io.settings import ReadSettings
from cellwake.io.tenx import read_tenx
from cellwake.numerics.counts import cell_sums
from cellwake.numerics.names import is_in

_COSMX_KEY = ["fov", "cell_ID"]
_COSMX_LABELS = [*_COSMX_KEY, "cell", "cell_id"]
_MOST_ABOVE_TOTAL = 0.1


def read_xenium(files: Files, settings: ReadSettings, skim: bool) -> AnnData:
    table = read_cell_table(files["cells"], "cell_id")
    section = place_cells(read_tenx(files, skim), table, files["cells"], "x_centroid", "y_centroid")
    return _require_one_run(section, "transcript_counts", files)


def read_merscope(files: Files, settings: ReadSettings, skim: bool) -> AnnData:
    header, ids = header_of(files["cells"]), id_column(header_of(files["matrix"]))
    table = read_cell_table(files["cells"], header[id_column(header)])
    section = _read_counts(files["matrix"], range(ids + 1), lambda labels: labels[ids], table.index, skim)
    return _require_one_run(
        place_cells(section, table, files["cells"], "center_x", "center_y"), "transcript_count", files
    )


def read_cosmx(files: Files, settings: ReadSettings, skim: bool) -> AnnData:
    """A cell's id is `FOV_CELL`, since `cell_ID` restarts in each field; or the export's own `cell`."""
    header, table = header_of(files["matrix"]), read_cell_table(files["cells"], *_COSMX_KEY)
    require_columns(files["matrix"], header, _COSMX_KEY)
    fov, cell = map(header.index, _COSMX_KEY)

    def ids(labels: pd.DataFrame) -> pd.Series:
        # Cell 0 stands for a field's unassigned transcripts.
        return (labels[fov] + "_" + labels[cell]).where(labels[cell] != "0")

    labels = [place for place, name in enumerate(header) if name in _COSMX_LABELS or ROW_NUMBER_HEADER.fullmatch(name)]
    section = _read_counts(files["matrix"], labels, ids, table.index, skim)
    place_cells(section, table, files["cells"], "CenterX_global_px", "CenterY_global_px")
    with reading(files["cells"], "a table of CosMx cells"):
        scale = settings.microns_per_pixel or cosmx_scale(table, files["cells"])
        if "Area" in table:
            section.obs["cell_area"] = section.obs["Area"].to_numpy(float) * scale**2
    if "cell" in section.obs and section.obs["cell"].is_unique:
        section.obs_names = section.obs.pop("cell").astype(str)
    section.obsm["spatial"] = section.obsm["spatial"] * scale
    section.uns[ABOUT]["microns_per_pixel"] = scale
    return _require_one_run(section, "nCount_RNA", files)


def _require_one_run(section: AnnData, stated: str, files: Files) -> AnnData:
    """Every run numbers its cells alike, so ids alone do not show that a table belongs to a matrix. Its totals do."""
    if stated in section.obs:
        totals, _ = cell_sums(section.X)
        # Fewer are in order: genes may have been left out of the matrix.
        n_above = (totals > pd.to_numeric(section.obs[stated], errors="coerce").astype(float) + 0.5).sum()
        if n_above > _MOST_ABOVE_TOTAL * section.n_obs:
            raise InputError(
                f"{files['cells']} does not belong to {files['matrix'].name}: {n_above:,} of {section.n_obs:,} cells "
                f"have more counts in the matrix than their {stated}. Use the files of one run."
            )
    return section


def _read_counts(
    path: Path, labels: Sequence[int], ids_of: Callable[[pd.DataFrame], pd.Series], listed: pd.Index, skim: bool
) -> AnnData:
    """A table of cells × features. `ids_of` names its rows from the columns `labels`; a null one is no cell."""
    features, listed = pd.DataFrame(index=pd.Index(header_of(path)).delete(list(labels))), listed.astype(object)
    if skim:
        return section_of_genes(no_counts(len(listed), len(features)), listed, features, path)
    matrix, text = read_wide_table(path, labels)
    ids = ids_of(text)
    # Text has no declared length, so only the cell table can tell that it was cut at the end of a row.
    if n_lacking := (~is_in(listed, ids)).sum():
        raise InputError(
            f"{path} lacks {n_lacking:,} of the {len(listed):,} cells of its cell table. "
            "Use the files of one run, and copy them whole; if it was cut on purpose, cut the cell table too."
        )
    return section_of_genes(matrix[ids.notna().to_numpy()] if ids.hasnans else matrix, ids.dropna(), features, path)
