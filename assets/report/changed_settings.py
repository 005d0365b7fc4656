"""The settings that differ from their defaults, and the results that each went into."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, get_args

from pydantic import BaseModel

from resources.index.graph import StageOutline
from resources.index.inventory import Entry, Inventory, State
from resources.study.partitions import Cohort, GenePanel, Partition, Reference, Section
from resources.study.settings import AnalysisSettings

_NO_EFFECT_ON_RESULTS = ("checks",)


@dataclass(frozen=True)
class ChangedSetting:
    path: tuple[str, ...]
    value: Any
    default: Any
    meaning: str
    reference: str | None = None
    """Whose entry the path is in. Otherwise it is among the settings of the analysis."""

    @property
    def key(self) -> str:
        return ".".join(("references", self.reference, *self.path) if self.reference else self.path)


def changes_behind(inventory: Inventory, partition: Partition) -> Iterator[tuple[ChangedSetting, Entry]]:
    """Each with every current result of the partition that would be another without it.

    A current result was made with the present settings. Which of them it reads is found by undoing each in turn.
    """
    current = [entry for entry in inventory.entries_of(partition) if entry.state is State.CURRENT]
    steps = {entry.asset: step for entry in current if not (step := inventory.steps[entry.asset]).copies}
    changes = list(_changes_of(partition))
    asked = {asset: _asked(step, partition) for asset, step in steps.items() if changes}
    for change in changes:
        without = _undone(partition, change)
        for entry in current:
            if entry.asset in steps and _asked(steps[entry.asset], without) != asked[entry.asset]:
                yield change, entry


def _changes_of(partition: Partition) -> Iterator[ChangedSetting]:
    for name in AnalysisSettings.model_fields:
        if name not in _NO_EFFECT_ON_RESULTS:
            yield from _differences(partition.settings, (name,))
    members = partition.sections if isinstance(partition, GenePanel) else [partition]
    for reference in dict.fromkeys(each.reference if isinstance(each, Section) else each for each in members):
        if isinstance(reference, Reference):
            for name in type(reference.entry).model_fields:
                yield from (replace(each, reference=reference.key) for each in _differences(reference.entry, (name,)))


def _differences(settings: BaseModel, path: tuple[str, ...]) -> Iterator[ChangedSetting]:
    field, value = type(settings).model_fields[path[-1]], getattr(settings, path[-1])
    default = "" if field.is_required() else field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) and isinstance(default, BaseModel):
        for name in type(value).model_fields:
            yield from _differences(value, (*path, name))
    elif value != default:
        # A setting that holds further settings is described by their class.
        meaning = field.description or "".join(kind.__doc__ for kind in get_args(field.annotation)[-1:])
        yield ChangedSetting(path, value, default, " ".join(meaning.split()))


def _undone(partition: Any, change: ChangedSetting) -> Any:
    others: dict[str, Any] = {}
    if change.reference is None:
        others["settings"] = _with_default(partition.settings, change)
    elif isinstance(partition, Reference) and partition.key == change.reference:
        others["entry"] = _with_default(partition.entry, change)
    if isinstance(partition, Section) and partition.reference:
        others["reference"] = _undone(partition.reference, change)
    if isinstance(partition, GenePanel | Cohort):
        others["sections"] = tuple(_undone(section, change) for section in partition.sections)
    return replace(partition, **others)


def _with_default(settings: BaseModel, change: ChangedSetting) -> BaseModel:
    value = change.default
    for depth in reversed(range(len(change.path))):
        value = reduce(getattr, change.path[:depth], settings).model_copy(update={change.path[depth]: value})
    return value


def _asked(step: StageOutline, partition: Partition) -> object:
    """All that the study decides about a result, but for its inputs' versions."""
    if reason := step.not_applicable(partition):
        return reason
    # A file goes by its name, so that none is read.
    reads = {name: getattr(value, "declared", value) for name, value in step.reads(partition).items()}
    return reads, set(step.ignores(partition))
