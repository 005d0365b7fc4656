"""What `cellwake check` finds out about a study without computing or writing anything."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

import cellwake as cw
from assets.extensions import load_extensions
from assets.stage import stages_of
from assets.stages.cell_typing import reference_profiles
from assets.stages.references import reference_clusters
from cellwake.contracts.genes import require_shared_genes
from cellwake.errors import CellwakeWarning, InputError, name_some, warn
from cellwake.io.gmt import read_gmt
from cellwake.io.regions import cut_to_region
from cellwake.reference.profiles import cell_labels
from io_managers.store import Store
from resources.index.inventory import Inventory
from resources.index.versions import Versions
from resources.study.folder import Study
from resources.study.operation_settings import AutomationSettings
from resources.study.partitions import Partition, Reference, Scope, Section
from resources.study.settings import SETTINGS_FILE
from resources.study.sheet import OPTIONAL, SHEET_FILE
from resources.study.sources import UNREADABLE, Source

# Larger inputs are skimmed: all but their counts is read.
WHOLE_SECTION_BYTES = 10_000_000
WHOLE_REFERENCE_BYTES = 500_000_000


@dataclass
class Findings:
    problems: list[str]
    """What would stop a run, or a part of it."""
    warnings: list[str]
    inputs: list[tuple[str, str, int, int, str]] = field(default_factory=list)
    """Name, kind, cells, genes, and how much was read."""
    overlaps: list[tuple[str, str, str, str, str]] = field(default_factory=list)
    """Panel, reference, shared genes, unmatched genes, and the types that would be dropped."""

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", CellwakeWarning)
            try:
                yield
            except (InputError, OSError) as error:
                self.problems.append(f"{subject}: {error}")
        self.warnings += [f"{subject}: {w.message}" for w in caught if issubclass(w.category, CellwakeWarning)]


class Preflight:
    def __init__(self, study: Study, full: bool = False) -> None:
        self.study, self.full = study, full
        self.findings = Findings(list(study.problems), [*study.notes, *_sheet_warnings(study)])
        self._named: set[tuple[Path, str]] = set()
        self._genes: dict[str, pd.DataFrame] = {}

    def steps(self) -> Iterator[None]:
        """Pauses after each section and reference, so that a caller can show progress."""
        self._automation()
        for scope in (Scope.REFERENCE, Scope.SECTION, Scope.PANEL):
            for partition in self.study.partitions(scope).values():
                with self.findings.about(partition.key):
                    self._named_files(partition)
        if self.full:
            self._stored_files()
        slides = defaultdict(list)
        for section in self.study.sections.values():
            slides[section.source.path.resolve()].append(section)
        for sections in slides.values():
            cells: dict[Section, pd.Index] = {}
            slide: dict[object, AnnData] = {}
            for section in sections:
                with self.findings.about(section.key):
                    cells[section] = self._section(section, slide)
                yield
            self._overlapping(cells)
        for reference in self.study.references.values():
            with self.findings.about(f"reference {reference.key}"):
                self._reference(reference)
            yield

    def _automation(self) -> None:
        with self.findings.about("extensions"):
            load_extensions(self.study)
        if (settings := self.study.settings.automation) != AutomationSettings():
            from dagster_project.study_asset import schedule_problem

            if problem := schedule_problem(settings):
                self.findings.problems.append(problem)

    def _stored_files(self) -> None:
        catalog = self.study.catalog
        for record in (record for record in Inventory(self.study).visible if record.files):
            catalog.distrust(record.address)
            if not catalog.is_intact(record):
                _, key, asset, _ = record.address
                self.findings.warnings.append(
                    f"{key}: {asset} is damaged in the store. `cellwake run` builds it again."
                )

    def _named_files(self, partition: Partition) -> None:
        """The files that settings and the sheet name beside the counts, such as gene sets and regions."""
        for stage in stages_of(partition.scope):
            for name, value in ({} if stage.not_applicable(partition) else stage.reads(partition)).items():
                if not isinstance(value, Source) or name == "source" or (value.path, value.kind) in self._named:
                    continue
                self._named.add((value.path, value.kind))
                with self.findings.about(f"{name} of {partition.key}"):
                    if not self._is_unavailable(value) and value.path.suffix.lower() == ".gmt":
                        read_gmt(value.path)

    def _section(self, section: Section, slide: dict[object, AnnData]) -> pd.Index:
        """Returns its cells' ids. `slide` keeps what was read, for the other regions of the same files."""
        row, reading, (region, region_name) = section.row, section.reading, section.region
        if self._is_unavailable(section.source, row.watched):
            return pd.Index([])
        skim = self._is_large(section.source, WHOLE_SECTION_BYTES)
        if (row.platform, reading) not in slide:
            slide[row.platform, reading] = cw.read(section.source.path, row.platform, skim=skim, **dict(reading))
        cells = slide[row.platform, reading]
        if region:
            if not region.path.exists():  # reported with the other named files
                return pd.Index([])
            cells = cut_to_region(cells, region.path, region_name)
        self._list(section.key, row.platform, cells, skim)
        self._genes[section.key] = cells.var
        if not skim:
            kept = cw.filter_cells(cells, **section.settings.qc.model_dump()).kept
            if not kept.n_vars or kept.n_obs < max(section.settings.checks.min_cells_kept * cells.n_obs, 1):
                raise InputError(
                    f"{kept.n_obs:,} of {cells.n_obs:,} cells and {kept.n_vars:,} genes would pass QC. Check the "
                    "segmentation, or lower the qc limits or checks.min_cells_kept."
                )
        return cells.obs_names

    def _overlapping(self, cells: dict[Section, pd.Index]) -> None:
        for first, second in combinations((section for section in cells if section.is_primary), 2):
            if shared := len(cells[first].intersection(cells[second])):
                self.findings.warnings.append(
                    f"{first.key} and {second.key} share {shared:,} cells of one slide, which would count twice."
                )

    def _reference(self, reference: Reference) -> None:
        if self._is_unavailable(reference.source):
            return
        entry, skim = reference.entry, self._is_large(reference.source, WHOLE_REFERENCE_BYTES)
        cells = cw.read_reference(reference.source.path, skim=skim, **entry.reading)
        skim &= not cells.X.nnz
        self._list(reference.key, "reference", cells, skim)
        labelled = None
        with self.findings.about(f"reference {reference.key}"):
            labelled = self._labelled(reference, cells)
        alike = defaultdict(list)
        for section in self.study.sections.values():
            if section.reference is reference and section.key in self._genes:
                alike[section.row.panel, tuple(self._genes[section.key].index)].append(section)
        for (panel, _), sections in alike.items():
            with self.findings.about(f"{name_some(s.key for s in sections)} against {reference.key}"):
                genes = self._genes[sections[0].key]
                matched = require_shared_genes(genes, cells.var) >= 0
                dropped = "not known yet" if labelled is None else self._dropped_types(labelled, sections, skim)
                overlap = f"{matched.sum():,} of {len(genes):,}"
                self.findings.overlaps.append(
                    (panel, reference.key, overlap, name_some(genes.index[~matched]), dropped)
                )
        if labelled is not None and entry.donor:
            donors = cell_labels(labelled, entry.donor).categories
            named = {s.row.donor for sections in alike.values() for s in sections if s.row.donor}
            if strangers := sorted(named - set(donors)):
                message = f"It has no donor {name_some(strangers)}, whose sections take the tumour cells of all donors"
                warn(f"{message} ({name_some(donors)}).")

    def _labelled(self, reference: Reference, cells: AnnData) -> AnnData | None:
        """None if its labels wait for clusters."""
        entry, clusters = reference.entry, None
        tables: dict[str, Any] = {name: path and reference.file(path).path for name, path in entry.label_tables.items()}
        if not all(path.exists() for path in tables.values() if path):
            return None
        if not reference.source.has_changed():  # else no result is current, and hashing would take long
            stored = Store(self.study.catalog).find(Versions(self.study).wanted(reference_clusters, reference).address)
            clusters = stored["cells"]["cluster"] if stored and not stored.record.not_applicable else None
        unnamed = entry.may_need_clusters and entry.labels not in cells.obs and not any(tables.values())
        if unnamed or (entry.cluster_names and clusters is None):
            message = f"It has no column '{entry.labels}' of its own, so `cellwake run` will cluster it for naming."
            warn(f"{message} Its columns: {name_some(cells.obs, 30)}.")
            return None
        labelled = cw.label_reference(cells, clusters, **entry.labelling, **tables)
        types = cell_labels(labelled, entry.labels).categories
        if unknown := sorted(set(entry.malignant) - set(types)):
            raise InputError(f"malignant names {name_some(unknown)}, but its types are: {name_some(types, 50)}.")
        return labelled

    def _dropped_types(self, reference: AnnData, sections: list[Section], skimmed: bool) -> str:
        dropped: dict[str, int] = {}
        arguments = [reference_profiles.reads(section) for section in sections]
        for given in {repr(given): given for given in arguments}.values():
            choices, settings = given["choices"], given["settings"].model_dump()
            if skimmed:  # without counts, every cell is taken to be within the limits on totals
                reference.obs["_total"] = 1
                choices, settings = choices | {"totals": "_total"}, settings | {"min_counts": 1, "max_counts": None}
            with warnings.catch_warnings(action="ignore", category=CellwakeWarning):
                census = cw.build_profiles(reference, self._genes[sections[0].key], **choices, **settings).census
            dropped |= census.loc[~census["used"], "kept"].to_dict()
        return name_some((f"{name} ({n} cells)" for name, n in dropped.items()), 50)

    def _is_unavailable(self, source: Source, watched: bool = False) -> bool:
        """Whether its files are rightly not there: archived after a run, or still arriving."""
        try:
            source.signature()
        except InputError as error:
            if source.digest() != UNREADABLE:
                warn("Its files are gone, and its results are kept.")
            elif watched:
                warn(f"It is not complete yet. {error}")
            else:
                raise
            return True
        return False

    def _is_large(self, source: Source, limit: int) -> bool:
        return not self.full and sum(int(size) for _, size, *_ in source.signature().values()) > limit

    def _list(self, name: str, kind: str, cells: AnnData, skimmed: bool) -> None:
        self.findings.inputs.append((name, kind, cells.n_obs, cells.n_vars, "all but counts" if skimmed else "all"))


def _sheet_warnings(study: Study) -> Iterable[str]:
    rows = [section.row for section in study.sections.values()]
    if not rows and not study.problems:
        yield f"The study has no sections yet. List them in {SHEET_FILE}."
    for column in dict.fromkeys(column for row in rows for column in row.extra):
        if close := get_close_matches(column.lower(), OPTIONAL, n=1, cutoff=0.8):
            yield f"{SHEET_FILE}: '{column}' is taken as a column of your own. Did you mean '{close[0]}'?"
    named = {sample for section in study.sections.values() for sample in section.settings.trails.tumour_spots}
    if strangers := sorted(named - {row.sample for row in rows}):
        yield f"{SETTINGS_FILE}: trails.tumour_spots names {name_some(strangers)}, which is no sample of the study."
    if untyped := [key for key, section in study.sections.items() if not section.row.reference]:
        known = name_some(study.references)
        yield f"No cells will be typed in {name_some(untyped)}: no reference is named. {SETTINGS_FILE} has: {known}."
