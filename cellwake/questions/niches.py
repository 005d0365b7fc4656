"""Niches: kinds of neighbourhood that the sections of a panel share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import cKDTree

from cellwake.errors import InputError, NotApplicable
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.numerics.names import draw_by_name
from cellwake.parallel import map_ranges
from cellwake.questions.settings import StructureSettings
from cellwake.questions.tissue import Tissue

_NEIGHBORS = 30
_RADIUS_UM = 80
_CELLS_TO_FIT = 40_000
_NAMING_SHARE = 0.6


@prints_briefly
@dataclass(frozen=True)
class Niches:
    cells: dict[str, pd.Series]
    """By section, each cell's niche. A cell with no typed cell within 80 µm has none."""
    composition: pd.DataFrame
    """The rows of the view `niches`."""


@shows_progress("Finding niches")
def find_niches(sections: Mapping[str, AnnData], labels: str = "cell_type", *, niches: int = 6) -> Niches:
    """Cluster cells by the types of their 30 nearest typed cells, with k-means, over all sections at once.

    Each section has the same say, whatever its size. Niches are numbered by size, and named for their main types.

    Parameters
    ----------
    sections
        Single cells by sample, with centroids in microns in `obsm["spatial"]`. Their counts are not read.
    labels
        The name of the column of `obs` that holds the types.
    niches
        How many to find.

    Returns
    -------
    `Niches`: `cells` has each cell's niche, by sample, and `composition` the types that make up each niche.
    """
    from sklearn.cluster import KMeans

    if not isinstance(sections, Mapping) or not sections:
        raise InputError("Give the sections as a dict by sample, such as {'A': cells}.")
    n_niches = StructureSettings.parse({"niches": niches}).niches
    tissues = {name: Tissue.of(sections[name], labels) for name in sorted(sections)}
    types = pd.Index(sorted({name for tissue in tissues.values() for name in tissue.types}))
    samples = []
    for tissue in tissues.values():
        tissue.require_whole()
        samples.append(
            _Surroundings(tissue, types)(draw_by_name(tissue.cells.obs_names, _CELLS_TO_FIT // len(tissues)))
        )
    sample, weights = np.vstack(samples), np.concatenate([each.any(axis=1) / len(each) for each in samples])
    n_niches = min(n_niches, len(pd.DataFrame(sample[weights > 0]).drop_duplicates()))
    if n_niches < 2:
        raise NotApplicable("All neighbourhoods are alike: niches need cells of two types.")
    # On square roots, a rare type's presence counts about as much as a common one's.
    model = KMeans(n_niches, n_init=3, random_state=0).fit(np.sqrt(sample), sample_weight=weights)

    found, sums = {}, np.zeros((n_niches, len(types)))
    for name, tissue in tissues.items():
        found[name], section_sums = _assigned(_Surroundings(tissue, types), model.cluster_centers_)
        sums += section_sums
    order = np.argsort(-sums.sum(axis=1), kind="stable")[: np.count_nonzero(sums.any(axis=1))]
    shares = pd.DataFrame(sums[order] / sums[order].sum(axis=1, keepdims=True), columns=types.rename("cell_type"))
    shares.index = pd.Index([_name(number, row) for number, (_, row) in enumerate(shares.iterrows(), 1)], name="niche")
    cells = {
        name: pd.Series(
            pd.Categorical.from_codes(pd.Index(order).get_indexer(codes), shares.index), name="niche"
        ).set_axis(tissues[name].cells.obs_names)
        for name, codes in found.items()
    }
    sizes = pd.DataFrame({name: niche.value_counts() for name, niche in cells.items()})
    table = shares.melt(value_name="share", ignore_index=False)
    table = table.join(pd.DataFrame({"cells": sizes.sum(axis=1), "sections": (sizes > 0).sum(axis=1)}))
    return Niches(cells, table.rename_axis("niche").reset_index().astype({"niche": str}))


class _Surroundings:
    """Called with rows, gives the shares of the panel's types round each of those cells."""

    def __init__(self, tissue: Tissue, types: pd.Index) -> None:
        is_typed = tissue.codes < len(tissue.types)
        self.xy, self._tree, self._n_types = tissue.xy, cKDTree(tissue.xy[is_typed], balanced_tree=False), len(types)
        # The tree gives its own size for a neighbour that is out of reach.
        self._codes = np.append(types.get_indexer(tissue.types)[tissue.codes[is_typed]], len(types))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        neighbors = self._tree.query(self.xy[rows], _NEIGHBORS, distance_upper_bound=_RADIUS_UM)[1]
        width = self._n_types + 1
        places = self._codes[neighbors] + width * np.arange(len(rows))[:, None]
        counts = np.bincount(places.ravel(), minlength=width * len(rows)).reshape(-1, width)[:, :-1]
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _assigned(surroundings: _Surroundings, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's nearest centre, or -1; and niches × types sums of the cells' shares."""

    def assign(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        shares = surroundings(np.arange(start, stop))
        nearest = ((centres**2).sum(axis=1) - 2 * np.sqrt(shares) @ centres.T).argmin(axis=1)
        return np.where(shares.any(axis=1), nearest, -1), np.eye(len(centres))[nearest].T @ shares

    codes, sums = zip(*map_ranges(assign, len(surroundings.xy)), strict=True)
    return np.concatenate(codes), np.sum(sums, axis=0)


def _name(number: int, shares: pd.Series) -> str:
    """By as many of its types, up to three, as make up most of it."""
    main = shares.nlargest(3)
    return f"{number}: " + " + ".join(main.index[main.cumsum() - main < _NAMING_SHARE])
