"""`find_trails`: the published trails of a section, each with a p-value."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.errors import InputError, NotApplicable, name_some
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.parallel import blas_threads
from cellwake.trails.chains import Chains, commonest
from cellwake.trails.nodes import Nodes, t_cell_nodes
from cellwake.trails.search import Search
from cellwake.trails.selection import select
from cellwake.trails.settings import Kind, NodeSettings, SearchSettings
from cellwake.trails.significance import gradients, null_gradients, p_values

_CANDIDATE_COLUMNS = {
    **{"spots": object, "search": object, "length": int, "span_um": float, "rise": float, "cluster": object},
    **{"coherence": float, "alternatives": int, "best_alternative": float, "selected": bool},
    **{"gradient": float, "p_value": float, "significant": bool},
}
_TRAIL_COLUMNS = {"trail": int, **_CANDIDATE_COLUMNS, "shared_spots": int}
_NO_CANDIDATE = "No chain of {} or more neighbouring T-cell nodes has a rising score."
_NO_TRAIL = "None of the {:,} candidates is significant or more coherent than other routes."


class _FindSettings(SearchSettings, NodeSettings):
    pass


@dataclass(frozen=True, repr=False)
class Trails:
    trails: pd.DataFrame
    """Strongest first, numbered in `trail`: the candidates that the published method keeps (`selected`), and the
    best significant chain of each place where it keeps no significant one. `spots` are ids, start first."""
    candidates: pd.DataFrame
    """All that the published searches found, with the same columns."""
    thresholds: dict[str, float]
    """What the searches derived from the slide."""
    permutations: int = 0
    """How many were run. They stop once no candidate can be significant."""
    reason: str | None = None
    """Why there is no trail, if there is none."""
    nodes: Nodes | None = None

    @property
    def p_value(self) -> float:
        """The slide's: that of its best trail, or 1."""
        return float(self.trails["p_value"].to_numpy().min(initial=1))

    def summary(self) -> dict[str, Any]:
        significant = int(self.trails["significant"].sum())
        return {
            "trail_candidates": len(self.candidates),
            "significant_trails": significant,
            "chance_trails": len(self.trails) - significant,
            "trail_p_value": self.p_value,
            "trail_permutations": self.permutations,
            "no_trail_reason": self.reason,
        }

    def chains(self, numbers: Collection[int] | None = None) -> tuple[Nodes, Chains]:
        """The nodes, and some or all trails as chains of them."""
        if self.nodes is None:
            raise NotApplicable(self.reason or "The trails were restored without their nodes.")
        spots = self.trails["spots"] if numbers is None else self.trails.set_index("trail")["spots"][list(numbers)]
        rows = self.nodes.table.index.get_indexer(spots.explode())
        return self.nodes, Chains(np.cumsum([0, *map(len, spots)]), rows.astype(np.int64))

    def spots(self) -> pd.DataFrame:
        """A row per `trail` and `position`, from 1, with the columns of its node."""
        if self.nodes is None:
            return pd.DataFrame(columns=["trail", "position", "cell_id", "x_um", "y_um", "score"])
        nodes, chains = self.chains()
        table = nodes.table.iloc[chains.nodes].reset_index()
        return table.assign(trail=self.trails["trail"].to_numpy()[chains.owners], position=chains.positions + 1)

    def __repr__(self) -> str:
        counted = "{significant_trails} significant, {chance_trails} that chance explains".format(**self.summary())
        return f"Trails({self.reason or counted})"


@options_of(NodeSettings, SearchSettings)
@shows_progress("Finding trails")
def find_trails(
    section: AnnData,
    *,
    layer: str | None = None,
    kind: Kind | None = None,
    clusters: str | None = None,
    tumour: str | Collection[str] | None = None,
    totals: str | None = None,
    stage_values: pd.DataFrame | None = None,
    **settings: Any,
) -> Trails:
    """Chains of neighbouring T-cell nodes along which exhaustion rises, by ReMiTT, with calibrated p-values.

    Parameters
    ----------
    section
        Raw counts of Visium spots or HD bins; or corrected counts of single cells, with `obs["cell_type"]`.
    layer
        The matrix that holds the counts. By default it is found.
    kind
        `spots`, `bins` or `cells`, where the reader has not recorded it.
    clusters
        A column of regions, to use in place of clustering.
    tumour
        The ids of the tumour spots, or a column that is true for them.
    totals
        A column of total counts, where genes have been filtered out.
    stage_values
        Spots × genes by id, in place of the normalised stage genes on which coherence is measured.

    Returns
    -------
    `Trails`, whose `trails` has a row for each. A section that can have none gives empty tables and a `reason`.
    """
    chosen = _FindSettings.parse(settings)
    section = with_raw_counts(section, layer, fractional=True)  # cells may be corrected; spots are judged below
    of_nodes, of_search = (chosen.model_dump(include=set(s.model_fields)) for s in (NodeSettings, SearchSettings))
    try:
        nodes = t_cell_nodes(section, kind=kind, clusters=clusters, tumour=tumour, totals=totals, **of_nodes)
        return search_nodes(nodes if stage_values is None else _with_stage_values(nodes, stage_values), **of_search)
    except NotApplicable as error:
        return _none_found(str(error), {})


