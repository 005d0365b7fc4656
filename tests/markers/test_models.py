import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import cellwake as cw
from cellwake.markers import Model, fit_model
from tests.markers.tables import noise, planted

MARKERS = ["M04", "M01", "M00"]


@pytest.mark.parametrize("seed", range(5))
def test_equals_an_independent_fit(seed):
    table, is_case = planted(seed)
    model, logs = fit_model(table, is_case, MARKERS), np.log1p(table[MARKERS])
    theirs = LogisticRegression(alpha=1e-15, solver="newton-cholesky", tol=1e-12).fit(logs, is_case)
    assert_allclose([model.intercept, *model.coefficients.values()], [*theirs.intercept_, *theirs.coef_[0]], atol=1e-6)
    assert_allclose(model.classify(table)["score"], theirs.predict_proba(logs)[:, 1], atol=1e-6)


@pytest.mark.parametrize("silent_cases", [0, 20])
def test_separation_is_reported_and_the_model_is_usable(silent_cases):
    table, is_case = noise(0, n_markers=2)
    table["M00"] = (table["M00"] + 5) * is_case * (np.arange(170) >= silent_cases)
    with pytest.warns(cw.CellwakeWarning, match="separated"):
        model = fit_model(table, is_case, ["M00", "M01"])
    assert model.separated and 0 < model.coefficients["M00"] < 50
    assert model.classify(table)["is_case"][table["M00"] > 0].all()
    assert model.evaluate(table, is_case)["youden"] >= 1 - silent_cases / 40


def test_constant_and_repeated_markers_add_nothing():
    table, is_case = planted()
    table = table.assign(flat=3.3, again=table["M01"])
    plain, padded = (fit_model(table, is_case, markers) for markers in (["M01"], ["M01", "flat", "again"]))
    assert_allclose(padded.classify(table)["score"], plain.classify(table)["score"], atol=1e-9)
    assert not padded.separated and not fit_model(table, is_case, ["flat"]).classify(table)["is_case"].any()


def test_equal_rows_get_equal_scores():
    table, is_case = planted()
    scores = fit_model(table, is_case, MARKERS).classify(pd.concat([table[:7]] * 23))["score"]
    assert scores.nunique() == 7


def test_f_beta_moves_the_cutoff_to_where_it_is_best():
    table, is_case = planted(cases=30, controls=900)
    by_youden, by_f1 = (fit_model(table, is_case, ["M01", "M04"], beta=beta) for beta in (None, 1))
    scores = by_f1.classify(table)["score"]
    best = max(2 * (is_case & (scores >= cut)).sum() / (30 + (scores >= cut).sum()) for cut in scores[is_case])
    assert by_youden.evaluate(table, is_case)["f1"] < by_f1.evaluate(table, is_case)["f1"] == pytest.approx(best)


def test_missing_values_take_the_training_median_of_both_classes():
    table, is_case = planted()
    table.loc[[3, 150], "M01"] = np.nan
    with pytest.warns(cw.CellwakeWarning, match="missing in 2 of the rows: the training median"):
        model = fit_model(table, is_case, MARKERS)
        calls = model.classify(table.loc[[3, 150, 4]])
    filled = table.fillna(table.median())
    assert model.coefficients == fit_model(filled, is_case, MARKERS).coefficients and model.incomplete_rows == 2
    assert calls["score"].equals(model.classify(filled.loc[[3, 150, 4]])["score"])
    assert calls["missing"].tolist() == [1, 1, 0]


def test_or_their_rows_are_dropped():
    table, is_case = planted()
    table.loc[[3, 150], "M01"] = np.nan
    with pytest.warns(cw.CellwakeWarning, match="missing in 2 of the rows: they are left out"):
        model = fit_model(table, is_case, MARKERS, missing="drop")
        calls = model.classify(table)
    assert model.coefficients == fit_model(table.dropna(), is_case[table["M01"].notna()], MARKERS).coefficients
    assert calls.index[calls["is_case"].isna()].tolist() == [3, 150]


def test_a_saved_model_is_the_same_model(tmp_path):
    table, is_case = planted()
    model, path = fit_model(table, is_case, MARKERS), tmp_path / "model.json"
    model.save(path)
    assert Model.load(path) == model and json.loads(path.read_text())["normalisation"]["method"] == "as_given"
    assert Model.load(path).classify(table.iloc[:, ::-1]).equals(model.classify(table))


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,class", "is not JSON"), ("{}", "intercept: Field required"), ('{"format": 2}', "format: Input should be 1")],
)
def test_another_file_is_not_taken_for_a_model(tmp_path, content, message):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(cw.InputError, match=message):
        Model.load(tmp_path / "model.json")


def test_class_statistics_pool_all_markers():
    table, is_case = pd.DataFrame({"a": [1, 3, 0], "b": [5, np.nan, 0]}), [True, True, False]
    cases, controls = cw.markers.class_statistics(table, is_case).to_dict("records")
    assert [cases[name] for name in ("count", "mean", "sd", "min", "q1", "q3", "skewness")] == [3, 3, 2, 1, 2, 4, 0]
    assert controls["max"] == 0 and np.isnan([controls["cv"], controls["skewness"]]).all()
