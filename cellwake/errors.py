"""The ways in which a function declines, each with a message meant for the user."""

import inspect
import warnings
from collections.abc import Iterable

_BETWEEN_USER_AND_WARNING = ("cellwake", "io_managers", "contextlib")


class InputError(ValueError):
    """Input that cannot be used. The message names the source, the cause and the remedy."""


class NotApplicable(InputError):
    """Sound data that cannot support the analysis. A study records the reason and goes on."""


class CellwakeWarning(UserWarning):
    """Something that was left out or could not be settled, in a result that is still valid."""


def warn(message: str) -> None:
    """Issue a `CellwakeWarning` that points at the user's line, however deep the call is."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _BETWEEN_USER_AND_WARNING:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CellwakeWarning, stacklevel=level)


def name_some(names: Iterable[object], limit: int = 5) -> str:
    """The first few of an iterable of names, for a message."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more or "none"


def describe(error: BaseException) -> str:
    """For the user. What was not foreseen keeps its type's name."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
