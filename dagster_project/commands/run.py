"""`cellwake run`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from dagster_project.terminal import HERE, PanelOption, SampleOption, StudyOption, console

if TYPE_CHECKING:
    from dagster_project.planner import Selection, Work
    from resources.study.folder import Study


def run(
    study: StudyOption = HERE,
    sample: SampleOption = None,
    panel: PanelOption = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ASSET", help="Only this asset and what it needs. Repeatable.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be computed, and why.")] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="local|slurm|ADDRESS", help="Run the sections on Dask.")
    ] = None,
) -> None:
    """Compute what is missing, out of date or failed."""
    from assets.extensions import load_extensions
    from dagster_project.planner import Planner, Selection
    from io_managers.copies import refresh_copies
    from resources.index.inventory import Inventory
    from resources.study.folder import Study

    current, selection, out = Study(study), Selection(sample or (), panel or (), only or ()), console()
    load_extensions(current)
    for note in current.notes:
        out.print(f"Note: {note}", style="yellow")
    if not dry_run:
        _let_arrivals_settle(current, selection)
    planner = Planner(current, selection)
    plan = planner.plan()
    for work in (work for work in plan if work.waiting):
        out.print(f"{work.partition.key} is not complete yet, and is left for later: {work.waiting}")
    pending = [work for work in plan if work.steps]
    if not pending:
        out.print("Nothing to compute." if current.sections else "The study has no sections yet.")
    if dry_run:
        for work in pending:
            out.print(f"{work.partition.scope} {work.partition.key}", style="bold")
            out.print("\n".join(f"  {asset}: {reason}" for asset, reason in work.steps.items()))
        return
    failed = _run_with_progress(current, selection, cluster, pending) if pending else []
    for note in refresh_copies(Inventory(current) if pending else planner.inventory):
        out.print(note, style="yellow")
    if current.files_have_changed():
        out.print("Warning: the settings or the sheet were saved during this run, which kept to the earlier ones.")
    if failed:
        console(stderr=True).print(f"Failed: {', '.join(failed)}.", style="red")
        raise typer.Exit(1)


def _let_arrivals_settle(study: Study, selection: Selection) -> None:
    """Wait once for watched folders that are whole but fresh."""
    from resources.index.inventory import Inventory

    quiet, inventory = study.settings.automation.quiet_seconds, Inventory(study)
    found = (s for s in selection.sections(study) if s.row.watched and inventory.has_new_input(s))
    fresh = [s.source for s in found if not s.source.still_arriving(0) and s.source.still_arriving(quiet)]
    if fresh:
        console().print(f"Waiting up to {quiet:g} s to see that {len(fresh)} new folders have stopped changing.")
        deadline = time.monotonic() + quiet + 1
        while time.monotonic() < deadline and any(source.still_arriving(quiet) for source in fresh):
            time.sleep(1)


def _run_with_progress(study: Study, selection: Selection, cluster: str | None, pending: list[Work]) -> list[str]:
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    from dagster_project.runner import run_study

    out, failed = console(), []
    out.print(f"Computing {sum(len(work.steps) for work in pending)} assets of {len(pending)} partitions.")
    columns = (SpinnerColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as progress:
        bar = progress.add_task("", total=len(pending))
        for outcome in run_study(study, selection, cluster):
            progress.advance(bar)
            done = f"{len(outcome.materialized)} assets in {outcome.seconds:.1f} s"
            out.print(f"{outcome.scope} {outcome.key}: {done if outcome.seconds or outcome.failures else 'up to date'}")
            for note in outcome.notes:
                out.print(f"  Warning: {note}", style="yellow")
            for asset, message in outcome.failures.items():
                out.print(f"  {asset} failed: {message}", style="red")
            if outcome.failures:
                failed.append(outcome.key)
    return failed
