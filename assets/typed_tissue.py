"""What the stages of the cohort's questions share: a typed section, and the sections that can be pooled."""

from collections.abc import Iterable
from typing import Any

from cellwake.errors import NotApplicable, name_some, warn
from io_managers.artifact import Stored
from resources.sql.schema import Table
from resources.study.partitions import GenePanel


def typed_tissue(cells: Stored, cell_types: Stored) -> Any:
    """The `Tissue` of a section's raw counts, with the genes that were too rare to fit."""
    from cellwake.qc.filters import with_rare_genes
    from cellwake.questions.tissue import Tissue

    section = with_rare_genes(cells["counts"], cells.pick("rare_counts", "X", "var"))
    return Tissue.of(section, cell_types["labels"]["cell_type"])


def units_of(panel: GenePanel) -> dict[str, str]:
    """Each section's replicate: its donor, or else itself."""
    return {each.key: f"donor {each.row.donor}" if each.row.donor else each.key for each in panel.sections}


def with_shared_names(sections: dict[str, Stored]) -> dict[str, Stored]:
    """Those whose types mean the same in other sections, as `shared_names` in their metadata says."""
    shared = {key: stored for key, stored in sections.items() if stored.metadata["shared_names"]}
    reason = "types that are only the section's own clusters cannot be compared. Give a reference or labels."
    if not shared:
        raise NotApplicable(reason.capitalize())
    if left_out := sorted(sections.keys() - shared.keys()):
        warn(f"{name_some(left_out)} take no part: {reason}")
    return shared


def filled(tables: Iterable[tuple[Table, Any]]) -> dict[Table, Any]:
    """The tables that have rows, each from its pieces. An analysis that has nothing to say gives no columns."""
    import pandas as pd

    pieces: dict[Table, list[Any]] = {}
    for table, rows in tables:
        if len(rows):
            pieces.setdefault(table, []).append(rows)
    return {table: pd.concat(each, ignore_index=True) for table, each in pieces.items()}
