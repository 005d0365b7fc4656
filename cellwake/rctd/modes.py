"""RCTD's three modes, as kernels over a range of cells. Each writes into arrays that the caller owns."""

from typing import NamedTuple

import numpy as np

from cellwake.numerics.jit import hot_kernel, inner_kernel
from cellwake.rctd.sketch import MERGED_GENES, sketch_pair, start_sketch
from cellwake.rctd.solver import descend, start_by_em
from cellwake.rctd.workspace import Problem, Workspace, load_cell, load_profile, load_sample, short_width

SPOT_CLASSES = ("reject", "singlet", "doublet_certain", "doublet_uncertain")
REJECT, SINGLET, DOUBLET_CERTAIN, DOUBLET_UNCERTAIN = range(4)
CANDIDATE_WEIGHT = 0.01
_EM_STEPS = 10
_BELOW_POISSON = 0.7  # the noise has a mean above 1, so the best weight lies below Poisson's
_SLACK = 2  # in score, before a pair counts as out of reach
_PAIR_ERROR = 4  # the most that a pair's sketch is off, as a multiple of the worst single type's

DOUBLET_CALL = np.dtype(
    [
        ("spot_class", np.int8),
        ("first_type", np.int16),
        ("second_type", np.int16),
        ("first_weight", np.float64),
        ("second_weight", np.float64),
        ("first_class", np.bool_),
        ("second_class", np.bool_),
        ("min_score", np.float64),
        ("singlet_score", np.float64),
        ("converged", np.bool_),
    ],
    align=True,
)
MULTI_CALL = np.dtype(
    [("cell_type", np.int16), ("weight", np.float64), ("confident", np.bool_), ("score", np.float64)],
    align=True,
)


class Margins(NamedTuple):
    tie: float
    doublet: float


@hot_kernel
def fit_full(
    problem: Problem,
    work: Workspace,
    cells: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    converged: np.ndarray,
) -> None:
    n_types = len(problem.profiles)
    for k in range(n_types):
        work.types[k] = k
    for row, cell in enumerate(cells):
        load_cell(problem, work, cell)
        load_sample(problem, work)
        scores[row], converged[row] = _fit_afresh(problem, work, n_types, problem.totals[cell])
        for k in range(n_types):
            weights[row, k] = work.weights[k]


@hot_kernel
def fit_doublets(
    problem: Problem,
    work: Workspace,
    cells: np.ndarray,
    full_weights: np.ndarray,
    classes: np.ndarray,
    margins: Margins,
    reach: float,
    merged: np.ndarray,
    candidates: np.ndarray,
    alone: np.ndarray,
    scores: np.ndarray,
    calls: np.ndarray,
) -> None:
    """Fit each cell's candidates alone and in pairs, into cells × types × types `scores`, and call it.

    The score of a pair that lies more than `reach` above the best is only known to do so.
    """
    for row, cell in enumerate(cells):
        load_cell(problem, work, cell)
        total, full, score, call = problem.totals[cell], full_weights[row], scores[row], calls[row]
        size = _pad_candidates(candidates, _list_candidates(full, candidates))
        width = short_width(problem, work, np.int64(MERGED_GENES))
        sketch = start_sketch(problem, work, width) if width else work.all_genes
        one, two = np.int64(1), np.int64(2)  # a literal would compile a second copy of the solver
        best, sketch_error = np.inf, 0.0
        for k in candidates[:size]:
            work.types[0] = k
            load_profile(problem, work, k)
            start_by_em(problem, work, one, total, one)
            work.weights[0] *= _BELOW_POISSON
            if width:
                sketch_pair(work, merged, k, k)
            rough, _ = descend(problem, work, sketch, one, total, np.inf)
            score[k, k] = descend(problem, work, work.all_genes, one, total, np.inf)[0] if width else rough
            best, sketch_error = min(best, score[k, k]), max(sketch_error, abs(rough - score[k, k]))
            alone[k] = work.weights[0]
        call.min_score = np.inf
        for i in range(size):
            for j in range(i + 1, size):
                a, b = candidates[i], candidates[j]
                # Start between the two single fits, nearer to the type that the full fit favours.
                share = (full[a] + CANDIDATE_WEIGHT) / (full[a] + full[b] + 2 * CANDIDATE_WEIGHT)
                work.types[0], work.types[1] = a, b
                work.weights[0], work.weights[1] = share * alone[a], (1 - share) * alone[b]
                hopeless = min(best, call.min_score) + reach + _SLACK + _PAIR_ERROR * sketch_error
                if width:
                    sketch_pair(work, merged, min(a, b), max(a, b))
                score[a, b], converged = descend(problem, work, sketch, two, total, hopeless)
                if width and score[a, b] < hopeless:
                    score[a, b], converged = descend(problem, work, work.all_genes, two, total, np.inf)
                score[b, a] = score[a, b]
                if score[a, b] < call.min_score:
                    both = work.weights[0] + work.weights[1]
                    call.min_score, call.converged = score[a, b], converged
                    call.first_type, call.second_type = a, b
                    call.first_weight = work.weights[0] / both if both > 0 else 0.5
                    call.second_weight = work.weights[1] / both if both > 0 else 0.5
        _decide(score, candidates[:size], classes, margins, call)


