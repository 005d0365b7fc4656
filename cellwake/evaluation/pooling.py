"""Samples of cells, and putting together the cells or the tables of several sections."""

from collections.abc import Iterable

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.numerics.names import draw_by_name


def sampled(cells: AnnData, size: int, seed: int = 0) -> AnnData:
    """At most `size` of the cells, drawn by id."""
    return cells if cells.n_obs <= size else cells[np.sort(draw_by_name(cells.obs_names, size, seed))].copy()


def pool_sections(sections: Iterable[tuple[str, AnnData]], share: float = 1, seed: int = 0) -> AnnData:
    """Put the cells of several sections into one AnnData.

    Parameters
    ----------
    sections
        Pairs of a name and a section.
    share
        The share of each section's cells that is drawn.
    seed
        Decides the draw.

    Returns
    -------
    AnnData
        On all their genes; a gene that a section lacks is 0 there. `obs` gains `section` and `cell_id`, since ids
        repeat between sections.
    """
    drawn = {name: sampled(cells, int(share * cells.n_obs), seed) for name, cells in sections}
    pooled = anndata.concat(drawn, join="outer", label="section", index_unique=":")
    pooled.obs_names.name = None
    pooled.obs["cell_id"] = np.concatenate([cells.obs_names.to_numpy(object) for cells in drawn.values()])
    return pooled


def section_of(pooled: AnnData, name: str) -> AnnData:
    """One section's part, under its own ids."""
    part = pooled[(pooled.obs["section"] == name).to_numpy()].copy()
    part.obs = part.obs.astype({"cell_id": str}).set_index("cell_id")
    return part


def stacked(tables: list[pd.DataFrame], columns: list[str] | None = None) -> pd.DataFrame:
    """The rows of all tables. Empty ones are passed over, since their columns have no types."""
    columns = columns or list(tables[0])
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True)[columns] if filled else pd.DataFrame(columns=columns)
