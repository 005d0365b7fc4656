"""The cell labels by which corrections are scored."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from cellwake.contracts.labels import labels_by_cell, obs_column
from cellwake.errors import name_some, warn
from cellwake.evaluation.settings import LabelSettings
from cellwake.interface.options import options_of
from cellwake.rctd.result import called_types


@options_of(LabelSettings)
def scoring_labels(cells: AnnData, calls: pd.DataFrame | None = None, **settings: Any) -> pd.Series:
    """Choose the labels by which corrections are scored.

    Parameters
    ----------
    cells
        The section.
    calls
        The `calls` of a fit. Their first types are used, rejects aside, unless `column` is given.

    Returns
    -------
    Series
        A label per cell. With neither calls nor a column, no cell has one.
    """
    chosen = LabelSettings.parse(settings)
    if chosen.column:
        labels = obs_column(cells, chosen.column, "The section")
    elif calls is None:
        labels = pd.Series(None, cells.obs_names, dtype=object)
    else:
        labels = called_types(calls)
        if unknown := [name for name in chosen.merge if name not in labels.cat.categories]:
            message = (
                f"There is no type {name_some(unknown)} to merge. The types: {name_some(labels.cat.categories, 50)}."
            )
            warn(message)
    return merged(labels_by_cell(cells, labels), chosen.merge)


def merged(labels: pd.Series, merge: Mapping[str, str] | None = None) -> pd.Series:
    """As sorted text categories, all of them in use, after renaming. Blank is unlabelled."""
    given, merge = pd.Categorical(labels).remove_unused_categories(), merge or {}
    renamed = pd.Categorical([merge.get(str(name), str(name)) or None for name in given.categories])
    return pd.Series(renamed.take(given.codes, allow_fill=True), labels.index, name="cell_type")
