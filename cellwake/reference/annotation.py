"""A reference's labels: from the user's small tables, and at several levels."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from os import PathLike

import pandas as pd

from cellwake.contracts.labels import as_labels, as_text
from cellwake.errors import InputError, name_some, warn
from cellwake.io.cell_tables import storable
from cellwake.io.user_tables import UserTable, read_user_table
from cellwake.numerics.names import is_in

REPEATED_ID = "repeated_id"
"""The column that keeps a cell's id, where another cell has the same."""
_CLUSTER_FACTS = ("reference", "cluster", "cells", "rescued_cells", "top_markers")
_CELL_ID_HEADERS = ("barcode", "cell_id", "cell", "")


def name_clusters(clusters: pd.Series, path: str | PathLike[str], columns: Collection[str] = ()) -> pd.DataFrame:
    """Each cell's labels, from a table with `cluster` and a column per level. A blank name is no label.

    A column `cells` must give the clusters' sizes: it shows that the names were made for this clustering.
    The `columns` are found in any letter case.
    """
    table = read_user_table(path, ["cluster"])
    names = _by_key(table, str(table.find("cluster")), columns, ignored=_CLUSTER_FACTS)
    sizes = clusters.value_counts().loc[lambda sizes: sizes > 0]
    listed = dict(zip(names.index, table.numbers("cells"), strict=True)) if table.find("cells") else {}
    if differing := sorted({*names.index} ^ {*sizes.index}) or [k for k, n in listed.items() if n != sizes[k]]:
        raise InputError(
            f"{table.path} does not match the reference's {len(sizes)} clusters, at cluster {name_some(differing)}. "
            "Give each cluster a row. If the reference or its clustering has changed, name the new clusters."
        )
    return names.reindex(clusters.astype(object)).set_axis(clusters.index)


def annotate_cells(obs: pd.DataFrame, path: str | PathLike[str], columns: Collection[str] = ()) -> pd.DataFrame:
    """Each cell's labels, from a table whose first column holds cell ids, or is named as a column of `obs`."""
    table = read_user_table(path).without_row_numbers()
    key = next(iter(table.columns))
    if not key:  # R's row numbers would pass for Xenium's numbered cells
        key = table.find(*_CELL_ID_HEADERS) or key
    own = next((name for name in obs if table.find(name) == key), None)
    by_id = own is None or table.find(*_CELL_ID_HEADERS) == key
    keys = obs.index.to_series() if by_id else obs[own].astype(object).map(as_text, na_action="ignore")
    if by_id and REPEATED_ID in obs:
        raise InputError(
            f"{table.path} labels cells by id, but the reference repeats ids "
            f"({name_some(obs[REPEATED_ID].dropna().unique())}). Give each cell its own, or label them in the file."
        )
    names = _by_key(table, key, columns)
    if (lacking := ~is_in(keys, names.index) & keys.notna()).all():
        raise InputError(
            f"The first column of {table.path} ({name_some(names.index, 3)}) matches no cell of the reference "
            f"({name_some(keys.unique(), 3)}). Give cell ids there, or head it with one of: {name_some(obs, 20)}."
        )
    if lacking.any():
        unmatched = name_some(keys[lacking].unique())
        warn(f"{table.path.name} has no row for {lacking.sum():,} cells ({unmatched}).")
    return names.reindex(keys).set_axis(obs.index)


def classes_of(types: pd.Series, path: str | PathLike[str]) -> pd.Series:
    """Each cell's class, from a table of two columns: type and class."""
    table = read_user_table(path).without_row_numbers()
    if len(table.columns) != 2:
        raise InputError(f"{table.path} has the columns {name_some(table.columns)}. Give two: type, then class.")
    key, class_header = table.columns
    given = _by_key(table, key, ()).get(class_header, pd.Series(dtype=object)).dropna()
    if lacking := [name for name in types.cat.categories if name not in given.index]:
        raise InputError(f"{table.path} gives no class for {name_some(lacking)}. Give every type a row and a class.")
    return as_labels(types.map(given))


def require_mostly_labelled(labels: pd.Series, whose: str = "The reference's cells") -> None:
    """Labelled cells that are a minority are seldom a fair sample: as a rule they are one donor or one lineage."""
    if (n_labelled := labels.notna().sum()) < len(labels) / 2:
        raise InputError(
            f"{whose} are mostly without a label in '{labels.name}': only {n_labelled:,} of {len(labels):,} have one. "
            "Use a column that is filled in. If the labelled cells stand for the others, keep those alone: "
            "in a study, with `partly_labelled: true`."
        )


def set_types_apart(
    obs: pd.DataFrame, labels: str, levels: Sequence[str], types: Collection[str], partly_labelled: bool = False
) -> pd.Series:
    """The column `labels`, in which each of `types`, a label of one of the `levels`, stands by itself.

    A cell of the type that they leave may be one of them if its level is empty. With `partly_labelled` it has no label.
    """
    refined, found = obs[labels].astype(object), set()
    for level in levels:
        if not (chosen := obs[level].isin(types)).any():
            continue
        parents = obs.loc[chosen].groupby(level, observed=True)[labels].apply(lambda own: own.mode().head(1))
        for parent in parents.unique():
            siblings = (obs[labels] == parent) & (refined == parent)
            if partly_labelled:
                refined = refined.mask(siblings & obs[level].isna())
            else:
                require_mostly_labelled(obs.loc[siblings, level], f"The cells of {parent}, which set_apart divides,")
        refined = refined.mask(chosen, obs[level].astype(object))
        found |= set(obs.loc[chosen, level])
    if unknown := sorted(set(types) - found):
        raise InputError(f"set_apart names {name_some(unknown)}, which none of the levels ({name_some(levels)}) has.")
    return refined.astype("category")


def level_tree(obs: pd.DataFrame, levels: Sequence[str]) -> pd.DataFrame:
    """Per `level` and `label`: its `cells`, their commonest broader label `parent`, and the `strays` under others."""
    rows = []
    for broader, level in pairwise([None, *levels]):
        for label, cells in obs[list(dict.fromkeys(levels))].groupby(level, observed=True):
            parents = cells[broader].value_counts().loc[lambda n: n > 0] if broader else pd.Series([], dtype=int)
            parent = str(parents.index[0]) if len(parents) else None
            rows.append((level, str(label), len(cells), parent, parents.iloc[1:].sum()))
    return pd.DataFrame(rows, columns=["level", "label", "cells", "parent", "strays"])


def _by_key(table: UserTable, key: str, columns: Collection[str], ignored: Collection[str] = ()) -> pd.DataFrame:
    keys = pd.Index(table.columns[key])
    if keys.has_duplicates:
        raise InputError(f"{table.path} repeats {name_some(keys[keys.duplicated()].unique())}. Give each one row.")
    skipped = {key, *(table.find(name) for name in ignored)}
    kept = {
        header: as_labels(pd.Series(values, keys)) for header, values in table.columns.items() if header not in skipped
    }
    return storable(pd.DataFrame(kept, keys).rename(columns={table.find(name): name for name in columns}))
