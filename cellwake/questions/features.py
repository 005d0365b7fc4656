"""What is tested: each gene, and the sum of each set of genes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

MIN_COUNTS = 10
TOO_FEW_COUNTS = f"It has fewer than {MIN_COUNTS} counts in these cells."


@dataclass(frozen=True)
class Features:
    genes: pd.Index
    sets: pd.Index
    """Those with at least one of the genes."""
    members: sparse.csr_matrix
    """Sets × genes."""

    @classmethod
    def of(cls, genes: pd.Index, gene_sets: Mapping[str, Collection[str]]) -> Features:
        symbols = genes.str.upper()
        masks = {name: symbols.isin([gene.upper() for gene in listed]) for name, listed in gene_sets.items()}
        masks = {name: mask for name, mask in masks.items() if mask.any()}
        members = np.reshape([*masks.values()], (len(masks), len(genes)))
        return cls(genes, pd.Index(list(masks), dtype=str), sparse.csr_matrix(members, dtype=float))

    def with_sets(self, by_gene: np.ndarray) -> np.ndarray:
        """The sets' sums follow the genes, on the last axis."""
        return np.concatenate([by_gene, (self.members @ by_gene.T).T], axis=-1)

    def places_in(self, wider: Features) -> np.ndarray:
        sets = len(wider.genes) + wider.sets.get_indexer(self.sets)
        return np.concatenate([wider.genes.get_indexer(self.genes), sets])

    @cached_property
    def names(self) -> dict[str, np.ndarray]:
        """The columns `gene` and `kind` of a result."""
        kinds = np.repeat(np.array(["gene", "set"], object), [len(self.genes), len(self.sets)])
        return {"gene": np.concatenate([self.genes, self.sets]), "kind": kinds}