@options_of(SearchSettings)
@blas_threads()
def search_nodes(nodes: Nodes, **settings: Any) -> Trails:
    """The second step of `cw.find_trails`: search for chains, select among them and test them.

    Parameters
    ----------
    nodes
        From `t_cell_nodes`.

    Returns
    -------
    `Trails`, as from `cw.find_trails`.
    """
    chosen, scores = SearchSettings.parse(settings), nodes.table["score"].to_numpy(copy=True)
    search = Search.on(nodes.xy, nodes.rules, nodes.extent_um, chosen.tube_radius_um)
    thresholds = {name: value for name, value in search.thresholds(scores)._asdict().items() if not np.isnan(value)}
    thresholds |= {"step_um": nodes.rules.step_um} | (
        {"tube_radius_um": search.tubes.radius_um} if search.tubes else {}
    )
    found_by: dict[tuple[int, ...], str] = {}
    for name, found in search.run(scores, chosen.max_candidates).items():
        found_by |= {chain: "both" if chain in found_by else name for chain in found.tuples()}
    if len(found_by) > chosen.max_candidates:
        raise NotApplicable(
            f"The search finds over {chosen.max_candidates:,} candidates. Raise min_t_cell_counts, or max_candidates."
        )
    candidates, excess = Chains.of(found_by), nodes.table["excess"].to_numpy(copy=True)
    tolerant = search.tolerant(excess)
    gradient, of_tolerant = (gradients(chains, excess, search.graph) for chains in (candidates, tolerant))
    if not (candidates.size or tolerant.size):
        return replace(_none_found(_NO_CANDIDATE.format(nodes.rules.min_nodes), thresholds), nodes=nodes)
    null = null_gradients(nodes, search, np.append(gradient, of_tolerant).max(), chosen)

    def described(chains: Chains, strengths: np.ndarray) -> pd.DataFrame:
        ids, p_value = nodes.table.index.to_numpy(object), p_values(strengths, null)
        columns = {
            "spots": pd.Series([ids[list(chain)].tolist() for chain in chains.tuples()], dtype=object),
            "length": chains.lengths,
            "span_um": chains.spans(nodes.xy),
            "rise": np.subtract(*chains.ends(scores)[::-1]),
            "cluster": nodes.table["cluster"].cat.categories[commonest(nodes.clusters[chains.nodes], chains.owners)],
        }
        return pd.DataFrame(columns).assign(gradient=strengths, p_value=p_value, significant=p_value <= chosen.alpha)

    published = described(candidates, gradient).join(select(search, candidates, nodes.stage_values.to_numpy()))
    published = _strongest_first(published.assign(search=list(found_by.values())))
    passed = p_values(of_tolerant, null) <= chosen.alpha
    further = described(tolerant.take(passed), of_tolerant[passed]).assign(search="tolerant", selected=False)
    further = further.assign(coherence=np.nan, alternatives=0, best_alternative=np.nan)
    trails = _reported(_strongest_first(published, further))
    reason = _NO_TRAIL.format(len(published)) if len(published) else _NO_CANDIDATE.format(nodes.rules.min_nodes)
    return Trails(trails, published, thresholds, len(null), reason if trails.empty else None, nodes)


def _strongest_first(*tables: pd.DataFrame) -> pd.DataFrame:
    joined = pd.concat([table[list(_CANDIDATE_COLUMNS)].astype(_CANDIDATE_COLUMNS) for table in tables])
    return joined.sort_values("gradient", ascending=False, kind="stable", ignore_index=True)


def _reported(chains: pd.DataFrame) -> pd.DataFrame:
    """The published selection is blind to the gradient, and alone would lose most real trails."""
    kept, significant = chains["selected"].to_numpy(copy=True), chains["significant"]
    covered = set(chains["spots"][significant & kept].explode())
    for row, spots in chains["spots"][significant & ~kept].items():
        if covered.isdisjoint(spots):
            kept[row] = True
            covered.update(spots)
    trails = chains[kept].reset_index(drop=True)
    shared = trails["spots"].explode().duplicated(keep=False).groupby(level=0).sum()
    return trails.assign(trail=trails.index + 1, shared_spots=shared)[list(_TRAIL_COLUMNS)]


def _none_found(reason: str, thresholds: dict[str, float]) -> Trails:
    trails, candidates = (pd.DataFrame(columns=list(of)).astype(of) for of in (_TRAIL_COLUMNS, _CANDIDATE_COLUMNS))
    return Trails(trails, candidates, thresholds, reason=reason)


def _with_stage_values(nodes: Nodes, values: pd.DataFrame) -> Nodes:
    of_members = values.reindex(nodes.members.obs_names)
    if (lacking := of_members.isna().any(axis=1)).any():
        raise InputError(f"stage_values lacks values for {name_some(of_members.index[lacking])}. Index it by spot id.")
    means = of_members.groupby(nodes.members.obs["node"]).mean().set_axis(nodes.table.index)
    return replace(nodes, stage_values=means, gene_lists=nodes.gene_lists | {"stage": list(values)})
