"""Gene lists on a slide: their counts, the variable genes, and the stage genes that coherence is measured on."""

from collections.abc import Collection, Iterable
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse, special

from cellwake.contracts.genes import gene_symbols
from cellwake.numerics.counts import gene_sums, group_sums, with_values
from cellwake.numerics.names import is_in

OVERDISPERSION = 0.1
"""A count of mean μ is taken to have variance μ + 0.1 μ²."""
_VARIABLE_GENES = 3000
_MIN_SPOTS = 5
_MAX_P = 0.001
_VALUES_PER_BLOCK = 2**22


class Symbols:
    """A section's genes, to be found by symbol in any letter case."""

    def __init__(self, var: pd.DataFrame) -> None:
        self._capitals = gene_symbols(var).str.upper()

    def listed(self, symbols: Iterable[str]) -> np.ndarray:
        """A mask of the section's genes."""
        return self._capitals.isin([symbol.upper() for symbol in symbols])

    def absent(self, symbols: Collection[str]) -> list[str]:
        return list(compress(symbols, ~is_in(pd.Index([symbol.upper() for symbol in symbols]), self._capitals)))


def variance(mean: np.ndarray) -> np.ndarray:
    return mean + OVERDISPERSION * mean**2


def variable_genes(counts: sparse.csr_matrix, totals: np.ndarray) -> np.ndarray:
    """A mask of the 3,000 genes whose Pearson residuals vary most."""
    sums = gene_sums(counts, np.ones(len(totals), bool))
    if (sums > 0).sum() <= _VARIABLE_GENES:
        return sums > 0
    shares = np.maximum(sums, 1) / totals.sum()
    squares = group_sums(with_values(counts, counts.data**2), np.zeros(len(totals)), 1, 1 / totals)[0]
    # Σ (x − μ)² / μ = Σ x² / μ − Σ x, which needs no zeros.
    spread = (squares / shares - sums) / (1 + OVERDISPERSION * shares * totals.mean())
    return np.isin(np.arange(len(sums)), np.argsort(-spread, kind="stable")[:_VARIABLE_GENES])


class Normaliser:
    """Dense log expression of a few genes at a time.

    With `correct_depth`, a count is moved to the slide's median depth at the same Pearson residual, as
    SCTransform does. Without, it is scaled to 10,000 per spot.
    """

    def __init__(self, counts: sparse.csr_matrix, totals: np.ndarray, correct_depth: bool) -> None:
        self._counts, self._totals, self._correct_depth = counts, totals, correct_depth
        everyone = np.ones(len(totals), bool)
        self._shares = gene_sums(counts, everyone) / totals.sum()
        self.usable = gene_sums(with_values(counts, counts.data > 0), everyone) >= _MIN_SPOTS

    def values(self, rows: np.ndarray, genes: np.ndarray) -> np.ndarray:
        counts, totals = self._counts[:, genes][rows].toarray(), self._totals[rows, None]
        if not self._correct_depth:
            return np.log1p(counts * 1e4 / totals)
        mean, typical = totals * self._shares[genes], np.median(self._totals) * self._shares[genes]
        moved = typical + (counts - mean) * np.sqrt(variance(typical) / variance(mean))
        return np.log1p(np.maximum(np.round(moved), 0))

    def follow(self, rows: np.ndarray, genes: np.ndarray, leaders: np.ndarray, min_rho: float) -> np.ndarray:
        """Which genes of a mask correlate with the sum of the `leaders` (Spearman, p < 0.001)."""
        following, n_rows = np.zeros_like(genes), rows.sum()
        if n_rows < 3:
            return following
        leading = _unit_ranks(self.values(rows, leaders & self.usable).sum(axis=1))
        columns, width = np.flatnonzero(genes & self.usable), max(1, _VALUES_PER_BLOCK // n_rows)
        for start in range(0, len(columns), width):
            block = columns[start : start + width]
            rho = (leading.T @ _unit_ranks(self.values(rows, block))).ravel()
            p_values = special.betainc(n_rows / 2 - 1, 0.5, np.maximum(1 - rho**2, 0))
            following[block] = (rho > min_rho) & (p_values < _MAX_P)
        return following


def _unit_ranks(values: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
