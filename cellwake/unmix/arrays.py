"""The arrays that the kernels read and write."""

from typing import NamedTuple

import numpy as np

from cellwake.unmix.constants import COLUMN_BLOCK, MAX_CANDIDATES


class TissueModel(NamedTuple):
    """What is learned from a section. A type has one or more states, each with a profile."""

    profiles: np.ndarray
    """States × genes, float32; rows sum to 1."""
    type_of: np.ndarray
    share_of_type: np.ndarray
    """Per state: its type, and how much of that type it makes up."""
    class_of: np.ndarray
    prevalence: np.ndarray
    """Per type."""
    concentration: float
    """The larger, the closer cells keep to their profile."""
    log_size: float
    """Mean log of a cell's own counts."""
    size_power: float
    """What a cell takes in grows with this power of its size."""
    ambient_counts: float
    """What a cell would take in from no cell in particular, were all around it of other types."""
    hidden_rate: float
    hidden_counts: float
    """How often a hidden cell overlaps a cell, and the mean of what it then adds."""


class Batch(NamedTuple):
    """The cells to update, with a row for each."""

    cells: np.ndarray
    calls: np.ndarray
    """The type that the cell came with, or -1."""
    is_given: np.ndarray
    """Whether that type is a label that must stay, and not just RCTD's opinion."""
    neighbors: np.ndarray
    distances_um: np.ndarray
    exposure: np.ndarray
    """These three are cells × places."""


class Beliefs(NamedTuple):
    """What is held true of every cell."""

    kept: np.ndarray
    """Per stored count, the part that came from the cell or from others of its type."""
    totals: np.ndarray
    types: np.ndarray
    """Cells × types probabilities."""
    state: np.ndarray


class Tally(NamedTuple):
    """Posterior means that learning needs. Rows follow the cells that were updated."""

    bursts: np.ndarray
    """States × genes, of own counts."""
    own: np.ndarray
    has_hidden: np.ndarray
    from_elsewhere: np.ndarray
    from_neighbors: np.ndarray
    """Cells × places. This and `from_elsewhere` are in bursts, and leave out the cell's own type."""

    @classmethod
    def zeros(cls, model: TissueModel, n_cells: int, n_places: int) -> Tally:
        own, has_hidden, from_elsewhere = np.zeros((3, n_cells))
        return cls(np.zeros(model.profiles.shape), own, has_hidden, from_elsewhere, np.zeros((n_cells, n_places)))


class Cell(NamedTuple):
    """Scratch that describes one cell. Columns are its detected genes, and then padding with a weight of 0."""

    column_of_gene: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    """A fractional count is the next whole one, with a weight below 1."""
    n_repeated: np.ndarray
    repeated: np.ndarray
    """The columns whose count is above 1."""
    profiles: np.ndarray
    company: np.ndarray
    """Per type, its share of the surroundings."""
    company_profile: np.ndarray
    sources: np.ndarray
    """Shares of each source's expression: the neighbours, then the ambient, then the hidden cell."""
    offered: np.ndarray
    screened: np.ndarray
    """Counts from each neighbour: a priori, and after screening."""
    state_amounts: np.ndarray
    type_amounts: np.ndarray
    """Counts of each state and type, after screening."""


class Hypotheses(NamedTuple):
    """Scratch with a row for each way to explain one cell."""

    own_state: np.ndarray
    hidden_state: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    own_totals: np.ndarray
    kept: np.ndarray
    own_bursts: np.ndarray
    foreign_bursts: np.ndarray
    """Per source, leaving out the cell's own type."""


class Fitting(NamedTuple):
    """Scratch for the hypothesis that is being fitted."""

    expected: np.ndarray
    amounts: np.ndarray
    bursts: np.ndarray
    """From each source: counts a priori, counts as fitted, and bursts."""
    otherness: np.ndarray
    kinship: np.ndarray
    """Per source, the probability that it is of another type; and of another type of the same class."""
    rates: np.ndarray
    counts_per_rate: np.ndarray
    bursts_per_rate: np.ndarray
    """Per column: the mean of all sources together, and the counts and bursts ascribed to each unit of it."""
    likelihoods: np.ndarray
    """Per column with a count of 1."""
    foreign_rates: np.ndarray


class Scratch(NamedTuple):
    """All of one thread's scratch, since the kernels allocate nothing."""

    cell: Cell
    hypotheses: Hypotheses
    fitting: Fitting

    @classmethod
    def allocate(cls, model: TissueModel, n_places: int, most_detected: int) -> Scratch:
        def floats(*shape: int) -> np.ndarray:
            return np.zeros(shape, np.float32)

        (n_states, n_genes), n_types = model.profiles.shape, len(model.prevalence)
        width, n_sources, n_hypotheses = most_detected + COLUMN_BLOCK, n_places + 2, 2 * MAX_CANDIDATES
        cell = Cell(
            column_of_gene=np.full(n_genes, width - 1, np.uint32),  # the spare column takes undetected genes
            counts=floats(width),
            weights=floats(width),
            n_repeated=np.zeros(1, np.int64),
            repeated=np.zeros(width, np.uint32),
            profiles=floats(n_states, width),
            company=floats(n_types),
            company_profile=floats(width),
            sources=floats(n_sources, width),
            offered=floats(n_places),
            screened=floats(n_places),
            state_amounts=floats(n_states),
            type_amounts=floats(n_types),
        )
        hypotheses = Hypotheses(
            own_state=np.zeros(n_hypotheses, np.int64),
            hidden_state=np.zeros(n_hypotheses, np.int64),
            scores=np.zeros(n_hypotheses),
            probabilities=np.zeros(n_hypotheses),
            own_totals=np.zeros(n_hypotheses),
            kept=floats(n_hypotheses, width),
            own_bursts=floats(n_hypotheses, width),
            foreign_bursts=floats(n_hypotheses, n_sources),
        )
        by_source, by_column = floats(5, n_sources), floats(5, width)
        return cls(cell, hypotheses, Fitting(*by_source, *by_column))
