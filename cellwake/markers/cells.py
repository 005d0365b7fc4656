"""Single cells as rows of marker values. Only the genes asked for are ever dense."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from cellwake.contracts.genes import gene_symbols
from cellwake.contracts.raw_counts import require_no_missing_value, with_raw_counts
from cellwake.errors import InputError, name_some, warn
from cellwake.markers.classes import Classes
from cellwake.numerics.counts import Rows, as_counts, cell_sums, is_whole, with_values
from cellwake.numerics.expression import log_normalise
from cellwake.numerics.jit import kernel
from cellwake.numerics.names import is_in
from cellwake.parallel import map_ranges
from cellwake.settings import Settings

TOTAL = 10_000


class Normalisation(Settings):
    """How a model's values were made. Its coefficients hold only for values made alike."""

    method: Literal["as_given", "log1p_per_10000"] = "as_given"
    genes_in_total: int | None = None
    """Over how many genes a cell's counts were summed."""
    median_total: float | None = None


@dataclass(frozen=True)
class Expression:
    """x = ln(1 + 10,000 · count / total), worked out when it is asked for; or values that are so already."""

    matrix: sparse.csr_matrix
    genes: pd.Index
    totals: np.ndarray
    """Per cell. Empty if the matrix is log-normalised."""
    measured: np.ndarray
    """The genes that can be markers."""
    symbol_of: dict[str, str] = field(default_factory=dict)
    """For the genes that the data name by id. Either name may be asked for."""

    @classmethod
    def of(cls, cells: AnnData, layer: str | None = None) -> Self:
        """From `counts_to_rank`, or from a `layer`, which may be "X": of counts if whole, else log-normalised."""
        if layer not in (None, "X", "raw", *cells.layers):
            raise InputError(
                f"The cells have no layer '{layer}'. They have: {name_some(name or 'X' for name in cells.layers)}."
            )
        if not cells.var_names.is_unique:
            repeated = cells.var_names[cells.var_names.duplicated()]
            raise InputError(f"The cells repeat the gene {name_some(repeated)}. Call var_names_make_unique() first.")
        genes = unique_symbols(cells.var)
        if layer in (None, "raw"):
            expression = cls.of_counts(counts_to_rank(cells, layer), genes)
        elif is_whole(matrix := as_counts(cells.X if layer == "X" else cells.layers[layer])):
            expression = cls.of_counts(matrix, genes)
        else:
            expression = cls(matrix, genes, np.empty(0), np.ones(cells.n_vars, bool))
        by_id = ~is_in(cells.var_names, genes)
        return replace(expression, symbol_of=dict(zip(cells.var_names[by_id], genes[by_id], strict=True)))

    @classmethod
    def of_counts(cls, counts: sparse.csr_matrix, genes: pd.Index, measured: np.ndarray | None = None) -> Self:
        """Genes outside the mask `measured` are neither markers nor part of a cell's total."""
        measured = np.ones(len(genes), bool) if measured is None else measured
        return cls(counts, genes, cell_sums(counts, measured)[0], measured)

    @cached_property
    def normalisation(self) -> Normalisation:
        if not len(self.totals):
            return Normalisation()
        n_genes, median = int(self.measured.sum()), float(np.median(self.totals))
        return Normalisation(method="log1p_per_10000", genes_in_total=n_genes, median_total=median)

    @cached_property
    def names(self) -> pd.Index:
        return self.genes[self.measured]

    @cached_property
    def gene_array(self) -> np.ndarray:
        """`genes`, in a form from which a few are quickly taken."""
        return self.genes.to_numpy(object)

    @cached_property
    def _rows(self) -> Rows:
        return Rows.of(self.matrix)

    def present(self, genes: Iterable[str]) -> list[str]:
        """Those that were measured, each once. The others are reported."""
        wanted = list(dict.fromkeys(self.symbol_of.get(gene, gene) for gene in genes))
        if absent := [gene for gene in wanted if gene not in self.names]:
            warn(f"Genes that the cells lack are left out: {name_some(absent, 30)}.")
        return [gene for gene in wanted if gene not in absent]

    def values(self, genes: Sequence[str], cells: np.ndarray | None = None) -> np.ndarray:
        """Genes × cells."""
        chosen = np.arange(self.matrix.shape[0]) if cells is None else cells
        row_of = np.full(len(self.genes), -1)
        row_of[self.genes.get_indexer([self.symbol_of.get(gene, gene) for gene in genes])] = np.arange(len(genes))
        values = np.zeros((len(genes), len(chosen)))
        map_ranges(lambda *span: _gather(self._rows, self.totals, chosen, row_of, values, *span), len(chosen), 16_384)
        return values

    def classes(self, genes: list[str], cases: np.ndarray, controls: np.ndarray, control_weight: float = 1) -> Classes:
        return Classes(genes, self.values(genes, cases), self.values(genes, controls), control_weight)

    def sums(self, cells: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """Groups × genes × 2: the sum of e^x − 1, and the number of cells with x > 0."""
        sums = np.zeros((n_groups, len(self.genes), 2))
        _add_cells(self._rows, self.totals, cells, groups, sums)
        return sums

    def logged(self) -> sparse.csr_matrix:
        return log_normalise(self.matrix, TOTAL) if len(self.totals) else self.matrix


def expression_table(cells: AnnData, genes: Collection[str], *, layer: str | None = None) -> pd.DataFrame:
    """Make a table of markers from the counts of single cells.

    Parameters
    ----------
    cells
        Counts of single cells.
    genes
        By symbol or id. Absent genes are left out, with a warning.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    DataFrame
        Cells × genes, log-normalised.
    """
    expression = Expression.of(cells, layer)
    present = expression.present(genes)
    return pd.DataFrame(expression.values(present).T, cells.obs_names, present)


def unique_symbols(var: pd.DataFrame) -> pd.Index:
    """Panels are read by people, and atlases often name their genes by Ensembl id."""
    return make_index_unique(gene_symbols(var)).rename(None)


def counts_to_rank(cells: AnnData, layer: str | None = None) -> sparse.csr_matrix:
    """X, since corrected counts are ranked as they are; the raw counts if X is transformed or `layer` names them."""
    if layer is None and cells.X is not None:
        matrix = sparse.csr_matrix(cells.X)
        require_no_missing_value(matrix, cells.obs_names, cells.var_names, "The cells' X")
        if matrix.data.min(initial=0) >= 0 and not _is_log_normalised(cells, counts := as_counts(matrix)):
            return counts
        if not cells.layers and cells.raw is None:
            raise InputError(
                'X is scaled or log-normalised already. Give counts, or take logarithms as they are with layer="X".'
            )
    return with_raw_counts(cells, layer, "The data").X


def _is_log_normalised(cells: AnnData, matrix: sparse.csr_matrix) -> bool:
    """scanpy says so, or undoing the logarithm gives every cell the same total."""
    first = matrix[:200]
    if is_whole(first) or first.data.max() > 20:
        return False
    totals, _ = cell_sums(with_values(first, np.expm1(first.data)))
    totals = totals[totals > 0]
    return "log1p" in cells.uns or (len(totals) > 1 and np.ptp(totals) < 1e-3 * totals.mean())


@kernel
def _gather(
    rows: Rows, totals: np.ndarray, cells: np.ndarray, row_of: np.ndarray, values: np.ndarray, start: int, stop: int
) -> None:
    for column in range(start, stop):
        cell = cells[column]
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            row, value = row_of[rows.indices[entry]], np.float64(rows.data[entry])
            if row >= 0 and value > 0:
                values[row, column] = np.log1p(TOTAL * value / totals[cell]) if len(totals) else value


@kernel
def _add_cells(rows: Rows, totals: np.ndarray, cells: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for place in range(len(cells)):
        cell, own = cells[place], sums[groups[place]]
        scale = TOTAL / totals[cell] if len(totals) and totals[cell] > 0 else 0.0
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            gene, value = rows.indices[entry], np.float64(rows.data[entry])
            own[gene, 0] += scale * value if len(totals) else np.expm1(value)
            own[gene, 1] += value > 0
