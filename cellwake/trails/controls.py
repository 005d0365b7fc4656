"""Sets of control chains that match the trails in size and cluster, for the published, descriptive comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cellwake.errors import warn
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.jit import kernel
from cellwake.trails.chains import Chains, commonest
from cellwake.trails.find import Trails
from cellwake.trails.graph import STEP, Graph, Tree, distance_um, explore, neighbor_graph, new_tree, path_to
from cellwake.trails.nodes import Nodes
from cellwake.trails.rules import UNIT_PER_PITCH
from cellwake.trails.settings import ControlSettings

_SPAN_TOLERANCE = 0.2
_MOST_PATHS = 1_000_000
_SETS_PER_BLOCK = 500


@prints_briefly
@dataclass(frozen=True)
class Controls:
    matches: pd.DataFrame
    """A row per analysed `trail`: its number of `control_chains`, and its `control_match`, which is `exact`,
    `any_cluster`, `any_cluster_and_near_length` or `none`."""
    draws: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    """Sets × matched trails: chains of the pool."""
    pool_offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    pool_nodes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    reason: str | None = None
    """Why there are no sets, if there are none."""

    @property
    def pool(self) -> Chains:
        return Chains(self.pool_offsets, self.pool_nodes)

    @property
    def matched(self) -> pd.Series:
        """The numbers of the trails that have controls."""
        return self.matches["trail"][self.matches["control_match"] != "none"]

    def means(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """In blocks of sets × genes, the mean over a set's chains of their means of `values`, nodes × genes."""
        averaging, n_chains = self.pool.averaging(len(values)), self.draws.shape[1]
        for start in range(0, len(self.draws), _SETS_PER_BLOCK):
            drawn = self.draws[start : start + _SETS_PER_BLOCK]
            entries = np.full(drawn.size, 1 / n_chains), drawn.ravel(), np.arange(len(drawn) + 1) * n_chains
            sets = sparse.csr_matrix(entries, shape=(len(drawn), self.pool.size))
            yield (sets @ averaging).astype(values.dtype).toarray() @ values


class _Wish(NamedTuple):
    """What a control chain must be: of a cluster, or with -1 of any; and of a size within bounds."""

    cluster: int
    least: float
    most: float

    def overlaps(self, other: _Wish) -> bool:
        alike = self.cluster == other.cluster or min(self.cluster, other.cluster) < 0
        return alike and self.least <= other.most and other.least <= self.most


@options_of(ControlSettings)
def draw_controls(found: Trails, **settings: Any) -> Controls:
    """Draw sets of control chains: one chain per trail, off all trails and without repeats.

    A chain matches a trail in cluster and number of nodes; where nodes are pooled, in cluster and span.

    Parameters
    ----------
    found
        From `cw.find_trails`.

    Returns
    -------
    `Controls`, for `fit_trends`, `compare_genes` and `receptor_sharing`. Its `matches` says how well each trail
    was matched.
    """
    chosen = ControlSettings.parse(settings)
    analysed = found.trails if chosen.analyse == "all" else found.trails[found.trails["significant"]]
    if len(analysed) > chosen.max_analysed:
        message = f"Of {len(analysed):,} trails, the {chosen.max_analysed:,} strongest are analysed."
        warn(f"{message} The setting trails.max_analysed allows more.")
    matches = analysed[["trail"]].head(chosen.max_analysed).assign(control_match="none", control_chains=0)
    matches = matches.reset_index(drop=True)
    if matches.empty:
        return Controls(matches, reason=found.reason or "No trail is significant.")
    nodes, trails = found.chains(matches["trail"])
    rng = np.random.default_rng([chosen.seed, 1])
    clusters = commonest(nodes.clusters[trails.nodes], trails.owners)
    free = np.isin(nodes.clusters, clusters)
    free[found.chains()[1].nodes] = False
    pool = _pool(nodes, np.flatnonzero(free), trails, rng)
    pool_clusters = commonest(nodes.clusters[pool.nodes], pool.owners)
    pool_sizes, sizes = (of.lengths if nodes.kind == "spots" else of.spans(nodes.xy) for of in (pool, trails))

    draws, granted = np.empty((trails.size, chosen.control_sets), np.int32), list[_Wish]()
    for row, (cluster, size) in enumerate(zip(clusters, sizes, strict=True)):
        for name, wish in _wishes(nodes, cluster, size).items():
            fits = (pool_sizes >= wish.least) & (pool_sizes <= wish.most)
            options = np.flatnonzero(fits & (pool_clusters == cluster) if wish.cluster >= 0 else fits)
            rivals = [column for column, other in enumerate(granted) if wish.overlaps(other)]
            if len(options) > len(rivals):
                draws[len(granted)] = _draw_other_than(draws[rivals], options, rng)
                matches.loc[row, ["control_match", "control_chains"]] = name, len(options)
                granted.append(wish)
                break
    if not granted:
        return Controls(matches, reason="No chain off the trails matches a trail in size.")
    _report_inexact(matches)
    used, renumbered = np.unique(draws[: len(granted)].T, return_inverse=True)
    return Controls(matches, renumbered.reshape(-1, len(granted)).astype(np.int32), *pool.take(used))


