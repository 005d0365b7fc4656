"""The cells that a section's maps draw: a bounded sample, whatever the section's size."""

from dataclasses import dataclass

import numpy as np

from assets.report.shown import Shown
from cellwake.report.maps import Layout
from resources.sql.warehouse import literal

_DOTS_IN_A_REPORT = 450_000
_MOST_IN_A_MAP = 30_000


def most_dots(sections: int) -> tuple[int, int]:
    """Of a section's map, and of one type's, in a report of so many."""
    most = min(_DOTS_IN_A_REPORT // sections, _MOST_IN_A_MAP)
    return most, most // 20


@dataclass(frozen=True)
class Dots:
    layout: Layout
    tissue: np.ndarray
    """The places of an even sample of all kept cells."""
    of_tissue: dict[str | None, np.ndarray]
    """The same by type."""
    of_types: dict[str, np.ndarray]
    """A sample of each type, of all its cells if it is rare."""

    @classmethod
    def of(cls, shown: Shown, key: str) -> Dots:
        most, of_type = most_dots(len(shown.detailed))
        share = min(most / shown.figures[key].kept_cells, 1)
        labels = "SELECT cell_id, first_type AS cell_type FROM parts.cell_calls"
        if not shown.sections[key].has_spots:
            labels = "SELECT cell_id, cell_type FROM parts.cell_labels"
        here = f"partition_key = {literal(key)}"
        drawn = shown.results.connection.sql(f"""
            WITH labels AS ({labels} WHERE {here}),
                shares AS (SELECT cell_type, {of_type} / count(*) AS type_share FROM labels GROUP BY cell_type)
            SELECT x_um, y_um, coalesce(cell_type, '') AS name, hash(cell_id) / 2 ** 64 AS lot,
                coalesce(type_share, 0) AS type_share
            FROM parts.cells LEFT JOIN labels USING (cell_id) LEFT JOIN shares USING (cell_type)
            WHERE {here} AND status = 'passed_qc' AND lot <= greatest({share}, type_share)""").fetchnumpy()
        xy, names = np.column_stack([drawn["x_um"], drawn["y_um"]]), drawn["name"]
        is_even, is_of_type = drawn["lot"] <= share, drawn["lot"] <= drawn["type_share"]
        kinds, codes = np.unique(np.asarray(names, str), return_inverse=True)
        members = {str(name): codes == code for code, name in enumerate(kinds)}
        return cls(
            Layout.of(xy),
            xy[is_even],
            {name or None: xy[rows & is_even] for name, rows in members.items() if (rows & is_even).any()},
            {name: xy[rows & is_of_type] for name, rows in members.items() if name},
        )
