"""Input files: their content digests, and whether they have finished arriving."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cellwake.errors import InputError
from cellwake.io.layouts import Files
from resources.index.atomic import write_atomically

UNREADABLE = "unreadable"
Signature = dict[str, list[str | int]]


def _single_file(path: Path) -> Files:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    return {"file": path}


@dataclass(frozen=True)
class Source:
    """An input that an asset reads. It enters the asset's version by content, not by place or date."""

    root: Path
    declared: str
    """The path as the study gives it."""
    locate: Callable[[Path], Files] = _single_file
    kind: str = "file"
    """Tells apart two ways of reading one path."""
    describes_tissue: bool = False
    """Whether other content means another tissue, as a section's counts and outline do. Gene sets do not."""
    owns_folder: bool = True
    """False if it is picked from among another input's files, which then say nothing of whether it is there."""

    @property
    def path(self) -> Path:
        return self.root / Path(self.declared).expanduser()

    def signature(self) -> Signature:
        """Name, size and times of each file in use. A copy can keep the modification time, but not the change time."""
        path = self.path
        files = {role: (file, file.stat()) for role, file in self.locate(path).items()}
        return {
            role: [os.path.relpath(file, path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            for role, (file, stat) in files.items()
        }

    def digest(self) -> str:
        """A hash of the files in use, read again only when their signature has changed.

        An input that is gone is archived, and keeps its last digest.
        """
        known_signature, known_digest = self._remembered()
        try:
            signature = self.signature()
            if signature == known_signature:
                return known_digest
            combined = hashlib.sha256()
            for role, file in sorted(self.locate(self.path).items()):
                with file.open("rb") as content:
                    combined.update(role.encode() + hashlib.file_digest(content, "sha256").digest())
        except InputError, OSError:
            return known_digest if self._is_gone(known_signature) else UNREADABLE
        with suppress(OSError):  # a full or read-only store only costs the hashing next time
            write_atomically(self._memo, json.dumps([signature, combined.hexdigest()]))
        return combined.hexdigest()

    def has_changed(self) -> bool:
        """Whether files are there that differ from those last hashed."""
        try:
            return self.signature() != self._remembered()[0]
        except InputError, OSError:
            return self.digest() == UNREADABLE

    def still_arriving(self, quiet_seconds: float) -> str | None:
        """Why the input cannot be taken as complete, if it cannot."""
        try:
            self.locate(self.path)
            stats = [entry.lstat() for entry in (self.path, *self.path.rglob("*"))]
        except (InputError, OSError) as error:
            return str(error)
        age = time.time() - max(stat.st_ctime for stat in stats)
        return f"{self.declared} changed {age:.0f} s ago." if age < quiet_seconds else None

    def size(self) -> int:
        try:
            signature = self.signature()
        except InputError, OSError:
            signature = self._remembered()[0]
        return sum(int(size) for _, size, *_ in signature.values())

    def _is_gone(self, known: Signature) -> bool:
        """Not merely unusable: other files in its place may be another tissue's."""
        try:
            if any((self.path / str(name)).exists() for name, *_ in known.values()):
                return False
            others = self.path.rglob("[!.]*") if self.owns_folder else ()
            return not self.path.is_file() and not any(other.is_file() for other in others)
        except OSError:
            return False

    @property
    def _memo(self) -> Path:
        name = hashlib.sha256(f"{self.kind}:{self.declared}".encode()).hexdigest()[:24]
        return self.root / "store" / "inputs" / f"{name}.json"

    def _remembered(self) -> tuple[Signature, str]:
        try:
            signature, digest = json.loads(self._memo.read_bytes())
        except FileNotFoundError, ValueError, TypeError:
            return {}, UNREADABLE
        return signature, digest
