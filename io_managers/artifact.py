"""What an asset produces, and the handle through which later assets and users read it."""

import pickle
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from cellwake.errors import InputError
from resources.index.catalog import Catalog, Record
from resources.index.integrity import checksum
from resources.sql.schema import Table

PREVIEW = "preview.png"
COUNTS = ("X", "layers", "var", "obsm/spatial", "uns/cellwake")
"""What to `pick` of a section to compute on its counts. Its columns would take several times as long to read."""
_SMALL_BYTES, _REMEMBERED_BYTES = 2 << 20, 96 << 20


@dataclass(frozen=True)
class Artifact:
    parts: Mapping[str, Any] = field(default_factory=dict)
    """By name: AnnData, DataFrame, Series, array, or anything that JSON holds. Bytes are written as a
    file of that name."""
    tables: Mapping[Table, Any] = field(default_factory=dict)
    """A DataFrame for each, or a dict for a single row. Undeclared columns are left out."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """A few figures for the UI."""
    preview: Any = None
    """A matplotlib figure for the UI."""

    def __getitem__(self, part: str) -> Any:
        return self.parts[part]

    def table(self, table: Table) -> Any:
        from io_managers.formats import as_frame

        return as_frame(self.tables[table])


@dataclass(frozen=True)
class Stored:
    """A published artifact. Parts are read when asked for, each time, and held to their checksums."""

    catalog: Catalog
    record: Record

    def __repr__(self) -> str:
        address = self.record.address
        return f"{address.asset} of {address.key}, version {self.version}\n    parts: {', '.join(self.parts)}"

    @property
    def folder(self) -> Path:
        return self.catalog.artifact(self.record.address)

    @property
    def version(self) -> str:
        return self.record.address.version

    @property
    def metadata(self) -> dict[str, Any]:
        return self.record.metadata

    @property
    def parts(self) -> dict[str, Path]:
        folder = self.folder
        return {part: folder / name for part, name in self._files_of_parts.items()}

    @property
    def _files_of_parts(self) -> dict[str, str]:
        return {name.partition(".")[0]: name for name in self.record.files if "/" not in name}

    def __getitem__(self, part: str) -> Any:
        from io_managers.formats import read_part

        return self._read(self._files_of_parts[part], read_part)

    def pick(self, part: str, *elements: str) -> Any:
        """Of an AnnData part, the cells' ids and such elements as `X` or `obs/first_type`, where it has them."""
        from io_managers.formats import read_h5ad

        return self._read(self._files_of_parts[part], read_h5ad, elements)

    def path(self, part: str) -> Path:
        """The part's file, once it has been held to its checksum."""
        return self._verified(self._files_of_parts[part])

    def table(self, table: Table) -> Any:
        from io_managers.formats import read_view_rows

        return self._read(f"tables/{table.name}.parquet", read_view_rows)

    def restore[Result](self, kind: type[Result], without: Collection[str] = ()) -> Result:
        """The dataclass whose fields were stored as parts, with `vars(result)`. Those `without` are None."""
        parts = self._files_of_parts
        names = [field.name for field in fields(kind) if field.name in parts]  # type: ignore[arg-type]
        return kind(**{name: None if name in without else self[name] for name in names})

    def _read(self, name: str, read: Callable[..., Any], *arguments: Hashable) -> Any:
        path = self._verified(name)
        if name in self.record.checksums and self.record.files[name] < _SMALL_BYTES:
            return pickle.loads(_remembered(read, path, self.record.checksums[name], *arguments))
        return read(path, *arguments)

    def _verified(self, name: str) -> Path:
        path = self.folder / name
        if name in self.record.checksums and checksum(path) != self.record.checksums[name]:
            self.catalog.distrust(self.record.address)
            raise InputError(f"{path} is damaged: its checksum has changed. `cellwake run` builds it again.")
        return path


@cached(LRUCache(_REMEMBERED_BYTES, getsizeof=len), lock=Lock())
def _remembered(read: Callable[..., Any], path: Path, checksum: str, *arguments: Hashable) -> bytes:
    """Opening a small file costs far more than its content, and a dozen assets may read it. Each gets its own copy."""
    return pickle.dumps(read(path, *arguments))