@hot_kernel
def fit_multi(
    problem: Problem,
    work: Workspace,
    cells: np.ndarray,
    full_weights: np.ndarray,
    margins: Margins,
    candidates: np.ndarray,
    calls: np.ndarray,
) -> None:
    """Add types greedily. `calls` is cells × most types, in order of entry; unused places are left."""
    for row, cell in enumerate(cells):
        load_cell(problem, work, cell)
        load_sample(problem, work)
        total, call = problem.totals[cell], calls[row]
        n_left, size, score = _list_candidates(full_weights[row], candidates), 0, np.inf
        while n_left > 0 and size < len(call):
            best, best_score = _best_in_place(problem, work, size + 1, total, size, candidates[:n_left])
            if best_score > score - margins.doublet:
                break
            work.types[size] = call[size].cell_type = candidates[best]
            score = call[size].score = best_score
            size, n_left = size + 1, n_left - 1
            for i in range(best, n_left):
                candidates[i] = candidates[i + 1]
        if size == 0:
            continue
        _fit_afresh(problem, work, size, total)
        all_weights = work.weights[:size].sum()
        for i in range(size):
            call[i].weight = work.weights[i] / all_weights if all_weights > 0 else 1 / size
        for i in range(size):
            _, rival_score = _best_in_place(problem, work, size, total, i, candidates[:n_left])
            call[i].confident = rival_score >= score + margins.tie
            work.types[i] = call[i].cell_type


@inner_kernel
def _fit_afresh(problem: Problem, work: Workspace, size: int, total: float) -> tuple[float, bool]:
    for i in range(size):
        load_profile(problem, work, work.types[i])
    start_by_em(problem, work, size, total, np.int64(_EM_STEPS))
    return descend(problem, work, work.all_genes, size, total, np.inf)


@inner_kernel
def _best_in_place(
    problem: Problem, work: Workspace, size: int, total: float, place: int, candidates: np.ndarray
) -> tuple[int, float]:
    """Try each candidate as `work.types[place]`; return the best one's position and score."""
    best, best_score = -1, np.inf
    for i, candidate in enumerate(candidates):
        work.types[place] = candidate
        score, _ = _fit_afresh(problem, work, size, total)
        if score < best_score:
            best, best_score = i, score
    return best, best_score


@inner_kernel
def _list_candidates(full_weights: np.ndarray, candidates: np.ndarray) -> int:
    size = 0
    for k, weight in enumerate(full_weights):
        if weight > CANDIDATE_WEIGHT:
            candidates[size] = k
            size += 1
    return size


@inner_kernel
def _pad_candidates(candidates: np.ndarray, size: int) -> int:
    """spacexr's rule for making up a pair from the first types."""
    if size == 1:
        candidates[1] = 1 if candidates[0] == 0 else 0
        return 2
    if size == 0:
        size = min(3, len(candidates))
        for k in range(size):
            candidates[k] = k
    return size


@inner_kernel
def _decide(score: np.ndarray, candidates: np.ndarray, classes: np.ndarray, margins: Margins, call: np.record) -> None:
    near = call.min_score + margins.tie
    a_sure, a_class_only, a_score = _certainty(score, candidates, classes, call.first_type, near)
    b_sure, b_class_only, b_score = _certainty(score, candidates, classes, call.second_type, near)
    call.first_class, call.second_class, call.singlet_score = a_class_only, b_class_only, a_score
    if b_sure and (not a_sure or b_score < a_score):
        call.first_type, call.second_type = call.second_type, call.first_type
        call.first_weight, call.second_weight = call.second_weight, call.first_weight
        call.first_class, call.second_class, call.singlet_score = b_class_only, a_class_only, b_score
    if not (a_sure or b_sure):
        call.spot_class, call.singlet_score = REJECT, np.nan
    elif call.singlet_score - call.min_score < margins.doublet:
        call.spot_class = SINGLET
    else:
        call.spot_class = DOUBLET_CERTAIN if a_sure and b_sure else DOUBLET_UNCERTAIN


@inner_kernel
def _certainty(
    score: np.ndarray, candidates: np.ndarray, classes: np.ndarray, own: int, near: float
) -> tuple[bool, bool, float]:
    """Whether every near pair holds the class of `own`; whether only its class; and its singlet score."""
    type_sure, class_sure, class_score = True, True, np.inf
    for i, a in enumerate(candidates):
        for b in candidates[i + 1 :]:
            if score[a, b] < near:
                type_sure &= a == own or b == own
                class_sure &= classes[a] == classes[own] or classes[b] == classes[own]
                for member in (a, b):
                    if classes[member] == classes[own]:
                        class_score = min(class_score, score[member, member])
    class_only = class_sure and not type_sure
    return class_sure, class_only, class_score if class_only else score[own, own]
