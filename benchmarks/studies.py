"""Simulated studies for the benchmarks that go through the command line."""

from pathlib import Path
from shutil import rmtree

from benchmarks.harness import Cost, Row, cellwake_of, time_command
from cellwake.simulate.atlas import Atlas, simulate_atlas, simulate_reference
from cellwake.simulate.tissue import simulate_section
from cellwake.simulate.vendors import write_xenium


def write_study(
    root: Path, n_sections: int, n_cells: int, n_genes: int = 313, n_types: int = 15, **tissue: float
) -> Path:
    atlas = simulate_atlas(n_genes, n_types)
    write_settings(root, atlas, "xenium", [f"S{seed}" for seed in range(n_sections)])
    for seed in range(n_sections):
        write_xenium(simulate_section(atlas, n_cells, seed=seed, **tissue), root / f"S{seed}", seed)
    return root


def write_settings(root: Path, atlas: Atlas, platform: str, samples: list[str]) -> None:
    """A study with its reference, whose sections are still to be written."""
    root.mkdir()
    simulate_reference(atlas).write_h5ad(root / "reference.h5ad")
    rows = "".join(f"{sample},p,{platform},{sample},atlas\n" for sample in samples)
    (root / "samples.csv").write_text(f"sample,panel,platform,path,reference\n{rows}")
    (root / "cellwake.yaml").write_text("references: {atlas: {path: reference.h5ad, classes: cell_class}}\n")


def write_purified_study(root: Path, n_sections: int, n_cells: int) -> Path:
    """The least that the viewer and the exports need: typed cells, and one correction."""
    time_cellwake(write_study(root, n_sections, n_cells), "run", "--only", "split_matrices", "--only", "cell_types")
    return root


def time_cellwake(root: Path, *arguments: str, tree: Path | None = None) -> Cost:
    return time_command([*cellwake_of(tree), *arguments, "--study", root])


def time_first_run(root: Path, tree: Path | None = None) -> Cost:
    for folder in root.iterdir():
        if folder.name in ("store", "reports") or folder.name.startswith("."):
            rmtree(folder)
    return time_cellwake(root, "run", tree=tree)


def row_beside_baseline(job: str, ours: Cost, before: Cost | None, most_ratio: float) -> Row:
    target = f"{most_ratio:g} times 8b437d6"
    if before is None:
        return Row(job, ours, "not run: set CELLWAKE_BASELINE", target)
    return Row(job, ours, before, target, ours.seconds <= most_ratio * before.seconds)


def stored_size(root: Path) -> str:
    return f"{sum(path.stat().st_size for path in (root / 'store').rglob('*')) / 1e9:.1f} GB stored"
