"""`t_cell_nodes`: the places that hold T cells, with their exhaustion scores and stage profiles."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.spatial import cKDTree

from cellwake.contracts.labels import obs_column
from cellwake.contracts.sections import centroids, require_unique_ids
from cellwake.errors import InputError, NotApplicable, name_some
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.counts import as_counts, cell_sums, is_whole
from cellwake.numerics.names import is_in
from cellwake.parallel import blas_threads
from cellwake.trails import genes, regions, sections
from cellwake.trails.chains import commonest
from cellwake.trails.rules import Rules, rules_for
from cellwake.trails.scores import Scorer, expected_exhaustion
from cellwake.trails.settings import Kind, NodeSettings

_FEWEST_MEMBERS = 10
_POOL_RADIUS_UM = {"bins": 120.0, "cells": 50.0}
_SURROUNDINGS = {"spots": 7, "bins": 81, "cells": 25}  # about the 100 µm around a spot, less around the others
_FELLOW_T_CELLS = (25, 100)
_MIN_MEAN_COUNT = 0.1


@prints_briefly
@dataclass(frozen=True)
class Nodes:
    kind: Kind
    table: pd.DataFrame
    """A row per node, by the id of its first member: `x_um`, `y_um`, `score`, `excess`, `cluster`, `members`,
    and its members' summed `total_counts`, `t_cell_counts`, `exhaustion_counts` and `expected_exhaustion`."""
    members: AnnData
    """The T-cell spots, bins or cells with their counts. `obs["node"]` is a row of `table`."""
    stage_values: pd.DataFrame
    """Nodes × stage genes, normalised."""
    gene_lists: dict[str, list[str]]
    """The `t_cell`, `exhaustion`, `stage` and `tumour` genes in use, and those of the first two that are `missing`."""
    scale_um: float
    """The smallest distance between spots, or the radius of pooling."""
    extent_um: float

    @property
    def rules(self) -> Rules:
        return rules_for(self.kind, self.scale_um)

    @property
    def xy(self) -> np.ndarray:
        return self.table[["x_um", "y_um"]].to_numpy()

    @property
    def clusters(self) -> np.ndarray:
        return self.table["cluster"].cat.codes.to_numpy(np.int64)

    def sums(self, values: Any) -> Any:
        """Of a matrix with a row per member, over the members of each node."""
        return _membership(self.members.obs["node"].to_numpy()) @ values


