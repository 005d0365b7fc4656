"""Candidates: chains of neighbouring nodes whose score rises, from a path search and a line search."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from cellwake.numerics.jit import inner_kernel, kernel
from cellwake.trails.chains import Chains
from cellwake.trails.graph import (
    NODE_BITS,
    UNREACHED,
    Graph,
    Neighbors,
    Tree,
    distance_um,
    explore,
    neighbor_graph,
    neighbors_within,
    new_tree,
    path_to,
)
from cellwake.trails.rules import Rules

_END_QUANTILE = 2 / 3
_TUBE_QUANTILE = 0.005
_DROP_QUANTILE = 0.1
_END_EXCESS, _RISE_EXCESS, _DIP_EXCESS = 1.5, 2.0, 1.0  # in standard deviations
_LONGEST_IN_SPANS = 1.75


class Tubes(NamedTuple):
    """What the line search needs, apart from scores."""

    around: Neighbors
    radius_um: float
    height_um: float
    """The height given to the largest score."""
    min_span_um: float


class Thresholds(NamedTuple):
    start_max_score: float
    end_min_score: float
    min_rise: float
    max_drop: float


class _Climb(NamedTuple):
    """What the path search asks of a path."""

    max_start: float
    min_rise: float
    min_span_um: float
    min_nodes: int
    max_dip: float = 0.0
    max_length: int = UNREACHED


@dataclass(frozen=True)
class Search:
    """A search on fixed positions, to be run on any number of scorings."""

    rules: Rules
    graph: Graph
    tubes: Tubes | None = None

    @classmethod
    def on(cls, xy: np.ndarray, rules: Rules, extent_um: float, tube_radius_um: float | None = None) -> Search:
        graph = neighbor_graph(xy, rules.step_um)
        if rules.line_span_um is None:
            return cls(rules, graph)
        radius = tube_radius_um or _tube_radius(xy, rules.step_um)
        return cls(rules, graph, Tubes(neighbors_within(xy, rules.region_um), radius, extent_um, rules.line_span_um))

    def thresholds(self, scores: np.ndarray) -> Thresholds:
        ordered, last = np.sort(scores), len(scores) - 1
        shares = np.array([self.rules.start_quantile, _END_QUANTILE, self.rules.rise_quantile])
        start, end, rise = np.interp(shares * last, np.arange(last + 1), ordered).tolist()
        return Thresholds(start, end, rise, _difference_quantile(ordered, _DROP_QUANTILE) if self.tubes else np.nan)

    def run(self, scores: np.ndarray, most: int = UNREACHED) -> dict[str, Chains]:
        """By search. Lines may repeat. The path search gives up once it has more than `most`."""
        rules, limits, tree = self.rules, self.thresholds(scores), new_tree(self.graph)
        climb = _Climb(limits.start_max_score, limits.min_rise, float(rules.min_span_um), rules.min_nodes)
        found = {"path": Chains(*_paths(self.graph, tree, scores, climb, most))}
        if self.tubes and scores.max() > 0:
            found["line"] = Chains(*_lines(self.graph.xy, self.tubes, scores, limits, rules.step_um, rules.min_nodes))
        return found

    def tolerant(self, excess: np.ndarray) -> Chains:
        """Paths on the variance-stabilised scale that may dip a little. This is no part of the published method.

        Noise breaks about half of all real gradients for the published searches, which allow next to no dip.
        It goes downhill from the few high nodes, which is far less work than going up from the many low ones.
        """
        span_um, min_nodes = float(self.rules.min_span_um), self.rules.min_nodes
        longest = int(_LONGEST_IN_SPANS * span_um * self.graph.per_um)
        descent = _Climb(-_END_EXCESS, _RISE_EXCESS, span_um, min_nodes, _DIP_EXCESS, longest)
        offsets, nodes = _paths(self.graph, new_tree(self.graph), -excess, descent, UNREACHED)
        return Chains(len(nodes) - offsets[::-1], nodes[::-1].copy())


def _tube_radius(xy: np.ndarray, guess_um: float) -> float:
    """A low quantile of the n × n matrix of distances, without building it; at least the smallest distance."""
    tree, place = cKDTree(xy), _TUBE_QUANTILE * (len(xy) ** 2 - 1)
    while tree.count_neighbors(tree, guess_um) < max(place + 2, len(xy) + 1):
        guess_um *= 1.5
    first, second = tree.query_pairs(guess_um, output_type="ndarray").T
    between = np.sort(np.linalg.norm(xy[first] - xy[second], axis=1))
    lowest = np.append(np.zeros(len(xy)), between.repeat(2))
    return float(max(np.interp(place, np.arange(len(lowest)), lowest), between[0]))


def _difference_quantile(ordered: np.ndarray, share: float) -> float:
    """Of the n × n matrix of absolute differences, in which n are zero and each other occurs twice."""
    place = share * (len(ordered) ** 2 - 1)
    ranks = ((int(place) + above - len(ordered)) // 2 for above in (0, 1))
    low, high = (_nth_difference(ordered, rank) if rank >= 0 else 0.0 for rank in ranks)
    return low + (high - low) * (place % 1)


@kernel
def _nth_difference(ordered: np.ndarray, rank: int) -> float:
    """By bisection, with both bounds moved to differences that occur."""
    low, high = 0.0, ordered[-1] - ordered[0]
    while low < high:
        middle = (low + high) / 2
        middle = low if middle == high else middle
        count, below, above, left = 0, low, high, 0
        for right in range(len(ordered)):
            while ordered[right] - ordered[left] > middle:
                left += 1
            count += right - left
            below = max(below, ordered[right] - ordered[left])
            if left:
                above = min(above, ordered[right] - ordered[left - 1])
        low, high = (low, below) if count > rank else (above, high)
    return low


@kernel
def _paths(graph: Graph, tree: Tree, heights: np.ndarray, climb: _Climb, most: int) -> tuple[np.ndarray, np.ndarray]:
    offsets, nodes = [0], [0]
    for start in range(len(heights)):
        if heights[start] > climb.max_start or len(offsets) > most + 1:
            continue
        for target in tree.reached[: explore(graph, tree, start, heights, climb.max_dip, climb.max_length)]:
            rise = heights[target] - heights[start]
            if rise > climb.min_rise and distance_um(graph.xy, start, target) > climb.min_span_um:
                path = path_to(tree.previous, target)
                if len(path) >= climb.min_nodes:
                    for node in path:
                        nodes.append(node)
                    offsets.append(len(nodes) - 1)
    return np.array(offsets), np.array(nodes)[1:]


@kernel
def _lines(
    xy: np.ndarray, tubes: Tubes, scores: np.ndarray, limits: Thresholds, step_um: float, min_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    indptr, indices = tubes.around
    n_nodes, scale = len(scores), tubes.height_um / scores.max()
    points, work = np.empty((5, n_nodes)), np.empty((4, n_nodes), np.int64)
    x, y, z, slack = points[0], points[1], points[2], points[3]
    local, chain = work[0], work[1]
    offsets, nodes = [0], [0]
    for start in range(n_nodes):
        if scores[start] > limits.start_max_score:
            continue
        n_local = indptr[start + 1] - indptr[start] + 1
        for i in range(n_local):
            node = local[i] = indices[indptr[start] + i - 1] if i else start
            x[i], y[i] = xy[node, 0] - xy[start, 0], xy[node, 1] - xy[start, 1]
            z[i] = (scores[node] - scores[start]) * scale
            slack[i] = x[i] ** 2 + y[i] ** 2 + z[i] ** 2 - tubes.radius_um**2
        for end in range(n_local):
            if scores[local[end]] < limits.end_min_score or x[end] ** 2 + y[end] ** 2 < tubes.min_span_um**2:
                continue
            length = _tube(points, work, n_local, end)
            if length < min_nodes:
                continue
            length, steps = _rising(chain, length, scores, limits.max_drop), 1
            while steps < length and distance_um(xy, chain[steps - 1], chain[steps]) < step_um:
                steps += 1
            if steps == length >= min_nodes:
                for place in range(length):
                    nodes.append(chain[place])
                offsets.append(len(nodes) - 1)
    return np.array(offsets), np.array(nodes)[1:]


@inner_kernel
def _tube(points: np.ndarray, work: np.ndarray, n_local: int, end: int) -> int:
    """Write the nodes near the line from the origin through `end` to `work[1]`, in order along it.

    No loop branches on the data, which makes this several times faster than filtering and sorting.
    """
    x, y, z, slack, outside = points[0], points[1], points[2], points[3], points[4]
    local, chain, inside, keys = work[0], work[1], work[2], work[3]
    dx, dy, dz = x[end], y[end], z[end]
    planar, length = dx * dx + dy * dy, 0
    for i in range(n_local):
        outside[i] = slack[i] * (planar + dz * dz) - (x[i] * dx + y[i] * dy + z[i] * dz) ** 2
    for i in range(n_local):
        inside[np.uint64(length)] = i
        length += outside[i] <= 0
    for place in range(length):
        i = inside[place]
        # Rounded, so that nodes abreast tie exactly and go in node order.
        keys[place] = int(np.rint((x[i] * dx + y[i] * dy) * (2.0**30 / planar))) << NODE_BITS | local[i]
    for place in range(length):
        rank = 0
        for other in range(length):
            rank += keys[other] < keys[place]
        chain[rank] = local[inside[place]]
    return length


@inner_kernel
def _rising(chain: np.ndarray, length: int, scores: np.ndarray, max_drop: float) -> int:
    """Turn the chain to start no higher than it ends, and remove each node after which the score drops too far,
    until there is none. Returns the new length."""
    if scores[chain[0]] > scores[chain[length - 1]]:
        for place in range(length // 2):
            chain[place], chain[length - 1 - place] = chain[length - 1 - place], chain[place]
    while True:
        kept = 0
        for place in range(length - 1):
            node = chain[kept] = chain[place]
            kept += scores[node] - scores[chain[place + 1]] <= max_drop
        chain[kept] = chain[length - 1]
        if kept + 1 == length:
            return length
        length = kept + 1
