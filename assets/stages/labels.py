"""The one label of each cell."""

from typing import Any

import cellwake as cw
from assets.stage import Stage, stage
from assets.stages.matrices import MATRICES
from assets.stages.own_types import FITS, fit_among, unused_fit
from assets.stages.unmixing import unmixed_matrices
from io_managers.artifact import Artifact, Stored
from resources.study.partitions import Section
from resources.tables.labels import CELL_LABELS

LABELLED = {method: made for method, made in MATRICES.items() if method.labels}
"""The corrections that give each cell a type."""


def _labelling_stage(section: Section) -> Stage:
    """Adopted states are too fine for RCTD on raw counts, so unmixing labels by them whatever the counts."""
    if section.reference and section.reference.entry.is_adopted:
        return unmixed_matrices
    return next(made for method, made in LABELLED.items() if method.name == section.settings.counts)


def _unused(section: Section) -> list[Stage]:
    return [*unused_fit(section), *(made for made in LABELLED.values() if made is not _labelling_stage(section))]


@stage(
    1,
    inputs=(*FITS, *LABELLED.values()),
    reads=lambda section: {"is_adopted": bool(section.reference and section.reference.entry.is_adopted)},
    not_applicable=lambda section: "Spots hold several types: see type_proportions." if section.has_spots else None,
    ignores=_unused,
    optional=tuple(LABELLED.values()),
)
def cell_types(is_adopted: bool, **given: Any) -> Artifact:
    """The label that every analysis groups by, and where it comes from."""
    from cellwake.own_types.one_label import label_cells

    corrected, source = None, "rctd"
    for method in LABELLED:
        stored: Stored | None = given[method.asset]
        if stored:
            corrected = stored.pick("counts", f"obs/{method.labels}").obs[method.labels]
            source = method.label_source or method.name
    fit = fit_among(given).restore(cw.RctdFit, ("raw_weights", "singlet_scores"))
    labels = label_cells(fit, corrected, "adopted_states" if is_adopted else source)
    sources = labels["label_source"].value_counts()
    figures = {"types": labels["cell_type"].nunique(), "shared_names": list(sources.index) != ["cluster"], **sources}
    return Artifact({"labels": labels}, {CELL_LABELS: labels.reset_index(names="cell_id")}, figures)
