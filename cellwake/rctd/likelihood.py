"""RCTD's loss: minus the log probability of a count y at rate λ, under heavy-tailed log-normal noise.

    loss(y, λ) = −ln ∫ Poisson(y; λ·e^ε) · f(ε/σ)/σ dε,    |ε| ≤ 20

f is the standard normal density up to |z| = 3, with inverse-square tails. On an even grid of ln λ the
integral is a convolution with a narrow Poisson band. A table therefore takes about a millisecond, and
none is shipped or cached.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaln

from cellwake.numerics.jit import hot_kernel

MAX_COUNT = 1000
MIN_RATE = 1e-4
MAX_RATE = 1600.0

_NOISE_STEP = 0.02
_NOISE_LIMIT = 20.0
_STEPS_PER_KNOT = 2
KNOT_STEP = _STEPS_PER_KNOT * _NOISE_STEP
LOG_KNOTS = np.arange(-10.0, 7.8, KNOT_STEP)

# The solver finds a rate's segment in the top bits of its float32: 16 segments to each power of two.
SEGMENT_BITS = 4
FIRST_OCTAVE, _LAST_OCTAVE = -14, 11
SEGMENTS = (_LAST_OCTAVE - FIRST_OCTAVE) << SEGMENT_BITS
_OCTAVES, _PARTS = np.divmod(np.arange(SEGMENTS + 1), 1 << SEGMENT_BITS)
_EDGES = 2.0 ** (_OCTAVES + FIRST_OCTAVE) * (1 + _PARTS / (1 << SEGMENT_BITS))


class LossTable(NamedTuple):
    cubics: np.ndarray
    """Per count and segment, four float32 coefficients, packed in one item so that one move copies them."""
    offsets: np.ndarray
    """Where each count's segments start. Those at offset 0 are all zero, for padding."""
    less_zero: int
    """Added to an offset, it leads to that count's loss less the loss of a count of 0."""


class Likelihood:
    """The loss of the counts that occur in one section, at any σ."""

    def __init__(self, counts: np.ndarray) -> None:
        self.counts = np.unique(np.minimum(np.append(counts, 0), MAX_COUNT)).astype(np.int64)
        log_mean = np.arange(LOG_KNOTS[0] - _NOISE_LIMIT, LOG_KNOTS[-1], _NOISE_STEP)
        y = self.counts[:, None]
        log_poisson = y * log_mean - np.exp(log_mean) - gammaln(y + 1)
        self._poisson = np.exp(np.maximum(log_poisson, -100))
        matters = log_poisson > -32
        self._bands = np.column_stack([matters.argmax(1), len(log_mean) - matters[:, ::-1].argmax(1)])
        self._at_sigma: dict[float, np.ndarray] = {}

    def at_knots(self, sigma: float) -> np.ndarray:
        """Counts × `LOG_KNOTS`."""
        if sigma not in self._at_sigma:
            probability = np.empty((len(self.counts), len(LOG_KNOTS)))
            _convolve(self._poisson, self._bands, _noise_mass(sigma), probability)
            self._at_sigma[sigma] = -np.log(probability)
        return self._at_sigma[sigma]

    def table(self, sigma: float) -> LossTable:
        """Hermite cubics in the position t ∈ [0, 1) within each segment of λ."""
        value, slope = self.at_knots(sigma) @ _spline_at_edges()
        rise, leaving, arriving = np.diff(value), slope[:, :-1] * np.diff(_EDGES), slope[:, 1:] * np.diff(_EDGES)
        cubics = np.zeros((len(self.counts) + 1, SEGMENTS, 4), np.float32)
        cubics[1:] = np.stack(
            [value[:, :-1], leaving, 3 * rise - 2 * leaving - arriving, leaving + arriving - 2 * rise],
            axis=-1,
        )
        offsets = np.zeros(MAX_COUNT + 1, np.uint32)
        offsets[self.counts] = SEGMENTS * np.arange(1, len(self.counts) + 1)
        both = np.concatenate([cubics, cubics - cubics[1]])
        return LossTable(both.ravel().view(np.complex128), offsets, len(cubics) * SEGMENTS)


@cache
def _spline_at_edges() -> np.ndarray:
    """2 × knots × edges: a spline's values and slopes there are linear in its values at the knots."""
    spline = CubicSpline(LOG_KNOTS, np.eye(len(LOG_KNOTS)), axis=1)
    weights = np.array([spline(np.log(_EDGES)), spline(np.log(_EDGES), 1) / _EDGES])
    return np.where(np.abs(weights) > 1e-30, weights, 0)  # tiny ones would make subnormal products, which are slow


def _noise_mass(sigma: float) -> np.ndarray:
    steps = round(_NOISE_LIMIT / _NOISE_STEP)
    z = np.abs(np.arange(-steps, steps + 1)) * _NOISE_STEP / sigma
    normal = np.exp(-(np.minimum(z, 3) ** 2) / 2) / np.sqrt(2 * np.pi)
    tail = (2 / 3 / (np.maximum(z, 3) - 7 / 3)) ** 2  # 1 up to z = 3
    return 0.9968009317 * normal * tail * _NOISE_STEP / sigma


@hot_kernel
def _convolve(poisson: np.ndarray, bands: np.ndarray, noise: np.ndarray, probability: np.ndarray) -> None:
    for row in range(probability.shape[0]):
        for knot in range(probability.shape[1]):
            shift = knot * _STEPS_PER_KNOT
            start, stop = max(bands[row, 0], shift), min(bands[row, 1], shift + len(noise))
            band, mass = poisson[row, start:stop], noise[start - shift : stop - shift]
            total = 0.0
            for step in range(len(band)):
                total += band[step] * mass[step]
            probability[row, knot] = total
