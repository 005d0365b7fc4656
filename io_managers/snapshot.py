"""Views and artifacts as they stood at one moment, for whatever reads many of them together."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cellwake.report.colours import type_colours
from io_managers.artifact import Stored
from io_managers.store import Store
from resources.index.catalog import Record
from resources.index.inventory import Entry, Inventory
from resources.sql.bookkeeping import cautions
from resources.sql.warehouse import connect, partitions_shown
from resources.study.folder import Study
from resources.study.partitions import GenePanel, Section


class Snapshot:
    def __init__(
        self, study: Study | Inventory, sections: Sequence[Section] | None = None, panels: Sequence[GenePanel] = ()
    ) -> None:
        """With `sections`, of those, the `panels` and the references alone. Snapshots of one inventory agree."""
        self.inventory = study if isinstance(study, Inventory) else Inventory(study)
        self.study = self.inventory.study
        self.connection = connect(self.inventory, sections, panels)
        partitions = partitions_shown(self.inventory, sections, panels)
        self.entries: list[Entry] = [entry for each in partitions for entry in self.inventory.entries_of(each)]
        self.records: list[Record] = [entry.record for entry in self.entries if entry.record]
        self._fitting = {
            (record.address.asset, record.address.key): record
            for record in self.records
            if not record.not_applicable and self.inventory.fits(record)
        }

    def only(self, sections: Sequence[Section]) -> Snapshot:
        """The same moment, narrowed to these sections."""
        return Snapshot(self.inventory, sections)

    @property
    def cautions(self) -> list[str]:
        """What is out of date or left out. Whatever is made from the snapshot must carry these sentences."""
        return cautions(entry for entry in self.entries if not self.inventory.steps[entry.asset].copies)

    def query(self, sql: str, *parameters: object) -> Any:
        """A DataFrame."""
        return self.connection.sql(sql, params=list(parameters) or None).df()

    def stored(self, asset: str, key: str) -> Stored | None:
        """None if it is not shown, does not apply, or was made from other results than those beside it."""
        record = self._fitting.get((asset, key))
        return Store(self.study.catalog).open(record) if record else None

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of all types of the study."""
        by_panel = self.connection.sql("""
            SELECT list(DISTINCT cell_type) FROM (
                SELECT partition_key, cell_type FROM parts.reference_types
                UNION SELECT partition_key, cell_type FROM parts.cell_labels
            ) JOIN parts.section_identity USING (partition_key) WHERE cell_type IS NOT NULL GROUP BY panel""")
        return type_colours(*(types for (types,) in by_panel.fetchall()))
