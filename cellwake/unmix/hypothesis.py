"""The kernel for one hypothesis about one cell: how its counts divide, and how probable that is.

The counts are the sum of the cell's own and those of its *sources*: each neighbour, the ambient
transcripts of the other types around it, and perhaps a hidden cell outside the plane.
"""

import math

import numpy as np

from cellwake.numerics.jit import inner_kernel
from cellwake.unmix.arrays import Beliefs, Cell, Fitting, Scratch, TissueModel
from cellwake.unmix.constants import (
    BURSTS_PER_COUNT,
    COMPANY_POWER,
    EXCESS_VARIANCE,
    FITTING_STEPS,
    KIN_FOLD,
    LEAST_AMOUNT,
    LOG_SIZE_PRECISION,
    MAJORITY_POWER,
    SIZE_OFFSET,
    TEMPERATURE,
)
from cellwake.unmix.sums import add_rates, divide_count, dot, posterior_amount, weighted_log_sum

_DOUBTFUL_SHARE = 0.25  # of the counts that screening gave to others; the size starts between both extremes


@inner_kernel
def fit_hypothesis(
    rank: int,
    width: int,
    around: np.ndarray,
    total: float,
    last_size: float,
    model: TissueModel,
    old: Beliefs,
    work: Scratch,
) -> None:
    """Fill row `rank` of the hypotheses: EM for the cell's size and its sources' amounts, then the score."""
    cell, hypotheses, fitting = work
    state, hidden = hypotheses.own_state[rank], hypotheses.hidden_state[rank]
    kind, concentration = model.type_of[state], model.concentration
    _start_neighbors(kind, around, last_size, model, old, cell, fitting)
    _start_ambient(len(around), kind, width, model, cell, fitting)
    n_sources = len(around) + 1
    if hidden >= 0:
        _start_hidden(n_sources, kind, hidden, width, model, cell, fitting)
        n_sources += 1

    screened = cell.type_amounts[kind]
    log_size = math.log1p(screened + _DOUBTFUL_SHARE * max(total - screened, 0.0))
    for step in range(FITTING_STEPS):
        is_last = step == FITTING_STEPS - 1
        success = 1 / (1 + concentration * math.exp(-log_size))
        foreign, log_counts = _divide(rank, width, n_sources, concentration, success, is_last, work)
        own = max(total - foreign, 0.0)
        information = (own + concentration) * success * (1 - success)
        if not is_last:
            _update_amounts(width, n_sources, cell, fitting)
            slope = own * (1 - success) - concentration * success - (log_size - model.log_size) * LOG_SIZE_PRECISION
            log_size += min(max(slope / (information + LOG_SIZE_PRECISION), -1.0), 1.0)

    # The undetected genes, and Laplace's approximation in the size and in each amount.
    evidence = log_counts + total * math.log(success) + concentration * math.log1p(-success)
    evidence -= (log_size - model.log_size) ** 2 * LOG_SIZE_PRECISION / 2
    evidence -= math.log1p(information / LOG_SIZE_PRECISION) / 2
    of_other_types = 0.0
    for source in range(n_sources):
        relative = fitting.amounts[source] / fitting.expected[source]
        evidence += math.log(relative) + 1 - relative - BURSTS_PER_COUNT * fitting.amounts[source]
        hypotheses.foreign_bursts[rank, source] = fitting.bursts[source] * fitting.otherness[source]
        of_other_types += hypotheses.foreign_bursts[rank, source] / BURSTS_PER_COUNT
    type_share = (max(total - of_other_types, own) + 1) / (total + 1)
    hypotheses.scores[rank] = evidence / TEMPERATURE + _log_prior(kind, hidden, type_share, model, cell)
    hypotheses.own_totals[rank] = own
    _keep(hypotheses.kept[rank], state, width, n_sources, cell, fitting)


@inner_kernel
def _start_neighbors(
    kind: int, around: np.ndarray, last_size: float, model: TissueModel, old: Beliefs, cell: Cell, fitting: Fitting
) -> None:
    """Exposures were for the cell's last size. As another type it has another size, and takes in more or less."""
    size = cell.type_amounts[kind]
    for place, neighbor in enumerate(around):
        alike, of_class = old.types[neighbor, kind], 0.0
        for other, family in enumerate(model.class_of):
            if family == model.class_of[kind]:
                of_class += old.types[neighbor, other]
        fitting.otherness[place], fitting.kinship[place] = 1 - alike, of_class - alike
        fitting.amounts[place] = cell.screened[place]
        size += alike * cell.screened[place]
    growth = ((size + SIZE_OFFSET) / (last_size + SIZE_OFFSET)) ** model.size_power
    for place in range(len(around)):
        fitting.expected[place] = growth * cell.offered[place]


