"""Gathering a section's results for export."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.labels import as_text
from cellwake.contracts.sections import ABOUT
from cellwake.corrections.method import all_methods
from cellwake.errors import NotApplicable
from cellwake.numerics.counts import as_counts, round_unbiased
from cellwake.numerics.names import is_in
from io_managers.cell_columns import as_series, filled_columns, read_cells
from io_managers.export.section import LEFT_OUT, MISSING_LAYERS, RAW, Blocks, ExportedSection
from io_managers.snapshot import Snapshot
from io_managers.stored_counts import StoredCounts, row_blocks
from resources.sql.warehouse import literal, quoted

_ORIGINAL_ID = "original_cell_id"
_LEFT_OUT_COLUMNS = ["status", "x_um", "y_um", "counts", "genes"]


def assemble(results: Snapshot, key: str, expected: bool = False) -> ExportedSection:
    """The cells that passed QC, on every gene, with their raw counts and those of each correction.

    Corrected counts are rounded without bias, unless the `expected` values are asked for. A cell that a correction
    removed has an empty row. A gene that is too rare to fit has its raw counts, and is false in `var["passed_qc"]`.
    What a correction says of the genes is in `var`, after its name, as in `split_profile_learned`.
    """
    stored = results.stored("cells", key)
    if stored is None:
        raise NotApplicable("It has no results. See `cellwake status`.")
    fitted = StoredCounts(stored)
    own = fitted.read("obs")
    ids = own.index.rename("cell_id")
    table, left_out = _cell_tables(results, key, ids)
    rare, genes = sparse.csr_matrix((len(ids), 0), dtype=np.float32), fitted.var
    if "rare_counts" in stored.parts and len((others := StoredCounts(stored, "rare_counts")).var):
        rare, genes = others.read("X"), pd.concat([genes, others.var])
    genes = genes.assign(passed_qc=is_in(genes.index, fitted.var.index))

    matrices, missing = {RAW: partial(_raw_blocks, fitted.matrices(RAW)[RAW], rare)}, {}
    for method in (method for method in all_methods() if not method.per_panel):
        if found := results.stored(method.asset, key):
            corrected = StoredCounts(found)
            flags = corrected.var.drop(columns=list(fitted.var), errors="ignore").add_prefix(f"{method.name}_")
            genes = genes.join(flags.convert_dtypes() if rare.shape[1] else flags)
            is_kept = is_in(ids, corrected.ids())
            for name, matrix in corrected.matrices(method.name).items():
                matrices[name] = partial(_corrected_blocks, matrix, ids, corrected.var.index, is_kept, rare, expected)
        elif method.scored_by_default:
            missing[method.name] = _why_missing(results, method.asset, key)

    versions = {
        r.address.asset: r.address.version
        for r in results.records
        if r.address.key == key and results.inventory.fits(r)
    }
    mark = {"out_of_date": " ".join(results.cautions)} if results.cautions else {}
    facts = fitted.read(f"uns/{ABOUT}") | {"versions": versions, MISSING_LAYERS: missing} | mark
    cells = AnnData(
        obs=_with_own_columns(table, results, key, own),
        var=genes,
        uns={ABOUT: facts, LEFT_OUT: left_out},
        obsm={"spatial": fitted.read("obsm/spatial")} | _proportions(results, key, ids) | _umap(results, key, ids),
    )
    return ExportedSection(cells, matrices)


def on_bundle_cells(types: pd.Series, results: Snapshot, key: str) -> pd.Series | None:
    """The types by the instrument's ids, if the section's cells name those that they were grown from."""
    stored = results.stored("cells", key)
    original = StoredCounts(stored).read("obs").get(_ORIGINAL_ID) if stored else None
    if original is None:
        return None
    original = original.dropna().astype(object).map(as_text).drop_duplicates(keep=False)
    return types[original.index].set_axis(pd.Index(original, name="cell_id"))


def cell_types(results: Snapshot, key: str) -> pd.Series:
    """Of every input cell; missing for one that has no type."""
    if results.stored("cell_types", key):
        label = "cell_type"
    elif results.stored("rctd_weights", key):  # the run has gone no further
        label = "if(spot_class = 'reject', NULL, first_type)"
    else:
        raise NotApplicable("It has no cell types. See `cellwake status`.")
    query = f"SELECT cell_id, {label} AS type FROM cells WHERE section = ? ORDER BY 1"
    return results.query(query, key).set_index("cell_id")["type"]


def write_database(results: Snapshot, path: Path) -> None:
    """Every view as a table, in the oldest storage format, which any DuckDB from 1.0 opens."""
    results.connection.execute(f"ATTACH {literal(str(path))} AS exported (STORAGE_VERSION 'v1.0.0')")
    for (view,) in results.connection.execute("SHOW TABLES").fetchall():
        results.connection.execute(f"CREATE TABLE exported.{quoted(view)} AS FROM {quoted(view)}")
    results.connection.execute("DETACH exported")


def all_genes(results: Snapshot) -> pd.Index:
    return pd.Index(results.query("SELECT DISTINCT gene FROM genes ORDER BY 1")["gene"], name=None)


def all_layers(results: Snapshot, keys: list[str]) -> list[str]:
    """The names of those that any of the sections has."""
    found = ((method, results.stored(method.asset, key)) for method in all_methods() for key in keys)
    names = (name for method, stored in found if stored for name in stored.metadata.get("corrections", [method.name]))
    return list(dict.fromkeys(names))


def sheet_columns(results: Snapshot, key: str) -> dict[str, str | None]:
    row = results.study.sections[key].row
    return {"platform": row.platform, "donor": row.donor} | {name: value or None for name, value in row.extra.items()}


def _raw_blocks(matrix: Any, rare: sparse.csr_matrix) -> Blocks:
    for rows in row_blocks(matrix):
        yield sparse.hstack([matrix[rows], rare[rows]], format="csr")


def _corrected_blocks(
    matrix: Any, ids: pd.Index, genes: pd.Index, is_kept: np.ndarray, rare: sparse.csr_matrix, expected: bool
) -> Blocks:
    """`matrix` has the rows of the `ids` that are kept, in their order. The others come out empty."""
    places, first = np.flatnonzero(is_kept), 0
    for rows in row_blocks(matrix):
        counts, own = as_counts(matrix[rows]), places[rows]
        if not expected:  # a fraction of a stray count ranks above 0, so tests of ranks would see no correction
            counts = round_unbiased(counts, ids[own], genes)
        counts = sparse.hstack([counts, rare[own]], format="csr")
        lengths = np.zeros(own[-1] + 2 - first, np.int64)
        lengths[own + 1 - first] = np.diff(counts.indptr)
        yield sparse.csr_matrix((counts.data, counts.indices, lengths.cumsum()), (len(lengths) - 1, counts.shape[1]))
        first = own[-1] + 1
    yield sparse.csr_matrix((len(ids) - first, len(genes) + rare.shape[1]), dtype=np.float32)


def _why_missing(results: Snapshot, asset: str, key: str) -> str:
    records = (record for record in results.records if (record.address.asset, record.address.key) == (asset, key))
    return next((record.not_applicable for record in records), None) or "It is not computed. See `cellwake status`."


def _with_own_columns(table: pd.DataFrame, results: Snapshot, key: str, own: pd.DataFrame) -> pd.DataFrame:
    """The sheet's and the input's. One whose name is taken gains the prefix `sheet_` or `input_`."""
    sheet = {name: pd.Categorical([value] * len(table)) for name, value in sheet_columns(results, key).items() if value}
    inputs = {name: column.array for name, column in own.items() if name != "control_counts"}
    for prefix, columns in (("sheet_", sheet), ("input_", inputs)):
        for given, values in columns.items():
            name = str(given).replace("/", "|")
            while name in table or name == "cell_id":
                name = prefix + name
            table[name] = values
    return table


def _umap(results: Snapshot, key: str, ids: pd.Index) -> dict[str, np.ndarray]:
    """NaN for a cell that is not in its sample."""
    places = results.query("FROM umap WHERE section = ? AND embedding = 'corrected'", key).set_index("cell_id")
    return {"X_umap": places[["umap_1", "umap_2"]].reindex(ids).to_numpy()} if len(places) else {}


def _cell_tables(results: Snapshot, key: str, ids: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The view `cells` of the `ids`, without its empty columns; and of the other cells."""
    kept = pa.chunked_array([pa.array(ids, pa.string())])
    columns: dict[str, Any] = {}
    for names in filled_columns(results, key):
        rows = read_cells(results, key, names, kept)
        columns |= {name: as_series(rows[name]).array for name in names}
    rows = read_cells(results, key, _LEFT_OUT_COLUMNS)
    rows = rows.filter(pc.invert(pc.is_in(rows["cell_id"], kept)))
    others = pd.Index(rows["cell_id"].to_numpy(), name="cell_id")
    left_out = pd.DataFrame({name: as_series(rows[name]).array for name in _LEFT_OUT_COLUMNS}, others)
    return pd.DataFrame(columns, ids, copy=False), left_out


def _proportions(results: Snapshot, key: str, ids: pd.Index) -> dict[str, pd.DataFrame]:
    """Of spots. Type names may hold "/", which an HDF5 name cannot."""
    shares = results.query("FROM type_proportions WHERE section = ?", key)
    if shares.empty:
        return {}
    wide = shares.pivot(index="cell_id", columns="cell_type", values="proportion").fillna(0).reindex(ids)
    return {"proportions": wide.rename(columns=lambda name: name.replace("/", "|")).rename_axis(columns=None)}
