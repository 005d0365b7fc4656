"""Whole counts, the user's own columns, and a panel in one file."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import cellwake as cw
from io_managers.results import Results
from tests.studies import cellwake, query


@pytest.fixture(scope="module")
def exported(shown, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for target in ("h5ad", "merged", "pseudobulk"):
        assert (result := cellwake(shown, "export", target, "--output", folder)).code == 0, result.text
    return folder


def test_corrected_counts_are_whole_and_unbiased(shown, exported):
    section, expected = (
        sc.io.read_h5ad(exported / "A__p.h5ad"),
        Results(shown).load("unmixed_matrices", "A__p")["counts"],
    )
    rounded = section[expected.obs_names, expected.var_names].layers["unmixed"]
    assert (rounded.data % 1 == 0).all() and abs(rounded - expected.X).max() < 1
    assert rounded.sum() == pytest.approx(expected.X.sum(), rel=0.005) and rounded.nnz < expected.X.nnz


def test_a_section_keeps_the_sheets_columns_its_own_and_every_gene(shown, exported):
    section, source = sc.io.read_h5ad(exported / "B__p.h5ad"), cw.read(shown / "raw" / "B.h5ad", "h5ad")
    assert section.obs[["donor", "arm", "input_counts"]].drop_duplicates().to_numpy().tolist() == [["D2", "b/c", 7]]
    assert list(section.obs["mine"]) == list(section.obs["cell_type"])
    assert sorted(section.var_names) == sorted(source.var_names) and not section.var.loc["PDCD1", "passed_qc"]
    assert section[:, "PDCD1"].X.sum() == section[:, "PDCD1"].layers["split"].sum() == source[:, "PDCD1"].X.sum() > 0


def test_the_merged_file_is_its_sections(exported):
    merged = sc.io.read_h5ad(exported / "p.merged.h5ad")
    assert merged.obs_names.is_unique and set(merged.obs["arm"]) == {"treated", "b/c"}
    for key in ("A__p", "B__p"):
        section = sc.io.read_h5ad(exported / f"{key}.h5ad")
        part = merged[f"{key}:" + section.obs_names, section.var_names]
        assert (part.X != section.X).nnz == 0 and (part.layers["split"] != section.layers["split"]).nnz == 0
        np.testing.assert_array_equal(part.obsm["spatial"], section.obsm["spatial"])
        for column in ("cell_type", "state", "counts", "first_class", "sample"):
            assert list(part.obs[column].astype(str)) == list(section.obs[column].astype(str))
    assert merged.obs["mine"].isna().tolist() == (merged.obs["sample"] == "A").tolist()


@pytest.mark.parametrize("name", ["B__p.h5ad", "p.merged.h5ad"])
def test_an_h5ad_has_only_encodings_that_anndata_0_10_knows(exported, name):
    found = set()
    with h5py.File(exported / name) as file:
        file.visititems(lambda _, element: found.add(element.attrs.get("encoding-type")))
    assert "categorical" in found and not found & {"nullable-string-array", "null"}


def test_pseudobulk_adds_up_to_sql(shown, exported):
    samples, raw, unmixed = (
        pd.read_csv(exported / "p.pseudobulk" / f"{name}.csv", index_col=0) for name in ("samples", "raw", "unmixed")
    )
    sums = "SELECT section || ':' || cell_type AS id, count(*) AS n, sum(counts) AS raw"
    expected = (
        query(shown, f"{sums} FROM cells WHERE cell_type NOT NULL GROUP BY ALL").set_index("id").loc[samples.index]
    )
    assert list(raw) == list(unmixed) == list(samples.index) and set(samples["donor"]) == {"D1", "D2"}
    assert list(samples["cells"]) == list(expected["n"]) and list(raw.sum()) == list(expected["raw"])
    counts = Results(shown).load("unmixed_matrices", "B__p")["counts"]
    exact = counts.to_df().groupby("B__p:" + counts.obs["cell_type"].astype(str)).sum().T
    assert (unmixed.loc[exact.index, exact.columns] - exact).abs().max(axis=None) <= 0.501


def test_a_missing_layer_is_said_to_be(shown, tmp_path):
    study = shutil.copytree(shown, tmp_path / "study")
    shutil.rmtree(study / "store" / "artifacts" / "section" / "A__p" / "unmixed_matrices")
    result = cellwake(study, "export", "--sample", "A", "--output", tmp_path / "out")
    assert "has no layer 'unmixed'" in result.text
    assert list(sc.io.read_h5ad(tmp_path / "out" / "A__p.h5ad").uns["cellwake"]["missing_layers"]) == ["unmixed"]
