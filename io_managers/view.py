"""A study's store, as the viewer reads it."""

from contextlib import suppress
from functools import cached_property, partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from cellwake.corrections.method import all_methods
from cellwake.errors import InputError, NotApplicable
from cellwake.io.outlines import Outlines, read_outlines
from cellwake.numerics.names import is_in
from cellwake.report.style import type_colours
from cellwake.view.server import Viewer
from cellwake.view.source import RAW, CellMap
from io_managers.cell_columns import as_series, filled_columns, read_cells
from io_managers.snapshot import Snapshot
from io_managers.stored_counts import StoredCounts, read_column, read_rows
from resources.sql.bookkeeping import cautions
from resources.study.folder import Study
from resources.study.partitions import Section
from resources.study.sheet import VENDOR

_UMAP = "UMAP of "
_FIRST_COLUMNS = ("cell_type", "state", "niche", "first_type")
_NOT_COLOURS = ("cell_id", "section", "sample", "panel", "variant", "x_um", "y_um")
_CALLS = (
    *("cell_id", "section", "cell_type", "label_source", "state", "niche", "spot_class", "first_type", "first_weight"),
    *("second_type", "second_weight", "unmixed_type", "unmixed_probability", "counts"),
)
_MOST_LISTED = 8
_NO_TRAILS = pd.DataFrame(columns=["trail"])


def view_study(folder: str | PathLike[str] = ".", port: int = 0) -> Viewer:
    """Start the viewer on this thread's event loop."""
    root = StoreSource(folder).results.study.root
    return Viewer(partial(StoreSource, root), port)


class StoreSource:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.results = results = Snapshot(Study(folder))
        self.names = [key for key in results.study.sections if results.stored("cells", key)]
        if not self.names:
            raise InputError("No section has results to show. Run `cellwake run`, or see `cellwake status`.")
        self.names += [_UMAP + name for name in results.study.panels if results.stored("corrected_umap", name)]
        self.colours = type_colours(results.query("SELECT DISTINCT state FROM states")["state"]) | results.colours

    def open(self, name: str) -> CellMap:
        study = self.results.study
        if name in study.sections:
            return SectionMap(self.results.only([study.sections[name]]), study.sections[name])
        return PanelMap(self.results, name.removeprefix(_UMAP))


class _Counts(NamedTuple):
    matrix: Any
    """On disk; or in memory, if it is of a sample of the cells."""
    genes: pd.Index
    rows: np.ndarray
    """Its row for each cell of the map, or -1."""

    def of_gene(self, gene: str) -> np.ndarray:
        column = self.genes.get_loc(gene)
        values = self.matrix[:, column].toarray() if sparse.issparse(self.matrix) else read_column(self.matrix, column)
        return np.append(values, np.float32("nan"))[self.rows]

    def of_cell(self, cell: int) -> pd.Series | None:
        row = int(self.rows[cell])
        return pd.Series(self.matrix[row : row + 1].toarray().ravel(), self.genes) if row >= 0 else None


