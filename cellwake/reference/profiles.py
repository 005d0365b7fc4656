"""Mean expression per cell type, from the reference cells that suit one section."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.genes import require_shared_genes
from cellwake.contracts.labels import as_labels, obs_column
from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import about
from cellwake.errors import InputError, name_some, warn
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.io.profile_tables import PROFILE_UNIT
from cellwake.numerics.counts import as_counts, cell_sums, group_sums
from cellwake.reference.annotation import require_mostly_labelled
from cellwake.reference.settings import Preset, ProfileSettings

_MIN_COUNTS = {"xenium": 11, "spacexr": 100}
_PANEL_MAX_COUNTS = 2000
_MOST_LOST_TO_CAP = 0.2
_MOST_PANEL_GENES, _LEAST_OVERLAP_OF_PANELS = 1500, 0.4


@prints_briefly
@dataclass(frozen=True)
class Profiles:
    means: pd.DataFrame
    """Types × genes: the mean over a type's cells of count / total. Genes bear the section's names."""
    classes: pd.Series
    """The class of each type. Without a class table each type is its own class."""
    census: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Per type of the reference: its cells, how many each filter dropped, and whether it is used.
    A table of means has no cells to count."""
    min_counts: int | None = None
    max_counts: int | None = None
    """The limits that were applied to the totals of reference cells."""


@options_of(ProfileSettings)
def build_profiles(
    reference: AnnData,
    panel: pd.DataFrame,
    *,
    labels: str,
    classes: str | Mapping[str, str] | None = None,
    preset: Preset = "xenium",
    totals: str | None = None,
    donors: str | None = None,
    donor: str | None = None,
    malignant: Collection[str] = (),
    layer: str | None = None,
    **settings: Any,
) -> Profiles:
    """The mean expression of each cell type on a section's genes, which RCTD fits cells to.

    Parameters
    ----------
    reference
        Labelled single cells with raw counts; or a table of mean profiles from `read_reference`, which has no cells
        to filter.
    panel
        The section's `var`.
    labels
        The column of `reference.obs` that holds the cell types.
    classes
        Each type's broader class: a column of `reference.obs`, or a mapping from type to class.
    preset
        `xenium` sums a cell's total over the panel's genes, and `spacexr` over all genes.
    totals
        A column of `reference.obs` that holds the totals to use instead.
    donors, donor, malignant
        If `donor` occurs in the column `donors`, other donors' cells of the `malignant` types are dropped.
    layer
        The matrix of raw counts: a layer's name, "X" or "raw". By default it is found.

    Returns
    -------
    Profiles
        `means` is types × shared genes, `classes` gives each type's class, and `census` what each filter dropped.
    """
    limits = ProfileSettings.parse(settings)
    require_mostly_labelled(as_labels(obs_column(reference, labels, "The reference")))
    types = cell_labels(reference, labels)
    if about(reference).get("unit") == PROFILE_UNIT:
        if isinstance(classes, str):
            classes = _commonest(types, cell_labels(reference, classes))
        means = pd.DataFrame(as_counts(reference.X).toarray(), types, reference.var_names)
        return profiles_from_means(means.groupby(level=0, observed=True).mean(), panel, classes)
    matched = _matched_genes(panel, reference.var)
    shared = matched[matched >= 0]
    counts = with_raw_counts(reference, layer, "The reference").X
    if totals is not None:
        total = obs_column(reference, totals, "The reference").to_numpy(np.float64)
    else:
        on_panel = np.isin(np.arange(reference.n_vars), shared) if preset == "xenium" else None
        total, _ = cell_sums(counts, on_panel)

    def per_type(cells: np.ndarray) -> np.ndarray:
        return np.bincount(types.codes[cells & (types.codes >= 0)], minlength=len(types.categories))

    foreign = _tumour_of_other_donors(reference, types, donors, donor, malignant)
    min_counts = limits.min_counts or _MIN_COUNTS[preset]
    too_low = ~foreign & ~(total >= min_counts)
    max_counts = limits.max_counts
    if max_counts is None and preset == "xenium":
        # The cap was chosen for panels of about 300 genes; on larger ones it would select small cells.
        lost = per_type(~foreign & (total >= _PANEL_MAX_COUNTS))
        max_counts = None if (lost > _MOST_LOST_TO_CAP * per_type(~foreign)).any() else _PANEL_MAX_COUNTS
    too_high = ~foreign & ~too_low & (total >= (max_counts or np.inf))
    kept = ~(foreign | too_low | too_high)

    census = pd.DataFrame(
        {
            "cells": per_type(np.ones_like(kept)),
            "other_donors": per_type(foreign),
            "too_few_counts": per_type(too_low),
            "too_many_counts": per_type(too_high),
            "kept": per_type(kept),
        },
        index=types.categories.rename("cell_type"),
    )
    census["used"] = census["kept"] >= limits.min_cells_per_type
    _report_small_types(census, limits.min_cells_per_type, min_counts)

    sums = group_sums(counts, np.where(kept, types.codes, -1), len(census), 1 / np.where(kept, total, 1))
    means = pd.DataFrame(sums[:, shared], index=census.index, columns=panel.index[matched >= 0])
    means = means[census["used"]].div(census.loc[census["used"], "kept"], axis=0)
    if isinstance(classes, str):
        classes = _commonest(types[kept], cell_labels(reference, classes)[kept])
    return Profiles(means, class_table(means.index, classes), census, min_counts, max_counts)


