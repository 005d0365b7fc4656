"""The kernel: one cell's label and own counts, given the model and what is believed of its neighbours.

A quick mixture of all states proposes a few hypotheses, each an own state with or without a hidden cell.
`hypothesis.py` fits and scores them, and the result is their posterior mean. Only detected genes are visited.
"""

import math

import numpy as np

from cellwake.numerics.counts import Rows
from cellwake.numerics.jit import hot_kernel, inner_kernel
from cellwake.unmix.arrays import Batch, Beliefs, Cell, Fitting, Hypotheses, Scratch, Tally, TissueModel
from cellwake.unmix.constants import (
    CALL_WEIGHT,
    COLUMN_BLOCK,
    COMPANY_UM,
    LEAST_AMOUNT,
    MAX_CANDIDATES,
    MIN_CANDIDATE_SHARE,
    MIN_HIDDEN_COUNTS,
    SCREENING_STEPS,
)
from cellwake.unmix.hypothesis import fit_hypothesis
from cellwake.unmix.sums import add_rates, argmax, dot, posterior_amount

_TIE_BREAK = 1e-3  # counts; lets the company decide for an empty cell


@hot_kernel
def update_cells(
    rows: Rows, batch: Batch, model: TissueModel, old: Beliefs, new: Beliefs, tally: Tally, work: Scratch
) -> None:
    """Write `new` for the batch from `old` alone, so that the order of the cells does not matter."""
    cell, hypotheses, fitting = work
    for row, index in enumerate(batch.cells):
        first, last = rows.indptr[index], rows.indptr[index + 1]
        genes, raw, n_neighbors = rows.indices[first:last], rows.data[first:last], 0
        while n_neighbors < batch.neighbors.shape[1] and batch.neighbors[row, n_neighbors] >= 0:
            n_neighbors += 1
        around, call = batch.neighbors[row, :n_neighbors], batch.calls[row]

        width = -(-len(genes) // COLUMN_BLOCK) * COLUMN_BLOCK
        total = _load_cell(genes, raw, width, model, cell)
        _load_neighbors(rows, genes, width, around, batch.exposure[row], model, old, cell)
        _weigh_company(width, around, batch.distances_um[row], model, old, cell)
        _screen(width, n_neighbors, total, old.state[index], model, cell, fitting)
        n_hypotheses = _propose(call if batch.is_given[row] else -1, model, cell, hypotheses)
        for rank in range(n_hypotheses):
            fit_hypothesis(rank, width, around, total, old.totals[index], model, old, work)
        _weigh_hypotheses(n_hypotheses, call, model, hypotheses)
        _believe(index, new.kept[first:last], raw, n_hypotheses, model, new, hypotheses)
        _count(row, genes, n_neighbors, n_hypotheses, tally, hypotheses)


@inner_kernel
def _load_cell(genes: np.ndarray, values: np.ndarray, width: int, model: TissueModel, cell: Cell) -> float:
    total, n_repeated = 0.0, 0
    for column, value in enumerate(values):
        cell.counts[column] = max(np.ceil(value), 1)
        cell.weights[column] = value / cell.counts[column]
        total += value
        cell.repeated[n_repeated] = column
        n_repeated += value > 1
    cell.n_repeated[0] = n_repeated
    for column in range(len(genes), width):
        cell.counts[column], cell.weights[column] = 1, 0
    for state in range(len(model.profiles)):
        for column in range(len(genes)):
            cell.profiles[state, column] = model.profiles[state, np.uint32(genes[column])]
        for column in range(len(genes), width):
            cell.profiles[state, column] = 0
    return total


@inner_kernel
def _load_neighbors(
    rows: Rows,
    genes: np.ndarray,
    width: int,
    around: np.ndarray,
    exposure: np.ndarray,
    model: TissueModel,
    old: Beliefs,
    cell: Cell,
) -> None:
    """A neighbour's expression is the posterior mean of its shares: its counts, shrunk to its profile."""
    for column, gene in enumerate(genes):
        cell.column_of_gene[gene] = column
    for place, neighbor in enumerate(around):
        per_count = np.float32(1 / (old.totals[neighbor] + model.concentration))
        shrinkage, state = np.float32(model.concentration * per_count), old.state[neighbor]
        for column in range(width):
            cell.sources[place, column] = shrinkage * cell.profiles[state, column]
        for entry in range(np.uint64(rows.indptr[neighbor]), np.uint64(rows.indptr[neighbor + 1])):
            cell.sources[place, cell.column_of_gene[np.uint32(rows.indices[entry])]] += per_count * old.kept[entry]
        cell.offered[place] = exposure[place] * old.totals[neighbor] + LEAST_AMOUNT
    for gene in genes:
        cell.column_of_gene[gene] = len(cell.counts) - 1


@inner_kernel
def _weigh_company(
    width: int, around: np.ndarray, distances_um: np.ndarray, model: TissueModel, old: Beliefs, cell: Cell
) -> None:
    """The types around a cell, and what they express. The section counts as one more neighbour, `COMPANY_UM` away."""
    company, total = cell.company, 1.0
    for kind in range(len(company)):
        company[kind] = model.prevalence[kind]
    for place, neighbor in enumerate(around):
        nearness = math.exp(1 - distances_um[place] / COMPANY_UM)
        total += nearness
        for kind in range(len(company)):
            company[kind] += nearness * old.types[neighbor, kind]
    for kind in range(len(company)):
        company[kind] /= total
    cell.company_profile[:width] = 0
    for state, kind in enumerate(model.type_of):
        share = np.float32(company[kind] * model.share_of_type[state])
        for column in range(width):
            cell.company_profile[column] += share * cell.profiles[state, column]


@inner_kernel
def _screen(
    width: int, n_neighbors: int, total: float, last_state: int, model: TissueModel, cell: Cell, fitting: Fitting
) -> None:
    """A Poisson mixture of the neighbours and of all states at once, to see which are worth a fit."""
    n_states, amounts = len(cell.state_amounts), cell.state_amounts
    for state in range(n_states):
        amounts[state] = total * (1 / n_states + (state == last_state)) / 2
    for place in range(n_neighbors):
        cell.screened[place] = cell.offered[place]
    for _ in range(SCREENING_STEPS):
        fitting.rates[:width] = LEAST_AMOUNT
        add_rates(cell.profiles, amounts, n_states, width, fitting.rates)
        add_rates(cell.sources, cell.screened, n_neighbors, width, fitting.rates)
        for column in range(width):
            fitting.counts_per_rate[column] = cell.counts[column] * cell.weights[column] / fitting.rates[column]
        for state in range(n_states):
            amounts[state] *= dot(cell.profiles[state], fitting.counts_per_rate, width)
        for place in range(n_neighbors):
            claimed = cell.screened[place] * dot(cell.sources[place], fitting.counts_per_rate, width)
            cell.screened[place] = posterior_amount(cell.offered[place], claimed)
    for kind in range(len(cell.type_amounts)):
        cell.type_amounts[kind] = _TIE_BREAK * cell.company[kind]
    for state, kind in enumerate(model.type_of):
        cell.type_amounts[kind] += amounts[state]


@inner_kernel
def _propose(given: int, model: TissueModel, cell: Cell, hypotheses: Hypotheses) -> int:
    """Each heavy type, or only the `given` one: alone, and under a hidden cell of the heaviest other type."""
    amounts, least = cell.type_amounts, 0.0
    for amount in amounts:
        least += MIN_CANDIDATE_SHARE * amount
    heaviest = argmax(amounts)
    runner_up = _next_heaviest(amounts, heaviest)

    kind, n_hypotheses = heaviest if given < 0 else given, 0
    for _ in range(MAX_CANDIDATES if given < 0 else 1):
        state, other = _heaviest_state(kind, model, cell), runner_up if kind == heaviest else heaviest
        hypotheses.own_state[n_hypotheses], hypotheses.hidden_state[n_hypotheses] = state, -1
        n_hypotheses += 1
        if other >= 0 and amounts[other] > max(least, MIN_HIDDEN_COUNTS):
            hypotheses.own_state[n_hypotheses] = state
            hypotheses.hidden_state[n_hypotheses] = _heaviest_state(other, model, cell)
            n_hypotheses += 1
        kind = _next_heaviest(amounts, kind)
        if kind < 0 or amounts[kind] <= least:
            break
    return n_hypotheses


@inner_kernel
def _next_heaviest(amounts: np.ndarray, last: int) -> int:
    """The type that follows `last` by falling amount and, among equals, by number; -1 if none does."""
    best = -1
    for kind, amount in enumerate(amounts):
        follows = amount < amounts[last] or (amount == amounts[last] and kind > last)
        if follows and (best < 0 or amount > amounts[best]):
            best = kind
    return best


@inner_kernel
def _heaviest_state(kind: int, model: TissueModel, cell: Cell) -> int:
    best = -1
    for state, amount in enumerate(cell.state_amounts):
        if model.type_of[state] == kind and (best < 0 or amount > cell.state_amounts[best]):
            best = state
    return best


@inner_kernel
def _weigh_hypotheses(n_hypotheses: int, call: int, model: TissueModel, hypotheses: Hypotheses) -> None:
    best, total = hypotheses.scores[argmax(hypotheses.scores[:n_hypotheses])], 0.0
    for rank in range(n_hypotheses):
        odds = 1 + CALL_WEIGHT * model.hidden_rate if model.type_of[hypotheses.own_state[rank]] == call else 1.0
        hypotheses.probabilities[rank] = odds * math.exp(hypotheses.scores[rank] - best)
        total += hypotheses.probabilities[rank]
    for rank in range(n_hypotheses):
        hypotheses.probabilities[rank] /= total


@inner_kernel
def _believe(
    index: int,
    kept: np.ndarray,
    raw: np.ndarray,
    n_hypotheses: int,
    model: TissueModel,
    new: Beliefs,
    hypotheses: Hypotheses,
) -> None:
    types, probabilities = new.types[index], hypotheses.probabilities
    types[:] = 0
    for rank in range(n_hypotheses):
        types[model.type_of[hypotheses.own_state[rank]]] += probabilities[rank]
    label = argmax(types)
    for rank in range(n_hypotheses):
        if model.type_of[hypotheses.own_state[rank]] == label:
            new.state[index] = hypotheses.own_state[rank]
    total = 0.0
    for column in range(len(kept)):
        mean = 0.0
        for rank in range(n_hypotheses):
            mean += probabilities[rank] * hypotheses.kept[rank, column]
        kept[column] = min(max(mean, 0.0), raw[column])  # rounding can overstep either bound
        total += kept[column]
    new.totals[index] = total


@inner_kernel
def _count(
    row: int, genes: np.ndarray, n_neighbors: int, n_hypotheses: int, tally: Tally, hypotheses: Hypotheses
) -> None:
    for rank in range(n_hypotheses):
        probability, foreign = hypotheses.probabilities[rank], hypotheses.foreign_bursts[rank]
        tally.own[row] += probability * hypotheses.own_totals[rank]
        for column, gene in enumerate(genes):
            tally.bursts[hypotheses.own_state[rank], gene] += probability * hypotheses.own_bursts[rank, column]
        for place in range(n_neighbors):
            tally.from_neighbors[row, place] += probability * foreign[place]
        tally.from_elsewhere[row] += probability * foreign[n_neighbors]
        if hypotheses.hidden_state[rank] >= 0:
            tally.has_hidden[row] += probability
            tally.from_elsewhere[row] += probability * foreign[n_neighbors + 1]
