"""Measuring spillover."""

import cellwake as cw
from assets.stage import stage
from assets.stages.inputs import cells
from assets.stages.own_types import FITS, fit_among, own_type_weights, unused_fit
from cellwake.spillover.settings import NEIGHBOR_UM, IndexSettings, NeighborhoodSettings
from io_managers.artifact import Artifact, Stored
from resources.study.partitions import Section
from resources.tables.cell_types import SPILLOVER, TYPE_SPILLOVER
from resources.tables.cells import CELL_NEIGHBORHOODS


def without_doublet_calls(section: Section) -> str | None:
    if section.has_spots:
        return "Spillover is between single cells, and this section has spots."
    if own_type_weights in unused_fit(section) and section.settings.rctd.mode not in (None, "doublet"):
        return "Spillover needs RCTD's doublet mode."
    return None


@stage(
    1,
    inputs=(cells, *FITS),
    reads=lambda section: {"settings": section.settings.neighborhoods},
    not_applicable=without_doublet_calls,
    ignores=unused_fit,
)
def neighborhood_compositions(cells: Stored, settings: NeighborhoodSettings, **fits: Stored | None) -> Artifact:
    """Each cell's spatial neighbours, and the types that they hold."""
    around = cw.neighborhood_composition(cells["counts"], fit_among(fits).restore(cw.RctdFit), **settings.model_dump())
    neighbors = around.cells["neighbors"]
    figures = {"mean_neighbors": neighbors.mean(), "isolated_cells": (neighbors == 0).sum()}
    return Artifact(vars(around), {CELL_NEIGHBORHOODS: around.cells.reset_index()}, figures)


@stage(2, inputs=(cells, neighborhood_compositions), reads=lambda section: {"settings": section.settings.spillover})
def spillover_indices(cells: Stored, neighborhood_compositions: Stored, settings: IndexSettings) -> Artifact:
    """Which types leak into which, with a permutation test."""
    from cellwake.contracts.sections import require_neighbors

    require_neighbors(cells.pick("counts", "obs", "obsm/spatial", "uns/cellwake"), NEIGHBOR_UM)
    indices = cw.spillover_indices(neighborhood_compositions.restore(cw.Neighborhoods), **settings.model_dump())
    pairs = indices.pairs
    figures = {
        "tested_pairs": pairs["p_value"].count(),
        "significant_pairs": (pairs["spillover_index"] > 0).sum(),
    }
    tables = {SPILLOVER: pairs, TYPE_SPILLOVER: indices.types.reset_index()}
    return Artifact(vars(indices), tables, figures)
