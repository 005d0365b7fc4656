"""The report's maps of a tissue. They draw the dots that they are given, so the caller bounds their cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cellwake.report.colours import BACKGROUND, HIGHLIGHT
from cellwake.report.svg import INK, LINE, WIDTH, Drawing, wrapped

_ACROSS, _MOST_SMALL_MAPS = 3, 21
_STRIP_ASPECT = 6
_GAP = 0.035
"""Between the pieces of a strip, as a share of their length."""
_FINENESS = 2
"""Places of dots per pixel."""
_OUTLINE_SQUARES = 40


class SmallMap(NamedTuple):
    name: str
    amount: str
    colour: str
    xy: np.ndarray


@dataclass(frozen=True)
class Layout:
    """How a tissue lies on the page. A long strip is laid flat and cut into pieces, one below the other."""

    corner: np.ndarray
    extent: np.ndarray
    is_turned: bool
    pieces: int

    @classmethod
    def of(cls, xy: np.ndarray) -> Layout:
        extent = np.maximum(np.ptp(xy, axis=0), 1)
        aspect = extent.max() / extent.min()
        pieces = min(round(np.sqrt(aspect / 2)), 12) if aspect > _STRIP_ASPECT else 1
        return cls(xy.min(axis=0), extent, bool(extent[1] > 2 * extent[0]), pieces)

    @property
    def size(self) -> np.ndarray:
        """Width and height, in microns."""
        length, breadth = self.extent[::-1] if self.is_turned else self.extent
        length /= self.pieces
        return np.array([length, self.pieces * breadth + (self.pieces - 1) * _GAP * length])

    @property
    def caption(self) -> str:
        turned = " The tissue is turned by a quarter, to the left." if self.is_turned else ""
        cut = f" The strip is cut into {self.pieces} pieces, which read like lines of text." if self.pieces > 1 else ""
        return turned + cut

    def place(self, xy: np.ndarray) -> np.ndarray:
        x, y = (xy - self.corner).T
        if self.is_turned:
            x, y = y, self.extent[0] - x
        width, height = self.size
        piece = np.clip(x // width, 0, self.pieces - 1)
        return np.column_stack([x - piece * width, y + piece * (height + _GAP * width) / self.pieces])


def tissue_map(
    layout: Layout, dots: Sequence[tuple[str, np.ndarray]], arrows: Sequence[ArrayLike] = (), tallest: int = 300
) -> Drawing:
    """`dots` are colours with their places in microns, drawn in that order. `arrows` are paths over them."""
    drawing, margin = Drawing(), 7
    scale = min((WIDTH - 2 * margin) / layout.size[0], tallest / layout.size[1])
    width, height = scale * layout.size
    diameter = float(np.clip(0.85 * np.sqrt(width * height / sum(len(xy) for _, xy in dots)), 1.6, 2 * margin))
    for colour, xy in dots:
        _dots(drawing, scale * layout.place(xy) + margin, diameter, colour)
    for path in arrows:
        _arrow(drawing, scale * layout.place(np.asarray(path)) + margin)
    length = max((step * 10**power for step in (1, 2, 5) for power in range(6)), key=lambda n: n * (n * scale <= 140))
    y = height + 2 * margin + 8
    drawing.line(margin, y, margin + length * scale, y, INK, 2)
    drawing.write(margin + length * scale + 6, y - 8, [f"{length / 1000:g} mm" if length >= 1000 else f"{length} µm"])
    drawing.height = y + 8
    return drawing


def small_maps(layout: Layout, tissue: np.ndarray, types: Sequence[SmallMap]) -> Drawing:
    """A map for each type, over the outline of the `tissue`. Beyond a page of them, the rest get only a key."""
    drawing, column = Drawing(), WIDTH / _ACROSS
    scale = (np.array((110, 84) if len(types) <= 15 else (80, 54)) / layout.size).min()
    width, height = scale * layout.size
    square = layout.size.max() / min(_OUTLINE_SQUARES, np.sqrt(len(tissue)) / 2)
    outline = _outline(np.unique((layout.place(tissue) // square).astype(int)[:, ::-1], axis=0))
    for start in range(0, min(len(types), _MOST_SMALL_MAPS), _ACROSS):
        top = drawing.height + 3
        for place, each in enumerate(types[start : start + _ACROSS]):
            left, lines = place * column + 2, [*wrapped(each.name, column - width - 28), each.amount]
            moved = f"translate({left:.1f} {top:.1f}) scale({scale * square:.3f})"
            drawing.add("path", d=outline, fill=BACKGROUND, fill_opacity="0.45", transform=moved)
            pixels = scale * layout.place(each.xy) + (left, top)
            _dots(drawing, pixels, 1.4 if len(pixels) > 150 else 2.2, _dark_enough(each.colour))
            drawing.add("circle", cx=left + width + 11, cy=top + 7, r=4.5, fill=each.colour)
            drawing.write(left + width + 19, top, lines)
            drawing.height = max(drawing.height, top + height + 4, top + LINE * len(lines) + 4)
    drawing.legend({f"{each.name}: {each.amount}": each.colour for each in types[_MOST_SMALL_MAPS:]})
    return drawing


def _dark_enough(colour: str) -> str:
    """For small dots on pale grey."""
    channels = np.array(list(bytes.fromhex(colour[1:])))
    return "#" + bytes((channels * min(1, 150 / max(channels @ (0.3, 0.6, 0.1), 1))).astype(int).tolist()).hex()


def _dots(drawing: Drawing, pixels: np.ndarray, diameter: float, colour: str) -> None:
    places = np.unique(np.rint(_FINENESS * pixels).astype(int), axis=0)
    steps = np.diff(places, axis=0, prepend=[[0, 0]]).tolist()
    drawing.dots(steps, _FINENESS * diameter, colour, f"scale({1 / _FINENESS})")


def _outline(squares: np.ndarray) -> str:
    """A path that fills the runs of sorted (row, column) squares."""
    starts = np.flatnonzero((np.diff(squares, axis=0, prepend=[[-9, 0]]) != (0, 1)).any(axis=1))
    runs = ((*squares[start], stop - start) for start, stop in pairwise([*starts, len(squares)]))
    return "".join(f"M{x} {y}h{length}v1h-{length}z" for y, x, length in runs)


def _arrow(drawing: Drawing, pixels: np.ndarray) -> None:
    along = (pixels[-1] - pixels[-2]) / max(np.linalg.norm(pixels[-1] - pixels[-2]), 1e-9)
    back, side = pixels[-1] - 7 * along, 4 * along[::-1] * (1, -1)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in [*pixels, back + side, pixels[-1], back - side])
    drawing.add("polyline", points=points, fill="none", stroke=HIGHLIGHT, stroke_width=2.5, stroke_linejoin="round")