def profiles_from_means(means: pd.DataFrame, panel: pd.DataFrame, classes: Mapping[str, str] | None = None) -> Profiles:
    """Profiles from a types × genes table of mean expression, on any linear scale."""
    if len(means) < 2 or not means.index.is_unique:
        raise InputError("Mean profiles need two or more rows, one per cell type, each with its own name.")
    values = means.to_numpy(np.float64)
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any(axis=1).all()):
        raise InputError("Mean profiles must be finite, not negative, and not all zero for any type.")
    matched = _matched_genes(panel, pd.DataFrame(index=means.columns))
    shares = pd.DataFrame(
        (values / values.sum(axis=1, keepdims=True))[:, matched[matched >= 0]],
        index=means.index.astype(str).rename("cell_type"),
        columns=panel.index[matched >= 0],
    )
    census = pd.DataFrame({"kept": np.nan, "used": True}, shares.index)
    return Profiles(shares, class_table(shares.index, classes), census)


def class_table(types: pd.Index, classes: Mapping[str, str] | None) -> pd.Series:
    if classes is None:
        return types.to_series(name="cell_class")
    given = pd.Series(dict(classes), name="cell_class", dtype=object).rename(str).reindex(types)
    if given.isna().any():
        raise InputError(f"No class is given for {name_some(types[given.isna()])}. Give every type one.")
    return given.astype(str)


def cell_labels(reference: AnnData, column: str) -> pd.Categorical:
    return pd.Categorical(as_labels(obs_column(reference, column, "The reference")))


def _matched_genes(panel: pd.DataFrame, genes: pd.DataFrame) -> np.ndarray:
    """What the panels of two tissues share are the genes of lineages, on which any epithelium passes for another."""
    matched, sizes = require_shared_genes(panel, genes), (len(panel), len(genes))
    n_shared = (matched >= 0).sum()
    if max(sizes) <= _MOST_PANEL_GENES and n_shared < _LEAST_OVERLAP_OF_PANELS * min(sizes):
        raise InputError(
            f"The reference was cut to another panel, which as a rule means another tissue: only {n_shared:,} of its "
            f"{len(genes):,} genes are among the section's {len(panel):,}. Use a reference of this tissue, with all "
            "its genes. If this one is right and has no more, cut it to the shared genes."
        )
    return matched


def _tumour_of_other_donors(
    reference: AnnData,
    types: pd.Categorical,
    donors: str | None,
    donor: str | None,
    malignant: Collection[str],
) -> np.ndarray:
    if unknown := sorted(set(malignant) - set(types.categories)):
        raise InputError(
            f"The reference has no type {name_some(unknown)}, which is listed as malignant. "
            f"Its types: {name_some(types.categories, 50)}."
        )
    if donors is None or not (own := np.asarray(cell_labels(reference, donors) == donor)).any():
        return np.zeros(reference.n_obs, bool)
    return np.asarray(types.isin(list(malignant))) & ~own


def _report_small_types(census: pd.DataFrame, min_cells: int, min_counts: int) -> None:
    small = name_some((f"{name} ({n})" for name, n in census.loc[~census["used"], "kept"].items()), 50)
    if census["used"].sum() < 2:
        raise InputError(
            f"RCTD needs two types with {min_cells} or more reference cells of at least {min_counts} "
            f"counts. Too small: {small}. Use broader labels, or lower the reference's min_counts or "
            "min_cells_per_type."
        )
    if not census["used"].all():
        warn(f"Types with fewer than {min_cells} reference cells are left out: {small}.")


def _commonest(types: pd.Categorical, broader: pd.Categorical) -> dict[str, str]:
    both = (types.codes >= 0) & (broader.codes >= 0)
    table = np.zeros((len(types.categories), len(broader.categories)), np.int64)
    np.add.at(table, (types.codes[both], broader.codes[both]), 1)
    return {
        name: broader.categories[row.argmax()] for name, row in zip(types.categories, table, strict=True) if row.any()
    }
