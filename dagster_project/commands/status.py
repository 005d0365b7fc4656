"""`cellwake status`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cellwake.errors import name_some
from dagster_project.terminal import HERE, PanelOption, SampleOption, StudyOption, console

if TYPE_CHECKING:
    from dagster_project.planner import Work
    from resources.index.inventory import Entry

_STYLES = {"up to date": "green", "failed": "red"}


def status(study: StudyOption = HERE, sample: SampleOption = None, panel: PanelOption = None) -> None:
    """Show the state of each section, and why."""
    from dagster_project.planner import Planner, Selection
    from resources.study.folder import Study

    current, out = Study(study), console()
    planner = Planner(current, Selection(sample or (), panel or ()))
    skipped: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for work in planner.plan():
        scope, key = work.partition.scope, work.partition.key
        entries = planner.inventory.entries_of(work.partition)
        if not entries:
            continue
        state = _state(work, entries)
        out.print(f"{scope} {key}: {state}", style=_STYLES.get(state, "yellow"))
        if state != "not run" and (details := list(_details(work, entries))):
            out.print("\n".join(f"  {line}" for line in details))
        for entry in entries:
            if entry.is_settled and entry.reason:
                skipped[entry.reason].append((entry.asset, key))
    if skipped:
        out.print("\nWhat is not applicable:", style="dim")
    for reason, places in skipped.items():
        assets, keys = (dict.fromkeys(names) for names in zip(*places, strict=True))
        out.print(f"  {', '.join(assets)} ({name_some(keys, 3)}): {reason}", style="dim")
    for note in current.notes + ([] if current.sections else ["The study has no sections yet."]):
        out.print(f"Note: {note}", style="yellow")


def _state(work: Work, entries: list[Entry]) -> str:
    from resources.sql.bookkeeping import overall_state

    if work.waiting:
        return "arriving"
    if all(entry.is_settled for entry in entries):
        return "up to date"
    state = overall_state(entries)
    return "incomplete" if state == "computed" else state.replace("_", " ")


def _details(work: Work, entries: list[Entry]) -> Iterator[str]:
    if work.waiting:
        yield work.waiting
        return
    by_reason = defaultdict(list)
    for entry in (entry for entry in entries if not entry.is_settled):
        by_reason[work.steps.get(entry.asset, entry.reason)].append(entry.asset)
    for reason, assets in by_reason.items():
        yield f"{', '.join(assets)}: {reason}"
    yield from dict.fromkeys(f"Warning: {text}" for entry in entries if entry.record for text in entry.record.warnings)
