"""What is a label: any column as text categories, in which no spelling of "missing" is one."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.errors import InputError, name_some
from cellwake.numerics.names import is_in

# As R, pandas, SQL, spreadsheets and annotation tools write it, with letter case and punctuation taken out.
_NO_LABEL = frozenset(
    {
        *("", "na", "nan", "nacharacter", "none", "null", "nil", "missing", "blank", "empty"),
        *("unknown", "undefined", "undetermined", "unidentified", "unassigned", "unannotated", "unclassified"),
        *("unlabeled", "unlabelled", "nolabel", "notavailable", "notapplicable", "notassigned", "notannotated"),
        *("unspecified", "notspecified", "notdetermined", "notclassified", "notlabeled", "notlabelled", "notknown"),
    }
)
# The code of "no cluster", SQL's export of NULL, and a spreadsheet's errors.
_NO_LABEL_CODE = re.compile(r"-1(\.0)?|\\N|#(REF!|VALUE!|NAME\?|DIV/0!|NUM!)")


def as_labels(values: pd.Series) -> pd.Series:
    """A column as text categories, all of them in use, in the column's own order or else sorted.

    Spaces round a label do not count, and cluster 3.0 is "3". Blank, `NA`, `None`, `unassigned`, `unknown`, -1
    and the like are no label. The index and the name stay.
    """
    given = pd.Categorical(values).remove_unused_categories()
    texts = [_label(value) for value in given.categories]
    labels = pd.Categorical(texts, categories=list(dict.fromkeys(filter(None, texts))))
    return pd.Series(labels.take(given.codes, allow_fill=True), values.index, name=values.name)


def obs_column(data: AnnData, name: str, source: str) -> pd.Series:
    if name not in data.obs:
        raise InputError(f"{source} has no column '{name}'. Choose one of: {name_some(data.obs, 30)}.")
    return data.obs[name]


def labels_by_cell(cells: AnnData, labels: str | pd.Series) -> pd.Series:
    """A column of `obs`, or labels by cell id, in the cells' order."""
    if isinstance(labels, str):
        return obs_column(cells, labels, "The section")
    if labels.index.equals(cells.obs_names):
        return labels
    if not (labels.index.is_unique and is_in(cells.obs_names, labels.index).any()):
        raise InputError(
            f"The labels are not indexed by these cells' ids: they are of cells like {name_some(labels.index, 2)}, and "
            f"the section's are like {name_some(cells.obs_names, 2)}. Index the labels by cell id, each once."
        )
    return labels.reindex(cells.obs_names)


def as_text(value: object) -> str:
    """A value as a user would write it: R and pandas hold cluster 3 as 3.0, and HDF5 holds text as bytes."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return (value.decode() if isinstance(value, bytes) else str(value)).strip()


def _label(value: object) -> str | None:
    text = as_text(value)
    letters = re.sub(r"[\s_./<>()\[\]#?'\"*\u2013\u2014-]", "", text.casefold())
    return None if letters in _NO_LABEL or _NO_LABEL_CODE.fullmatch(text) else text
