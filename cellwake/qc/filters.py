"""Filtering a section's cells and genes, with a reason for each that goes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.counts import Rows, cell_sums
from cellwake.numerics.jit import kernel
from cellwake.qc.settings import QcSettings

PASSED = "passed_qc"
_STATUSES = pd.CategoricalDtype([PASSED, "qc_too_few_counts", "qc_too_few_genes"])


@prints_briefly
@dataclass(frozen=True)
class Filtered:
    kept: AnnData
    cells: pd.DataFrame
    """Every input cell: `status`, `counts` and `genes`."""
    genes: pd.DataFrame
    """Every input gene: `kept`, and `cells`, the kept cells in which it is detected."""
    rare: AnnData
    """The kept cells' counts of the other genes. They are too few to fit, but a cohort may add them up."""


@options_of(QcSettings)
def filter_cells(cells: AnnData, *, layer: str | None = None, **settings: Any) -> Filtered:
    """Keep cells with enough counts and genes, then genes seen in enough of those cells, in one pass.

    Parameters
    ----------
    cells
        A section, as `read` gives it.
    layer
        The matrix to filter: a layer's name, "X" or "raw". It may hold corrected counts. By default, the raw counts.

    Returns
    -------
    Filtered
        `kept` has the cells and genes that pass. `cells` and `genes` tell the fate of every one of the input.
    """
    limits = QcSettings.parse(settings)
    counts = with_raw_counts(cells, layer, fractional=layer is not None).X
    totals, detected = cell_sums(counts)
    status = pd.Categorical([PASSED], dtype=_STATUSES).repeat(cells.n_obs)
    status[detected < limits.min_genes] = "qc_too_few_genes"
    status[totals < limits.min_counts] = "qc_too_few_counts"
    keep_cell = status == PASSED
    cells_per_gene = _cells_per_gene(Rows.of(counts), keep_cell, cells.n_vars)
    keep_gene = cells_per_gene >= limits.min_cells_per_gene
    kept = AnnData(
        _submatrix(counts, keep_cell, keep_gene, cells_per_gene),
        obs=cells.obs[keep_cell].copy(),
        var=cells.var[keep_gene].copy(),
        obsm={name: values[keep_cell] for name, values in cells.obsm.items()},
        uns=dict(cells.uns),
    )
    return Filtered(
        kept,
        pd.DataFrame({"status": status, "counts": totals, "genes": detected}, index=cells.obs_names),
        pd.DataFrame({"kept": keep_gene, "cells": cells_per_gene}, index=cells.var_names),
        AnnData(
            _submatrix(counts, keep_cell, ~keep_gene, cells_per_gene),
            obs=kept.obs[[]],
            var=cells.var[~keep_gene].copy(),
        ),
    )


def with_rare_genes(kept: AnnData, rare: AnnData) -> AnnData:
    """The kept cells with every gene of the panel: the fitted ones, then the rare ones."""
    if not rare.n_vars:
        return kept
    counts = sparse.hstack([kept.X, rare.X], format="csr")
    return AnnData(counts, kept.obs, pd.concat([kept.var, rare.var]), dict(kept.uns), obsm=dict(kept.obsm))


def _submatrix(
    counts: sparse.csr_matrix, cells: np.ndarray, genes: np.ndarray, cells_per_gene: np.ndarray
) -> sparse.csr_matrix:
    """In one copy: taking the rows and then the columns would hold three matrices at once."""
    n_entries = cells_per_gene[genes].sum()
    part = Rows(np.zeros(cells.sum() + 1, np.int64), np.empty(n_entries, np.int32), np.empty(n_entries, np.float32))
    _copy_entries(Rows.of(counts), np.flatnonzero(cells), np.where(genes, genes.cumsum() - 1, -1), part)
    return sparse.csr_matrix((part.data, part.indices, part.indptr), shape=(cells.sum(), genes.sum()))


@kernel
def _cells_per_gene(rows: Rows, cells: np.ndarray, n_genes: int) -> np.ndarray:
    found = np.zeros(n_genes, np.int64)
    for cell in range(len(cells)):
        if cells[cell]:
            for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
                found[rows.indices[entry]] += rows.data[entry] > 0
    return found


@kernel
def _copy_entries(rows: Rows, cells: np.ndarray, columns: np.ndarray, part: Rows) -> None:
    """`columns` gives each gene's new place, or -1."""
    n_entries = 0
    for place, cell in enumerate(cells):
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            column = columns[rows.indices[entry]]
            if column >= 0 and rows.data[entry] > 0:
                part.data[n_entries], part.indices[n_entries] = rows.data[entry], column
                n_entries += 1
        part.indptr[place + 1] = n_entries
