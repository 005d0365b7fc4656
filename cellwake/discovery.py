"""Finding declarations, so that a new stage, table or command is one new module and no list to edit."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType


def modules_of(package: str) -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(import_module(package).__path__):
        yield import_module(f"{package}.{module.name}")


def declared_in[Declared](package: str, kind: type[Declared]) -> list[Declared]:
    """Each instance of `kind` at the top level of the package's modules, once, in order of declaration."""
    values = (value for module in modules_of(package) for value in vars(module).values())
    return list({id(value): value for value in values if isinstance(value, kind)}.values())
