"""Each export is read back by its consumer."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData

import cellwake as cw
from cellwake.simulate.atlas import simulate_reference
from cellwake.simulate.molecules import write_molecules
from cellwake.simulate.tissue import simulate_section
from io_managers.results import Results
from tests.studies import TO_SPLIT, atlas, cellwake, make_study, query, run, write_sheet

ODD = {"Tumour": "=1+1", "T cell": 'a"b/c', "B cell": "<script>"}


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A section that loses cells to QC and to rejects, with awkward type names."""
    root = make_study(tmp_path_factory.mktemp("it's odd"), ["A"], qc={"min_counts": 90}, rctd={"tie_margin": 60})
    reference = simulate_reference(atlas(), 60)
    reference.obs["cell_type"] = reference.obs["cell_type"].cat.rename_categories(ODD)
    reference.write_h5ad(root / "reference.h5ad")
    run(root, *TO_SPLIT)
    return root


def export(root, target, folder, *options):
    result = cellwake(root, "export", target, "--output", folder, *options)
    assert result.code == 0, result.text
    (path,) = folder.iterdir()
    return path


def recipes(language):
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("values_per_block", [300, 1 << 22])
def test_h5ad_has_every_cell_with_its_own_counts_and_calls(odd, tmp_path, monkeypatch, values_per_block):
    monkeypatch.setattr("io_managers.stored_counts._VALUES_PER_BLOCK", values_per_block)
    section, source = sc.io.read_h5ad(export(odd, "h5ad", tmp_path, "--expected")), cw.read(odd / "raw" / "A")
    left_out = section.uns["cells_left_out"]
    assert sorted([*section.obs_names, *left_out.index]) == sorted(source.obs_names)
    assert set(left_out["status"]) == {"qc_too_few_counts"}
    assert (section.X != source[section.obs_names, section.var_names].X).nnz == 0
    purified = Results(odd).load("split_matrices", "A__p")["counts"]
    assert purified.n_obs < section.n_obs and (section[purified.obs_names].layers["split"] != purified.X).nnz == 0
    totals = np.ravel(section.layers["split"].sum(axis=1))
    np.testing.assert_allclose(totals, section.obs["purified_counts"].fillna(0), rtol=1e-5)
    assert set(ODD.values()) <= set(section.obs["first_type"])


def test_cell_groups_for_xenium_explorer(odd, tmp_path):
    groups = pd.read_csv(export(odd, "explorer", tmp_path))
    assert list(groups) == ["cell_id", "group", "color"]
    assert sorted(groups["cell_id"]) == sorted(cw.read(odd / "raw" / "A").obs_names)
    assert {"'=1+1", 'a"b/c', "<script>", "Not typed"} <= set(groups["group"])
    assert groups.groupby("group")["color"].nunique().eq(1).all() and groups["color"].nunique() == 7


def test_cell_groups_of_a_segmenter_go_by_the_bundles_ids(tmp_path):
    root, cells = make_study(tmp_path / "study", []), simulate_section(atlas(), 200)
    truth = cells.obs.pop("true_type")
    numbered = pd.DataFrame({"original_cell_id": cells.obs_names, "mine": truth.array}, list(map(str, range(200))))
    AnnData(cells.X, numbered, cells.var, obsm=cells.obsm).write_h5ad(root / "proseg.h5ad")
    write_sheet(root, [{"sample": "A", "platform": "h5ad", "path": "proseg.h5ad", "labels": "mine", "reference": ""}])
    run(root, "--only", "cell_types")
    groups = pd.read_csv(export(root, "explorer", tmp_path / "out"), index_col="cell_id")["group"]
    assert groups.to_dict() == truth.to_dict()


