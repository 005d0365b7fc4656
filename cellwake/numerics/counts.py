"""Sparse count matrices: the one form that kernels take, and sums that never copy it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cellwake.errors import InputError
from cellwake.numerics.jit import kernel
from cellwake.numerics.names import name_keys
from cellwake.parallel import map_ranges


class Rows(NamedTuple):
    """A CSR matrix as kernels see it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_matrix) -> Rows:
        return cls(matrix.indptr.astype(np.int64), matrix.indices, matrix.data)


def as_counts(matrix: Any, source: str = "The count matrix") -> sparse.csr_matrix:
    """Cells × genes as float32 CSR with sorted, distinct entries. It may share memory with `matrix`.

    One type for raw and corrected counts means that each kernel compiles once; float32 is exact to
    16 million.
    """
    if matrix is None:
        raise InputError(f"{source} is absent. Put raw counts in X.")
    given = sparse.csr_matrix(matrix)
    counts = with_values(given, given.data)
    if counts.nnz and not (counts.data.min() >= 0 and np.isfinite(counts.data.max())):
        raise InputError(f"{source} has negative or missing values. Give raw counts, not scaled ones.")
    if not counts.has_canonical_format:
        counts = counts.copy()
        counts.sum_duplicates()
    return counts


def with_values(pattern: sparse.csr_matrix, values: np.ndarray) -> sparse.csr_matrix:
    """New values on the entries of `pattern`, sharing its index arrays."""
    return sparse.csr_matrix(
        (values.astype(np.float32, copy=False), pattern.indices, pattern.indptr), shape=pattern.shape
    )


def is_whole(counts: sparse.csr_matrix) -> bool:
    return bool(_all_whole(counts.data))


def cell_sums(counts: sparse.csr_matrix, genes: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Per cell, the total and the number of detected genes, over all genes or those of a mask."""
    rows, n_cells = Rows.of(counts), counts.shape[0]
    weights = np.ones(counts.shape[1]) if genes is None else genes.astype(np.float64)
    totals, detected = np.zeros(n_cells), np.zeros(n_cells, np.int64)
    map_ranges(lambda start, stop: _cell_sums(rows, weights, totals, detected, start, stop), n_cells, 65_536)
    return totals, detected


def group_sums(
    counts: sparse.csr_matrix, groups: np.ndarray, n_groups: int, cell_weights: np.ndarray | None = None
) -> np.ndarray:
    """Groups × genes sums of (weighted) rows. Cells whose group is negative are left out."""
    sums = np.zeros((n_groups, counts.shape[1]))
    weights = np.ones(len(groups)) if cell_weights is None else cell_weights.astype(np.float64)
    _group_sums(Rows.of(counts), groups.astype(np.int64), weights, sums)
    return sums


def gene_sums(counts: sparse.csr_matrix, cells: np.ndarray) -> np.ndarray:
    """Per gene, the total over the cells of a mask."""
    return group_sums(counts, np.where(cells, 0, -1), 1)[0]


def round_unbiased(counts: sparse.csr_matrix, cell_ids: pd.Index, genes: pd.Index, seed: int = 0) -> sparse.csr_matrix:
    """Round each value up with the probability of its fraction, drawn from seed, cell id and gene."""
    values = np.empty_like(counts.data)
    _round_unbiased(Rows.of(counts), name_keys(cell_ids, seed), name_keys(genes, seed + 1), values)
    rounded = with_values(counts, values).copy()
    rounded.eliminate_zeros()
    return rounded


@kernel
def _all_whole(values: np.ndarray) -> bool:
    fractional = False
    for value in values:
        fractional |= value != np.floor(value)
    return not fractional


@kernel
def _cell_sums(
    rows: Rows, weights: np.ndarray, totals: np.ndarray, detected: np.ndarray, start: int, stop: int
) -> None:
    for cell in range(start, stop):
        total, genes = 0.0, 0
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            value = rows.data[entry] * weights[rows.indices[entry]]
            total += value
            genes += value > 0
        totals[cell], detected[cell] = total, genes


@kernel
def _group_sums(rows: Rows, groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for cell, group in enumerate(groups):
        if group >= 0:
            for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
                sums[group, rows.indices[entry]] += rows.data[entry] * weights[cell]


@kernel
def _round_unbiased(rows: Rows, cell_keys: np.ndarray, gene_keys: np.ndarray, values: np.ndarray) -> None:
    for cell, cell_key in enumerate(cell_keys):
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            # SplitMix64's finaliser, so that the draws of one cell or one gene are unrelated.
            bits = cell_key + gene_keys[rows.indices[entry]]
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            whole = np.floor(rows.data[entry])
            values[entry] = whole + ((bits >> np.uint64(11)) * 2.0**-53 < rows.data[entry] - whole)
