"""Near against far: in each section, across a panel's sections, and within states."""

from typing import Any

import cellwake as cw
from assets.stage import stage
from assets.stages.corrections import without_single_cells
from assets.stages.inputs import cells
from assets.stages.labels import cell_types
from assets.stages.states import cell_states, states_of
from assets.typed_tissue import filled, typed_tissue, units_of, with_shared_names
from cellwake.errors import NotApplicable
from cellwake.questions.settings import ResponseSettings
from io_managers.artifact import Artifact, Stored
from resources.sql.schema import KEY_COLUMN
from resources.study.partitions import GenePanel, Scope
from resources.tables.questions import COHORT_RESPONSES, NEIGHBOR_RESPONSES, RESPONSE_PAIRS

_NO_PAIR = "No pair of types has {} cells near and as many far. Try another responses.radius_um."


def _figures(tests: Any) -> dict[str, int]:
    if not len(tests):
        return {"tested_pairs": 0, "responses": 0}
    pairs = tests.loc[tests["p_value"].notna(), ["target", "state", "source"]].drop_duplicates()
    return {"tested_pairs": len(pairs), "responses": (tests["fdr"] <= 0.05).sum()}


@stage(
    2,
    inputs=(cells, cell_types),
    reads=lambda section: {"settings": section.settings.responses},
    not_applicable=cell_types.not_applicable,
)
def neighbor_responses(cells: Stored, cell_types: Stored, settings: ResponseSettings) -> Artifact:
    """The genes of each type that change next to each other type, with spillover taken out."""
    contrasts = cw.questions.near_and_far(typed_tissue(cells, cell_types), settings)
    tests = cw.questions.section_responses(contrasts, settings)
    tables = filled([(NEIGHBOR_RESPONSES, tests), (RESPONSE_PAIRS, cw.questions.pairs_of(contrasts, settings))])
    return Artifact(vars(contrasts), tables, _figures(tests) | {"shared_names": cell_types.metadata["shared_names"]})


def _cohort_arguments(panel: GenePanel) -> dict[str, Any]:
    return {"units": units_of(panel), "settings": panel.settings.responses}


@stage(2, scope=Scope.PANEL, inputs=(neighbor_responses,), reads=_cohort_arguments, not_applicable=without_single_cells)
def cohort_responses(
    neighbor_responses: dict[str, Stored], units: dict[str, str], settings: ResponseSettings
) -> Artifact:
    """Near against far across the panel's sections, those included that are too small for a test of their own."""
    sections = {
        key: each.restore(cw.questions.Contrasts) for key, each in with_shared_names(neighbor_responses).items()
    }
    if len(sections) == 1:
        raise NotApplicable("There is one section, and nothing to combine it with. See neighbor_responses.")
    tests = cw.questions.cohort_responses(sections, units, settings)
    if tests.empty:
        raise NotApplicable(_NO_PAIR.format(settings.min_cells))
    return Artifact(tables={COHORT_RESPONSES: tests}, metadata=_figures(tests))


@stage(
    2,
    scope=Scope.PANEL,
    inputs=(cells, cell_types, cell_states),
    reads=_cohort_arguments,
    not_applicable=without_single_cells,
)
def state_responses(
    cells: dict[str, Stored],
    cell_types: dict[str, Stored],
    cell_states: Stored,
    units: dict[str, str],
    settings: ResponseSettings,
) -> Artifact:
    """Near against far within each state, so that a shift between states does not pass for a response."""
    sections, pieces = {}, []
    for key in sorted(cell_types.keys() & cell_states.metadata["sections"]):
        tissue, states = typed_tissue(cells[key], cell_types[key]), states_of(cell_states, key)["state"]
        try:
            contrasts = cw.questions.near_and_far(tissue, settings, states=states)
        except NotApplicable:  # the section's own `neighbor_responses` says why
            continue
        pieces.append(
            (NEIGHBOR_RESPONSES, cw.questions.section_responses(contrasts, settings).assign(**{KEY_COLUMN: key}))
        )
        if cell_types[key].metadata["shared_names"]:
            sections[key] = contrasts
    tests = cw.questions.cohort_responses(sections, units, settings) if len(sections) > 1 else ()
    tables = filled([*pieces, (COHORT_RESPONSES, tests)])
    if not tables:
        raise NotApplicable(f"Within states: {_NO_PAIR.format(settings.min_cells)}")
    return Artifact(tables=tables, metadata=_figures(tests))
