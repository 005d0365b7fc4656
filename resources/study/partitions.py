"""The things that results are computed for: references, sections, panels and the study as a whole."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import ClassVar

from cellwake.io.layouts import SEGMENTED_OUTPUTS, SPOT_PLATFORMS, section_files
from cellwake.io.reference_layouts import any_reference_files
from cellwake.io.settings import ReadSettings
from resources.study.names import split_region
from resources.study.reference_settings import ReferenceEntry
from resources.study.settings import AnalysisSettings
from resources.study.sheet import Row
from resources.study.sources import Source

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet")


class Scope(StrEnum):
    """In the order in which a run takes them."""

    REFERENCE = "reference"
    SECTION = "section"
    PANEL = "panel"
    STUDY = "study"


@dataclass(frozen=True, eq=False)
class Partition:
    scope: ClassVar[Scope]
    root: Path
    key: str
    settings: AnalysisSettings

    def file(self, declared: str) -> Source:
        """A file that a setting names, relative to the study."""
        return Source(self.root, declared)


@dataclass(frozen=True, eq=False)
class Reference(Partition):
    scope = Scope.REFERENCE
    entry: ReferenceEntry

    @property
    def source(self) -> Source:
        return Source(self.root, self.entry.path, any_reference_files, "reference")


@dataclass(frozen=True, eq=False)
class Section(Partition):
    scope = Scope.SECTION
    row: Row
    variant: str | None
    reference: Reference | None
    is_primary: bool
    """Whether it stands for its sample and panel in cohort-level results. Of variants, only one does."""

    @property
    def source(self) -> Source:
        locate = partial(section_files, platform=self.row.platform)
        return Source(self.root, self.row.path, locate, self.row.platform, describes_tissue=True)

    def own_file(self, declared: str) -> Source:
        """A further file about this tissue. When it changes, what was made from it leaves the views."""
        return Source(self.root, declared, describes_tissue=True)

    @property
    def has_spots(self) -> bool:
        return self.reading.unit == "spot"

    @property
    def reading(self) -> ReadSettings:
        """With the unit that the row implies. Plans cannot look into the files; the reader holds them to it."""
        row = self.row
        has_spots = row.platform in SPOT_PLATFORMS and Path(row.path).name != SEGMENTED_OUTPUTS
        return row.reading.model_copy(update={"unit": row.reading.unit or ("spot" if has_spots else "cell")})

    @property
    def labels(self) -> Source | str | None:
        """The user's own labels: a file of them, or the name of a column of the section's cell table."""
        given = self.row.labels
        return self.own_file(given) if given and given.lower().endswith(_TABLE_SUFFIXES) else given

    @property
    def region(self) -> tuple[Source | None, str | None]:
        """The file that outlines the section on its slide, and the name of its region in that file."""
        if self.row.region is None:
            return None, None
        file, name = split_region(self.row.region)
        return self.own_file(file), name


@dataclass(frozen=True, eq=False)
class GenePanel(Partition):
    scope = Scope.PANEL
    sections: tuple[Section, ...]
    """The primary ones."""


@dataclass(frozen=True, eq=False)
class Cohort(Partition):
    """The study as a whole."""

    scope = Scope.STUDY
    sections: tuple[Section, ...]
    """All, variants too."""