@options_of(NodeSettings)
@blas_threads()
def t_cell_nodes(
    section: AnnData,
    *,
    kind: Kind | None = None,
    clusters: str | None = None,
    tumour: str | Collection[str] | None = None,
    totals: str | None = None,
    **settings: Any,
) -> Nodes:
    """The first step of `cw.find_trails`: find the places that hold T cells, and score their exhaustion.

    Raises `NotApplicable` where the section has too few T cells or lacks the genes.

    Parameters
    ----------
    section, kind, clusters, tumour, totals
        As for `cw.find_trails`, with the counts in `X`.

    Returns
    -------
    `Nodes`, for `search_nodes`.
    """
    chosen, kind = NodeSettings.parse(settings), kind or sections.kind_of(section)
    symbols = genes.Symbols(section.var)
    _check(section, symbols, kind, chosen)
    section, depth, labels, in_tumour = _counted(section, kind, clusters, tumour, totals, chosen)
    counts, var, xy = as_counts(section.X), section.var, centroids(section)
    t_genes, exhaustion_genes = symbols.listed(chosen.t_cell_genes), symbols.listed(chosen.exhaustion_genes)
    t_cell_counts, exhaustion = cell_sums(counts, t_genes)[0], cell_sums(counts, exhaustion_genes)[0]
    if kind == "cells":
        types = _labels(section, sections.label_column(section))
        is_member = sections.t_cells_among(types, chosen.t_cell_types)
        labels = regions.niches(xy, types, is_member) if labels is None else labels
    else:
        is_member = t_cell_counts >= (chosen.min_t_cell_counts or (5 if kind == "spots" else 1))
    if is_member.sum() < _FEWEST_MEMBERS:
        raise NotApplicable(f"Only {is_member.sum()} {kind} hold T cells, and trails need {_FEWEST_MEMBERS}.")
    if not exhaustion[is_member].any():
        raise NotApplicable(f"The {kind} that hold T cells have no count of an exhaustion gene.")

    variable, normaliser = genes.variable_genes(counts, depth), genes.Normaliser(counts, depth, kind == "spots")
    everywhere, markers = np.ones(len(depth), bool), symbols.listed(chosen.tumour_genes) & normaliser.usable
    if labels is None:
        labels = regions.cluster_spots(counts, section.obs_names, variable, chosen.seed)
    if in_tumour is not None or kind == "cells":
        in_tumour, markers = everywhere if in_tumour is None else in_tumour, np.zeros_like(markers)
    else:
        in_tumour = regions.tumour_spots(labels, normaliser.values(everywhere, markers))
    min_rho = 0.2 if kind == "spots" else 0.001
    stage = normaliser.follow(in_tumour, symbols.listed(chosen.state_genes), t_genes, min_rho)
    stage |= exhaustion_genes & normaliser.usable
    if stage.sum() < 3:
        raise NotApplicable(
            f"Coherence needs 3 stage genes, and the section has {stage.sum()}. Add to state_genes or exhaustion_genes."
        )

    columns = {"total_counts": depth, "t_cell_counts": t_cell_counts, "exhaustion_counts": exhaustion}
    obs = pd.DataFrame(columns | {"cluster": labels}, section.obs_names)[is_member]
    around = _surroundings(xy, xy[is_member], _SURROUNDINGS[kind])
    obs["t_cell_share"] = (t_cell_counts[around].sum(axis=1) + 0.5) / depth[around].sum(axis=1)
    covariates = _covariates(kind, obs, xy[is_member], section.obs[is_member])
    obs["expected_exhaustion"] = expected_exhaustion(exhaustion[is_member], covariates)

    scale = _pitch(xy, is_member) if kind == "spots" else chosen.pool_radius_um or _POOL_RADIUS_UM[kind]
    obs["node"], table = _node_table(kind, obs, xy[is_member], scale)
    tested = variable & (np.asarray(counts[is_member].sum(axis=0)).ravel() > _MIN_MEAN_COUNT * is_member.sum())
    members = AnnData(counts[is_member], obs, var.assign(tested=tested), obsm={"spatial": xy[is_member]})
    stage_sums = _membership(obs["node"].to_numpy()) @ normaliser.values(is_member, stage)
    stage_values = pd.DataFrame(stage_sums / table[["members"]].to_numpy(), table.index, var.index[stage])
    masks = {"t_cell": t_genes, "exhaustion": exhaustion_genes, "stage": stage, "tumour": markers}
    lists = {name: var.index[mask].tolist() for name, mask in masks.items()}
    lists["missing"] = symbols.absent([*chosen.t_cell_genes, *chosen.exhaustion_genes])
    return Nodes(kind, table, members, stage_values, lists, scale, float(np.ptp(xy, axis=0).max()))


def _check(section: AnnData, symbols: genes.Symbols, kind: str, chosen: NodeSettings) -> None:
    if kind not in _SURROUNDINGS:
        raise InputError(f"There is no kind '{kind}'. Choose from: {name_some(_SURROUNDINGS)}.")
    require_unique_ids(section)
    if kind != "cells" and not is_whole(as_counts(section.X)):
        raise InputError("The slide's X is not whole numbers. Give raw counts, not normalised ones.")
    for name, wanted in (("T-cell", chosen.t_cell_genes), ("exhaustion", chosen.exhaustion_genes)):
        if not symbols.listed(wanted).any():
            raise NotApplicable(
                f"The section has none of the {name} genes ({name_some(wanted, 10)}); "
                f"its genes include {name_some(section.var_names, 3)}."
            )


