"""From a section and profiles to the arrays that the solver takes: which cells, which genes, what scale."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.labels import obs_column
from cellwake.contracts.sections import require_unique_ids
from cellwake.errors import InputError, name_some
from cellwake.numerics.counts import Rows, cell_sums, gene_sums, is_whole, round_unbiased
from cellwake.numerics.jit import kernel
from cellwake.numerics.names import is_in
from cellwake.rctd.likelihood import MAX_COUNT, Likelihood
from cellwake.rctd.normalise import MIN_GENES, informative_genes, normalise_profiles
from cellwake.rctd.result import STATUSES, Status
from cellwake.rctd.settings import RctdSettings
from cellwake.rctd.workspace import Problem

_MIN_GENE_COUNTS = 3


class SharedGenes(NamedTuple):
    """All genes that the section and the reference have, whether or not they tell types apart."""

    positions: np.ndarray
    means: np.ndarray
    """Types × genes."""
    bulk_counts: np.ndarray


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    likelihood: Likelihood
    status: np.ndarray
    """Per input cell, its `Status`."""
    normalised_profiles: pd.DataFrame
    fit_genes: list[str]
    bulk_proportions: pd.Series
    capped_counts: int
    median_typing_counts: float
    shared: SharedGenes


def prepare(cells: AnnData, means: pd.DataFrame, settings: RctdSettings, totals: str | None) -> Prepared:
    require_unique_ids(cells)
    counts = _whole_counts(cells, settings.seed)
    row_sums, _ = cell_sums(counts)
    total = row_sums if totals is None else obs_column(cells, totals, "The section").to_numpy(np.float64, copy=True)
    too_few = ~(total >= settings.min_counts) | (row_sums < settings.min_typing_counts)
    status = np.select([too_few, total > settings.max_counts], [Status.TOO_FEW_COUNTS, Status.TOO_MANY_COUNTS])
    _require_cells(status, settings)

    # Genes go in name order, so that sums do not depend on the order of the input's columns.
    means = means.loc[:, is_in(means.columns, cells.var_names)].sort_index(axis=1)
    position = cells.var_names.get_indexer(means.columns)
    eligible = gene_sums(counts, status == Status.FITTED)[position] >= _MIN_GENE_COUNTS
    eligible &= ~means.columns.str.startswith(settings.exclude_prefixes)
    mu = means.to_numpy()
    bulk = eligible & informative_genes(mu, settings.bulk_min_expression, settings.bulk_min_log_fold)
    fit = eligible & informative_genes(mu, settings.fit_min_expression, settings.fit_min_log_fold)
    if fit.sum() < MIN_GENES or eligible.sum() < 0.1 * len(eligible):
        raise InputError(
            f"Of {len(eligible):,} genes shared with the reference, {eligible.sum():,} are seen in the "
            f"section and {fit.sum()} tell the types apart ({name_some(means.columns[fit])}). RCTD needs "
            f"a tenth to be seen and {MIN_GENES} to differ. Use a reference that suits the panel, or "
            "lower fit_min_log_fold."
        )

    typing_counts, _ = cell_sums(counts, np.isin(np.arange(cells.n_vars), position[bulk]))
    status[(status == Status.FITTED) & (typing_counts < settings.min_typing_counts)] = Status.TOO_FEW_TYPING_COUNTS
    _require_cells(status, settings)
    bulk_counts = gene_sums(counts, status == Status.FITTED)[position]
    normalised, proportions = normalise_profiles(mu[:, bulk], bulk_counts[bulk], total[status == Status.FITTED].sum())

    columns = np.full(cells.n_vars, -1)
    columns[position[fit]] = np.arange(fit.sum())
    rows = Rows.of(counts)
    occurrences = _count_occurrences(rows, np.flatnonzero(status == Status.FITTED), columns)
    likelihood = Likelihood(np.flatnonzero(occurrences))
    return Prepared(
        Problem.of(rows, total, columns, normalised[:, fit[bulk]], likelihood.table(settings.sigma or 1.0)),
        likelihood,
        status,
        pd.DataFrame(normalised, means.index, means.columns[bulk]),
        list(means.columns[fit]),
        pd.Series(proportions, means.index, name="proportion"),
        int(occurrences[MAX_COUNT + 1]),
        float(np.median(typing_counts[status == Status.FITTED])),
        SharedGenes(position, mu, bulk_counts),
    )


def _whole_counts(cells: AnnData, seed: int) -> sparse.csr_matrix:
    if not cells.var_names.is_unique:
        repeated = cells.var_names[cells.var_names.duplicated()]
        raise InputError(f"The section repeats genes ({name_some(repeated)}). Call var_names_make_unique().")
    return cells.X if is_whole(cells.X) else round_unbiased(cells.X, cells.obs_names, cells.var_names, seed)


def _require_cells(status: np.ndarray, settings: RctdSettings) -> None:
    if not (status == Status.FITTED).any():
        reasons = ", ".join(f"{n:,} {STATUSES[code]}" for code, n in enumerate(np.bincount(status)) if n)
        raise InputError(
            f"No cell can be typed ({reasons or 'the section is empty'}). RCTD needs {settings.min_counts} "
            f"counts (min_counts), {settings.min_typing_counts} of them on genes that tell the types "
            "apart (min_typing_counts)."
        )


@kernel
def _count_occurrences(rows: Rows, cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How often each count occurs on the fit genes; the last place is for all that exceed the cap."""
    occurrences = np.zeros(MAX_COUNT + 2, np.int64)
    for cell in cells:
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            occurrences[int(min(rows.data[entry], MAX_COUNT + 1))] += columns[rows.indices[entry]] >= 0
    return occurrences
