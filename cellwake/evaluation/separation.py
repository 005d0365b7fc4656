"""How well cell types separate, and samples mix, in the principal components of each correction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score
from sklearn.neighbors import NearestNeighbors

from cellwake.errors import InputError, NotApplicable
from cellwake.evaluation.embedding import expression_components
from cellwake.interface.extras import import_extra
from cellwake.parallel import blas_threads

_MIN_CELLS = 100  # scib-metrics' widest graph has 90 neighbours
_SCIB_NAMES = {"Batch correction": "batch_correction", "Bio conservation": "bio_conservation", "Total": "scib_total"}


@blas_threads()
def separation_scores(
    matrices: Mapping[str, Any], labels: pd.Series, batches: pd.Series | None = None, *, scib: bool = False
) -> pd.DataFrame:
    """Measure how well the cell types separate after each correction.

    Parameters
    ----------
    matrices
        Counts of the same cells, in the order of `labels`, by the correction's name; the raw counts first.
    labels
        Each cell's type. Unlabelled cells take no part.
    batches
        Each cell's sample. With one sample, scib-metrics' batch metrics and total are left out.
    scib
        Add the scib-metrics set to Calinski-Harabasz and Davies-Bouldin. This needs the extra `scib`.

    Returns
    -------
    DataFrame
        A row per `correction` and `metric`.
    """
    library = import_extra("scib") if scib else None
    if wrong := [name for name, counts in matrices.items() if counts.shape[0] != len(labels)]:
        raise InputError(f"The matrix '{wrong[0]}' does not have a row for each of the {len(labels):,} labels.")
    used = labels.notna().to_numpy()
    obs = pd.DataFrame({"label": labels.to_numpy(), "batch": "all" if batches is None else batches.to_numpy()})
    obs = obs[used].map(str).rename(str)
    if len(obs) < _MIN_CELLS or not 2 <= obs["label"].nunique() < len(obs):
        raise NotApplicable(
            f"Separation needs {_MIN_CELLS} labelled cells of two or more types. "
            f"There are {len(obs):,} cells of {obs['label'].nunique()}."
        )
    spaces = {name: expression_components(counts[used]) for name, counts in matrices.items()}
    types = pd.factorize(obs["label"])[0]
    scores = pd.DataFrame(
        {
            "calinski_harabasz": {name: calinski_harabasz_score(space, types) for name, space in spaces.items()},
            "davies_bouldin": {name: davies_bouldin_score(space, types) for name, space in spaces.items()},
        }
    )
    if library:
        scores = scores.join(_scib_scores(library, AnnData(obs=obs, obsm=spaces)))
    table = scores.reset_index(names="correction").melt("correction", var_name="metric").dropna()
    return table.assign(higher_is_better=table["metric"] != "davies_bouldin", cells=len(obs))


def _scib_scores(library: Any, data: AnnData) -> pd.DataFrame:
    from scib_metrics.benchmark import BatchCorrection, Benchmarker, BioConservation

    def exact_neighbors(space: np.ndarray, k: int) -> Any:
        distances, indices = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(space).kneighbors(space)
        return library.nearest_neighbors.NeighborsResults(indices=indices, distances=distances)

    names = list(data.obsm)
    benchmarker = Benchmarker(
        data,
        batch_key="batch",
        label_key="label",
        embedding_obsm_keys=names,
        bio_conservation_metrics=BioConservation(nmi_ari_cluster_labels_leiden=True),
        batch_correction_metrics=BatchCorrection() if data.obs["batch"].nunique() > 1 else None,
        pre_integrated_embedding_obsm_key=names[0],
        progress_bar=False,
    )
    benchmarker.prepare(exact_neighbors)
    benchmarker.benchmark()
    scores = benchmarker.get_results(min_max_scale=False, clean_names=False).loc[names].astype(float)
    return scores.rename(columns=lambda name: _SCIB_NAMES.get(name, name.removeprefix("nmi_ari_cluster_labels_")))
