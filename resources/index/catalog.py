"""The index of a study's store: which version of each result is the published one.

store/format.json
store/manifests/SCOPE/KEY.json                the one commit point of a partition
store/artifacts/SCOPE/KEY/ASSET/VERSION/      immutable; artifact.json records what made it
store/inputs/                                 digests of input files
store/verified/SCOPE/KEY.json                 the files' times when their checksums last held
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from cellwake.errors import InputError
from resources.index.atomic import write_atomically
from resources.index.integrity import checksum, seal_is_broken, sealed
from resources.study.partitions import Scope

FORMAT_VERSION = 1
RECORD_FILE = "artifact.json"


class Address(NamedTuple):
    scope: Scope
    key: str
    asset: str
    version: str


class Recipe(BaseModel):
    """All that an artifact depends on. Its hash is the artifact's version."""

    code_version: int
    reads: dict[str, Any]
    """Settings, and digests of input files."""
    inputs: list[Address]


class CheckOutcome(BaseModel):
    name: str
    passed: bool
    blocking: bool
    message: str
    limit: float | None = None


class Record(BaseModel):
    address: Address
    recipe: Recipe
    created: str
    software: dict[str, str] = {}
    files: dict[str, int] = {}
    """Sizes in bytes, by path within the artifact."""
    checksums: dict[str, str] = {}
    """CRC-32, likewise. Files that were stored without one are held to their content when first seen."""
    metadata: dict[str, Any] = {}
    notes: list[str] = []
    not_applicable: str | None = None
    checks: list[CheckOutcome] = []

    @property
    def warnings(self) -> list[str]:
        return [*self.notes, *(check.message for check in self.checks if not check.passed)]


class Failure(BaseModel):
    version: str
    message: str
    checks: list[CheckOutcome] = []
    lacked: Address | None = None
    """The input that was not there, if that is all that was wrong. The failure lapses once it is."""


class Manifest(BaseModel):
    path: str | None = None
    """Where a watch pattern found the section, so that it outlives its folder."""
    published: dict[str, Record] = {}
    failures: dict[str, Failure] = {}


@lru_cache(maxsize=2048)  # a cohort-level run reads each manifest once per input; callers never change one
def _parsed(content: bytes) -> Manifest:
    return Manifest() if seal_is_broken(content) else Manifest.model_validate_json(content)


class Catalog:
    def __init__(self, study_root: Path) -> None:
        self.folder = study_root / "store"
        self._format = self.folder / "format.json"
        if (found := self._stored_format()) and found > FORMAT_VERSION:
            raise InputError(
                f"{self.folder} has store format {found}, and this cellwake reads up to {FORMAT_VERSION}. "
                "Upgrade cellwake."
            )

    def manifest_path(self, scope: Scope, key: str) -> Path:
        return self.folder / "manifests" / scope / f"{key}.json"

    def manifest(self, scope: Scope, key: str) -> Manifest:
        """Empty if it is absent or damaged: the next run then publishes the stored artifacts again."""
        try:
            return _parsed(self.manifest_path(scope, key).read_bytes())
        except FileNotFoundError, ValidationError:
            return Manifest()

    def manifests(self, scope: Scope) -> dict[str, Manifest]:
        """Of every partition that was ever computed, whether or not the study still lists it."""
        return {key: self.manifest(scope, key) for key in self.keys(scope)}

    def keys(self, scope: Scope) -> list[str]:
        return sorted(path.stem for path in (self.folder / "manifests" / scope).glob("[!.]*.json"))

    def commit(self, scope: Scope, key: str, manifest: Manifest) -> None:
        if not self._stored_format():
            write_atomically(self._format, json.dumps({"format": FORMAT_VERSION}))
        write_atomically(self.manifest_path(scope, key), sealed(manifest.model_dump_json(indent=1)))

    def artifacts(self, scope: Scope, key: str) -> Path:
        return self.folder.joinpath("artifacts", scope, key)

    def artifact(self, address: Address) -> Path:
        return self.folder.joinpath("artifacts", *address)

    def stored_record(self, address: Address) -> Record | None:
        """Of that version, published or not. None if it is absent or damaged."""
        try:
            content = (self.artifact(address) / RECORD_FILE).read_bytes()
            return None if seal_is_broken(content) else Record.model_validate_json(content)
        except OSError, ValidationError:
            return None

    def is_intact(self, record: Record) -> bool:
        return not record.files or not self.damaged([record])

    def damaged(self, records: Sequence[Record]) -> list[Address]:
        """Among records of one partition. Files are read only if their times have changed since they last were."""
        scope, key, *_ = records[0].address
        before, folder = self._verified(scope, key), self.artifacts(scope, key)
        verified, damaged = dict(before), []
        for record in (record for record in records if record.files):
            place = f"{record.address.asset}/{record.address.version}"
            known_times, known_checksums = before.get(place, (None, None))
            times = _times_of(f"{folder}/{place}", record.files)
            if times is not None and times == known_times:
                continue
            found = None if times is None else _checksums_of(folder / place, record.files)
            if found is None or found != (_joined(record.checksums) or known_checksums or found):
                damaged.append(record.address)
            else:
                verified[place] = times, found
        if verified != before:
            self._note_verified(scope, key, verified)
        return damaged

    def distrust(self, address: Address) -> None:
        """Have its files read again. A failing disk changes content and leaves the times."""
        verified, place = self._verified(address.scope, address.key), f"{address.asset}/{address.version}"
        if place in verified:
            self._note_verified(address.scope, address.key, verified | {place: (None, verified[place][1])})

    def _stored_format(self) -> int | None:
        try:
            return int(json.loads(self._format.read_bytes())["format"])
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return None

    def _verified(self, scope: Scope, key: str) -> dict[str, Any]:
        try:
            content = (self.folder / f"verified/{scope}/{key}.json").read_bytes()
            return {} if seal_is_broken(content) else json.loads(content)["artifacts"]
        except OSError, ValueError, KeyError:
            return {}

    def _note_verified(self, scope: Scope, key: str, verified: dict[str, Any]) -> None:
        with suppress(OSError):  # a full or read-only store only costs the reading next time
            content = sealed(json.dumps({"artifacts": verified}))
            write_atomically(self.folder / f"verified/{scope}/{key}.json", content, durable=False)


def _times_of(folder: str, sizes: dict[str, int]) -> int | None:
    """One number that any write to the files changes. None if one is missing or has another size."""
    total = 0
    for name, size in sizes.items():
        try:
            stat = os.stat(f"{folder}/{name}")  # noqa: PTH116 (every reader comes here for every file)
        except OSError:
            return None
        if stat.st_size != size:
            return None
        total += stat.st_mtime_ns + stat.st_ctime_ns
    return total


def _checksums_of(folder: Path, sizes: dict[str, int]) -> str | None:
    try:
        return _joined({name: checksum(folder / name) for name in sizes})
    except OSError:
        return None


def _joined(checksums: dict[str, str]) -> str:
    return "".join(value for _, value in sorted(checksums.items()))
