"""Agreement of cell types with a protein stain of the same section, before and after SPLIT-shift."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.errors import InputError, name_some
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.names import is_in

_SUFFIXES = {"before_shift": "_before_shift", "after_shift": ""}


@prints_briefly
@dataclass(frozen=True)
class IhcAgreement:
    agreement: pd.DataFrame
    """Per `typing` and class: precision, recall and F1 of the types, with the stain as the truth."""
    confusion: pd.DataFrame
    """Cells per `typing`, classification and type."""
    unmatched: pd.Index
    """Classified ids that no typed cell has."""


def compare_with_ihc(shifted: AnnData, classified: pd.Series, classes: Mapping[str, Collection[str]]) -> IhcAgreement:
    """Hold the cell types against a protein stain of the same section, before and after SPLIT-shift.

    Parameters
    ----------
    shifted
        From `split_counts(..., shift=True)`.
    classified
        From `read_qupath_classes`.
    classes
        The types that each class stands for. A cell classified "CD8: PanCK" has both classes.

    Returns
    -------
    IhcAgreement
        Precision, recall and F1 per class in `agreement`, and the cells behind them in `confusion`.
    """
    if "first_type_before_shift" not in shifted.obs:
        raise InputError("The cells have no types from before the shift. Make them with split_counts(shift=True).")
    matched = is_in(classified.index, shifted.obs_names)
    if not matched.any():
        raise InputError(
            f"No classified name ({name_some(classified.index, 3)}) is a typed cell's id "
            f"({name_some(shifted.obs_names, 3)}). Use the measurements of this section and segmentation."
        )
    stains, calls = classified[matched], shifted.obs.loc[classified.index[matched]]
    _require_known(classes, calls["first_type"].cat.categories, stains)
    positive = {name: _has_class(stains, name) for name in classes}
    rows, tables = [], []
    for typing, suffix in _SUFFIXES.items():
        first, second = calls[f"first_type{suffix}"], calls[f"second_type{suffix}"]
        for name, types in classes.items():
            figures = _figures(positive[name], first.isin(types).to_numpy(), second.isin(types).to_numpy())
            rows.append({"typing": typing, "ihc_class": name, **figures})
        pairs = pd.DataFrame({"typing": typing, "ihc_class": stains.to_numpy(), "cell_type": first.to_numpy()})
        tables.append(pairs.value_counts(sort=False).reset_index(name="cells"))
    return IhcAgreement(pd.DataFrame(rows), pd.concat(tables, ignore_index=True), classified.index[~matched])


def _figures(positive: np.ndarray, is_first: np.ndarray, is_second: np.ndarray) -> dict[str, float]:
    both, n_positive, n_typed = (positive & is_first).sum(), positive.sum(), is_first.sum()
    return {
        "positive_cells": n_positive,
        "typed_cells": n_typed,
        "precision": both / (n_typed or np.nan),
        "recall": both / (n_positive or np.nan),
        "f1": 2 * both / (n_positive + n_typed or np.nan),
        "second_only": (positive & is_second & ~is_first).sum() / (n_positive or np.nan),
    }


def _parts(classification: str) -> set[str]:
    return {part.strip() for part in classification.split(":")}


def _has_class(stains: pd.Series, name: str) -> np.ndarray:
    return stains.isin([given for given in stains.unique() if _parts(name) <= _parts(given)]).to_numpy()


def _require_known(classes: Mapping[str, Collection[str]], types: pd.Index, stains: pd.Series) -> None:
    if unknown := sorted({name for listed in classes.values() for name in listed} - set(types)):
        raise InputError(f"The IHC classes name the unknown type {name_some(unknown)}. Use: {name_some(types, 50)}.")
    if not any(_has_class(stains, name).any() for name in classes):
        raise InputError(
            f"No cell has any of the IHC classes ({name_some(classes)}). In evaluation.ihc.classes, give the "
            f"types of some of QuPath's: {name_some(sorted(filter(None, stains.unique())), 20)}."
        )
