"""`cellwake states`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cellwake.errors import InputError, NotApplicable, name_some
from dagster_project.terminal import HERE, PanelOption, StudyOption, console, print_table

if TYPE_CHECKING:
    from io_managers.results import Results

_ASSET = "cell_states"
_VERSION_MARK = "v"  # or a spreadsheet might take a version for a number


def states(
    study: StudyOption = HERE,
    panel: PanelOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the states as a CSV table, to name them in.")
    ] = None,
    adopt: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Make the named states the panel's reference.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that table, or adopted states.")] = False,
) -> None:
    """Show each panel's states and how they fit the reference; name them, and adopt the names."""
    from io_managers.results import Results

    results = Results(study)
    if unknown := set(panel or ()) - results.study.panels.keys():
        raise InputError(f"The study has no panel {name_some(unknown)}. It has: {name_some(results.study.panels)}.")
    panels = panel or list(results.study.panels)
    if adopt and output:
        raise InputError("Write the table with --output first, and name it with --adopt when it is filled in.")
    if adopt:
        _adopt(results, panels, adopt, overwrite)
    elif output:
        _write(results, _table(results, panels), output, overwrite)
    else:
        _show(_table(results, panels))


def _table(results: Results, panels: list[str]) -> Any:
    import pandas as pd

    from resources.tables.labels import STATES

    tables, reasons = [], []
    for panel in panels:
        try:
            stored = results.load(_ASSET, panel)
        except NotApplicable as error:
            reasons.append(str(error))
        except InputError:
            reasons.append(f"The states of {panel} are not computed, or are out of date. Run `cellwake run` first.")
        else:
            tables.append(stored.table(STATES).assign(panel=panel, version=_VERSION_MARK + stored.version))
    if not tables:
        raise InputError("\n".join(reasons) or "The study has no sections yet.")
    for reason in reasons:
        console(stderr=True).print(reason, style="dim")
    return pd.concat(tables)


def _show(table: Any) -> None:
    for panel, rows in table.groupby("panel"):
        console().print(f"Panel {panel}: {len(rows)} states of {rows['cells'].sum():,} cells", style="bold")
        shown = rows[["state", "cells", "samples", "top_markers", "verdict", "proposed_name"]]
        print_table(list(shown), shown.astype(object).where(shown.notna(), None).itertuples(index=False))
    console().print("To name them: cellwake states -o names.csv")


def _write(results: Results, table: Any, output: Path, overwrite: bool) -> None:
    from resources.index.outputs import Outputs
    from resources.sql.query_output import write_csv

    outputs = Outputs.of_study(results.study, overwrite)
    outputs.require_free(output)
    table = table.assign(
        name=table["proposed_name"], **{"class": table["cell_class"].where(table["kind"] != "missing")}
    )
    write_csv(table[["panel", "state", "name", "class", "cells", "top_markers", "verdict", "version"]], output)
    outputs.note(output)
    console().print(
        f"Wrote {output}. Edit its column `name`: states with one name become one type, and one without is left out.\n"
        f"Then: cellwake states --adopt {output}"
    )


def _adopt(results: Results, panels: list[str], path: Path, overwrite: bool) -> None:
    """Every panel's table is judged before any is written."""
    import anndata

    from cellwake.states.naming import adopt_states
    from resources.index.atomic import replacing
    from resources.study.reference_settings import ReferenceEntry

    references = {}
    for panel, names in _read_names(path, panels).groupby("panel"):
        target = results.study.root / ReferenceEntry.of_states(panel).path
        if target.exists() and not overwrite:
            raise InputError(f"{panel} has adopted states already, in {target}. Add --overwrite to replace them.")
        # States are numbered anew by each run, so the names belong to the version that was written out.
        version = next(filter(None, names["version"]), "").removeprefix(_VERSION_MARK) or None
        sample = results.load(_ASSET, panel, version)["sample"]
        references[target] = adopt_states(sample, names.set_index("state"), f"{path}, panel {panel}")
    for target, reference in references.items():
        with replacing(target) as draft, anndata.settings.override(allow_write_nullable_strings=True):
            reference.write_h5ad(draft)
        console().print(f"Wrote {target}: {reference.obs['cell_type'].nunique()} types, {reference.n_obs:,} cells.")
    console().print("`cellwake run` now types and corrects with them. To go back, move that file away.")


def _read_names(path: Path, panels: list[str]) -> Any:
    import pandas as pd

    from cellwake.io.user_tables import read_user_table

    table = read_user_table(path, ("state",))
    columns = {"state": [state.upper() for state in table.text("state")], "name": table.text("name", "cell_type")}
    names = pd.DataFrame(
        columns | {name: table.text(name) if table.find(name) else "" for name in ("class", "version")}
    )
    if not table.find("panel") and len(panels) != 1:
        raise InputError(f"{path} has no column `panel`. Add one, or name the panel with --panel.")
    names["panel"] = table.text("panel") if table.find("panel") else panels[0]
    if not names["panel"].isin(panels).any():
        raise InputError(f"{path} names no state of {name_some(panels)}. Check its column `panel`.")
    return names[names["panel"].isin(panels)]
