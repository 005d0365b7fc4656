"""Small quadratic programmes under x ≥ 0, by Lawson and Hanson's active set (1974) from a guess of the zeros."""

from typing import NamedTuple

import numpy as np

from cellwake.numerics.jit import inner_kernel

# Added to the diagonal, so that identical types share a weight and float32 noise cannot break a pivot.
_RELATIVE_RIDGE, _ABSOLUTE_RIDGE = 1e-5, 1e-3
_FLAT = 1e-9


class Quadratic(NamedTuple):
    """The model g·d + d·H·d/2 of a step d. Only the first `n_moving` of `moving` move; the others are and stay 0.

    `gradient` and `solution` are by variable. All else is by place in `moving`.
    """

    gradient: np.ndarray
    solution: np.ndarray
    n_moving: np.ndarray
    moving: np.ndarray
    hessian: np.ndarray
    slope_at_zero: np.ndarray
    point: np.ndarray
    free: np.ndarray
    """The places that are not held at 0, in the order of the factor's rows."""
    factor: np.ndarray
    scaled_row: np.ndarray
    forward: np.ndarray
    goal: np.ndarray

    @classmethod
    def allocate(cls, size: int) -> Quadratic:
        gradient, solution, slope_at_zero, point, *scratch = np.zeros((7, size))
        hessian, factor = np.zeros((2, size, size))
        moving, free = np.zeros((2, size), np.uint64)
        n_moving = np.zeros(1, np.int64)
        return cls(gradient, solution, n_moving, moving, hessian, slope_at_zero, point, free, factor, *scratch)


@inner_kernel
def minimise_nonnegative(model: Quadratic, start: np.ndarray, size: int) -> float:
    """Put the best `start` + d ≥ 0 in `model.solution`, and return how far the model falls there.

    The result is negative if the model is not convex.
    """
    hessian, moving, point, n_moving = model.hessian, model.moving, model.point, model.n_moving[0]
    for i in range(n_moving):
        hessian[i, i] += _RELATIVE_RIDGE * abs(hessian[i, i]) + _ABSOLUTE_RIDGE
        model.free[i], point[i] = i, start[moving[i]]
    for i in range(n_moving):
        model.slope_at_zero[i] = model.gradient[moving[i]] - _row_times(hessian, i, point, n_moving)
    for i in range(n_moving):
        point[i] = 0  # so that the first rounds drop every negative variable at once

    n_free, n_factored = n_moving, 0
    for _ in range(10 * n_moving + 1):
        if not _solve_free(model, n_factored, n_free):
            return -1.0
        n_kept, n_factored = _advance(model, n_free)
        if n_kept == n_free:
            keenest = _keenest_at_zero(model)
            if keenest < 0:
                return _finish(model, start, size)
            model.free[n_kept] = keenest
            n_kept += 1
        n_free = n_kept
    return -1.0


@inner_kernel
def _solve_free(model: Quadratic, n_factored: int, n_free: int) -> bool:
    """Put the best free variables in `goal`, by LDLᵀ, whose first rows stand. False if a pivot is not positive."""
    hessian, factor, free, scaled, forward = model.hessian, model.factor, model.free, model.scaled_row, model.forward
    for a in range(n_factored, n_free):  # `factor` holds L below the diagonal and 1/D on it
        for b in range(a):
            scaled[b] = hessian[free[a], free[b]] - _row_times(factor, b, scaled, b)
            factor[a, b] = scaled[b] * factor[b, b]
        pivot = hessian[free[a], free[a]] - _row_times(factor, a, scaled, a)
        if not pivot > 0:
            return False
        factor[a, a], forward[a] = 1 / pivot, -model.slope_at_zero[free[a]] - _row_times(factor, a, forward, a)
    for a in range(n_free):
        model.goal[a] = forward[a] * factor[a, a]
    for a in range(n_free - 1, 0, -1):
        solved = model.goal[a]
        for b in range(a):
            model.goal[b] -= factor[a, b] * solved
    return True


@inner_kernel
def _advance(model: Quadratic, n_free: int) -> tuple[int, int]:
    """Move `point` towards `goal` until a variable meets 0, and hold those that do.

    Returns how many stay free, and how many of them keep their rows of the factor.
    """
    point, goal, free, stride = model.point, model.goal, model.free, 1.0
    for a in range(n_free):
        if goal[a] < 0:
            stride = min(stride, point[free[a]] / (point[free[a]] - goal[a]))
    n_kept, n_factored = 0, n_free
    for a in range(n_free):
        place = free[a]
        point[place] += stride * (goal[a] - point[place])
        if goal[a] <= 0 and point[place] < _FLAT:
            point[place], n_factored = 0, min(n_factored, a)
        else:
            free[n_kept] = place
            n_kept += 1
    return n_kept, n_factored


@inner_kernel
def _keenest_at_zero(model: Quadratic) -> int:
    """The place whose slope falls most steeply away from 0, or -1."""
    keenest, steepest, n_moving = -1, -_ABSOLUTE_RIDGE, model.n_moving[0]
    for i in range(n_moving):
        if model.point[i] == 0:
            slope = model.slope_at_zero[i] + _row_times(model.hessian, i, model.point, n_moving)
            if slope < steepest:
                keenest, steepest = i, slope
    return keenest


@inner_kernel
def _finish(model: Quadratic, start: np.ndarray, size: int) -> float:
    fall, n_moving = 0.0, model.n_moving[0]
    for variable in range(size):
        model.solution[variable] = 0
    for i in range(n_moving):
        variable = model.moving[i]
        slope = model.slope_at_zero[i] + _row_times(model.hessian, i, model.point, n_moving)
        fall -= (model.gradient[variable] + slope) / 2 * (model.point[i] - start[variable])
        model.solution[variable] = model.point[i]
    return max(fall, 0.0) if fall > -_ABSOLUTE_RIDGE and np.isfinite(fall) else -1.0


@inner_kernel
def _row_times(matrix: np.ndarray, row: int, vector: np.ndarray, length: int) -> float:
    total = 0.0
    for column in range(length):
        total += matrix[row, column] * vector[column]
    return total
