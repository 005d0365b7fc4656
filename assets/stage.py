"""How an asset is declared."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from graphlib import TopologicalSorter
from typing import Any

from cellwake.discovery import declared_in
from io_managers.artifact import Artifact
from quality_checks.check import Check
from resources.study.partitions import Partition, Scope


@dataclass(frozen=True, eq=False)
class Stage:
    """A function from inputs and settings to an artifact.

    The function is given its inputs, by their names, and what `reads` returns, and nothing else. Its
    version therefore covers all that it can depend on.
    """

    compute: Callable[..., Artifact]
    code_version: int
    """Raise it whenever the output changes for the same input."""
    scope: Scope = Scope.SECTION
    inputs: tuple[Stage, ...] = ()
    """Each arrives as a `Stored`; if it is gathered from many partitions, as a dict of them by key."""
    reads: Callable[[Any], dict[str, Any]] = lambda partition: {}
    """Further arguments, from the partition: settings and plain values. A `Source` arrives as its path."""
    not_applicable: Callable[[Any], str | None] = lambda partition: None
    """Why the partition cannot have it, if the study alone tells. Otherwise raise `NotApplicable`."""
    ignores: Callable[[Any], Collection[Stage]] = lambda partition: ()
    """Inputs that this partition's settings do not call for. They arrive as None."""
    optional: tuple[Stage, ...] = ()
    """Inputs that arrive as None if they do not apply. Any other passes its reason on to this stage."""
    checks: tuple[Check, ...] = ()
    copies: Mapping[str, str] = field(default_factory=dict)
    """Files of the artifact that users open, each with its place in the study's folder."""
    is_view: bool = False
    """Whether its table is a view of its own name, with whatever columns it has. A user's asset declares none."""

    @cached_property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def group(self) -> str:
        return self.compute.__module__.rpartition(".")[2]

    def gathers(self, upstream: Stage) -> bool:
        return self.scope in (Scope.PANEL, Scope.STUDY) and upstream.scope is not self.scope

    def limits(self, partition: Partition) -> dict[str, float | None]:
        return {check.name: check.limit_in(partition.settings.checks) for check in self.checks}


def stage(code_version: int, **declaration: Any) -> Callable[[Callable[..., Artifact]], Stage]:
    """Declare an asset. The function's name and docstring are the asset's; keywords are `Stage`'s."""
    return lambda compute: Stage(compute, code_version, **declaration)


@cache
def all_stages() -> dict[str, Stage]:
    """By name, each after its inputs."""
    graph, waiting = {}, declared_in("assets.stages", Stage)
    for declared in waiting:  # it grows by the stages that are made from a correction's declaration
        graph[declared] = declared.inputs
        waiting.extend(upstream for upstream in declared.inputs if upstream not in waiting)
    return {declared.name: declared for declared in TopologicalSorter(graph).static_order()}


def stages_of(scope: Scope) -> list[Stage]:
    return [declared for declared in all_stages().values() if declared.scope is scope]
