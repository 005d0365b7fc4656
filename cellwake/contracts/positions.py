"""Whether coordinates are those of one tissue, in microns.

Cells are solid, so in one tissue no two centroids are much closer than a cell is wide. Each judgement here rests on
that: the closest pairs tell the unit, and show two tissues that lie on top of each other.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import cKDTree
from scipy.special import bdtr

from cellwake.errors import InputError, name_some

LIBRARY_COLUMNS = (
    *("library_id", "library", "sample_id", "sample", "slide_id", "slide", "section_id", "section"),
    *("orig.ident", "region", "batch", "fov"),
)
"""Columns, in lower case, in which tools note where the rows of a merged file came from."""

LEAST_CELLS = 100  # fewer tell nothing of their distances
_SAMPLED_CELLS = 20_000
_MOST_ON_A_POINT = 4
_LEAST_SPACING_UM = 1.5
_MOST_CLOSEST_UM = 10  # in ten real sections, a twentieth of the cells had a neighbour within 4.7 to 7.8 µm
_DEEP_UM = 2.5
_PICK_ONE = "Give each its own row of the sheet, and pick it with `library`, as COLUMN=VALUE."


def require_distinct_places(xy: np.ndarray, ids: pd.Index, source: object) -> None:
    """Rounding can put two cells on a point. More than that stands for positions that are missing."""
    points = pd.Series(xy[:, 0] + 1j * xy[:, 1])
    repeats = points[points.duplicated()].value_counts()
    if len(repeats) and (repeats.iloc[0] >= _MOST_ON_A_POINT or 0 in repeats.index):
        point = repeats.index[0] if repeats.iloc[0] >= _MOST_ON_A_POINT else 0j
        piled = ids[(points == point).to_numpy()]
        raise InputError(
            f"{source} has {len(piled):,} cells on the one point ({point.real:g}, {point.imag:g}): {name_some(piled)}. "
            "A join that fills gaps leaves them so. Remove them, or give them their positions."
        )
    if len(xy) >= LEAST_CELLS and repeats.sum() > 0.1 * len(xy):
        raise InputError(
            f"{source} has {repeats.sum():,} cells on the very point of another, as when several slides or copies of "
            f"one are joined. {_PICK_ONE}"
        )


def nearest(xy: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For an even sample of the rows: those rows, and the distances and rows of their `k` nearest others."""
    rows = np.arange(0, len(xy), max(len(xy) // _SAMPLED_CELLS, 1))
    distances, found = cKDTree(xy, balanced_tree=False, compact_nodes=False).query(xy[rows], k + 1)
    return rows, distances[:, 1:], found[:, 1:]


def require_one_tissue(xy: np.ndarray, obs: pd.DataFrame, source: object, *, judge_scale: bool) -> None:
    """Refuse missing positions, and slides or fields on top of each other; with `judge_scale`, also other units."""
    require_distinct_places(xy, obs.index, source)
    if len(xy) < LEAST_CELLS:
        return
    rows, distances, found = nearest(xy, 5)
    spacing = distances[:, 0]
    close = spacing < 0.5 * np.median(distances[:, 1])
    involved, places = np.unique(np.column_stack([rows, found]), return_inverse=True)
    for name, groups in _groupings(obs, involved):
        same = groups[places[:, 1:]] == groups[places[:, :1]]
        # A column that names libraries needs no more proof than that they mix.
        is_library = name is not None and name.lower() in LIBRARY_COLUMNS[:-3]
        if (is_library and same[:, 0].mean() < 0.8) or _only_strangers_touch(same[close], len(rows)):
            if name is None:
                raise InputError(
                    f"{source} has several slides or fields that overlap: its ids or the order of its rows show it. "
                    "Save each slide alone, with coordinates of the whole slide and not of a field; or give `library` "
                    "as the prefix or suffix of one slide's ids."
                )
            raise InputError(
                f"{source} has several slides or fields that overlap, told apart by its column {name} "
                f"({name_some(obs[name].unique())}). {_PICK_ONE} Fields of one slide need the slide's coordinates."
            )
    if judge_scale:
        _require_microns(spacing, source)


def require_room(xy: np.ndarray, areas_um2: pd.Series, source: object) -> None:
    """Where neither a column nor the order of the rows tells slides apart, centroids still lie deep in other cells."""
    if len(xy) < LEAST_CELLS:
        return
    rows, distances, _ = nearest(xy)
    radii = np.sqrt(pd.to_numeric(areas_um2, errors="coerce").astype(float).abs().to_numpy()[rows] / np.pi)
    if (share := (distances[:, 0] < np.minimum(0.5 * radii, _DEEP_UM)).mean()) > 0.04:
        raise InputError(
            f"{source} has cells that overlap: {share:.0%} have the centre of another within {_DEEP_UM} µm of their "
            "own. Save each slide alone, with coordinates of the whole slide; or check microns_per_pixel."
        )


def _only_strangers_touch(same: np.ndarray, n_cells: int) -> bool:
    """Whether the closest pairs are of two groups, though the next neighbours are as often of one.

    `same` is close cells × neighbours, nearest first.
    """
    if len(same) < 0.03 * n_cells:
        return False
    observed, expected = same[:, 0].mean(), same[:, 1:].mean()
    n_pairs = len(same) // 2  # a close pair is seen from both ends
    return bool(observed < 0.4 * expected and bdtr(round(observed * n_pairs), n_pairs, expected) < 1e-5)


def _groupings(whole: pd.DataFrame, rows: np.ndarray) -> Iterator[tuple[str | None, np.ndarray]]:
    """What might tell the slides of these rows apart: a column of few values, the ids, or the order of the rows."""
    obs = whole.iloc[rows]
    for name in sorted(obs.columns.unique(), key=lambda name: str(name).lower() not in LIBRARY_COLUMNS):
        column = obs[name]
        if column.ndim == 1 and (str(name).lower() in LIBRARY_COLUMNS or column.dtype.kind in "Ob"):
            codes, values = pd.factorize(column if column.dtype != object else column.astype(str))
            if 1 < len(values) <= len(obs) / 10:
                yield str(name), codes
    ids = pc.cast(pa.array(obs.index.to_numpy()), pa.string())
    for affix in (r".*[-_]", r"[-_].*"):  # what is left is the suffix, then the prefix
        parts = pc.replace_substring_regex(ids, affix, "").dictionary_encode()
        if 1 < len(parts.dictionary) <= len(obs) / 10:
            yield None, parts.indices.to_numpy()
    for n_runs in (2, 4, 8, 16, 64):
        if n_runs == 2 or len(whole) >= n_runs * LEAST_CELLS:  # a shorter run may be one line of cells sorted by y
            yield None, rows * n_runs // len(whole)


def _require_microns(spacing: np.ndarray, source: object) -> None:
    closest, median = np.quantile(spacing, [0.05, 0.5])
    # A random subsample is as sparse, but has close pairs too: 13% of random points are under 0.45 of the median.
    n_close, n_pairs = (spacing < 0.45 * median).sum() // 2, len(spacing) // 2
    lacks_close_pairs = n_close < 0.06 * n_pairs and bdtr(n_close, n_pairs, 0.13) < 0.002
    is_magnified = closest > _MOST_CLOSEST_UM and lacks_close_pairs
    if median < _LEAST_SPACING_UM or is_magnified:
        raise InputError(
            f"{source} has coordinates that are not those of cells in microns: the median cell is {median:.3g} from "
            f"the next, and hardly any is nearer than {closest:.3g}. Give microns_per_pixel, the microns in one of its "
            "units (0.2125 for Xenium's pixels; 1 if they are microns). For spots or bins, give the unit as spot."
        )
