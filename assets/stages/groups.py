"""One group of samples against another."""

from typing import Any

import cellwake as cw
from assets.stage import stage
from assets.stages.cell_typing import rctd_weights
from assets.stages.inputs import cells
from assets.stages.labels import cell_types
from assets.stages.structure import niches, tissue_structure
from assets.typed_tissue import filled, typed_tissue, with_shared_names
from cellwake.errors import InputError, NotApplicable, warn
from cellwake.questions.settings import Comparison
from io_managers.artifact import Artifact, Stored
from resources.study.partitions import GenePanel, Scope
from resources.tables.questions import (
    COMPARISON_VALUES,
    COMPARISONS,
    COMPOSITION_TESTS,
    EXPRESSION_TESTS,
    SPATIAL_TESTS,
)

_TABLES = {
    "composition": COMPOSITION_TESTS,
    "expression": EXPRESSION_TESTS,
    "spatial": SPATIAL_TESTS,
    "values": COMPARISON_VALUES,
}


@stage(
    2,
    inputs=(cells, cell_types, rctd_weights),
    ignores=lambda section: (cells, cell_types) if section.has_spots else (rctd_weights,),
)
def pseudobulks(cells: Stored, cell_types: Stored, rctd_weights: Stored | None) -> Artifact:
    """Each type's cells, its summed counts and their foreign part. Of spots, the summed proportions."""
    if rctd_weights:
        sizes = rctd_weights.restore(cw.RctdFit, ("singlet_scores",)).proportions.sum()
        return Artifact({"cells": sizes}, metadata={"types": len(sizes), "shared_names": True})
    tissue = typed_tissue(cells, cell_types)
    counts, foreign = cw.questions.pseudobulks(tissue)
    figures = {"types": len(tissue.types), "shared_names": cell_types.metadata["shared_names"]}
    return Artifact({"cells": tissue.sizes, "counts": counts, "foreign": foreign}, metadata=figures)


def _arguments(panel: GenePanel) -> dict[str, Any]:
    own = ("sample", "donor", "platform", "reference", "segmentation")
    sheet = {s.key: s.row.extra | {name: getattr(s.row, name) for name in own} for s in panel.sections}
    return {"sheet": sheet, "comparisons": panel.settings.comparisons, "gene_sets": panel.settings.responses.gene_sets}


@stage(
    1,
    scope=Scope.PANEL,
    inputs=(pseudobulks, tissue_structure, niches),
    reads=_arguments,
    not_applicable=lambda panel: None if panel.settings.comparisons else "The settings have no comparisons.",
    optional=(tissue_structure, niches),
)
def group_tests(
    pseudobulks: dict[str, Stored],
    tissue_structure: dict[str, Stored],
    niches: Stored | None,
    sheet: dict[str, dict[str, Any]],
    comparisons: dict[str, Comparison],
    gene_sets: dict[str, tuple[str, ...]],
) -> Artifact:
    """Composition, each type's expression and the spatial measures, between the groups of each comparison."""
    import pandas as pd

    of_niches = niches["measures"] if niches else None
    sections = {
        sheet[key]["sample"]: _summary(key, stored, tissue_structure.get(key), of_niches)
        for key, stored in with_shared_names(pseudobulks).items()
    }
    samples, pieces, outcomes = pd.DataFrame(list(sheet.values())), [], []
    for name, comparison in comparisons.items():
        outcome: dict[str, Any] = {"comparison": name, "case": comparison.case, "control": comparison.control}
        try:
            tests = cw.compare_groups(sections, samples, **comparison.model_dump(), gene_sets=gene_sets)
        except NotApplicable as error:
            outcome |= {"case_units": None, "control_units": None, "reason": str(error)}
        except InputError as error:
            raise InputError(f"comparisons.{name}: {error}") from None
        else:
            pieces += [(table, getattr(tests, part).assign(comparison=name)) for part, table in _TABLES.items()]
            outcome |= tests.outcome
        if outcome["reason"]:
            warn(f"The comparison {name} has no test. {outcome['reason']}")
        outcomes.append(outcome)
    tables = filled([*pieces, (COMPARISONS, pd.DataFrame(outcomes))])
    return Artifact(tables=tables, metadata={"tested": sum(not outcome["reason"] for outcome in outcomes)})


def _summary(key: str, pseudobulks: Stored, structure: Stored | None, of_niches: Any) -> Any:
    import pandas as pd

    measures = [structure["measures"]] if structure else []
    if of_niches is not None and key in of_niches.index:
        measures.append(of_niches.loc[key])
    parts = {name: pseudobulks[name] for name in pseudobulks.parts.keys() & {"cells", "counts", "foreign"}}
    return cw.questions.Summary(**parts, measures=pd.concat(measures) if measures else None)
