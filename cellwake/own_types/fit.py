"""`fit_own_types`: a fit like RCTD's, with the section itself as the reference."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.labels import as_labels, obs_column
from cellwake.contracts.sections import centroids, has_spots
from cellwake.errors import CellwakeWarning, InputError, NotApplicable, name_some
from cellwake.numerics.counts import as_counts, group_sums
from cellwake.numerics.names import is_in
from cellwake.own_types.profiles import group_profiles, mixtures
from cellwake.rctd.fit import fit_rctd
from cellwake.rctd.modes import SPOT_CLASSES
from cellwake.rctd.result import RctdFit
from cellwake.states.markers import leading_genes
from cellwake.states.mixture import learn_mixture
from cellwake.states.sample import as_bursts, draw_sample

MAX_LABELS = 100
_MOST_CLUSTERS = 20
_CLUSTERED_CELLS = 20_000
_MIN_CELLS = 25
"""Unlabelled cells of one kind become a type of their own from this many on."""
_DOUBLET_WEIGHT = 0.25


def fit_own_types(cells: AnnData, labels: str | pd.Series | None = None, fit: RctdFit | None = None) -> RctdFit:
    """Decompose each cell into the section's own types, for `split_counts` and `unmix_counts`.

    `labels` is a column of `cells.obs`, or labels by cell id. They stay as given: `calls["first_type"]` has them.
    An unlabelled cell gets the label that fits it. Where a whole kind of cell is unlabelled, it keeps its type in
    `fit` or, without one, becomes a cluster named by its genes. With no labels at all, every type is a cluster.

    `calls["label_source"]` says which: `own`, `like_own`, `rctd` or `cluster`.
    """
    if has_spots(cells):
        raise NotApplicable("Own labels and clusters are types of single cells, and this section has spots.")
    given = _given_labels(cells, labels)
    kinds = _unlabelled_kinds(cells, given, fit) if given.isna().any() else given[:0]
    groups = as_labels(given.astype(object).fillna(kinds.astype(object)))
    types = groups.cat.categories
    if len(types) < 2:
        raise NotApplicable("Its cells are all of one kind, so no spillover between types can be seen.")
    xy = centroids(cells) if "spatial" in cells.obsm else None
    shares = group_profiles(as_counts(cells.X), groups.cat.codes.to_numpy(np.int64), xy, cells.obs_names)
    with warnings.catch_warnings(action="ignore", category=CellwakeWarning):  # their remedies are for a reference
        found = fit_rctd(
            cells,
            pd.DataFrame(shares, types, cells.var_names),
            mode="doublet",
            min_counts_for_sigma=10,
            check_reference=False,
        )

    calls = _with_labels(found, given)
    of_others = np.where(calls["first_type"].isin(given.cat.categories), "like_own", "rctd" if fit else "cluster")
    source = pd.Series(np.where(given.notna(), "own", of_others), calls.index).where(calls["first_type"].notna())
    return replace(found, calls=calls.assign(label_source=source.astype("category")))


def fit_for(cells: AnnData, fit: RctdFit | None, labels: str | pd.Series | None) -> RctdFit:
    """What a correction starts from, given its arguments."""
    return fit if fit is not None and labels is None else fit_own_types(cells, labels, fit)


def _given_labels(cells: AnnData, labels: str | pd.Series | None) -> pd.Series:
    if labels is None:
        return as_labels(pd.Series(None, cells.obs_names, object))
    column = obs_column(cells, labels, "The section") if isinstance(labels, str) else pd.Series(labels)
    if not column.index.equals(cells.obs_names):
        column = column.set_axis(column.index.astype(str))
        if not column.index.is_unique or not is_in(column.index, cells.obs_names).any():
            raise InputError(
                f"The labels' ids ({name_some(column.index)}) repeat, or are not the section's "
                f"({name_some(cells.obs_names)}). Give one label for each cell id."
            )
    given = as_labels(column.reindex(cells.obs_names))
    if not 0 < len(given.cat.categories) <= MAX_LABELS:
        raise InputError(
            f"The labels have {len(given.cat.categories):,} different values ({name_some(given.cat.categories)}). "
            f"Give a column of 1 to {MAX_LABELS} cell types."
        )
    return given


def _unlabelled_kinds(cells: AnnData, given: pd.Series, fit: RctdFit | None) -> pd.Series:
    """The kind of each cell, where that kind is labelled less than half as often as is usual, beyond chance."""
    kinds = fit.types.reindex(cells.obs_names) if fit else _clusters(cells)
    by_kind = given.notna().groupby(kinds, observed=True)
    share, size = by_kind.transform("mean"), by_kind.transform("size")
    usual = share[given.notna()].median() if given.notna().any() else 1
    is_rarely_labelled = (share < usual / 2) & (share < usual - 3 * np.sqrt(usual * (1 - usual) / size))
    return kinds.where(is_rarely_labelled & (size * (1 - share) >= _MIN_CELLS))


def _clusters(cells: AnnData) -> pd.Series:
    """Named by their two leading genes. Cells of a cluster that only mixes others have none."""
    sample = draw_sample([cells], _CLUSTERED_CELLS, seed=0)
    counts = as_counts(cells[:, sample.genes].X)
    _, clusters = np.unique(
        learn_mixture(sample, _MOST_CLUSTERS, seed=0).assign(as_bursts(counts)), return_inverse=True
    )
    sums = group_sums(counts, clusters, int(clusters.max()) + 1) + 1e-3
    shares = pd.DataFrame(sums / sums.sum(axis=1, keepdims=True), columns=sample.genes)
    pure = shares[~mixtures(shares.to_numpy())]
    names: dict[int, str] = {}
    for cluster, profile in pure.iterrows():
        genes = [f"{gene}+" for gene in leading_genes(profile, pure.mean(), 4)]
        choices = (" ".join(genes[:2]), " ".join(genes), f"cluster {cluster + 1}")
        names[cluster] = next(name for name in choices if name and name not in names.values())
    return pd.Series(clusters, cells.obs_names).map(names)


def _with_labels(fit: RctdFit, given: pd.Series) -> pd.DataFrame:
    """A labelled cell's first type is its label, and its second the heaviest other."""
    calls, types = fit.calls.copy(), fit.raw_weights.columns
    rows = np.flatnonzero(given.notna())
    first = types.get_indexer(given.iloc[rows].astype(str))
    weights = np.maximum(fit.raw_weights.reindex(calls.index[rows], fill_value=0).to_numpy(), 0)
    own, others = weights[np.arange(len(rows)), first], np.where(np.arange(len(types)) == first[:, None], -1, weights)
    # A label says that the cell is there, so at least a quarter of it is its own.
    foreign = np.minimum(others.max(axis=1) / np.maximum(own + others.max(axis=1), 1e-12), 1 - _DOUBLET_WEIGHT)
    columns = {
        "first_type": types[first],
        "second_type": types[others.argmax(axis=1)],
        "first_weight": 1 - foreign,
        "second_weight": foreign,
        "spot_class": pd.Categorical(np.where(foreign > _DOUBLET_WEIGHT, "doublet_certain", "singlet"), SPOT_CLASSES),
    }
    for name, values in columns.items():
        calls.loc[calls.index[rows], name] = values
    return calls
