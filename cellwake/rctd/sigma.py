"""Choosing σ, the spread of the noise, by alternating between weights and σ on a sample of cells."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from cellwake.numerics.jit import hot_kernel
from cellwake.parallel import map_ranges
from cellwake.rctd.decompose import decompose_full
from cellwake.rctd.likelihood import KNOT_STEP, LOG_KNOTS, MAX_RATE, MIN_RATE, SEGMENTS, Likelihood
from cellwake.rctd.solver import mix
from cellwake.rctd.workspace import Problem, Workspace, load_cell

SIGMA_GRID = np.concatenate([np.arange(10, 71), np.arange(72, 201, 2)]) / 100
SIGMA_CELLS = 1000
_MOST_ENTRIES = 1_000_000
"""Cells times fit genes. A wide panel tells as much about σ in fewer cells."""
_SCOUTS = 100
"""While σ moves by whole rounds, so few cells show the way."""
_PLACES_PER_ROUND = 8
# Weights fitted at one σ are too large or too small at another, so each σ gets its best rescaling.
_LOG_RESCALINGS = np.log([0.8, 0.9, 1, 1.1, 1.2])
_FIRST_KNOT = LOG_KNOTS[0]


def choose_sigma(problem: Problem, likelihood: Likelihood, cells: np.ndarray, rounds: int) -> tuple[float, bool]:
    """Return σ, and whether it had stopped moving."""
    place = int(np.searchsorted(SIGMA_GRID, 1))
    cells = cells[: max(_MOST_ENTRIES // problem.n_genes, _SCOUTS)]
    is_far = len(cells) > _SCOUTS
    for _ in range(rounds):
        problem = problem._replace(loss=likelihood.table(SIGMA_GRID[place]))
        whole_round = _whole_round(_scorer(problem, likelihood, cells[:_SCOUTS]), place) if is_far else None
        is_far = whole_round is not None
        best = _best_nearby(_scorer(problem, likelihood, cells), place) if whole_round is None else whole_round
        if best == place:
            return float(SIGMA_GRID[place]), True
        place = best
    return float(SIGMA_GRID[place]), False


def _whole_round(score: Callable[[int], float], place: int) -> int | None:
    """The end of a round's reach, if the loss still falls there."""
    for way in (-1, 1):
        end = place + way * _PLACES_PER_ROUND
        if 0 <= end < len(SIGMA_GRID) and score(end) < min(score(end - way), score(place)):
            return end
    return None


def _best_nearby(score: Callable[[int], float], place: int) -> int:
    nearby = range(max(place - _PLACES_PER_ROUND, 0), min(place + _PLACES_PER_ROUND + 1, len(SIGMA_GRID)))
    return nearby[np.argmin(map_ranges(lambda each, _: score(nearby[each]), len(nearby), 1))]


def _scorer(problem: Problem, likelihood: Likelihood, cells: np.ndarray) -> Callable[[int], float]:
    """The cells' loss at any place of the grid, with the weights that they have at the present one."""
    histogram = _histogram(problem, cells, len(likelihood.counts))
    return lambda place: (likelihood.at_knots(SIGMA_GRID[place]).ravel() @ histogram).min()


def _histogram(problem: Problem, cells: np.ndarray, n_counts: int) -> np.ndarray:
    """Fit the cells, and count their entries by (count and knot of the rate) × rescaling.

    The summed loss at any σ is then one product with that σ's table, so every entry can be scored.
    """
    weights = decompose_full(problem, cells).weights

    def work(start: int, stop: int) -> np.ndarray:
        histogram = np.zeros((n_counts, len(LOG_KNOTS), len(_LOG_RESCALINGS)))
        _deposit(problem, Workspace.allocate(problem), cells[start:stop], weights[start:stop], histogram)
        return histogram

    return reduce(np.add, map_ranges(work, len(cells), -(-len(cells) // 2))).reshape(-1, len(_LOG_RESCALINGS))


@hot_kernel
def _deposit(problem: Problem, work: Workspace, cells: np.ndarray, weights: np.ndarray, histogram: np.ndarray) -> None:
    n_types = len(problem.profiles)
    for k in range(n_types):
        work.types[k] = k
    for row, cell in enumerate(cells):
        load_cell(problem, work, cell)
        mix(problem.profiles, work.types, weights[row], n_types, problem.totals[cell], work.rates)
        for gene in range(problem.n_genes):
            count = work.all_genes.offsets[gene] // SEGMENTS - 1
            log_rate = np.log(work.rates[gene] + np.float32(1e-30))
            for r in range(len(_LOG_RESCALINGS)):
                clamped = min(max(log_rate + _LOG_RESCALINGS[r], np.log(MIN_RATE)), np.log(MAX_RATE))
                position = (clamped - _FIRST_KNOT) / KNOT_STEP
                knot = int(position)
                histogram[count, knot, r] += knot + 1 - position
                histogram[count, knot + 1, r] += position - knot
