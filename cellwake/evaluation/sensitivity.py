"""What a correction leaves of the cells: counts, genes, composition and each type's summed profile."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.genes import require_shared_genes
from cellwake.contracts.labels import labels_by_cell
from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.evaluation.labels import merged
from cellwake.numerics.counts import as_counts, cell_sums, group_sums

_PSEUDOBULK_TOTAL = 10_000


def retention(kept: AnnData, labels: pd.Series, raw_totals: np.ndarray) -> Callable[[np.ndarray], pd.DataFrame]:
    """From a mask of the raw cells, whose `labels` and `raw_totals` these are, to a row per type and one for all."""
    rows, codes = labels.index.get_indexer(kept.obs_names), labels.cat.codes.to_numpy()
    counts, genes = np.full((2, len(labels)), np.nan)
    counts[rows], genes[rows] = cell_sums(as_counts(kept.X))

    def summary(cells: np.ndarray) -> dict[str, float]:
        passed = cells & ~np.isnan(counts)
        figures = {
            "cells": passed.sum(),
            "cells_retained": passed.sum() / (cells.sum() or np.nan),
            "counts_retained": counts[passed].sum() / (raw_totals[cells].sum() or np.nan),
        }
        if passed.any():
            for name, values in (("counts", counts[passed]), ("genes", genes[passed])):
                figures |= {f"mean_{name}": values.mean(), f"median_{name}": np.median(values)}
        return figures

    def measure(cells: np.ndarray) -> pd.DataFrame:
        groups = [cells & (codes == code) for code in range(len(labels.cat.categories))]
        return pd.DataFrame(map(summary, [*groups, cells]), pd.Index([*labels.cat.categories, None], dtype=object))

    return measure


def composition(labels: pd.Series) -> pd.DataFrame:
    cells = labels.value_counts(sort=False)
    return pd.DataFrame({"cell_type": cells.index.astype(str), "cells": cells, "share": cells / max(cells.sum(), 1)})


def pseudobulk(counts: sparse.csr_matrix, labels: pd.Series, genes: pd.Index) -> pd.DataFrame:
    """Types × genes sums of counts."""
    types = labels.cat.categories
    return pd.DataFrame(group_sums(counts, labels.cat.codes.to_numpy(), len(types)), types, genes)


def reference_pseudobulk(
    reference: AnnData, panel: pd.DataFrame, labels: str = "cell_type", merge: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Sum a reference's counts by type, for `score_corrections`.

    Parameters
    ----------
    reference
        Raw counts of single cells.
    panel
        A section's `var`.
    labels
        The reference's column of types.
    merge
        New names of types. Those that get one name are summed.

    Returns
    -------
    DataFrame
        Types × genes, on the genes that the reference shares with the panel.
    """
    matched = require_shared_genes(panel, reference.var)
    types = merged(labels_by_cell(reference, labels), merge)
    sums = pseudobulk(with_raw_counts(reference, source="The reference").X, types, reference.var_names)
    return sums.iloc[:, matched[matched >= 0]].set_axis(panel.index[matched >= 0], axis=1)


def beside_reference(sums: pd.DataFrame, reference: pd.DataFrame | None) -> tuple[pd.DataFrame, pd.Series]:
    """The long table of pseudobulks, and each type's cosine.

    Both sides are cut to the shared genes before they are scaled, so that depth does not enter.
    """
    if reference is None:
        reference = pd.DataFrame(columns=sums.columns, dtype=float)
    ours, theirs = _log_normalised(sums[reference.columns]), _log_normalised(reference).reindex(sums.index)
    norms = np.sqrt((ours**2).sum(axis=1) * (theirs**2).sum(axis=1))
    cosine = ((ours * theirs).sum(axis=1) / norms.where(norms > 0)).clip(upper=1)
    wide = {"counts": sums, "expression": ours, "reference_expression": theirs}
    columns = {name: values.reindex(columns=sums.columns).to_numpy().ravel() for name, values in wide.items()}
    rows = pd.MultiIndex.from_product([sums.index, sums.columns], names=["cell_type", "gene"])
    return pd.DataFrame(columns, rows).reset_index(), cosine


def _log_normalised(sums: pd.DataFrame) -> pd.DataFrame:
    return np.log1p(sums.div(sums.sum(axis=1), axis=0) * _PSEUDOBULK_TOTAL)
