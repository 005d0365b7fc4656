"""One tissue of several on a slide: the cells inside a polygon, or those of a list."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from anndata import AnnData

from cellwake.contracts.sections import ABOUT, about
from cellwake.errors import InputError, name_some, warn
from cellwake.io.files import reading, require_small
from cellwake.io.user_tables import UserTable, read_user_table, table_text
from cellwake.numerics.names import is_in

MAX_REGION_BYTES = 1 << 28
_XENIUM_MICRONS_PER_PIXEL = 0.2125
_ID_HEADERS = ("cell_id", "barcode", "cell", "EntityID")
_NAME_HEADERS = ("selection", "region", "name")

type Region = shapely.Geometry | list[str]
"""An area in the section's microns, or cell ids."""


def cut_to_region(section: AnnData, path: Path, name: str | None = None) -> AnnData:
    """`name` chooses among several regions in the file. The scale of its outlines is that which `read` was given."""
    region = _read_region(path, name, about(section).get("region_microns_per_pixel"))
    part = section[_cells_in(section, region, path)].copy()
    part.uns[ABOUT] = about(section) | {"cells_outside_region": section.n_obs - part.n_obs}
    return part


def _read_region(path: Path, name: str | None, microns_per_pixel: float | None) -> Region:
    """From GeoJSON, a table of vertices or a table of cell ids."""
    require_small(path, MAX_REGION_BYTES)
    if path.suffix.lower() in (".geojson", ".json"):
        with reading(path, "GeoJSON"):
            features = _annotations(json.loads(path.read_bytes()))
            shapes = _choose(path, _named_shapes(features), name)
            return _area(path, shapes, microns_per_pixel or _scale_of(features, path))
    table = _table(path)
    names = table.text(*_NAME_HEADERS) if table.find(*_NAME_HEADERS) else [""] * len(table.lines)
    rows = _choose(path, list(zip(names, range(len(names)), strict=True)), name)
    if table.find(*_ID_HEADERS):
        ids = table.text(*_ID_HEADERS)
        return [ids[row] for row in rows]
    vertices = np.column_stack([table.numbers("x"), table.numbers("y")])[rows]
    runs = np.split(vertices, np.flatnonzero(np.diff(rows) > 1) + 1)
    outlines = [outline for run in runs for outline in _outlines(run)]
    if not np.isfinite(vertices).all() or min(map(len, outlines)) < 3:
        raise InputError(f"{path} is no polygon. Give each outline three or more vertices, each with X and Y.")
    return _area(path, [shapely.Polygon(outline) for outline in outlines], microns_per_pixel or 1)


def _outlines(vertices: np.ndarray) -> Iterator[np.ndarray]:
    """An outline ends where it returns to its first vertex, and the next vertex starts another."""
    vertices = vertices[np.append(True, (np.diff(vertices, axis=0) != 0).any(axis=1))]
    points, start = vertices.tolist(), 0
    for place, point in enumerate(points):
        if place > start + 2 and point == points[start]:
            yield vertices[start:place]
            start = place + 1
    if start < len(vertices):
        yield vertices[start:]


def _annotations(content: Any) -> list[dict[str, Any]]:
    """QuPath can export its detected cells beside the outlines."""
    features = content if isinstance(content, list) else content.get("features", [content])
    return [feature for feature in features if _object_type(feature) == "annotation"] or features


def _object_type(feature: dict[str, Any]) -> str | None:
    properties = feature.get("properties") or {}
    oldest = "annotation" if feature.get("id") == "PathAnnotationObject" else None
    return properties.get("objectType") or properties.get("object_type") or oldest


def _scale_of(features: list[dict[str, Any]], path: Path) -> float:
    """Both viewers write pixels. Xenium Explorer's are the instrument's; QuPath's are those of any image."""
    if not any(map(_object_type, features)):
        return 1
    if all(set(feature["geometry"].get("plane", ())) == {"z"} for feature in features):
        return _XENIUM_MICRONS_PER_PIXEL
    raise InputError(
        f"{path} is in the pixels of the image on which it was drawn, as QuPath exports it. Give "
        f"region_microns_per_pixel: {_XENIUM_MICRONS_PER_PIXEL} for Xenium's morphology image. An outline on any "
        "other image must first be aligned to the section."
    )


def _cells_in(section: AnnData, region: Region, path: Path) -> np.ndarray:
    """A mask of the section's cells. A cell is inside an area if its centroid is."""
    if isinstance(region, list):
        inside = is_in(section.obs_names, region)
        unknown = pd.Index(region).difference(section.obs_names, sort=False)
        if len(unknown) > inside.sum():
            raise InputError(
                f"{path} lists {len(unknown):,} cells that the section lacks ({name_some(unknown)}); its ids are like "
                f"{section.obs_names[0]}. Use a list made on this slide and segmentation, or a polygon."
            )
        if len(unknown):
            warn(f"{path.name} lists {len(unknown):,} cells that the section lacks ({name_some(unknown)}).")
        return inside
    xy = section.obsm["spatial"]
    inside = shapely.intersects_xy(region, xy)
    if not inside.any():
        spans = [
            "x {0:.0f} to {2:.0f}, y {1:.0f} to {3:.0f}".format(*b) for b in (region.bounds, (*xy.min(0), *xy.max(0)))
        ]
        raise InputError(
            f"{path} holds no cell: it spans {spans[0]}, and the cells {spans[1]}. Give it in the section's microns, "
            "or give region_microns_per_pixel."
        )
    return inside


def _table(path: Path) -> UserTable:
    head = table_text(path, MAX_REGION_BYTES)[: 1 << 14]
    # Xenium Explorer's lines of description above the header can be as wide as the table.
    ids = re.search(r'(?im)(?:^|[,;\t]|" )\W*?(cell[ _-]?id|barcode|cell|entityid)\W*?(?:[,;\t]|$|" )', head)
    return read_user_table(path, [ids[1]] if ids else ["X", "Y"])


def _named_shapes(features: list[dict[str, Any]]) -> list[tuple[str, shapely.Geometry]]:
    def name_of(properties: dict[str, Any]) -> str:
        group = properties.get("classification")
        return str(properties.get("name") or (group.get("name") if isinstance(group, dict) else group) or "")

    try:
        return [(name_of(feature.get("properties") or {}), shapely.geometry.shape(feature)) for feature in features]
    except shapely.errors.ShapelyError as error:
        raise ValueError(error) from error


def _choose(path: Path, named: list[tuple[str, Any]], name: str | None) -> list[Any]:
    groups = defaultdict(list)
    for key, item in named:
        groups[key].append(item)
    if not groups:
        raise InputError(f"{path} has no cells or vertices. Export the selection again.")
    if name is None and len(groups) == 1:
        (name,) = groups
    if name is None or name not in groups:
        problem = "has several regions" if name is None else f"has no region '{name}'"
        raise InputError(f"{path} {problem}. Name one, in the sheet as {path.name}#NAME: {name_some(groups, 20)}.")
    return groups[name]


def _area(path: Path, shapes: list[shapely.Geometry], microns_per_pixel: float) -> shapely.Geometry:
    # Outlines that are drawn by hand often cross themselves.
    area = shapely.union_all(shapely.make_valid(shapes))
    if not area.area > 0:
        raise InputError(f"{path} encloses no area. Give a polygon, not points or a line.")
    return shapely.transform(area, lambda xy: xy * microns_per_pixel)
