"""What a report is about: the results of its sections, in the reader's order and under the reader's names."""

from collections import Counter, defaultdict, namedtuple
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cellwake.report.document import GridCell
from cellwake.report.words import listed, natural_order
from resources.index.inventory import Entry, Inventory, State
from resources.study.partitions import Cohort, GenePanel, Partition, Reference, Section
from resources.tables.bookkeeping import SECTIONS

if TYPE_CHECKING:
    from assets.report.verdicts import Verdict

MOST_SECTIONS_IN_DETAIL = 60
COMMON = 100
"""The fewest cells of a type that a finding ranks."""
MAX_FDR = 0.05
"""What the report calls a difference."""


class Shown:
    """Queries may use every view, and the table `counted`: the `section` and `panel` of all that are no variants."""

    def __init__(self, inventory: Inventory, chosen: Sequence[Section] | None = None) -> None:
        """With `chosen`, of those sections, and of the panels that have no others."""
        from io_managers.snapshot import Snapshot

        self.inventory, self.study = inventory, inventory.study
        self.whole = self if chosen is None else Shown(inventory)
        members = set(self.study.sections.values() if chosen is None else chosen)
        self.panels = [panel for panel in self.study.panels.values() if members.issuperset(panel.sections)]
        self.results = Snapshot(inventory, chosen, self.panels)
        self.results.connection.execute("""
            CREATE TABLE counted AS SELECT section, panel
            FROM parts.sections JOIN parts.section_identity USING (partition_key) WHERE is_primary""")
        self.sections = {section.key: section for section in sorted(members, key=self._order)}
        self._listings = Counter(section.row.sample for section in self.study.sections.values())
        self._places = {key: place for place, key in enumerate(self.sections)}

    def rows(self, sql: str) -> list[Any]:
        """Named tuples, with None for null."""
        result = self.results.connection.sql(sql)
        row = namedtuple("Row", result.columns)  # type: ignore[misc]
        return list(map(row._make, result.fetchall()))

    def grouped(self, column: str, sql: str) -> dict[Any, list[Any]]:
        """The rows by one column's values: sections in the report's order, and other names in natural order."""
        groups = defaultdict(list)
        for row in self.rows(sql):
            groups[getattr(row, column)].append(row)
        order: Any = self._places.get if column == "section" else natural_order
        return {key: groups[key] for key in sorted(groups, key=order)}

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Each section's row of the view `sections`, without the sheet's own columns."""
        from resources.sql.warehouse import parts_of

        columns = dict.fromkeys(name for table in parts_of(SECTIONS) for name in table.columns)
        return {row.section: row for row in self.rows(f"SELECT section, {', '.join(columns)} FROM sections")}

    @cached_property
    def type_counts(self) -> dict[str, dict[str, float]]:
        """Each typed section's cells by type, the commonest first. Of spots, the summed proportions."""
        counts = self.grouped(
            "section",
            """SELECT section, cell_type, cells FROM (
                SELECT partition_key, cell_type, count(*)::DOUBLE AS cells FROM parts.cell_labels GROUP BY ALL
                UNION ALL SELECT partition_key, cell_type, sum(proportion) FROM parts.type_proportions
                WHERE partition_key NOT IN (SELECT partition_key FROM parts.section_qc WHERE unit = 'cell') GROUP BY ALL
            ) JOIN parts.section_identity USING (partition_key) WHERE cell_type IS NOT NULL ORDER BY cells DESC, 2""",
        )
        return {key: {row.cell_type: row.cells for row in rows} for key, rows in counts.items()}

    @cached_property
    def grouping_columns(self) -> list[str]:
        """The sheet's own columns that put samples in groups. Those of a comparison come first."""
        sections = self.study.sections.values()
        compared = [each.column for section in sections for each in section.settings.comparisons.values()]
        values: dict[str, set[str]] = defaultdict(set)
        for section in sections:
            for name, value in section.row.extra.items():
                values[name] |= {value} - {""}
        most = max(2, len({section.row.sample for section in sections}) * 2 // 3)
        shared = [name for name, each in values.items() if 1 < len(each) <= most and not _are_amounts(each)]
        return [name for name in dict.fromkeys([*compared, *shared]) if name in values]

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        from assets.report.verdicts import verdicts  # which rests on the chapters, as they do on this module

        return verdicts(self)

    @cached_property
    def detailed(self) -> list[str]:
        """The sections that get maps. In a large cohort, those with a doubt go first."""
        chosen = sorted(self.sections, key=lambda key: not self.verdicts[key].reasons)[:MOST_SECTIONS_IN_DETAIL]
        return sorted(chosen, key=self._places.__getitem__)

    @property
    def colours(self) -> dict[str, str]:
        return self.whole.results.colours

    def main_panel_among(self, panels: Iterable[str]) -> str:
        """The one with the most typed cells, or else spots. A finding that needs one panel is of this one."""
        sizes: dict[tuple[str, bool], float] = defaultdict(float)
        for key, counts in self.type_counts.items():
            if (section := self.sections[key]).is_primary:
                sizes[section.row.panel, section.has_spots] += sum(counts.values())
        return max(panels, key=lambda panel: (sizes[panel, False], sizes[panel, True]))

    def on_panel(self, panel: str, sentence: str) -> str:
        """The sentence, which begins in lower case, with the panel's name if there are several."""
        if len({section.row.panel for section in self.sections.values()}) > 1:
            return f"On panel “{panel}”, {sentence}"
        return sentence[0].upper() + sentence[1:]

    @cached_property
    def _classes(self) -> set[tuple[str, str]]:
        return set(
            self.rows("""
            SELECT panel, cell_type FROM parts.cell_labels JOIN parts.section_identity USING (partition_key)
            GROUP BY ALL HAVING bool_and(label_source = 'rctd_class')""")
        )

    def is_class(self, panel: str, name: str) -> bool:
        """Whether the label holds only the cells of a class whose type could not be decided."""
        return (panel, name) in self._classes

    def type_name(self, panel: str, name: str) -> str:
        return f"Undecided {name}" if self.is_class(panel, name) else name

    def type_cell(self, panel: str, name: str) -> GridCell:
        return GridCell(self.type_name(panel, name), colour=self.colours.get(name, ""))

    def label(self, key: str) -> str:
        """The sample's name, with as much more as tells its sections apart."""
        section = self.study.sections[key]
        row, is_alone = section.row, self._listings[section.row.sample] == 1
        return row.sample if is_alone else f"{row.sample} ({', '.join(filter(None, (row.panel, section.variant)))})"

    def labels(self, keys: Iterable[str], most: int | None = 8) -> str:
        return listed(sorted({*map(self.label, keys)}, key=natural_order), most)

    def places(self, partitions: Iterable[Partition], most: int | None = 8) -> str:
        """Sections, panels and references by name."""
        each = set(partitions)
        sections = sorted((self.label(p.key) for p in each if isinstance(p, Section)), key=natural_order)
        others = [f"{p.scope} “{p.key}”" for p in each if isinstance(p, GenePanel | Reference)]
        whole = ["the study" for p in each if isinstance(p, Cohort)]
        return listed([*sections, *sorted(others, key=natural_order), *whole], most)

    def unsupported(self, partition: Partition) -> Iterator[Entry]:
        """What its data turned out not to support, as against what the study does not ask for."""
        entries = (entry for entry in self.inventory.entries_of(partition) if entry.state is State.NOT_APPLICABLE)
        return (entry for entry in entries if entry.reason not in self.whole._unasked)

    @cached_property
    def _unasked(self) -> set[str]:
        """Reasons that follow from the sheet and the settings alone. Later steps inherit them."""
        return {why for record in self.results.records if (why := record.recipe.reads.get("not_applicable"))}

    def _order(self, section: Section) -> list[Any]:
        own = (section.row.extra.get(name, "") for name in self.grouping_columns)
        return [*map(natural_order, (section.row.panel, *own, section.row.sample, section.variant or ""))]


def _are_amounts(values: set[str]) -> bool:
    return all(value.replace(".", "", 1).isdecimal() for value in values) and any("." in value for value in values)
