"""Showing the fields of a `Settings` class as a function's own keywords, in `help()` and in Jupyter."""

import inspect
import operator
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from cellwake.settings import Settings

_AFTER_PARAMETERS = re.compile(r"\n+(?=(?:Returns|Yields|Raises|Warns|Notes|Examples)\n-+\n)|\Z")
_WIDTH = 100


def options_of[Function: Callable[..., Any]](*classes: type[Settings]) -> Callable[[Function], Function]:
    """Put the classes' fields in the place of `**settings`, in the signature and in the docstring.

    The function is not wrapped, and still validates its keywords itself.
    """
    fields = {name: field for settings in classes for name, field in settings.model_fields.items()}

    def show(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [_keyword(name, field) for name, field in fields.items() if name not in signature.parameters]
        function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        function.__doc__ = _with_entries(inspect.getdoc(function) or "", fields)
        return function

    return show


def type_name(annotation: Any) -> str:
    """As source code would write it, without modules."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, str):
        return annotation
    if isinstance(annotation, TypeAliasType):
        return type_name(annotation.__value__)
    if origin is Union:
        return " | ".join(map(type_name, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin is not None:
        return f"{origin.__name__}[{', '.join(map(type_name, arguments))}]"
    return {None: "None", NoneType: "None", ...: "..."}.get(annotation) or annotation.__name__


def _keyword(name: str, field: FieldInfo) -> inspect.Parameter:
    default = inspect.Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
    kind = _as_given(field.annotation)
    if isinstance(default, Settings):
        default, kind = None, kind | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _as_given(annotation: Any) -> Any:
    """The type that a caller passes: without pydantic's constraints, and with a dict for nested settings."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _as_given(arguments[0])
    if origin is Union:
        return reduce(operator.or_, map(_as_given, arguments))
    if origin is tuple:
        return Collection[_as_given(arguments[0])]  # type: ignore[misc]
    if origin is dict:
        return Mapping[tuple(map(_as_given, arguments))]  # type: ignore[misc]
    return Mapping[str, Any] if origin is None and issubclass(annotation, Settings) else annotation


def _with_entries(docstring: str, fields: dict[str, FieldInfo]) -> str:
    """With an entry under "Other Parameters" for each field that has none written by hand."""
    written = {
        name for line in re.findall(r"^(\w[\w, ]*)\n    \S", docstring, re.MULTILINE) for name in line.split(", ")
    }
    entries = [_entry(name, field) for name, field in fields.items() if name not in written]
    section = "\n".join(["\n\nOther Parameters", "----------------", *entries, "\n"])
    return _AFTER_PARAMETERS.sub(lambda _: section, docstring, count=1).rstrip()


def _entry(name: str, field: FieldInfo) -> str:
    meaning = field.description
    if inspect.isclass(field.annotation) and issubclass(field.annotation, Settings):
        meaning = f"{field.annotation.__doc__} A dict with any of: {', '.join(field.annotation.model_fields)}."
    keyword = _keyword(name, field)
    text = textwrap.fill(" ".join((meaning or "").split()), _WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {type_name(keyword.annotation)}, default {keyword.default!r}\n{text}"
