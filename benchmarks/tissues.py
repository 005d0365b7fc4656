"""Tissues with a known answer, or with labels to compare with, made from the public data."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.spatial import cKDTree

import cellwake as cw
from benchmarks.harness import DATA

BREAST = DATA / "xenium_tumour"
REAL_SECTIONS = ("region", "strip", "cosmx_lung_cancer", "xenium_lung")
# A part of the authors' label, and the reference's type of that lineage.
_BREAST_LINEAGES = {
    "Hybrid": None,
    "Tumor|DCIS": "Cancer Epithelial",
    "Myoepi": "Normal Epithelial",
    "Stromal": "CAFs",
    "Macrophages|DCs": "Myeloid",
    "T_Cells": "T-cells",
    "B_Cells": "B-cells",
    "Endothelial": "Endothelial",
}
_LEAK_RADIUS_UM = 20


@dataclass(frozen=True)
class Labelled:
    cells: AnnData
    """`obs["lineage"]` is what a result is compared with. It is missing for doubtful cells."""
    reference: AnnData | pd.DataFrame
    classes: Any
    lineage_of_type: dict[str, str]
    """Where a type is not itself a lineage."""

    def fit(self, **settings: Any) -> cw.RctdFit:
        with warnings.catch_warnings(action="ignore", category=cw.CellwakeWarning):
            return cw.fit_rctd(self.cells, self.reference, classes=self.classes, **settings)

    def as_lineages(self, types: pd.Series) -> pd.Series:
        return types.astype(str).fillna("untyped").replace(self.lineage_of_type)

    def windows(self, n_windows: int, seed: int) -> Iterator[Labelled]:
        """Squares of 2,000 to 5,000 cells, each around a random cell."""
        rng, xy = np.random.default_rng(seed), self.cells.obsm["spatial"]
        for _ in range(n_windows):
            _, inside = cKDTree(xy).query(rng.choice(xy), rng.integers(2000, 5000), p=np.inf)
            yield replace(self, cells=self.cells[np.sort(inside)].copy())


def real_section(name: str) -> Labelled:
    if name not in ("region", "strip"):
        folder = DATA / name
        classes = pd.read_csv(folder / "classes.csv", index_col=0)["class"].to_dict()
        cells = anndata.read_h5ad(folder / "section.h5ad")
        cells.obs["lineage"] = cells.obs["lineage"].astype(object).replace({"": None})
        return Labelled(cells, pd.read_csv(folder / "reference_profiles.csv", index_col=0), classes, classes)
    if name == "region":
        cells = anndata.read_h5ad(BREAST / "spatial.h5ad")
    else:
        cells = cw.read(BREAST / "rep1_strip", "xenium")
        labels = pd.read_csv(BREAST / "rep1_strip_labels.csv", dtype=str).set_index("cell_id")
        cells.obs["author_cell_type"] = labels["author_cell_type"]
    matches = [cells.obs["author_cell_type"].str.contains(part) for part in _BREAST_LINEAGES]
    cells.obs["lineage"] = np.select(matches, list(_BREAST_LINEAGES.values()), None)
    return Labelled(cells, anndata.read_h5ad(BREAST / "reference.h5ad"), "cell_class", {"Plasmablasts": "B-cells"})


def mixed_tissue(
    seed: int,
    leak: float = 0.2,
    reach_um: float = 6,
    hidden: float = 0.1,
    n_cells: int = 6000,
    sharpness: float = 1,
    infiltrated: bool = False,
    respond: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> Labelled:
    """Real single cells at the positions of the breast section's, with transcripts that stray.

    Each loses a mean share `leak` to cells within 20 µm, with weights exp(−(distance / reach_um)^sharpness). A share
    `hidden` also overlap a cell outside the plane. `layers["clean"]` has the counts that came from a cell's own type.
    The reference is the other half of the single cells, seen through another platform. `infiltrated` puts T cells in
    place of the normal epithelium, and `respond(counts, types, xy)` changes the counts before any stray.
    """
    rng, region = np.random.default_rng(seed), real_section("region")
    atlas = region.reference[region.reference.X.sum(axis=1).A1 >= 30]
    counts, in_reference = atlas.X.toarray(), rng.random(atlas.n_obs) < 0.5
    slide = region.cells[region.cells.obs["lineage"].notna()]
    xy = np.asarray(slide.obsm["spatial"])
    _, patch = cKDTree(xy).query(np.median(xy, axis=0) + rng.normal(0, 200, 2), n_cells)
    xy, types = xy[patch], slide.obs["lineage"].to_numpy(str)[patch]
    if infiltrated:
        types[types == "Normal Epithelial"] = "T-cells"
    pools = {kind: np.flatnonzero((atlas.obs["cell_type"] == kind) & ~in_reference) for kind in np.unique(types)}

    def draw(kinds: np.ndarray) -> np.ndarray:
        return counts[[rng.choice(pools[kind]) for kind in kinds]]

    own = respond(draw(types), types, xy) if respond else draw(types)
    distances, neighbors = cKDTree(xy).query(xy, range(2, 17))
    pull = np.exp(-((distances / reach_um) ** sharpness)) * (distances <= _LEAK_RADIUS_UM)
    observed, clean = _strayed(own, types, neighbors, pull, leak, rng)
    under = np.flatnonzero(rng.random(n_cells) < hidden)
    above = types[rng.choice(neighbors.shape[1], len(under)).choose(neighbors[under].T)]
    overlap = rng.binomial(draw(above), rng.uniform(0.1, 0.4, (len(under), 1)))
    observed[under] += overlap
    clean[under] += overlap * (above == types[under])[:, None]

    obs, var = pd.DataFrame({"lineage": types}, [f"cell{i}" for i in range(n_cells)]), atlas.var[[]]
    cells = AnnData(sparse.csr_matrix(observed), obs, var, obsm={"spatial": xy}, layers={"clean": clean})
    seen = rng.poisson(counts[in_reference] * rng.lognormal(0, 0.6, atlas.n_vars))
    return Labelled(cells, AnnData(sparse.csr_matrix(seen), atlas.obs[in_reference].copy(), var), "cell_class", {})


def _strayed(
    own: np.ndarray, types: np.ndarray, neighbors: np.ndarray, pull: np.ndarray, leak: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cells differ in how much they lose, and in which neighbours they touch."""
    observed, clean = own.copy(), own.copy()
    for cell in np.flatnonzero(pull.any(axis=1)) if leak else ():
        receivers, weights = neighbors[cell, pull[cell] > 0], pull[cell, pull[cell] > 0]
        lost = rng.binomial(own[cell], rng.beta(2, 2 / leak - 2))
        gained = rng.multinomial(lost, rng.dirichlet(3 * weights / weights.sum() + 1e-3)).T
        for counts, is_counted in ((observed, True), (clean, types[receivers, None] == types[cell])):
            counts[cell] -= lost
            counts[receivers] += gained * is_counted
    return observed, clean
