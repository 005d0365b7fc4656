"""The asset graph, as far as versions and states need it. The package `assets` declares it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol

from resources.study.folder import Study
from resources.study.partitions import Partition, Scope


class StageOutline(Protocol):
    """See `assets.stage.Stage`."""

    @property
    def name(self) -> str: ...
    @property
    def scope(self) -> Scope: ...
    @property
    def code_version(self) -> int: ...
    @property
    def inputs(self) -> Sequence[StageOutline]: ...
    @property
    def reads(self) -> Callable[[Any], dict[str, Any]]: ...
    @property
    def not_applicable(self) -> Callable[[Any], str | None]: ...
    @property
    def ignores(self) -> Callable[[Any], Collection[StageOutline]]: ...
    @property
    def copies(self) -> Mapping[str, str]: ...
    @property
    def is_view(self) -> bool: ...
    def gathers(self, upstream: Any) -> bool: ...
    def limits(self, partition: Partition) -> dict[str, float | None]: ...


def declared_steps(study: Study) -> Mapping[str, StageOutline]:
    """By name, each after its inputs. They are found as plug-ins are, since every reader of the store needs them."""
    return import_module("assets.graph").stages_in(study)
