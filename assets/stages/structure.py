"""The tissue's structure: nests, neighbours and niches."""

from typing import Any

import cellwake as cw
from assets.stage import stage
from assets.stages.corrections import without_single_cells
from assets.stages.inputs import cells
from assets.stages.labels import cell_types
from assets.typed_tissue import filled, with_shared_names
from cellwake.errors import warn
from cellwake.questions.settings import NestSettings
from io_managers.artifact import Artifact, Stored
from resources.sql.schema import KEY_COLUMN
from resources.study.partitions import Scope, Section
from resources.tables.cells import CELLS
from resources.tables.questions import CELL_NICHES, CELL_STRUCTURE, INFILTRATION, NEIGHBOR_ENRICHMENT, NICHES


def _nest_settings(section: Section) -> dict[str, Any]:
    chosen = section.settings.structure.model_dump(exclude={"niches"})
    chosen["tumour_types"] = chosen["tumour_types"] or (section.reference.entry.malignant if section.reference else ())
    return {"settings": NestSettings(**chosen)}


@stage(2, inputs=(cells, cell_types), reads=_nest_settings, not_applicable=cell_types.not_applicable)
def tissue_structure(cells: Stored, cell_types: Stored, settings: NestSettings) -> Artifact:
    """Each cell's distance to the tumour; nests, margin and stroma with their densities; who neighbours whom."""
    from anndata import AnnData

    from cellwake.contracts.sections import ABOUT

    labels = cell_types["labels"][["cell_type"]]
    xy = cells.table(CELLS).set_index("cell_id").loc[labels.index, ["x_um", "y_um"]].to_numpy()
    places = AnnData(obs=labels, uns={ABOUT: {"microns_per_pixel": 1.0}}, obsm={"spatial": xy})
    found = cw.questions.structure_of(cw.questions.Tissue.of(places, "cell_type"), settings)
    for reason in found.reasons:
        warn(reason)
    tables = [(NEIGHBOR_ENRICHMENT, found.enrichment)]
    figures = {"shared_names": cell_types.metadata["shared_names"]}
    if found.zones:
        tables += [
            (CELL_STRUCTURE, found.zones.cells.reset_index(names="cell_id")),
            (INFILTRATION, found.zones.densities),
        ]
        figures["nests"] = found.zones.cells["nest"].nunique()
    return Artifact({"places": places, "measures": found.measures}, filled(tables), figures)


@stage(
    2,
    scope=Scope.PANEL,
    inputs=(tissue_structure,),
    reads=lambda panel: {"n_niches": panel.settings.structure.niches},
    not_applicable=without_single_cells,
)
def niches(tissue_structure: dict[str, Stored], n_niches: int) -> Artifact:
    """Kinds of neighbourhood, by the types in them, that the panel's sections share."""
    import pandas as pd

    sections = {key: stored["places"] for key, stored in with_shared_names(tissue_structure).items()}
    found = cw.find_niches(sections, niches=n_niches)
    by_cell = pd.concat(found.cells, names=[KEY_COLUMN, "cell_id"]).reset_index()
    return Artifact(
        {"measures": pd.concat({key: cw.questions.niche_measures(each) for key, each in found.cells.items()})},
        {NICHES: found.composition, CELL_NICHES: by_cell},
        {"niches": found.composition["niche"].nunique()},
        cw.questions.plots.niches(found.composition),
    )
