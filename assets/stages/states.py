"""The states of a panel's cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assets.stage import stage
from assets.stages.cell_typing import reference_profiles
from assets.stages.corrections import without_single_cells
from assets.stages.labels import cell_types
from assets.stages.split import split_matrices
from assets.stages.unmixing import unmixed_matrices
from cellwake.errors import NotApplicable
from cellwake.states.settings import StateSettings
from io_managers.artifact import Artifact, Stored
from resources.sql.schema import KEY_COLUMN
from resources.study.partitions import GenePanel, Scope
from resources.tables.labels import CELL_STATE, STATE_MARKERS, STATES


@dataclass(frozen=True)
class _Sections(Mapping[str, Any]):
    """Loads a section when asked, so that memory holds one at a time."""

    counts: dict[str, Stored]
    labels: dict[str, Stored]

    def __getitem__(self, key: str) -> Any:
        cells = self.counts[key].pick("counts", "X", "var")
        cells.obs = self.labels[key]["labels"].reindex(cells.obs_names)
        return cells

    def __iter__(self) -> Iterator[str]:
        return iter(self.counts)

    def __len__(self) -> int:
        return len(self.counts)


def _arguments(panel: GenePanel) -> dict[str, Any]:
    entries = [section.reference.entry for section in panel.sections if section.reference]
    malignant = sorted({name for entry in entries for name in entry.malignant})
    return {"settings": panel.settings.states, "malignant": malignant}


@stage(
    1,
    scope=Scope.PANEL,
    inputs=(cell_types, unmixed_matrices, split_matrices, reference_profiles),
    reads=_arguments,
    not_applicable=without_single_cells,
    optional=(unmixed_matrices, split_matrices, reference_profiles),
)
def cell_states(
    cell_types: dict[str, Stored],
    unmixed_matrices: dict[str, Stored],
    split_matrices: dict[str, Stored],
    reference_profiles: dict[str, Stored],
    settings: StateSettings,
    malignant: list[str],
) -> Artifact:
    """Groups of like cells over all the panel's sections, each held against the reference.

    They are found on unmixed counts, or on SPLIT's for a section that cannot be unmixed.
    """
    from cellwake.reference.profiles import Profiles
    from cellwake.states.find import find_states
    from cellwake.states.verdicts import combined_reference

    counts = {key: stored for key, stored in (split_matrices | unmixed_matrices).items() if key in cell_types}
    if not counts:
        raise NotApplicable("No section of the panel has corrected counts.")
    references = [stored.restore(Profiles) for key, stored in reference_profiles.items() if key in counts]
    reference = combined_reference(references) if references else None
    sections = _Sections(dict(sorted(counts.items())), cell_types)
    found = find_states(sections, reference, malignant=malignant, **settings.model_dump())
    tables = {
        STATES: found.states,
        STATE_MARKERS: found.markers,
        CELL_STATE: found.cells.reset_index().rename(columns={"section": KEY_COLUMN}),
    }
    figures = {"states": len(found.states), "sections": list(sections)}
    if reference:
        figures["not_in_reference"] = (~found.states["in_reference"]).sum()
    by_section = {
        f"section{n}": cells[["state"]] for n, (_, cells) in enumerate(found.cells.groupby("section", observed=False))
    }
    return Artifact({"profiles": found.profiles, "sample": found.sample, **by_section}, tables, figures)


def states_of(cell_states: Stored, key: str) -> Any:
    """One section's `state` by cell id, as a DataFrame; None if it had no corrected counts."""
    keys = cell_states.metadata["sections"]
    return cell_states[f"section{keys.index(key)}"] if key in keys else None
