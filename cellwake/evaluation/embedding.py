"""Principal components and UMAP as in Bilous et al. 2026: no scaling, gene selection or integration."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.acc import A

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.errors import NotApplicable
from cellwake.evaluation.pooling import pool_sections, sampled
from cellwake.evaluation.settings import UmapSettings
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.numerics.counts import as_counts
from cellwake.numerics.expression import log_normalise, principal_components

_COMPONENTS = 50
_MAX_COVARIANCE_GENES = 1500  # beyond this, the genes' covariance costs more than iterating on sparse rows


def expression_components(counts: Any) -> np.ndarray:
    """50 principal components of the log-normalised counts."""
    expression = log_normalise(as_counts(counts))
    if expression.shape[1] <= _MAX_COVARIANCE_GENES:
        return principal_components(expression, _COMPONENTS)
    from sklearn.decomposition import PCA

    return PCA(min(_COMPONENTS, expression.shape[0] - 1), svd_solver="arpack", random_state=0).fit_transform(expression)


@options_of(UmapSettings)
@shows_progress("Embedding cells")
def embed_cells(cells: AnnData, *, layer: str | None = None, **settings: Any) -> pd.DataFrame:
    """Compute a UMAP of the cells, or of a sample of them.

    Parameters
    ----------
    cells
        Raw or corrected counts.
    layer
        The matrix to embed, such as "X". Default: the raw counts.

    Returns
    -------
    DataFrame
        `umap_1` and `umap_2` by cell id.
    """
    chosen = UmapSettings.parse(settings)
    cells = sampled(with_raw_counts(cells, layer, fractional=True), chosen.max_cells, chosen.seed)
    if cells.n_obs <= chosen.n_neighbors:
        raise NotApplicable(f"UMAP needs more than {chosen.n_neighbors} cells, and there are {cells.n_obs}.")
    import scanpy as sc

    space = AnnData(expression_components(cells.X).astype(np.float32))
    sc.pp.neighbors(space, chosen.n_neighbors, use=A.X, random_state=chosen.seed)
    sc.tl.umap(space, min_dist=chosen.min_dist, random_state=chosen.seed)
    return pd.DataFrame(space.obsm["X_umap"], cells.obs_names, ["umap_1", "umap_2"])


def embed_sections(sections: Iterable[tuple[str, AnnData]], n_cells: int, **settings: Any) -> pd.DataFrame:
    """One UMAP of a sample of named sections that have `n_cells` together, with each cell's `section` and `cell_id`."""
    chosen = UmapSettings.parse(settings)
    bare = ((name, AnnData(cells.X, cells.obs[[]], cells.var[[]])) for name, cells in sections)
    pooled = pool_sections(bare, min(chosen.max_cells / n_cells, 1), chosen.seed)
    return embed_cells(pooled, **settings).join(pooled.obs)
