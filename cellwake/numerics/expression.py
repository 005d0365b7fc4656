"""Log-normalised expression and its principal components, kept sparse."""

import numpy as np
from anndata import AnnData
from scipy import linalg, sparse

from cellwake.numerics.counts import cell_sums, gene_sums, with_values


def log_normalise(counts: sparse.csr_matrix, total: float | None = 10_000) -> sparse.csr_matrix:
    """log1p of the counts, each cell scaled to `total`, or with None to the median total."""
    totals, _ = cell_sums(counts)
    counted = totals > 0
    if total is None:
        total = float(np.median(totals[counted])) if counted.any() else 1.0
    values = np.repeat((total / np.where(counted, totals, 1)).astype(np.float32), np.diff(counts.indptr))
    values *= counts.data
    return with_values(counts, np.log1p(values, out=values))


def most_variable(expression: sparse.csr_matrix, n_genes: int) -> sparse.csr_matrix:
    """The columns of at most `n_genes` genes, by normalised dispersion."""
    if expression.shape[1] <= n_genes:
        return expression
    import scanpy as sc

    table = sc.pp.highly_variable_genes(AnnData(expression), n_top_genes=n_genes, inplace=False)
    return expression[:, table["highly_variable"].to_numpy()]


def gene_moments(expression: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean and variance."""
    everyone = np.ones(expression.shape[0], bool)
    mean = gene_sums(expression, everyone) / len(everyone)
    mean_square = gene_sums(with_values(expression, expression.data**2), everyone) / len(everyone)
    return mean, np.maximum(mean_square - mean**2, 0)


def unit_variance(expression: sparse.csr_matrix, max_z: float = 10) -> sparse.csr_matrix:
    """Genes scaled to variance 1 and capped `max_z` above their mean; not centred, so still sparse."""
    n_cells = expression.shape[0]
    mean, variance = gene_moments(expression)
    spread = np.sqrt(variance * n_cells / max(n_cells - 1, 1))
    spread[spread == 0] = 1
    values = expression.data / spread.astype(np.float32)[expression.indices]
    caps = (mean / spread + max_z).astype(np.float32)
    return with_values(expression, np.minimum(values, caps[expression.indices], out=values))


def principal_components(expression: sparse.csr_matrix, n_components: int = 50) -> np.ndarray:
    """Cells × components, exactly, from the covariance of the genes, or of the cells if they are fewer.

    Where there are many cells, only a block of them is ever dense.
    """
    n_cells, n_genes = expression.shape
    mean = gene_sums(expression, np.ones(n_cells, bool)) / n_cells
    if n_cells < n_genes:
        centred = expression.toarray() - mean
        variances, axes = _leading_eigenpairs(centred @ centred.T, n_components)
        return axes * np.sqrt(np.maximum(variances, 0))
    block = max(1, 2**22 // n_genes)
    scatter = np.zeros((n_genes, n_genes))
    for start in range(0, n_cells, block):
        centred = expression[start : start + block].toarray() - mean
        scatter += centred.T @ centred
    axes = _leading_eigenpairs(scatter, n_components)[1]
    blocks = [expression[start : start + block] @ axes for start in range(0, n_cells, block)]
    return np.vstack(blocks) - mean @ axes


def _leading_eigenpairs(scatter: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = linalg.eigh(scatter, subset_by_index=(max(len(scatter) - most, 0), len(scatter) - 1))
    return values[::-1], vectors[:, ::-1]