@inner_kernel
def _start_ambient(source: int, kind: int, width: int, model: TissueModel, cell: Cell, fitting: Fitting) -> None:
    others, shares = max(1 - cell.company[kind], LEAST_AMOUNT), cell.sources[source]
    for column in range(width):
        shares[column] = cell.company_profile[column] / np.float32(others)
    for state in range(len(model.type_of)):
        if model.type_of[state] == kind:
            own = np.float32(cell.company[kind] * model.share_of_type[state] / others)
            for column in range(width):
                shares[column] = max(shares[column] - own * cell.profiles[state, column], np.float32(0))
    is_alone = source == 0  # it follows the neighbours
    fitting.expected[source] = fitting.amounts[source] = LEAST_AMOUNT + (
        0 if is_alone else model.ambient_counts * others
    )
    fitting.otherness[source], fitting.kinship[source] = 1, 0


@inner_kernel
def _start_hidden(
    source: int, kind: int, hidden: int, width: int, model: TissueModel, cell: Cell, fitting: Fitting
) -> None:
    for column in range(width):
        cell.sources[source, column] = cell.profiles[hidden, column]
    other = model.type_of[hidden]
    fitting.expected[source] = model.hidden_counts + LEAST_AMOUNT
    fitting.amounts[source] = posterior_amount(fitting.expected[source], cell.type_amounts[other])
    fitting.otherness[source], fitting.kinship[source] = 1, model.class_of[other] == model.class_of[kind]


@inner_kernel
def _divide(
    rank: int, width: int, n_sources: int, concentration: float, success: float, in_full: bool, work: Scratch
) -> tuple[float, float]:
    """The E step. Returns the counts of all sources and, `in_full`, the log-probabilities of `divide_count`."""
    cell, hypotheses, fitting = work
    profile = cell.profiles[hypotheses.own_state[rank]]
    odds = EXCESS_VARIANCE / (1 + EXCESS_VARIANCE) / success
    fitting.rates[:width] = LEAST_AMOUNT
    add_rates(cell.sources, fitting.amounts, n_sources, width, fitting.rates)
    own_bursts = hypotheses.own_bursts[rank]
    # Most counts are 1, and are either own or foreign. So all are first taken for that, without a branch.
    own_per_share, foreign_per_rate = np.float32(concentration), np.float32(odds / EXCESS_VARIANCE)
    for column in range(width):
        own = own_per_share * profile[column]
        fitting.likelihoods[column] = own + foreign_per_rate * fitting.rates[column]
        share = cell.weights[column] / fitting.likelihoods[column]
        fitting.counts_per_rate[column] = fitting.bursts_per_rate[column] = share * foreign_per_rate
        own_bursts[column] = share * own
    log_counts = 0.0
    for column in cell.repeated[: cell.n_repeated[0]]:
        weight, rate = cell.weights[column], fitting.rates[column]
        foreign, foreign_bursts, own_bursts[column], log_probability = divide_count(
            int(cell.counts[column]), concentration * profile[column], rate / EXCESS_VARIANCE, odds, in_full
        )
        log_counts += weight * log_probability
        fitting.counts_per_rate[column] = weight * foreign / rate
        fitting.bursts_per_rate[column] = weight * foreign_bursts / rate
        own_bursts[column] *= weight
        fitting.likelihoods[column] = 1
    if in_full:
        log_counts += weighted_log_sum(fitting.likelihoods, cell.weights, width)
    all_foreign = float(dot(fitting.counts_per_rate, fitting.rates, width))
    for source in range(n_sources):
        fitting.bursts[source] = fitting.amounts[source] * dot(cell.sources[source], fitting.bursts_per_rate, width)
    return all_foreign, log_counts


@inner_kernel
def _update_amounts(width: int, n_sources: int, cell: Cell, fitting: Fitting) -> None:
    """A source's typical claim on one count is left out, or a count would be evidence for itself
    and clean tissue would seem to leak."""
    for source in range(n_sources):
        squares = np.float32(0)
        for column in range(width):
            claim = cell.sources[source, column] * fitting.bursts_per_rate[column] * fitting.amounts[source]
            squares += claim * claim / cell.counts[column]
        bursts = fitting.bursts[source]
        fitting.amounts[source] = posterior_amount(fitting.expected[source], bursts - squares / (bursts + LEAST_AMOUNT))


@inner_kernel
def _log_prior(kind: int, hidden: int, type_share: float, model: TissueModel, cell: Cell) -> float:
    rate, company = model.hidden_rate, cell.company
    overlap = 1 - rate if hidden < 0 else rate * company[model.type_of[hidden]] ** COMPANY_POWER
    return COMPANY_POWER * math.log(company[kind]) + math.log(overlap) + MAJORITY_POWER * rate * math.log(type_share)


@inner_kernel
def _keep(kept: np.ndarray, state: int, width: int, n_sources: int, cell: Cell, fitting: Fitting) -> None:
    """The counts less those of other types. What the cell shares with types of its own class stays."""
    fitting.foreign_rates[:width] = 0
    for source in range(n_sources):
        amount, otherness, kinship = fitting.amounts[source], fitting.otherness[source], fitting.kinship[source]
        for column in range(width):
            share = cell.sources[source, column]
            in_common = min(share, np.float32(KIN_FOLD) * cell.profiles[state, column])
            fitting.foreign_rates[column] += amount * (otherness * share - kinship * in_common)
    for column in range(width):
        foreign = fitting.counts_per_rate[column] * fitting.foreign_rates[column]
        kept[column] = cell.counts[column] * cell.weights[column] - foreign
