"""`cellwake export`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellwake.errors import InputError, NotApplicable
from dagster_project.terminal import HERE, PanelOption, SampleOption, StudyOption, console

if TYPE_CHECKING:
    from pandas import Series

    from io_managers.export.section import ExportedSection
    from io_managers.snapshot import Snapshot
    from resources.study.partitions import Section


class Target(StrEnum):
    H5AD = "h5ad"
    MERGED = "merged"
    PSEUDOBULK = "pseudobulk"
    EXPLORER = "explorer"
    SEURAT = "seurat"
    SPATIALDATA = "spatialdata"
    QUPATH = "qupath"
    DUCKDB = "duckdb"


_ENDINGS = {
    Target.H5AD: ".h5ad",
    Target.MERGED: ".merged.h5ad",
    Target.PSEUDOBULK: ".pseudobulk",
    Target.DUCKDB: ".duckdb",
    Target.EXPLORER: ".cell_groups.csv",
    Target.SEURAT: ".seurat",
    Target.SPATIALDATA: ".zarr",
    Target.QUPATH: ".geojson",
}


def export(
    target: Annotated[Target, typer.Argument(help="The format, or the tool that will read it.")] = Target.H5AD,
    study: StudyOption = HERE,
    sample: SampleOption = None,
    panel: PanelOption = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder. Default: exports/.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files of the same name.")] = False,
    expected: Annotated[
        bool, typer.Option("--expected", help="Write corrected counts as expected values, not as whole numbers.")
    ] = False,
) -> None:
    """Write results for scanpy, edgeR, Xenium Explorer, Seurat, SpatialData, QuPath or other SQL tools."""
    from dagster_project.planner import Selection
    from io_managers.snapshot import Snapshot
    from resources.index.atomic import replacing
    from resources.index.outputs import require_outside_inputs
    from resources.study.folder import Study

    current, out = Study(study), console()
    sections = Selection(sample or (), panel or ()).sections(current)
    folder = output or current.root / "exports"
    groups = _by_file(target, list(sections))
    paths = [folder / (name + _ENDINGS[target]) for name in groups]
    require_outside_inputs(current, *paths)
    if taken := next((path for path in paths if path.exists() and not overwrite), None):
        raise InputError(f"{taken} exists already. Add --overwrite, or name another folder with --output.")
    whole, written = Snapshot(current), 0
    for path, members in zip(paths, groups.values(), strict=True):
        results = whole if target is Target.DUCKDB and not (sample or panel) else whole.only(members)
        try:
            write = _writer(target, results, members, whole, expected)
            with replacing(path) as draft:
                write(draft)
        except NotApplicable as reason:
            out.print(f"{path.name.removesuffix(_ENDINGS[target])} is left out. {reason}", style="yellow")
        else:
            _announce(path, results)
            written += 1
    if not written:
        raise InputError("No section could be exported.")


def _by_file(target: Target, sections: list[Section]) -> dict[str, list[Section]]:
    """A panel's file takes one variant of each sample."""
    if target is Target.DUCKDB:
        return {"study": sections}
    if target not in (Target.MERGED, Target.PSEUDOBULK):
        return {section.key: [section] for section in sections}
    panels: dict[str, list[Section]] = {}
    for section in (section for section in sections if section.is_primary):
        panels.setdefault(section.row.panel, []).append(section)
    return panels


def _announce(path: Path, results: Snapshot) -> None:
    """Not every format has room for a mark, so a file beside it carries one."""
    mark, out = path.with_name(f"{path.name}.OUT_OF_DATE.txt"), console()
    out.print(f"Wrote {path}")
    for caution in results.cautions:
        out.print(f"  Warning: {caution}", style="yellow")
    if results.cautions:
        mark.write_text("\n".join([*results.cautions, ""]), encoding="utf-8")
    else:
        mark.unlink(missing_ok=True)


def _writer(
    target: Target, results: Snapshot, sections: list[Section], whole: Snapshot, expected: bool
) -> Callable[[Path], object]:
    from functools import partial

    import cellwake as cw
    from io_managers.export import gather, h5ad, merged, writers
    from resources.study.sheet import VENDOR

    if target is Target.DUCKDB:
        return partial(gather.write_database, results)
    keys = [section.key for section in sections if results.stored("cells", section.key)]
    if target is Target.MERGED:
        each = ((key, _assembled(results, key, expected)) for key in keys)
        return partial(merged.write_merged, each, gather.all_genes(results), gather.all_layers(results, keys))
    if target is Target.PSEUDOBULK:
        design = {name: None for key in keys for name in ("section", "sample", *gather.sheet_columns(results, key))}
        return partial(merged.write_pseudobulk, ((key, _assembled(results, key, True)) for key in keys), list(design))
    (section,) = sections
    if target is Target.QUPATH:
        if section.row.platform != "xenium" or section.row.segmentation != VENDOR:
            raise NotApplicable("Outlines are read from a Xenium bundle, for the vendor's segmentation.")
        alignment = next((path for name, path in section.row.extra.items() if name.casefold() == "alignment"), "")
        aligned_by = section.file(alignment).path if alignment else None
        return lambda path: cw.evaluation.write_qupath_outlines(section.source.path, path, aligned_by)
    if target is Target.EXPLORER:
        return partial(writers.write_cell_groups, _types_for_explorer(results, section), whole.colours)
    of_section = {Target.H5AD: h5ad.write_h5ad, Target.SEURAT: writers.write_for_seurat}
    return partial(of_section.get(target, writers.write_spatialdata), _assembled(results, section.key, expected))


def _types_for_explorer(results: Snapshot, section: Section) -> Series:
    """By the ids of the bundle, which is what Explorer opens. ProSeg and Baysor give their cells others."""
    from assets.stages.segmenters import segmenter_of
    from io_managers.export import gather

    if section.has_spots:
        raise NotApplicable("Xenium Explorer shows single cells.")
    types, segmenter = gather.cell_types(results, section.key), segmenter_of(section)
    if (renamed := gather.on_bundle_cells(types, results, section.key)) is not None:
        return renamed
    if (segmenter.kind if segmenter else section.row.platform) in ("proseg", "baysor"):
        raise NotApplicable(
            "Its cell ids are the segmenter's, not the bundle's. Make a bundle of them with "
            "`xeniumranger import-segmentation`, and list that in the sheet."
        )
    return types


def _assembled(results: Snapshot, key: str, expected: bool) -> ExportedSection:
    from cellwake.contracts.sections import about
    from io_managers.export.gather import assemble
    from io_managers.export.section import MISSING_LAYERS

    section = assemble(results, key, expected)
    for name, reason in about(section.cells)[MISSING_LAYERS].items():
        console().print(f"{key} has no layer '{name}'. {reason}", style="dim")
    return section
