"""Sweeps over the cells, and the learning of the model between them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from cellwake.numerics.counts import cell_sums, with_values
from cellwake.parallel import map_ranges
from cellwake.unmix import profiles
from cellwake.unmix.arrays import Batch, Beliefs, Scratch, Tally, TissueModel
from cellwake.unmix.cell import update_cells
from cellwake.unmix.constants import BURSTS_PER_COUNT
from cellwake.unmix.tissue import FallOff, Geometry

_ROUNDS_ON_STATES = 3
"""Labels and errors are the same after seven."""
_CELLS_PER_RANGE = 1024
_HIDDEN_PER_EXPOSURE = 0.3
_AMBIENT_PER_EXPOSURE = 0.15
"""A hidden cell and the ambient add these shares of what all neighbours add. Neither can be told from expression
by place, so left free they would take real counts; tied to the leakage in the plane, they are 0 in clean tissue."""
_SENDER_HALF_WEIGHT = 10.0
"""A pair has one exposure however large the sender, so beyond this many counts it teaches little more."""
_FIRST_HIDDEN_RATE = 0.2
_FIRST_HIDDEN_SHARE = 0.25
_OVERSTEP = 3.0
"""Bursts were counted at the present concentration and will follow the next, so its step is this much longer."""


@dataclass(frozen=True)
class Start:
    """What is known of a section before it is unmixed."""

    prior: np.ndarray
    """Types × genes."""
    class_of: np.ndarray
    """Per type."""
    weights: np.ndarray
    """Cells × types, float32; rows sum to 1."""
    calls: np.ndarray
    is_given: np.ndarray
    """Per cell: its type or -1, and whether that must stay."""


class Unmixing:
    """A model and beliefs about every cell, each improved in turn from the other."""

    def __init__(self, counts: sparse.csr_matrix, tissue: Geometry, start: Start) -> None:
        self._counts, self._tissue, self._start = counts, tissue, start
        totals, n_types = cell_sums(counts)[0], len(start.prior)
        states = np.where(start.calls >= 0, start.calls, start.weights.argmax(axis=1))
        self.beliefs = Beliefs(counts.data.copy(), totals, start.weights.copy(), states)
        self._spare = Beliefs(*(values.copy() for values in self.beliefs))
        self.fall_off = FallOff(typical_size=float(totals.mean()))
        self.model = TissueModel(
            profiles=start.prior.astype(np.float32),
            type_of=np.arange(n_types),
            share_of_type=np.ones(n_types),
            class_of=start.class_of,
            prevalence=_prevalence(start.weights),
            concentration=max(100.0, tissue.n_genes / 3),
            log_size=float(np.log1p(totals).mean()),
            size_power=0.0,
            ambient_counts=0.0,
            hidden_rate=_FIRST_HIDDEN_RATE,
            hidden_counts=_FIRST_HIDDEN_SHARE * float(totals.mean()),
        )
        self.from_neighbors = np.zeros(tissue.neighbors.shape, np.float32)
        """Cells × places: the share of a cell's foreign counts from each neighbour."""

    def learn(self, cells: np.ndarray, max_states: int, seed: int) -> None:
        """Fit the model on `cells`.

        Each type's first profile is that of the section's own clearest cells of it, not the reference's. One round
        with one profile per type then gives an under-called type its cells back, before states can form around them.
        """
        calls = self._start.calls[cells]
        clarity = self._start.weights[cells, calls] ** 2
        self._learn_profiles(profiles.rough_bursts(self._counts[cells], calls, len(self._start.prior), clarity))
        self._learning_round(cells)
        self._divide_types(cells, max_states, seed)
        for _ in range(_ROUNDS_ON_STATES):
            self._learning_round(cells)

    def sweep(self, cells: np.ndarray) -> None:
        """Update the beliefs about `cells`."""

        def work(start: int, stop: int) -> None:
            self._update(cells[start:stop])

        for spare, present in zip(self._spare, self.beliefs, strict=True):
            np.copyto(spare, present)
        map_ranges(work, len(cells), _CELLS_PER_RANGE)
        self.beliefs, self._spare = self._spare, self.beliefs

    def _learning_round(self, cells: np.ndarray) -> None:
        parts = map_ranges(lambda start, stop: self._update(cells[start:stop]), len(cells), _CELLS_PER_RANGE)
        self.beliefs, self._spare = self._spare, self.beliefs
        bursts, *by_cell = zip(*parts, strict=True)
        tally = Tally(reduce(np.add, bursts), *map(np.concatenate, by_cell))
        self._learn_leakage(cells, tally)
        self._learn_profiles(tally.bursts)

    def _update(self, cells: np.ndarray) -> Tally:
        tissue, n_places = self._tissue, self._tissue.neighbors.shape[1]
        batch = Batch(
            cells,
            self._start.calls[cells],
            self._start.is_given[cells],
            tissue.neighbors[cells],
            tissue.distances_um[cells],
            self.fall_off.exposure(tissue, cells, self.beliefs.totals),
        )
        tally = Tally.zeros(self.model, len(cells), n_places)
        most_detected = int((tissue.rows.indptr[cells + 1] - tissue.rows.indptr[cells]).max())
        work = Scratch.allocate(self.model, n_places, most_detected)
        update_cells(tissue.rows, batch, self.model, self.beliefs, self._spare, tally, work)
        foreign = tally.from_neighbors.sum(axis=1) + tally.from_elsewhere
        self.from_neighbors[cells] = tally.from_neighbors / np.maximum(foreign, 1e-30)[:, None]
        return tally

    def _learn_leakage(self, cells: np.ndarray, tally: Tally) -> None:
        """Only pairs of unlike cells teach the fall-off: like ones resemble each other without any leak."""
        types, totals, neighbors = self.beliefs.types, self.beliefs.totals, self._tissue.neighbors[cells]
        unlike = np.maximum(1 - np.einsum("ct,cpt->cp", types[cells], types[neighbors]), 0)
        weights = 1 / (1 + totals[neighbors] / _SENDER_HALF_WEIGHT)
        taken, offered = weights * tally.from_neighbors, weights * unlike * totals[neighbors] * BURSTS_PER_COUNT
        self.fall_off = self.fall_off.refitted(self._tissue, cells, totals, taken, offered)
        in_plane = float(self.fall_off.exposure(self._tissue, cells, totals).sum(axis=1).mean() * totals[cells].mean())
        self.model = self.model._replace(
            prevalence=_prevalence(types[cells]),
            concentration=_concentration(self.model.concentration, tally),
            log_size=float(np.log1p(tally.own).mean()),
            size_power=self.fall_off.size_power,
            ambient_counts=_AMBIENT_PER_EXPOSURE * in_plane,
            hidden_rate=float((tally.has_hidden.sum() + 0.5) / (len(cells) + 1)),
            hidden_counts=_HIDDEN_PER_EXPOSURE * in_plane,
        )

    def _learn_profiles(self, bursts: np.ndarray) -> None:
        type_of, sizes = self.model.type_of, bursts.sum(axis=1) + 1
        learned = profiles.state_profiles(bursts, type_of, self._start.prior, self.model.prevalence)
        self.model = self.model._replace(
            profiles=learned.astype(np.float32), share_of_type=sizes / np.bincount(type_of, sizes)[type_of]
        )

    def _divide_types(self, cells: np.ndarray, max_states: int, seed: int) -> None:
        """A state stays of the type that it came from. A type's first state keeps the type's number,
        so the beliefs about other cells stay valid."""
        kept, kinds = with_values(self._counts, self.beliefs.kept)[cells], self.beliefs.state[cells]
        type_of, states = list(self.model.type_of), kinds.copy()
        for kind in np.unique(kinds):
            members = np.flatnonzero(kinds == kind)
            found = profiles.divide_into_states(kept[members], max_states, seed)
            states[members] = np.where(found > 0, len(type_of) + found - 1, kind)
            type_of += [kind] * found.max()
        self.model = self.model._replace(type_of=np.array(type_of))
        self._learn_profiles(profiles.rough_bursts(kept, states, len(type_of)))
        self.beliefs.state[cells] = states


def _prevalence(types: np.ndarray) -> np.ndarray:
    return (types.sum(axis=0, dtype=np.float64) + 1) / sum(types.shape)


def _concentration(present: float, tally: Tally) -> float:
    """A damped Newton step to the value at which cells of these sizes would have the bursts that they do."""
    relative = tally.own / present
    surplus = tally.bursts.sum() - present * np.log1p(tally.own / (present - 0.5)).sum()
    slope = present * (np.log1p(relative) - relative / (1 + relative)).sum()
    return float(max(present * np.exp(np.clip(_OVERSTEP * surplus / (slope + 20), -0.5, 0.5)), 5))
