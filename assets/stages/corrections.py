"""The corrections of other authors. Each needs an extra, and runs only where the study asks for it."""

from typing import Any

import cellwake as cw
from assets.correction_stage import correction_stage
from assets.stage import stage
from assets.stages.cell_typing import rctd_weights
from assets.stages.inputs import cells
from cellwake.corrections.ovrlpy import OVRLPY
from cellwake.corrections.resolvi import RESOLVI, ResolviSettings
from cellwake.evaluation.settings import LabelSettings
from cellwake.interface.extras import import_extra
from io_managers.artifact import Artifact, Stored
from resources.sql.schema import KEY_COLUMN
from resources.study.partitions import GenePanel, Partition, Scope
from resources.tables.evaluation_optional import CELL_INTEGRITY, RESOLVI_SHARES


@correction_stage(OVRLPY)
def ovrlpy_matrices(raw: Any, recounted: Any) -> Artifact:
    figures = {"corrections": list(recounted.layers), "mean_integrity": recounted.obs["mean_integrity"].mean()}
    return Artifact({"counts": recounted}, {CELL_INTEGRITY: recounted.obs.reset_index()}, figures)


def resolvi_models(partition: Partition) -> list[str]:
    return sorted(RESOLVI.among(partition.settings.evaluation.corrections))


def _is_supervised(panel: GenePanel) -> bool:
    return any(RESOLVI.variants[name]["labels"] for name in resolvi_models(panel))


def without_resolvi(panel: GenePanel) -> str | None:
    if not resolvi_models(panel):
        return "ResolVI is not among evaluation.corrections."
    return without_single_cells(panel)


def without_single_cells(panel: GenePanel) -> str | None:
    return "The panel has only spots." if all(section.has_spots for section in panel.sections) else None


def _resolvi_arguments(panel: GenePanel) -> dict[str, Any]:
    return {
        "models": resolvi_models(panel),
        "spots": sorted(section.key for section in panel.sections if section.has_spots),
        "labels": panel.settings.evaluation.labels if _is_supervised(panel) else LabelSettings(),
        "settings": RESOLVI.settings_in(panel.settings),
    }


@stage(
    RESOLVI.code_version,
    scope=Scope.PANEL,
    inputs=(cells, rctd_weights),
    reads=_resolvi_arguments,
    not_applicable=without_resolvi,
    ignores=lambda panel: () if _is_supervised(panel) else (rctd_weights,),
    optional=(rctd_weights,),
)
def resolvi_matrices(
    cells: dict[str, Stored],
    rctd_weights: dict[str, Stored],
    models: list[str],
    spots: list[str],
    labels: LabelSettings,
    settings: ResolviSettings,
) -> Artifact:
    """ResolVI's counts of all the panel's sections, as a part for each model. The sample is the batch."""
    import pandas as pd

    import_extra("resolvi")

    def labelled(key: str) -> Any:
        section, fit = cells[key]["counts"], rctd_weights.get(key)
        section.obs = cw.evaluation.scoring_labels(section, fit and fit["calls"], **labels.model_dump()).to_frame()
        return section

    pooled = cw.evaluation.pool_sections((key, labelled(key)) for key in cells if key not in spots)
    parts = {name: RESOLVI.correct(pooled, **RESOLVI.variants[name], **settings.model_dump()) for name in models}
    shares = pd.concat([part.obs.assign(correction=name) for name, part in parts.items()])
    shares[KEY_COLUMN] = shares["section"].astype(str)
    return Artifact(parts, {RESOLVI_SHARES: shares}, {"corrections": models, "cells": pooled.n_obs})