def test_10x_folders_are_read_by_scanpy(odd, tmp_path):
    folder = export(odd, "seurat", tmp_path, "--expected")
    metadata = pd.read_csv(folder / "metadata.csv", index_col="cell_id")
    for name, column in (("raw", "counts"), ("split", "purified_counts")):
        matrix = sc.io.read_10x_mtx(folder / name)
        assert list(matrix.obs_names) == list(metadata.index)
        np.testing.assert_allclose(np.ravel(matrix.X.sum(axis=1)), metadata[column].fillna(0), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with Seurat and edgeR")
def test_the_manuals_recipes_run_in_r(tmp_path):
    """With ids that R would round, as MERSCOPE's are."""
    root, cells = make_study(tmp_path / "study", []), simulate_section(atlas(), 300)
    cells.obs_names = [str(3953998300007100000 + n) for n in range(300)]
    cells.write_h5ad(root / "A.h5ad")
    write_sheet(root, [{"sample": "A", "platform": "h5ad", "path": "A.h5ad"}])
    run(root, "--only", "cell_types", "--only", "unmixed_matrices", *TO_SPLIT)
    seurat, edger = recipes("r")
    seurat += """
        stopifnot(nrow(Seurat::ImageDimPlot(section, group.by = "cell_type")[[1]]$data) == 300)
        stopifnot(colnames(section)[2] == "3953998300007100001", all(section$nCount_RNA == section$counts))
        stopifnot(max(abs(section$nCount_split - section$purified_counts), na.rm = TRUE) < 0.01)
        stopifnot(is.logical(section$converged))"""
    edger = (
        edger.replace("T-cells", "T cell") + 'stopifnot(colnames(t_cells) == "A__p:T cell", sum(t_cells$counts) > 0)'
    )
    for script, folder in (
        (seurat, export(root, "seurat", tmp_path / "seurat", "--expected")),
        (edger, export(root, "pseudobulk", tmp_path / "pseudobulk")),
    ):
        assert subprocess.run(["Rscript", "-"], input=script, text=True, cwd=folder).returncode == 0


def test_spatialdata_reads_its_store(odd, tmp_path):
    spatialdata = pytest.importorskip("spatialdata", reason="needs the extra spatialdata")
    store = spatialdata.read_zarr(export(odd, "spatialdata", tmp_path))
    shapes, table = spatialdata.join_spatialelement_table(store, "cells", table_name="table", how="inner")
    assert list(shapes["cells"].index) == list(table.obs_names) and len(table) == len(store["table"])
    np.testing.assert_allclose(shapes["cells"].geometry.x, table.obs["x_um"])
    assert "split" in table.layers


def test_outlines_for_qupath(study, tmp_path):
    write_molecules(simulate_section(atlas(), 400), study / "raw" / "A")
    cells = cw.read(study / "raw" / "A")
    assert cellwake(study, "export", "qupath", "--sample", "A", "--output", tmp_path).code == 0
    features = json.loads((tmp_path / "A__p.geojson").read_text())["features"]
    assert sorted(feature["properties"]["name"] for feature in features) == sorted(cells.obs_names)


def test_the_duckdb_file_stands_alone(study, tmp_path):
    path, expected = export(study, "duckdb", tmp_path / "out"), query(study, "FROM cells ORDER BY ALL")
    shutil.rmtree(study)
    pd.testing.assert_frame_equal(duckdb.connect(path, read_only=True).sql("FROM cells ORDER BY ALL").df(), expected)


def test_nothing_is_overwritten_unasked_and_no_input_ever(study):
    assert cellwake(study, "export").code == 0
    assert "exists already" in cellwake(study, "export").text
    assert cellwake(study, "export", "--overwrite").code == 0
    write_sheet(study, ["A", {"sample": "C", "platform": "h5ad", "path": "exports/A__p.h5ad"}])
    for arguments in (
        ["export", "--overwrite"],
        ["export", "seurat", "--output", study / "raw" / "A"],
        ["sql", "SELECT 1", "--output", study / "samples.csv"],
        ["report", "--output", study / "reference.h5ad"],
    ):
        assert "among the study's inputs" in cellwake(study, *arguments).text
