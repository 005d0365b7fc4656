"""Checksums of stored files, and JSON that carries its own.

They guard against accidents, such as a broken copy or a failing disk, so CRC-32 serves, at the speed of reading.
"""

import zlib
from pathlib import Path

_BLOCK = 1 << 22
_LARGE_BYTES = 1 << 25
_OF_LARGE_FILES: dict[tuple[int, ...], str] = {}
_SEAL = b'{"checksum": "'
_SEAL_LENGTH = len(_SEAL + b'00000000",')


def checksum(path: Path) -> str:
    """A dozen assets read the same large file, so a process reads it for this once, unless it is written to."""
    stat = path.stat()
    if stat.st_size < _LARGE_BYTES:
        return _of_content(path)
    state = stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    if state not in _OF_LARGE_FILES:
        _OF_LARGE_FILES[state] = _of_content(path)
    return _OF_LARGE_FILES[state]


def _of_content(path: Path) -> str:
    value = 0
    with path.open("rb") as content:
        while block := content.read(_BLOCK):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def sealed(json_object: str) -> str:
    """With a first field that is the checksum of all the rest."""
    rest = json_object.removeprefix("{")
    return f'{_SEAL.decode()}{zlib.crc32(rest.encode()):08x}",{rest}'


def seal_is_broken(content: bytes) -> bool:
    """JSON without a seal has none to break."""
    if not content.startswith(_SEAL):
        return False
    return content[len(_SEAL) : _SEAL_LENGTH - 2] != b"%08x" % zlib.crc32(content[_SEAL_LENGTH:])
