"""The file format of each kind of value."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from anndata.experimental import read_dispatched

from io_managers import cell_ids
from resources.sql.schema import KEY_COLUMN, Table

_ARROW_TYPES = {"VARCHAR": pa.string(), "BIGINT": pa.int64(), "DOUBLE": pa.float64(), "BOOLEAN": pa.bool_()}
_SERIES = ".series.parquet"
_IDS_DIGEST, _NOTES = "cellwake-ids", b"PANDAS_ATTRS"


def write_files(folder: Path, parts: Mapping[str, Any], tables: Mapping[Table, Any], key: str) -> None:
    """Arrow encodes the tables in a thread of its own, while the parts are written."""
    encoded = {table.name: _as_declared(table, rows, key) for table, rows in tables.items()}
    with ThreadPoolExecutor(1) as pool:
        written = [
            pool.submit(_write_table, folder / "tables" / f"{name}.parquet", rows) for name, rows in encoded.items()
        ]
        for name, value in parts.items():
            write_part(folder, name, value)
    for future in written:
        future.result()


def write_part(folder: Path, name: str, value: Any) -> None:
    if isinstance(value, anndata.AnnData):
        _write_h5ad(folder / f"{name}.h5ad", value)
    elif isinstance(value, pd.DataFrame):
        _write_frame(folder / f"{name}.parquet", value)
    elif isinstance(value, pd.Series):
        _write_frame(folder / f"{name}{_SERIES}", value.to_frame(value.name or "value"))
    elif isinstance(value, np.ndarray):
        np.save(folder / f"{name}.npy", value, allow_pickle=False)
    elif isinstance(value, bytes):
        (folder / name).write_bytes(value)
    else:
        (folder / f"{name}.json").write_text(to_json(value))


def read_part(path: Path) -> Any:
    match path.suffix:
        case ".h5ad":
            return read_h5ad(path)
        case ".parquet":
            frame = _read_frame(path)
            return frame.iloc[:, 0] if path.name.endswith(_SERIES) else frame
        case ".npy":
            return np.load(path, allow_pickle=False)
        case ".json":
            return json.loads(path.read_bytes())
    return path.read_bytes()


def _write_h5ad(path: Path, data: anndata.AnnData) -> None:
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)
    if digest := cell_ids.remember(data.obs_names):
        with h5py.File(path, "r+") as file:
            file["obs"].attrs[_IDS_DIGEST] = digest


def read_h5ad(path: Path, elements: Collection[str] | None = None) -> anndata.AnnData:
    """All of it, or only the cells' ids and those of the `elements` that it has."""
    with h5py.File(path) as file:
        names = list(file) if elements is None else [name for name in elements if name in file]
        slots: dict[str, Any] = {}
        for name in (name for name in names if name != "obs"):
            slot, _, key = name.partition("/")
            value = anndata.io.read_elem(file[name])
            slots[slot] = slots.get(slot, {}) | {key: value} if key else value
        ids = _read_ids(file["obs"])
        slots["obs"] = _read_obs(file["obs"], ids) if "obs" in names else pd.DataFrame(slots.get("obs"), ids)
        return anndata.AnnData(**slots)


def _read_ids(obs: h5py.Group) -> pd.Index:
    """HDF5 is slow to give up text, and a dozen assets read the same cells."""
    key = obs.attrs["_index"]
    if (ids := cell_ids.recall(obs.attrs.get(_IDS_DIGEST))) is None:
        ids = cell_ids.shared(pd.Index(anndata.io.read_elem(obs[key])))
    return ids.rename(None if key == "_index" else key)


def _read_obs(obs: h5py.Group, ids: pd.Index) -> pd.DataFrame:
    place = f"{obs.name}/{obs.attrs['_index']}"
    return read_dispatched(obs, lambda read, name, element, iospec: ids if name == place else read(element))


def _read_frame(path: Path) -> pd.DataFrame:
    table = _read_parquet(path)
    frame = table.to_pandas()
    frame.attrs, frame.index = {}, cell_ids.shared(frame.index)
    noted = json.loads(table.schema.metadata.get(_NOTES, "{}"))
    for name, categories in noted.get("categories", {}).items():
        frame[name] = frame[name].astype("category").cat.set_categories(categories)
    return frame


def to_json(value: Any) -> str:
    return json.dumps(value, default=lambda numpy_value: numpy_value.tolist())


def as_frame(rows: pd.DataFrame | dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame([rows]) if isinstance(rows, dict) else rows


def _as_declared(table: Table, rows: pd.DataFrame | dict[str, Any], key: str) -> pa.Table:
    """The declared columns with the declared types; a missing or mistyped one is an error."""
    frame = as_frame(rows)
    if missing := [name for name, column in table.columns.items() if name not in frame and not column.optional]:
        raise KeyError(f"The table {table.name} lacks the declared columns {missing}")
    keys = pa.array(frame[KEY_COLUMN], pa.string()) if KEY_COLUMN in frame else pa.repeat(key, len(frame))
    columns = {KEY_COLUMN: keys}
    for name, column in table.columns.items():
        values = pa.array(frame[name], from_pandas=True) if name in frame else pa.nulls(len(frame))
        is_empty = values.null_count == len(frame)  # then its own type means nothing
        columns[name] = (pa.nulls(len(frame)) if is_empty else values).cast(_ARROW_TYPES[column.type])
    return pa.table(columns)


def _write_table(path: Path, rows: pa.Table) -> None:
    path.parent.mkdir(exist_ok=True)
    repeating = [field.name for field in rows.schema if field.name != "cell_id" and field.type != pa.float64()]
    pq.write_table(rows, path, use_dictionary=repeating, row_group_size=131_072, write_page_checksum=True)


def read_view_rows(path: Path) -> pd.DataFrame:
    return _read_parquet(path).to_pandas()


def _read_parquet(path: Path) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        return file.read()


def _write_frame(path: Path, frame: pd.DataFrame) -> None:
    # Parquet keeps neither unused categories nor their order, and codes must mean the same when read.
    categorical = {name: kind for name, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype)}
    notes = {"categories": {name: kind.categories.tolist() for name, kind in categorical.items()}}
    table = _as_arrow(frame)
    table = table.replace_schema_metadata(table.schema.metadata | {_NOTES: json.dumps(notes)})
    pq.write_table(table, path, use_dictionary=[str(name) for name in categorical], write_page_checksum=True)


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    """Profiles have a column per gene, and Arrow takes ten times as long to describe each as to copy it."""
    is_matrix = set(frame.dtypes) == {np.dtype(float)} and frame.columns.dtype == "str" and frame.columns.is_unique
    if not is_matrix or frame.columns.isin(frame.index.names).any():
        return pa.Table.from_pandas(frame, nthreads=1)
    bare = pa.Table.from_pandas(frame.iloc[:, :0], nthreads=1)
    columns, names = [*map(pa.array, frame.to_numpy().T), *bare.columns], [*frame.columns, *bare.column_names]
    return pa.Table.from_arrays(columns, names, metadata=bare.schema.metadata)
