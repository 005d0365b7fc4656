"""SQL over a study: an in-memory DuckDB whose views read the Parquet files that the manifests name.

No database file exists, so a query never blocks a run, and a run never disturbs an open connection.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import duckdb

from cellwake.parallel import available_threads
from resources.index.inventory import Inventory
from resources.sql import bookkeeping
from resources.sql.schema import KEY_COLUMN, Column, Table, all_tables, text
from resources.study.folder import COHORT_KEY
from resources.study.partitions import GenePanel, Partition, Scope, Section
from resources.tables.bookkeeping import CHECKS, IDENTITY, RESULTS, SECTIONS


def connect(
    inventory: Inventory, sections: Sequence[Section] | None = None, panels: Sequence[GenePanel] = ()
) -> duckdb.DuckDBPyConnection:
    """A connection to what the inventory shows; with `sections`, of those, the `panels` and the references alone."""
    study = inventory.study
    partitions = partitions_shown(inventory, sections, panels)
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": available_threads()})
    connection.execute("CREATE SCHEMA parts")
    identities = {partition: bookkeeping.identity(inventory, partition) for partition in partitions}
    for scope in Scope:
        rows = ({KEY_COLUMN: p.key, **identity} for p, identity in identities.items() if p.scope is scope)
        _store_rows(connection, f"{scope}_identity", identity_columns(scope), rows)
    _store_bookkeeping(connection, inventory, identities)
    own_columns = _store_sections(
        connection, inventory, list(study.sections.values()) if sections is None else sections
    )

    files = _files_by_table(inventory, partitions)
    for table in all_tables().values():
        if table not in (SECTIONS, RESULTS, CHECKS):
            connection.execute(f"CREATE VIEW parts.{table.name} AS {_scan(table, files[table.name].values())}")
    for view in views():
        connection.execute(f"CREATE VIEW {view.name} AS {_joined(view, own_columns if view is SECTIONS else [])}")
    for step in (step for step in inventory.steps.values() if step.is_view and files[step.name]):
        paths = ", ".join(literal(path) for group in files[step.name].values() for path in group)
        connection.execute(
            f"CREATE VIEW {quoted(step.name)} AS SELECT * EXCLUDE ({KEY_COLUMN}) FROM parts.{step.scope}_identity "
            f"JOIN read_parquet([{paths}], hive_partitioning = false, union_by_name = true) USING ({KEY_COLUMN})"
        )
    return connection


def partitions_shown(
    inventory: Inventory, sections: Sequence[Section] | None, panels: Sequence[GenePanel]
) -> list[Partition]:
    study = inventory.study
    if sections is None:
        return [partition for scope in Scope for partition in study.partitions(scope).values()]
    return [*study.references.values(), *sections, *panels]


def views() -> list[Table]:
    return [table for table in all_tables().values() if table.extends is None]


def parts_of(view: Table) -> list[Table]:
    return [view, *(table for table in all_tables().values() if table.extends == view.name)]


def narrowed(view: Table, names: Sequence[str]) -> str:
    """A query for some of a view's declared columns, which joins only the tables that hold them."""
    parts = [part for part in parts_of(view) if part is view or set(names) & (part.columns.keys() - set(part.on))]
    return f"SELECT {', '.join(map(quoted, dict.fromkeys(names)))} FROM ({_joined(view, [], parts)})"


def identity_columns(scope: Scope) -> dict[str, Column]:
    return {name: column for name, column in IDENTITY.items() if scope in (Scope.SECTION, name)}


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def literal(value: str) -> str:
    """Not a bound parameter: views cannot hold one, and binding one imports pandas."""
    return "'" + value.replace("'", "''") + "'"


def _store_bookkeeping(
    connection: duckdb.DuckDBPyConnection, inventory: Inventory, identities: dict[Partition, dict[str, str | None]]
) -> None:
    results, checks = [], []
    for partition, identity in identities.items():
        about = {KEY_COLUMN: COHORT_KEY, "scope": partition.scope, "key": partition.key, **identity}
        for entry in inventory.entries_of(partition):
            results += [{**about, "asset": entry.asset, **row} for row in bookkeeping.result_rows(inventory, entry)]
            checks += [{**about, "asset": entry.asset, **row} for row in bookkeeping.check_rows(entry)]
    _store_rows(connection, RESULTS.name, RESULTS.columns, results)
    _store_rows(connection, CHECKS.name, CHECKS.columns, checks)


