"""A study: the folder that holds the settings, the sample sheet and the store."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cellwake.errors import InputError, name_some
from resources.index.catalog import Catalog
from resources.study.partitions import Cohort, GenePanel, Partition, Reference, Scope, Section
from resources.study.reference_settings import ReferenceEntry
from resources.study.settings import SETTINGS_FILE, StudySettings
from resources.study.sheet import SHEET_FILE, VENDOR, Row, read_sheet
from resources.study.watch import watched_rows
from resources.study.yaml_file import read_yaml

COHORT_KEY = "study"


class Study:
    """The settings and the sheet as they stand when it is made.

    Their mistakes are raised together. Unless `strict`, they are left in `problems`, and the study is the rest.
    """

    def __init__(self, folder: str | PathLike[str] = ".", *, strict: bool = True) -> None:
        self.root = Path(folder).resolve()
        if not (self.root / SETTINGS_FILE).is_file():
            raise InputError(
                f"{self.root} is not a study: it has no {SETTINGS_FILE}. "
                "Name one with --study, or start one with `cellwake init`."
            )
        self.problems: list[str] = []
        self._saved = self._times_saved()
        self.settings, self._declared_references = self._read_settings()
        self.catalog = Catalog(self.root)
        self.notes: list[str] = []
        """What was passed over without making the study unusable."""
        self.references = {
            name: Reference(self.root, name, self.settings, entry) for name, entry in self.settings.references.items()
        }
        self._of_panel = {}
        for name in self.settings.panels:
            with self._noting_problems():
                self._of_panel[name] = self.settings.for_panel(name)
        self.sections = self._sections(self._rows())
        members = defaultdict(list)
        for section in self.sections.values():
            if section.is_primary:
                members[section.row.panel].append(section)
        self.panels = {
            name: GenePanel(self.root, name, sections[0].settings, tuple(sections))
            for name, sections in members.items()
        }
        cohort = Cohort(self.root, COHORT_KEY, self.settings, tuple(self.sections.values()))
        self._cohort = {COHORT_KEY: cohort} if self.sections else {}
        for names in (self.references, self.panels, self.sections):
            self.problems += _case_clashes(list(names))
        if strict and self.problems:
            raise InputError("\n".join(self.problems))
        if unused := self.settings.panels.keys() - self.panels.keys():
            self.notes.append(f"{SETTINGS_FILE} has settings for panels with no section: {name_some(sorted(unused))}.")

    def partitions(self, scope: Scope) -> Mapping[str, Partition]:
        match scope:
            case Scope.REFERENCE:
                return self.references
            case Scope.SECTION:
                return self.sections
            case Scope.PANEL:
                return self.panels
        return self._cohort

    def partition(self, scope: Scope, key: str) -> Partition:
        known = self.partitions(scope)
        if key not in known:
            raise InputError(f"The study has no {scope} '{key}'. It has: {name_some(known, 20)}.")
        return known[key]

    def related(self, partition: Partition, scope: Scope) -> Sequence[Partition]:
        """The partitions of `scope` that an asset of `partition` takes its input from."""
        if scope is partition.scope:
            return [partition]
        if isinstance(partition, Section):
            return [partition.reference] if partition.reference else []
        if isinstance(partition, GenePanel) and scope is Scope.REFERENCE:
            return list(dict.fromkeys(section.reference for section in partition.sections if section.reference))
        return partition.sections if isinstance(partition, GenePanel) else list(self.partitions(scope).values())

    def files_have_changed(self) -> bool:
        """Whether the settings or the sheet were saved since this reading of them."""
        return self._times_saved() != self._saved

    def _times_saved(self) -> list[int]:
        files = (self.root / name for name in (SETTINGS_FILE, SHEET_FILE))
        return [file.stat().st_mtime_ns for file in files if file.exists()]

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems += str(error).splitlines()

    def _read_settings(self) -> tuple[StudySettings, list[str] | None]:
        """Also the names of the references, valid or not; None if the file does not tell them."""
        path, given = self.root / SETTINGS_FILE, None
        with self._noting_problems():
            given = read_yaml(path)
            settings = StudySettings.parse(given, str(path))
            return settings, list(settings.references)
        declared = given.get("references") if isinstance(given, dict) else None
        return StudySettings.valid_part(given), list(declared) if isinstance(declared, dict) else None

    def _rows(self) -> list[Row]:
        sheet = self.root / SHEET_FILE
        rows: list[Row] = []
        if sheet.is_file():
            with self._noting_problems():
                rows, problems = read_sheet(sheet)
                self.problems += problems
        elif not self.settings.watch:
            self.problems.append(f"{sheet} does not exist. List the sections there, or add a watch pattern.")
        if not self.settings.watch:
            return rows
        paths = [manifest.path for manifest in self.catalog.manifests(Scope.SECTION).values() if manifest.path]
        listed = {self.root / row.path for row in rows}
        taken = {(row.sample.lower(), row.panel.lower()): row for row in rows}
        for watch in self.settings.watch:
            found, notes = watched_rows(self.root, watch, paths)
            self.notes += notes
            # A folder that is there comes before an archived one of the same name.
            for row in sorted(found, key=lambda row: not (self.root / row.path).exists()):
                if self.root / row.path in listed:
                    continue
                listed.add(self.root / row.path)
                if (first := taken.setdefault((row.sample.lower(), row.panel.lower()), row)) is row:
                    rows.append(row)
                elif (self.root / row.path).exists():
                    self.notes.append(f"{row.path} is not run: {first.origin} has its sample and panel.")
        return rows

    def _adopted_states(self, panel: str) -> Reference | None:
        """The reference that `cellwake states --adopt` has made for the panel. It replaces the sheet's."""
        key, entry = f"{panel}__states", ReferenceEntry.of_states(panel)
        if key not in self.references and (self.root / entry.path).is_file():
            self.references[key] = Reference(self.root, key, self.settings, entry)
        return self.references.get(key)

    def _sections(self, rows: list[Row]) -> dict[str, Section]:
        primary: dict[tuple[str, str], Row] = {}
        for row in sorted(rows, key=lambda row: (row.variant is not None, row.segmentation != VENDOR)):
            primary.setdefault((row.sample, row.panel), row)
        sections: dict[str, Section] = {}
        problems, declared = self.problems, self._declared_references
        for row in rows:
            first = primary[row.sample, row.panel]
            variant = row.variant or (None if row is first else row.segmentation)
            key = "__".join(filter(None, (row.sample, row.panel, variant)))
            if key in sections or (row is not first and not row.variant and variant == first.segmentation):
                problems.append(
                    f"{row.origin}: {row.sample} on {row.panel} is listed again. "
                    "Remove the row, or give it its own sample name, segmentation or variant."
                )
                continue
            if row.reference and declared is not None and row.reference not in declared:
                problems.append(
                    f"{row.origin}: the reference '{row.reference}' is not in {SETTINGS_FILE}, "
                    f"which has: {name_some(declared)}."
                )
            settings = self._of_panel.get(row.panel, self.settings)
            section = Section(self.root, key, settings, row, variant, None, row is first)
            adopted = None if section.has_spots else self._adopted_states(row.panel)
            sections[key] = replace(section, reference=adopted or self.references.get(row.reference or ""))
        return sections


def _case_clashes(names: list[str]) -> list[str]:
    seen: dict[str, str] = {}
    return [
        f"'{other}' and '{name}' differ only in case, and would share a folder on some systems. Rename one."
        for name in names
        if (other := seen.setdefault(name.lower(), name)) != name
    ]
