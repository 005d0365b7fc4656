"""Writing artifacts and publishing them. Callers hold the partition's lock."""

import shutil
from collections.abc import Sequence

from filelock import FileLock

from io_managers.artifact import Artifact, Stored
from resources.index.atomic import flush_to_disk
from resources.index.catalog import RECORD_FILE, Address, Catalog, Failure, Manifest, Record
from resources.index.integrity import checksum, sealed
from resources.study.partitions import Partition, Scope, Section

_DRAFT = ".draft"


class Store:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def lock(self, scope: Scope, key: str) -> FileLock:
        """The system releases it when its holder dies, so a kill leaves nothing to clean up. Re-entrant."""
        return FileLock(self.catalog.folder / "locks" / scope / f"{key}.lock", is_singleton=True)

    def open(self, record: Record) -> Stored:
        return Stored(self.catalog, record)

    def find(self, address: Address) -> Stored | None:
        """The artifact of that version, published or not, if it is whole."""
        record = self.catalog.stored_record(address)
        return self.open(record) if record and self.catalog.is_intact(record) else None

    def versions(self, scope: Scope, key: str, asset: str) -> list[Stored]:
        """All whole versions, oldest first."""
        folders = (self.catalog.artifacts(scope, key) / asset).glob("*")
        found = (self.find(Address(scope, key, asset, folder.name)) for folder in folders)
        return sorted(filter(None, found), key=lambda stored: stored.record.created)

    def write(self, record: Record, artifact: Artifact) -> Record:
        """Write into a draft folder and rename it into place. Returns the record, with its files."""
        from io_managers.formats import write_files

        scope, key, *_ = record.address
        draft, target = self.catalog.artifacts(scope, key) / _DRAFT, self.catalog.artifact(record.address)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            write_files(draft, artifact.parts, artifact.tables, key)
            written = sorted(path for path in draft.rglob("*") if path.is_file())
            names = {path.relative_to(draft).as_posix(): path for path in written}
            sizes = {name: path.stat().st_size for name, path in names.items()}
            checksums = {name: checksum(path) for name, path in names.items()}
            record = record.model_copy(update={"files": sizes, "checksums": checksums})
            (draft / RECORD_FILE).write_bytes(sealed(record.model_dump_json(indent=1)).encode())
            for path in (*written, draft / RECORD_FILE):
                flush_to_disk(path)
            shutil.rmtree(target, ignore_errors=True)  # only a damaged one is ever there
            target.parent.mkdir(exist_ok=True)
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return record

    def publish(self, partition: Partition, records: Sequence[Record]) -> None:
        """The commit point. What followed an earlier version stays listed: the inventory judges it."""
        before = self.catalog.manifest(partition.scope, partition.key)
        new = {record.address.asset: record for record in records}
        failures = {name: failure for name, failure in before.failures.items() if name not in new}
        self._commit(partition, before.published | new, failures)

    def record_failure(self, partition: Partition, asset: str, failure: Failure) -> None:
        """Earlier results stay listed, unless it is they that now fail a check."""
        before = self.catalog.manifest(partition.scope, partition.key)
        withdrawn = {Address(partition.scope, partition.key, asset, failure.version)} if failure.checks else set()
        while more := {r.address for r in before.published.values() if withdrawn & {*r.recipe.inputs}} - withdrawn:
            withdrawn |= more
        published = {name: r for name, r in before.published.items() if r.address not in withdrawn}
        self._commit(partition, published, before.failures | {asset: failure})

    def _commit(self, partition: Partition, published: dict[str, Record], failures: dict[str, Failure]) -> None:
        path = partition.row.path if isinstance(partition, Section) and partition.row.watched and published else None
        self.catalog.commit(partition.scope, partition.key, Manifest(path=path, published=published, failures=failures))