def _store_rows(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    columns: dict[str, Column],
    rows: Iterable[dict[str, Any]],
) -> None:
    types = {KEY_COLUMN: "VARCHAR"} | {column: declared.type for column, declared in columns.items()}
    content, structure = literal(json.dumps(list(rows))), literal(json.dumps([types]))
    connection.execute(f"CREATE TABLE parts.{name} AS SELECT unnest(from_json({content}, {structure}), max_depth := 2)")


def _store_sections(
    connection: duckdb.DuckDBPyConnection, inventory: Inventory, sections: Sequence[Section]
) -> list[str]:
    """Returns the names of the sheet's own columns; one that is taken gains the prefix `sheet_`."""
    taken = {KEY_COLUMN, *IDENTITY, *(name for table in parts_of(SECTIONS) for name in table.columns)}
    names: dict[str, str] = {}
    for given in dict.fromkeys(name for section in sections for name in section.row.extra):
        names[given] = given
        while names[given].lower() in taken:
            names[given] = f"sheet_{names[given]}"
        taken.add(names[given].lower())
    rows = (
        {KEY_COLUMN: section.key, **bookkeeping.section_row(inventory, section)}
        | {names[name]: value or None for name, value in section.row.extra.items()}
        for section in sections
    )
    _store_rows(connection, SECTIONS.name, SECTIONS.columns | dict.fromkeys(names.values(), text("")), rows)
    return list(names.values())


def _files_by_table(
    inventory: Inventory, partitions: Sequence[Partition]
) -> dict[str, dict[tuple[str, int], list[str]]]:
    """Grouped by the code that wrote them: each group has one schema, so only one footer is read."""
    files: dict[str, dict[tuple[str, int], list[str]]] = defaultdict(lambda: defaultdict(list))
    tables = {f"tables/{name}.parquet": table for name, table in all_tables().items()}
    of_users = (step.name for step in inventory.steps.values() if step.is_view)
    tables |= {f"tables/{name}.parquet": Table(name, "", {}) for name in of_users}
    # DuckDB takes a path as a pattern.
    store = re.sub(r"([*?\[])", r"[\1]", str(inventory.study.catalog.folder / "artifacts"))
    # A panel's or the study's asset may hold rows of any section.
    wider = [p for scope in (Scope.PANEL, Scope.STUDY) for p in inventory.study.partitions(scope).values()]
    for partition in dict.fromkeys([*partitions, *wider]):
        for record in (entry.record for entry in inventory.entries_of(partition) if entry.record):
            for name in record.files:
                # One row never mixes versions: columns leave a view once the rows that they describe are renewed.
                if (table := tables.get(name)) and (table.extends is None or inventory.fits(record)):
                    path = "/".join((store, *record.address, name))
                    files[table.name][record.address.asset, record.recipe.code_version].append(path)
    return files


def _scan(table: Table, groups: Iterable[list[str]]) -> str:
    declared = ", ".join(f"NULL::{column.type} AS {quoted(name)}" for name, column in table.columns.items())
    scans = [f"FROM read_parquet([{', '.join(map(literal, group))}], hive_partitioning = false)" for group in groups]
    return " UNION ALL BY NAME ".join([f"SELECT NULL::VARCHAR AS {KEY_COLUMN}, {declared} WHERE false", *scans])


def _joined(view: Table, own_columns: list[str], parts: Sequence[Table] = ()) -> str:
    sources = {name: [f"identity.{quoted(name)}"] for name in identity_columns(view.scope)}
    joins = f"parts.{view.name} AS {view.name} JOIN parts.{view.scope}_identity AS identity USING ({KEY_COLUMN})"
    for table in parts or parts_of(view):
        for name in (name for name in table.columns if name not in table.on):
            sources.setdefault(name, []).insert(0, f"{table.name}.{quoted(name)}")
        if table is not view:
            joins += f" LEFT JOIN parts.{table.name} AS {table.name} USING ({', '.join([KEY_COLUMN, *table.on])})"
    sources |= {name: [f"{view.name}.{quoted(name)}"] for name in own_columns}
    merged = {name: f"coalesce({', '.join(each)})" if len(each) > 1 else each[0] for name, each in sources.items()}
    columns = ", ".join(f"{source} AS {quoted(name)}" for name, source in merged.items())
    return f"SELECT {columns} FROM {joins}"