def _counted(
    section: AnnData,
    kind: Kind,
    clusters: str | None,
    tumour: str | Collection[str] | None,
    totals: str | None,
    chosen: NodeSettings,
) -> tuple[AnnData, np.ndarray, pd.Categorical | None, np.ndarray | None]:
    """The spots with enough counts; and their totals, and their clusters and tumour flags if the user gave them."""
    labels, in_tumour = _labels(section, clusters) if clusters else None, _tumour_flags(section, tumour)
    if labels is not None and (labels.codes < 0).any():
        raise InputError(f"The column '{clusters}' has blanks. Give every spot a cluster.")
    given = obs_column(section, totals, "The section") if totals else cell_sums(as_counts(section.X))[0]
    depth, rows = np.asarray(given, np.float64), np.arange(section.n_obs)
    if kind == "bins":
        section, depth, rows = sections.in_16_um_bins(section, depth)
    kept = depth >= chosen.min_bin_counts if kind == "bins" else depth > 0
    if not kept.any():
        raise NotApplicable(f"None of the {kind} has {chosen.min_bin_counts if kind == 'bins' else 'any'} counts.")
    if not kept.all():
        spatial = {"spatial": centroids(section)[kept]}
        section = AnnData(as_counts(section.X)[kept], section.obs[kept], section.var, obsm=spatial)
    rows = rows[kept]
    return (
        section,
        depth[kept],
        None if labels is None else labels[rows],
        None if in_tumour is None else in_tumour[rows],
    )


def _labels(section: AnnData, column: str) -> pd.Categorical:
    return pd.Categorical(obs_column(section, column, "The section")).remove_unused_categories().rename_categories(str)


def _tumour_flags(section: AnnData, tumour: str | Collection[str] | None) -> np.ndarray | None:
    if tumour is None:
        return None
    given = obs_column(section, tumour, "The section") if isinstance(tumour, str) else pd.Series(list(tumour))
    if given.dtype == bool and len(given) == section.n_obs:
        flags = given.to_numpy()
    else:
        flags = is_in(section.obs_names, given.astype(str))
    if not flags.any():
        raise InputError(
            f"None of the tumour spots ({name_some(given.unique(), 3)}) is in the section, whose ids are like "
            f"{name_some(section.obs_names, 1)}. Give its ids, or a column of true and false."
        )
    return flags


def _surroundings(xy: np.ndarray, centres: np.ndarray, size: int) -> np.ndarray:
    return cKDTree(xy, balanced_tree=False).query(centres, min(size, len(xy)))[1]


def _covariates(kind: Kind, obs: pd.DataFrame, xy: np.ndarray, annotations: pd.DataFrame) -> np.ndarray:
    """What predicts exhaustion counts where there is no trail.

    One member's counts are a noisy measure of its T-cell content and depth, so its surroundings count too.
    """
    own = np.column_stack([obs["t_cell_counts"], obs["total_counts"] - obs["exhaustion_counts"]])
    columns = [np.log1p(own), np.log(obs["t_cell_share"])]
    if kind == "cells":
        columns += [np.log1p(own[_surroundings(xy, xy, size)].sum(axis=1)) for size in _FELLOW_T_CELLS]
        if "first_weight" in annotations:
            columns.append(annotations["first_weight"].fillna(1))  # how much correction the cell needed
    return np.column_stack(columns)


def _pitch(xy: np.ndarray, is_member: np.ndarray) -> float:
    """The smallest distance between T-cell spots; the slide's usual one if no two of them are adjacent."""
    of_members, of_all = (cKDTree(points).query(points, 2)[0][:, 1] for points in (xy[is_member], xy))
    if not of_members.all():
        raise InputError("Some spots share a position. Give one slide at a time, with its own coordinates.")
    return float(min(of_members.min(), np.median(of_all)))


def _node_table(kind: Kind, obs: pd.DataFrame, xy: np.ndarray, scale_um: float) -> tuple[np.ndarray, pd.DataFrame]:
    scored = Scorer(kind, obs, xy, scale_um)(obs["exhaustion_counts"].to_numpy())
    clusters, by_node = obs["cluster"].array, obs.groupby(scored.node_of)
    table = by_node[["total_counts", "t_cell_counts", "exhaustion_counts", "expected_exhaustion"]].sum()
    table = table.assign(
        x_um=scored.xy[:, 0],
        y_um=scored.xy[:, 1],
        score=scored.scores,
        excess=scored.excess,
        t_cell_share=by_node["t_cell_share"].mean(),
        members=by_node.size(),
        cluster=pd.Categorical.from_codes(commonest(clusters.codes, scored.node_of), clusters.categories),
    )
    founders = np.unique(scored.node_of, return_index=True)[1]
    return scored.node_of, table.set_axis(obs.index[founders].rename("cell_id"))


def _membership(node_of: np.ndarray) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(node_of), np.float32), (node_of, np.arange(len(node_of)))))
