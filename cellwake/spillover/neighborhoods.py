"""The cell types around each cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.sections import centroids
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.jit import kernel
from cellwake.numerics.neighbors import nearest_others
from cellwake.rctd.result import RctdFit
from cellwake.spillover.postprocess import codes, postprocess
from cellwake.spillover.settings import NeighborhoodSettings

_TALLIES = ("neighbors", "first_type_neighbors", "second_type_neighbors", "second_type_neighbors_no_reject")


@prints_briefly
@dataclass(frozen=True)
class Neighborhoods:
    cells: pd.DataFrame
    """Every cell: its post-processed call, and how much of its two types surrounds it."""
    composition: pd.DataFrame
    """Cells × types: the neighbours' weights, scaled to sum 1; all 0 without a typed neighbour."""
    neighbors: np.ndarray
    """Cells × most neighbours: rows of `cells`, nearest first, padded with -1."""

    def of_cells(self, ids: pd.Index) -> Neighborhoods:
        """Those of some of its cells. Other cells still count in the tables, and become -1 among `neighbors`."""
        rows = self.cells.index.get_indexer(ids)
        new_row = np.full(len(self.cells) + 1, -1, self.neighbors.dtype)
        new_row[rows] = np.arange(len(rows))
        composition = self.composition if self.composition is None else self.composition.iloc[rows]
        return Neighborhoods(self.cells.iloc[rows], composition, new_row[self.neighbors[rows]])


@options_of(NeighborhoodSettings)
def neighborhood_composition(cells: AnnData, fit: RctdFit, **settings: Any) -> Neighborhoods:
    """Find how much of each cell type surrounds each cell, by summing its neighbours' weights.

    Parameters
    ----------
    cells
        A section, with positions in `obsm["spatial"]`.
    fit
        A doublet-mode fit of exactly these cells.

    Returns
    -------
    Neighborhoods
        `composition` is cells × types. `split_counts` and `spillover_indices` take the whole result.
    """
    chosen = NeighborhoodSettings.parse(settings)
    table, types = postprocess(cells, fit, chosen.min_weight), fit.raw_weights.columns
    neighbors = nearest_others(centroids(cells), table.index, chosen.n_neighbors, chosen.radius_um)
    first, second = codes(table["first_type"]), codes(table["second_type"])
    composition, tallies = np.zeros((len(table), len(types))), np.zeros((len(table), len(_TALLIES)), np.int32)
    weights = table[["first_weight", "second_weight"]].to_numpy(copy=True)
    rejected = (table["spot_class"] == "reject").to_numpy(copy=True)
    _compose(neighbors, first, second, weights, rejected, composition, tallies)

    each, if_typed = np.arange(len(table)), np.where(first >= 0, 1, np.nan)
    table["neighborhood_weights_first_type"] = composition[each, first] * if_typed
    table["neighborhood_weights_second_type"] = composition[each, second] * (second >= 0) * if_typed
    table[list(_TALLIES)] = tallies
    return Neighborhoods(table, pd.DataFrame(composition, table.index, types), neighbors)


@kernel
def _compose(
    neighbors: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    rejected: np.ndarray,
    composition: np.ndarray,
    tallies: np.ndarray,
) -> None:
    for cell in range(len(neighbors)):
        total = 0.0
        for other in neighbors[cell]:
            if other < 0:
                break
            tallies[cell, 0] += 1
            if first[other] < 0:
                continue
            composition[cell, first[other]] += weights[other, 0]
            if second[other] >= 0:
                composition[cell, second[other]] += weights[other, 1]
            total += weights[other, 0] + weights[other, 1]
            tallies[cell, 1] += first[other] == first[cell]
            tallies[cell, 2] += first[other] == second[cell]
            tallies[cell, 3] += first[other] == second[cell] and not rejected[other]
        if total > 0:
            for k in range(composition.shape[1]):
                composition[cell, k] /= total