class SectionMap:
    """The cells that passed QC. Their counts stay on disk."""

    in_microns = True

    def __init__(self, results: Snapshot, section: Section, sample: pd.Series | None = None) -> None:
        """With a `sample` of ids, of just those cells and in their order. Their counts are kept in memory."""
        self._results, self.section, self._is_sample = results, section, sample is not None
        self._opened: dict[tuple[str, str], _Counts | None] = {}
        self.columns = _colour_columns(results, section)
        rows = read_cells(results, section.key, ["status", "x_um", "y_um"])
        if sample is None:
            rows = rows.filter(pc.invert(pc.starts_with(rows["status"], "qc")))
        else:
            rows = rows.take(pc.index_in(pa.array(sample, pa.string()), rows["cell_id"]))
        self._ids, self.xy = rows["cell_id"], np.column_stack([rows["x_um"], rows["y_um"]])
        self.genes = list(results.query("SELECT gene FROM genes WHERE section = ? ORDER BY 1", section.key)["gene"])
        methods = sorted(all_methods(), key=lambda method: method.name != section.settings.counts)
        self._assets = {method.name: method.asset for method in methods if method.labels}
        self.corrections = [name for name, asset in self._assets.items() if results.stored(asset, section.key)]
        self.cautions = results.cautions
        self.trails = results.query(
            "FROM trail_spots JOIN trails USING (section, trail) WHERE section = ? ORDER BY position", section.key
        )

    @cached_property
    def ids(self) -> pd.Index:
        return pd.Index(self._ids.to_numpy())

    def column(self, name: str) -> pd.Series:
        return as_series(read_cells(self._results, self.section.key, [name], self._ids)[name])

    def expression(self, gene: str, counts: str) -> np.ndarray:
        for part in ("counts", "rare_counts") if counts == RAW else ("counts",):
            if (found := self._counts(counts, part)) and gene in found.genes:
                return found.of_gene(gene)
        return np.full(len(self.ids), np.nan, np.float32)

    def describe(self, row: int) -> dict[str, dict[str, object]]:
        key, cell = self.section.key, self.ids[row]
        calls = self._results.query("FROM cells WHERE section = ? AND cell_id = ?", key, cell).iloc[0].dropna()
        facts = {"Calls": {name: calls[name] for name in _CALLS if name in calls}}
        if cell in self._weights.index:
            weights = self._weights.loc[cell].clip(lower=0)
            facts["RCTD's weights"] = _largest(weights / weights.sum(), 0.01)
        raw = self._counts_of(row, RAW)
        for name in self.corrections:
            kept = self._counts_of(row, name)
            removed = {"all": "it drops this cell"} if kept is None else _largest(raw - kept, 0.5)
            facts[f"Counts removed by {name}"] = removed or {"none": ""}
        return facts

    def outlines(self, rows: np.ndarray) -> list[np.ndarray] | None:
        return self._outlines.of(self.ids[rows]) if self._outlines else None

    @cached_property
    def _outlines(self) -> Outlines | None:
        row = self.section.row
        with suppress(InputError):  # many bundles come without them
            if row.platform == "xenium" and row.segmentation == VENDOR:
                return read_outlines(self.section.source.path)
        return None

    @cached_property
    def _weights(self) -> pd.DataFrame:
        fit = self._results.stored("rctd_weights", self.section.key)
        return fit["raw_weights"] if fit else pd.DataFrame()

    def _counts(self, name: str, part: str = "counts") -> _Counts | None:
        if (name, part) not in self._opened:
            self._opened[name, part] = self._open(self._assets.get(name, "cells"), part)
        return self._opened[name, part]

    def _open(self, asset: str, part: str) -> _Counts | None:
        stored = self._results.stored(asset, self.section.key)
        if not stored or part not in stored.parts:
            return None
        counts = StoredCounts(stored, part)
        matrix, ids = counts.matrices("X")["X"], counts.ids()
        if self._is_sample:
            is_wanted = is_in(ids, self.ids)
            matrix, ids = read_rows(matrix, is_wanted), ids[is_wanted]
        rows = np.arange(len(ids)) if ids.equals(self.ids) else ids.get_indexer(self.ids)
        return _Counts(matrix, counts.var.index, rows)

    def _counts_of(self, row: int, name: str) -> pd.Series | None:
        found = self._counts(name)
        return found.of_cell(row) if found else None


class PanelMap:
    """The embedded cells of a panel's sections, one section after another."""

    in_microns = False
    trails = _NO_TRAILS

    def __init__(self, results: Snapshot, panel: str) -> None:
        query = "FROM umap WHERE panel = ? AND embedding = 'corrected' ORDER BY section"
        self._cells = results.query(query, panel)
        if self._cells.empty:
            raise NotApplicable(f"The UMAP of {panel} has no cells of its present sections. Run `cellwake run`.")
        self._sections = sections = [
            SectionMap(results, results.study.sections[key], cells["cell_id"])
            for key, cells in self._cells.groupby("section")
        ]
        self.xy = self._cells[["umap_1", "umap_2"]].to_numpy()
        self.columns = [*dict.fromkeys(name for section in sections for name in section.columns), "sample"]
        self.genes = sorted({gene for section in sections for gene in section.genes})
        self.corrections = list(dict.fromkeys(name for section in sections for name in section.corrections))
        self.cautions = results.only([section.section for section in sections]).cautions + cautions(
            results.inventory.entries_of(results.study.panels[panel])
        )

    def column(self, name: str) -> pd.Series:
        parts = [section.column(name) for section in self._sections]
        return pd.concat(
            [part.astype(object) if part.dtype == "category" else part for part in parts], ignore_index=True
        )

    def expression(self, gene: str, counts: str) -> np.ndarray:
        return np.concatenate([section.expression(gene, counts) for section in self._sections])

    def describe(self, row: int) -> dict[str, dict[str, object]]:
        for section in self._sections:
            if row < len(section.xy):
                return section.describe(row)
            row -= len(section.xy)
        raise IndexError(row)

    def outlines(self, rows: np.ndarray) -> None:
        return None


def _colour_columns(results: Snapshot, section: Section) -> list[str]:
    """Those of the view `cells` that the section has values in; its label first."""
    names = [name for group in filled_columns(results, section.key) for name in group if name not in _NOT_COLOURS]
    return [name for name in _FIRST_COLUMNS if name in names] + sorted(set(names) - set(_FIRST_COLUMNS))


def _largest(values: pd.Series, least: float) -> dict[str, object]:
    return {name: round(float(value), 2) for name, value in values[values >= least].nlargest(_MOST_LISTED).items()}
