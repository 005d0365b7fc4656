"""How results print: a line for each part, as AnnData does, in place of pages of numbers."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from cellwake.errors import name_some

_MOST_CHARACTERS = 90
_MOST_NAMES = 8


def prints_briefly[Kind: type](kind: Kind) -> Kind:
    """For a dataclass or a named tuple. It goes above `@dataclass`."""
    kind.__repr__ = outline  # type: ignore[assignment, method-assign]
    return kind


def outline(result: Any) -> str:
    """The result's public fields with their sizes, and then the names of its properties and methods."""
    names = [field.name for field in dataclasses.fields(result)] if dataclasses.is_dataclass(result) else result._fields
    parts = {name: getattr(result, name) for name in names if not name.startswith("_")}
    lines = [f"    {name}: {_in_brief(part)}" for name, part in parts.items() if part is not None]
    others = [
        f"{name}()" if inspect.isfunction(member) else name
        for name, member in vars(type(result)).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    ]
    if others:
        lines.append(f"    also: {', '.join(others)}")
    return "\n".join([type(result).__name__, *lines])


def _in_brief(part: Any) -> str:
    if shape := getattr(part, "shape", ()):
        size = f"{type(part).__name__} of {' × '.join(f'{length:,}' for length in shape)}"
        return f"{size} ({name_some(part.columns, _MOST_NAMES)})" if hasattr(part, "columns") else size
    if dataclasses.is_dataclass(part) or hasattr(part, "_fields") or hasattr(part, "model_dump"):
        return type(part).__name__
    if isinstance(part, Mapping | list | tuple | set):
        return f"{type(part).__name__} of {len(part):,} ({name_some(part, _MOST_NAMES)})"
    text = f"{part:.4g}" if isinstance(part, float) else str(part)
    return text if len(text) <= _MOST_CHARACTERS or isinstance(part, str) else type(part).__name__
