"""Holding a section's cell types against its protein stain."""

from pathlib import Path
from typing import Any

import cellwake as cw
from assets.stage import stage
from assets.stages.cell_typing import rctd_weights
from assets.stages.inputs import cells
from assets.stages.spillover import neighborhood_compositions
from cellwake.errors import name_some, warn
from cellwake.evaluation.settings import IhcSettings
from io_managers.artifact import Artifact, Stored
from resources.study.partitions import Section
from resources.tables.cells import CELLS
from resources.tables.evaluation_optional import IHC_AGREEMENT, IHC_CONFUSION, IHC_UNMATCHED

_NO_TABLE = "The sheet names no QuPath table for it, in the column qupath."


def _qupath_table(section: Section) -> str:
    return next((path for column, path in section.row.extra.items() if column.casefold() == "qupath"), "")


@stage(
    1,
    inputs=(cells, rctd_weights, neighborhood_compositions),
    reads=lambda section: {
        "measurements": section.file(_qupath_table(section)),
        "shift": section.settings.split.model_dump(include={"shift_neighbors"}),
        "settings": section.settings.evaluation.ihc,
    },
    not_applicable=lambda section: None if _qupath_table(section) else _NO_TABLE,
)
def ihc_agreement(
    cells: Stored,
    rctd_weights: Stored,
    neighborhood_compositions: Stored,
    measurements: Path,
    shift: dict[str, Any],
    settings: IhcSettings,
) -> Artifact:
    """Agreement of the cell types with QuPath's classes, before and after SPLIT-shift."""
    import numpy as np

    from cellwake.numerics.names import is_in

    classified = cw.evaluation.read_qupath_classes(measurements)
    fit, around = rctd_weights.restore(cw.RctdFit), neighborhood_compositions.restore(cw.Neighborhoods)
    shifted = cw.split_counts(
        cells["counts"], fit, neighborhoods=around, shift=True, keep_raw=False, overwrite=True, **shift
    )
    found = cw.evaluation.compare_with_ihc(shifted, classified, settings.classes)
    unmatched = found.unmatched.to_frame(index=False)
    known = is_in(found.unmatched, cells.table(CELLS)["cell_id"])
    if not known.all():
        unknown = unmatched["cell_id"][~known]
        warn(f"{measurements.name} has {len(unknown):,} names that are no cell's id ({name_some(unknown)}).")
    tables = {
        IHC_AGREEMENT: found.agreement,
        IHC_CONFUSION: found.confusion,
        IHC_UNMATCHED: unmatched.assign(reason=np.where(known, "not_typed", "unknown_id")),
    }
    return Artifact(tables=tables, metadata={"classified_cells": len(classified), "unmatched": len(unmatched)})
