"""The asset, its checks, and the setting that feeds its counts to markers and trails."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from assets.labelled_counts import labelled_counts
from assets.stages.unmixing import unmixed_matrices
from cellwake.unmix.settings import UnmixSettings
from io_managers.artifact import Artifact
from io_managers.results import Results
from resources.study.settings import CheckSettings
from resources.tables.unmixing import CELL_UNMIXING
from tests.studies import cellwake, make_study, query, recomputed, run, write_settings

TO_UNMIXED = ("--only", "unmixed_matrices")
TO_MARKERS = ("--only", "combination_rankings")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = make_study(tmp_path_factory.mktemp("unmixed") / "study", samples=["A"])
    run(root, *TO_UNMIXED)
    return root


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def test_every_cell_that_passed_qc_is_labelled_in_sql(finished):
    cells = query(finished, "FROM cells WHERE status NOT LIKE 'qc%'").set_index("cell_id")
    stored = Results(finished).load("unmixed_matrices", "A__p")["counts"]
    assert sorted(cells.index) == sorted(stored.obs_names)
    assert (cells["unmixed_type"][stored.obs_names] == stored.obs["cell_type"].astype(str)).all()
    np.testing.assert_allclose(cells["unmixed_counts"], cells["counts"] * (1 - cells["foreign_share"]), rtol=1e-4)

    section = query(finished, "FROM sections").iloc[0]
    assert section["foreign_counts_share"] == pytest.approx(1 - cells["unmixed_counts"].sum() / cells["counts"].sum())
    assert section["relabelled_cells"] == (cells["unmixed_type"] != cells["first_type"]).sum()
    exposure = query(finished, "FROM leakage_by_distance ORDER BY distance_um")["exposure"]
    assert exposure.iloc[0] > 5 * exposure.iloc[-1]


def test_the_counts_setting_picks_what_feeds_markers(study):
    run(study, *TO_MARKERS)
    write_settings(study, counts="unmixed", split={"mode": "score"})
    from_counts = {("A__p", "cell_types"), ("A__p", "combination_rankings")}
    assert recomputed(study, *TO_MARKERS) == from_counts
    write_settings(study, counts="unmixed", unmix={"reassign": True, "whole_numbers": True})
    assert recomputed(study, *TO_MARKERS) == {("A__p", "unmixed_matrices"), *from_counts}

    stored = Results(study).load("unmixed_matrices", "A__p")
    labelled = labelled_counts(unmixed_matrices=stored, cell_types=Results(study).load("cell_types", "A__p"))
    assert list(labelled.obs["cell_type"]) == list(stored["counts"].obs["cell_type"])


def test_too_much_removed_stops_the_section_with_a_remedy(study):
    write_settings(study, checks={"max_counts_removed": 0.01})
    result = cellwake(study, "run", *TO_UNMIXED)
    assert result.code == 1
    assert "checks.max_counts_removed" in result.text


@pytest.mark.parametrize(
    ("fault", "failing"),
    [
        (lambda faulty: None, None),
        (lambda faulty: faulty.values.put(0, 1000), "unmixed_within_raw"),
        (lambda faulty: faulty.values.put(0, -1), "unmixed_within_raw"),
        (lambda faulty: faulty.values.put(0, np.nan), "unmixed_within_raw"),
        (lambda faulty: setattr(faulty, "table", faulty.table.drop(index=0)), "every_cell_is_labelled"),
        (lambda faulty: faulty.table.update({"foreign_share": [1.5]}), "every_cell_is_labelled"),
        (lambda faulty: faulty.types.update({"cells": faulty.types["cells"] // 10}), "no_type_is_lost"),
    ],
)
def test_checks_catch_a_faulty_result(finished, fault, failing):
    stored, cells = (Results(finished).load(asset, "A__p") for asset in ("unmixed_matrices", "cells"))
    counts, types, table = stored["counts"], stored["types"], stored.table(CELL_UNMIXING)
    fault(faulty := SimpleNamespace(values=counts.X.data, table=table, types=types))
    result = Artifact({"counts": counts, "types": types}, {CELL_UNMIXING: faulty.table}, stored.metadata)
    given = {"cells": cells, "settings": UnmixSettings()}
    outcomes = [check.evaluate(result, given, CheckSettings()) for check in unmixed_matrices.checks]
    assert [outcome.name for outcome in outcomes if not outcome.passed] == ([failing] if failing else [])