def two_sided(at_least: np.ndarray, at_most: np.ndarray, n_sets: int) -> np.ndarray:
    """The empirical p-value, from the number of sets at least and at most as large as the observation."""
    return np.minimum(1, 2 * (1 + np.minimum(at_least, at_most)) / (n_sets + 1))


def _wishes(nodes: Nodes, cluster: int, size: float) -> dict[str, _Wish]:
    slack = 0 if nodes.kind == "spots" else _SPAN_TOLERANCE * size
    wishes = {"exact": _Wish(cluster, size - slack, size + slack), "any_cluster": _Wish(-1, size - slack, size + slack)}
    return wishes | ({"any_cluster_and_near_length": _Wish(-1, size - 1, size + 1)} if nodes.kind == "spots" else {})


def _draw_other_than(taken: np.ndarray, options: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    drawn, clashing = np.empty(taken.shape[1], np.int32), np.arange(taken.shape[1])
    while len(clashing):
        drawn[clashing] = rng.choice(options, len(clashing))
        clashing = clashing[(taken.take(clashing, axis=1) == drawn[clashing]).any(axis=0)]
    return drawn


def _report_inexact(matches: pd.DataFrame) -> None:
    unmatched = (matches["control_match"] == "none").sum()
    if relaxed := (matches["control_match"] != "exact").sum() - unmatched:
        warn(f"{relaxed} of {len(matches)} trails are compared with tissue that matches them only loosely.")
    if unmatched:
        message = f"{unmatched} of {len(matches)} trails have no control, and are left out of descriptive comparisons."
        warn(message)


def _pool(nodes: Nodes, free: np.ndarray, trails: Chains, rng: np.random.Generator) -> Chains:
    """Shortest paths among the free nodes. Past a million, those from a random part of the nodes."""
    if nodes.kind == "spots":
        unit = UNIT_PER_PITCH * nodes.scale_um
        spans, min_nodes, limit = (3 * unit, 7 * unit), 2, (trails.lengths.max() + 1) * STEP
    else:
        extremes = np.quantile(trails.spans(nodes.xy), [0, 1]) * [1 - _SPAN_TOLERANCE, 1 + _SPAN_TOLERANCE]
        spans, min_nodes, limit = tuple(extremes), 6, 3 * extremes[1] / nodes.rules.step_um * STEP
    if len(free) < min_nodes:
        return Chains.of([])
    graph = neighbor_graph(nodes.xy[free], nodes.rules.step_um)
    offsets, paths = _paths(graph, new_tree(graph), rng.permutation(len(free)), spans, min_nodes, int(limit))
    return Chains(offsets, free[paths])


@kernel
def _paths(
    graph: Graph, tree: Tree, sources: np.ndarray, spans: tuple[float, float], min_nodes: int, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    offsets, nodes, level, done = [0], [0], np.zeros(len(sources)), np.zeros(len(sources), np.bool_)
    for source in sources:
        if len(offsets) > _MOST_PATHS:
            break
        done[source] = True
        for target in tree.reached[: explore(graph, tree, source, level, 0.0, limit)]:
            if not done[target] and spans[0] <= distance_um(graph.xy, source, target) <= spans[1]:
                path = path_to(tree.previous, target)
                if len(path) >= min_nodes:
                    for node in path:
                        nodes.append(node)
                    offsets.append(len(nodes) - 1)
    return np.array(offsets), np.array(nodes)[1:]
