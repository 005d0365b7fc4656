"""Marker panels for every cell type: in each section, across a panel's samples, and in each reference."""

from collections.abc import Mapping
from typing import Any

import cellwake as cw
from assets.labelled_counts import COUNT_STAGES, labelled_counts, unused_counts
from assets.stage import stage
from assets.stages.inputs import cells
from assets.stages.labels import cell_types
from assets.stages.references import reference_cells, without_cells
from cellwake.errors import NotApplicable
from cellwake.markers.settings import MarkerSettings
from io_managers.artifact import Artifact, Stored
from quality_checks.markers import panels_hold_up
from resources.sql.schema import Table
from resources.study.partitions import GenePanel, Scope, Section
from resources.tables import markers as tables
from resources.tables.cells import GENES

_SAME_COUNTS, _ANNOTATION = "same_counts", "reference_annotation"


def _artifact(panels: Any, combinations: Table, models: Table, label_source: str, **parts: Any) -> Artifact:
    rows = {combinations: panels.combinations, models: panels.models}
    figures = {"cell_types": len(panels.cell_types), "label_source": label_source} | {
        f"median_{name}": panels.models[name].median()
        for name in ("youden", "held_out_youden", "held_out_ppv")
        if name in panels.models
    }
    return Artifact(
        vars(panels) | parts, {t: frame.assign(label_source=label_source) for t, frame in rows.items()}, figures
    )


def _typed_counts(given: Mapping[str, Any]) -> Any:
    from cellwake.own_types.one_label import decided_types

    section = labelled_counts(**given)
    section.obs["cell_type"] = decided_types(given[cell_types.name]["labels"].reindex(section.obs_names))
    return section


def _without_single_cells(section: Section) -> str | None:
    return "Marker panels tell single cells apart, and this section has spots." if section.has_spots else None


@stage(
    3,
    scope=Scope.REFERENCE,
    inputs=(reference_cells,),
    reads=lambda reference: {
        "labels": reference.entry.labels,
        "donors": reference.entry.donor,
        "label_source": _SAME_COUNTS if reference.entry.is_adopted else _ANNOTATION,
        "settings": reference.settings.markers,
    },
    not_applicable=without_cells,
    checks=(panels_hold_up,),
)
def reference_combination_rankings(
    reference_cells: Stored, labels: str, donors: str | None, label_source: str, settings: MarkerSettings
) -> Artifact:
    """The best few genes for each type of a reference, with their models, judged on held-out donors or cells."""
    reference = reference_cells["counts"]
    panels = cw.markers.find_panels(reference, labels, groups=donors, **settings.model_dump())
    return _artifact(panels, tables.REFERENCE_COMBINATIONS, tables.REFERENCE_MARKER_MODELS, label_source)


@stage(
    3,
    inputs=COUNT_STAGES,
    ignores=unused_counts,
    reads=lambda section: {"settings": section.settings.markers},
    not_applicable=_without_single_cells,
    checks=(panels_hold_up,),
)
def combination_rankings(settings: MarkerSettings, **counts: Stored | None) -> Artifact:
    """The best few genes for each type of a section, on corrected counts, with their models and held-out figures."""
    from cellwake.markers.cohort import section_panels

    panels, thinned = section_panels(_typed_counts(counts), settings)
    return _artifact(panels, tables.COMBINATIONS, tables.MARKER_MODELS, _SAME_COUNTS, thinned=thinned)


def _reference_choices(section: Section) -> dict[str, Any]:
    assert section.reference is not None
    return {"labels": section.reference.entry.labels, "settings": section.reference.settings.markers}


@stage(
    3,
    inputs=(reference_cells, reference_combination_rankings, *COUNT_STAGES),
    ignores=unused_counts,
    reads=_reference_choices,
    not_applicable=lambda section: (
        _without_single_cells(section) if section.reference else "The section names no reference."
    ),
)
def marker_scores(
    reference_cells: Stored,
    reference_combination_rankings: Stored,
    labels: str,
    settings: MarkerSettings,
    **counts: Stored | None,
) -> Artifact:
    """Every cell's combi-scores under the reference's models, or under the best that the section's genes allow."""
    panels, reference = reference_combination_rankings.restore(cw.markers.Panels), reference_cells["counts"]
    moved = cw.markers.transfer_models(
        panels, reference, _typed_counts(counts), reference_labels=labels, **settings.model_dump()
    )
    agreement = moved.agreement.assign(label_source=_SAME_COUNTS)
    figures = {
        "cell_types": moved.scores.shape[1],
        "fell_back": agreement["fell_back"].sum(),
        "median_f1": agreement["f1"].median(),
    }
    return Artifact(
        vars(moved), {tables.MARKER_SCORES: agreement, tables.CELL_MARKER_CALLS: moved.calls.reset_index()}, figures
    )


def _panel_choices(panel: GenePanel) -> dict[str, Any]:
    return {
        "donors": {section.key: section.row.donor for section in panel.sections},
        "settings": panel.settings.markers,
    }


@stage(
    3,
    scope=Scope.PANEL,
    inputs=(cells, combination_rankings),
    reads=_panel_choices,
    not_applicable=lambda panel: (
        None if len(panel.sections) > 1 else "The panel has one sample: see combination_rankings."
    ),
    checks=(panels_hold_up,),
)
def panel_combination_rankings(
    cells: dict[str, Stored],
    combination_rankings: dict[str, Stored],
    donors: dict[str, str | None],
    settings: MarkerSettings,
) -> Artifact:
    """The best few genes for each type across a panel's samples, judged on held-out donors or samples."""
    from cellwake.markers.cohort import joint_panels

    keys = list(combination_rankings)
    samples = (combination_rankings[key]["thinned"] for key in keys)
    measured = (cells[key].table(GENES)["gene"] for key in keys)
    panels = joint_panels(samples, measured, {key: donors[key] for key in keys}, settings)
    return _artifact(panels, tables.PANEL_COMBINATIONS, tables.PANEL_MARKER_MODELS, _SAME_COUNTS, sections=keys)


@stage(
    1,
    scope=Scope.PANEL,
    inputs=(combination_rankings, panel_combination_rankings),
    optional=(panel_combination_rankings,),
)
def recommended_markers(combination_rankings: dict[str, Stored], panel_combination_rankings: Stored | None) -> Artifact:
    """The one marker panel to take for each type: that of all samples together, or of the only one."""
    if panel_combination_rankings is None and len(combination_rankings) > 1:
        raise NotApplicable("No marker panel holds across the samples: see panel_combination_rankings.")
    ranked = panel_combination_rankings or next(iter(combination_rankings.values()))
    rows = cw.markers.recommend_panels(ranked.restore(cw.markers.Panels)).assign(samples=len(combination_rankings))
    return Artifact(tables={tables.RECOMMENDED_MARKERS: rows}, metadata={"cell_types": rows["genes"].count()})
