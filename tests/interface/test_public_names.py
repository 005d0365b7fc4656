"""What a user meets after `import cellwake as cw`."""

import inspect
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import cellwake as cw
from cellwake import parallel
from cellwake.interface import progress
from cellwake.interface.options import options_of
from cellwake.spillover.settings import NeighborhoodSettings
from docs.interface import entries_of, public_functions, result_classes, sections_of

FUNCTIONS = public_functions()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_shows_every_option_and_says_what_it_takes_and_returns(name):
    signature, sections = inspect.signature(FUNCTIONS[name]), sections_of(FUNCTIONS[name])
    assert all(each.kind is not each.VAR_KEYWORD for each in signature.parameters.values())
    entries = entries_of(sections["Parameters"]) + entries_of(sections.get("Other Parameters", ""))
    described = {name for head, text in entries if text for name in head.partition(" : ")[0].split(", ")}
    assert described == set(signature.parameters)
    assert signature.return_annotation is None or sections["Returns"]


def test_options_come_from_the_declaration():
    @options_of(NeighborhoodSettings)
    def function(cells, n_neighbors=19, **settings):
        """Does it.

        Parameters
        ----------
        cells, n_neighbors
            By hand.

        Returns
        -------
        int
        """

    shown = "(cells, n_neighbors=19, *, min_weight: float = 0.05, radius_um: float = 15)"
    assert str(inspect.signature(function)) == shown
    assert list(sections_of(function)) == ["", "Parameters", "Other Parameters", "Returns"]
    assert "radius_um : float, default 15\n    Farthest centroid of a neighbour." in function.__doc__
    assert function.__doc__.count("n_neighbors") == 1


def test_the_import_is_light_and_knows_its_version():
    code = "import sys, cellwake as cw; print(cw.__version__, {'numpy', 'pandas', 'dagster'} & set(sys.modules))"
    assert re.fullmatch(r"\d+\.\d+\S* set\(\)\n", subprocess.check_output([sys.executable, "-c", code], text=True))


@pytest.mark.parametrize("kind", result_classes(), ids=lambda kind: kind.__name__)
def test_no_result_prints_all_its_numbers(kind):
    is_generated = kind.__repr__ is object.__repr__ or hasattr(kind.__repr__, "__wrapped__")
    assert not is_generated, "declare it with @prints_briefly"


def test_a_fit_prints_its_parts(typed):
    text = repr(typed[1])
    assert "calls: DataFrame of 600 × " in text and re.search(r"also: types, proportions, .*summary\(\)", text)
    assert len(text.splitlines()) < 20


def test_every_plot_is_in_pl_and_shows_in_a_notebook(typed):
    modules = [module for name, module in sys.modules.items() if re.fullmatch(r"cellwake\.\w+\.plots", name)]
    plots = {
        function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }
    assert plots - {getattr(cw.pl, name) for name in cw.pl.__all__} == {cw.report.plot_tissue}
    assert cw.pl.tissue(*typed)._repr_png_().startswith(b"\x89PNG")


def test_tissue_takes_a_gene_labels_in_any_order_or_rows_of_a_view(typed):
    cells, fit = typed
    (points,) = cw.pl.tissue(cells, "CD3E").axes[0].collections
    counted = cells.obsm["spatial"][cells[:, "CD3E"].X.toarray().ravel() > 0]
    assert {*map(tuple, points.get_offsets()[points.get_array() > 0].data)} == {*map(tuple, counted)}

    def drawn(*given):
        return [np.sort(line.get_xdata()).tolist() for line in cw.pl.tissue(*given).axes[0].lines]

    x, y = cells.obsm["spatial"].T
    rows = fit.types.rename("cell_type").reset_index().assign(x_um=x, y_um=y)
    assert drawn(cells, fit) == drawn(cells, fit.types[::-1]) == drawn(rows) == drawn(cells.obsm["spatial"], fit.types)
    with pytest.raises(cw.InputError, match="no column or gene 'CD3e'"):
        cw.pl.tissue(cells, "CD3e")
    with pytest.raises(cw.InputError, match="several sections"):
        cw.pl.tissue(rows.assign(section=rows.index % 2))


@pytest.mark.parametrize(("notebook", "quiet", "shown"), [(True, "", True), (True, "1", False), (False, "", False)])
def test_progress_shows_only_where_somebody_watches(notebook, quiet, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setenv(progress.QUIET_VARIABLE, quiet)
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    with progress.shows_progress("Outer"), progress.shows_progress("Inner"):
        assert parallel.map_ranges(lambda start, stop: start, 3, 1) == [0, 1, 2]
    text = capsys.readouterr().err
    assert ("Outer" in text) == shown and "Inner" not in text
    assert "progress" not in {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_a_containers_quota_limits_the_threads(files, threads, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(parallel, "_CGROUP", tmp_path)
    monkeypatch.setattr(parallel.os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(parallel.os, "environ", {})
    assert parallel.available_threads() == threads
