"""The viewer, as a process of its own, in Chromium."""

import asyncio
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect
from tornado.httpclient import HTTPClientError
from tornado.websocket import websocket_connect

import cellwake as cw
from cellwake.view import colouring
from cellwake.view.address import ViewAddress
from io_managers.results import Results
from io_managers.view import StoreSource
from tests.browser import browser_page
from tests.studies import COMMAND, query, run, write_settings
from tests.view.conftest import ODD_TYPE

expect.set_options(timeout=60_000)
MODEL = "Bokeh.documents[0].get_model_by_name"


@pytest.fixture(scope="module")
def study(shown, tmp_path_factory):
    return shutil.copytree(shown, tmp_path_factory.mktemp("viewed") / "study")


@contextmanager
def serving(root):
    command = [*COMMAND, "view", "--study", root, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def url(study):
    with serving(study) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with browser_page() as seen:
        yield seen


@pytest.fixture
def page(browser, url):
    yield browser.page
    assert browser.errors == []
    assert {request.split("/")[2] for request in browser.requests if request.startswith("http")} == {url.split("/")[2]}


def drawn(page, name="dots"):
    data = page.evaluate(f"Object.entries({MODEL}('{name}').data).map(([key, values]) => [key, Array.from(values)])")
    return pd.DataFrame(dict(data))


def on_screen(page, x, y):
    return page.evaluate(
        f"""([x, y]) => {{
            const view = Bokeh.index.find_one({MODEL}('picture0')), box = view.el.getBoundingClientRect()
            return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)]
        }}""",
        [float(x), float(y)],
    )


def test_a_gene_in_one_type_equals_the_store_and_the_address_keeps_the_view(page, url, study):
    page.goto(url)
    expect(page.get_by_text("400 in view")).to_be_visible()
    page.get_by_label("Or by a gene").fill("krt8")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("gene=KRT8"))
    page.get_by_label(re.compile(r"^Tumour")).uncheck()
    page.wait_for_url(re.compile("hide=Tumour"))
    assert "token" not in page.url
    page.goto(page.url)

    cells = query(study, "FROM cells WHERE sample = 'A' AND cell_type IS DISTINCT FROM 'Tumour' ORDER BY x_um")
    expect(page.get_by_text(f"{len(cells)} in view")).to_be_visible()
    dots = drawn(page).sort_values("x")
    np.testing.assert_allclose(dots[["x", "y"]], cells[["x_um", "y_um"]], rtol=1e-6)
    for side, asset in enumerate(("cells", "split_matrices")):
        stored = Results(study).load(asset, "A__p")["counts"].to_df()["KRT8"].reindex(cells["cell_id"])
        np.testing.assert_allclose(dots[f"value{side}"].astype(float), stored, rtol=1e-6)
    assert len(drawn(page, "outlines")) == len(cells)


def test_zooming_redraws_and_a_click_tells_of_the_cell_with_names_as_text(page, url, study):
    cell = query(study, f"FROM cells WHERE cell_type = '{ODD_TYPE}' AND foreign_share > 0.1 ORDER BY cell_id").iloc[0]
    page.goto(f"{url}&section=B__p")
    page.wait_for_url(re.compile("window="))
    expect(page.get_by_label(ODD_TYPE)).to_be_visible()
    page.mouse.move(*on_screen(page, cell["x_um"], cell["y_um"]))
    page.mouse.wheel(0, -400)
    expect(page.get_by_text("400 in view")).to_be_hidden()
    page.mouse.click(*on_screen(page, cell["x_um"], cell["y_um"]))
    expect(page.get_by_text(cell["cell_id"])).to_be_visible()
    expect(page.get_by_role("cell", name=ODD_TYPE).first).to_be_visible()
    expect(page.get_by_text("Counts removed by unmixed")).to_be_visible()


def test_a_drawn_region_is_one_that_the_sheet_takes(page, url, study, tmp_path):
    page.goto(url)
    page.wait_for_url(re.compile("window="))
    corners = [on_screen(page, *corner) for corner in ((20, 20), (100, 20), (100, 120), (20, 120))]
    page.get_by_role("button", name="Draw a region").click()
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=20)
    page.mouse.up()
    with page.expect_download() as download:
        page.get_by_text("Save the region").click()
    download.value.save_as(tmp_path / "region.csv")
    cells = query(study, "FROM cells WHERE sample = 'A'").set_index("cell_id")
    depth = np.minimum(cells[["x_um", "y_um"]] - 20, np.array([100, 120]) - cells[["x_um", "y_um"]]).min(axis=1)
    cut = set(cw.read(study / "raw" / "A", region=tmp_path / "region.csv").obs_names)
    assert set(depth.index[depth > 4]) <= cut <= set(depth.index[depth > -1]) and len(cut) > 50


def test_a_saved_picture_has_the_ticked_type_and_its_key(page, url, study):
    page.goto(url)
    page.get_by_text("Tick none").click()
    expect(page.get_by_text("0 in view.", exact=True)).to_be_visible()
    page.get_by_label(re.compile(r"^T cell")).check()
    expect(page.get_by_text("0 in view.", exact=True)).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_text("Save the picture").click()
    pixels, colours = np.array(Image.open(download.value.path()).convert("RGB")), StoreSource(study).colours
    t_cells, tumour = ((pixels == ImageColor.getrgb(colours[name])).all(axis=2) for name in ("T cell", "Tumour"))
    assert t_cells[:, :-280].any() and t_cells[:, -280:].any() and not tumour.any()


def test_an_out_of_date_section_says_so(page, url, study):
    write_settings(study, split={"mode": "score"})
    page.goto(url)
    expect(page.get_by_text(re.compile("out of date", re.IGNORECASE))).to_be_visible()
    write_settings(study)


@pytest.mark.parametrize("token", ["", "?token=wrong"])
def test_without_the_token_there_is_no_page_and_no_socket(url, token):
    root = url.partition("?")[0]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(root + token)

    async def connect():
        await websocket_connect(root.replace("http", "ws") + "ws" + token)

    with (
        pytest.raises(HTTPClientError, match="403"),
        ThreadPoolExecutor(1) as pool,
    ):  # Playwright holds this thread's loop
        pool.submit(asyncio.run, connect()).result()


def test_a_rare_type_is_drawn_whole_and_on_top_among_a_million_cells():
    types = pd.Series(pd.Categorical.from_codes((np.arange(1_000_000) % 5000 == 0).astype(int), ["common", "rare"]))
    groups = colouring.of_column(types, {})
    rows = groups.drawn(groups.ticked(()))
    assert len(rows) == colouring.MOST_DRAWN
    assert (types[groups.stacked(rows)[-200:]] == "rare").all()


@pytest.mark.parametrize("window", [[b"1", b"0", b"0", b"1"], [b"nan"] * 4, [b"x"], [b"0", b"1"]])
def test_a_senseless_window_shows_the_whole(window):
    assert ViewAddress.parse({"window": window, "gene": [b"KRT8"]}) == ViewAddress(gene="KRT8")


@pytest.mark.slow
def test_the_umap_of_corrected_counts_has_the_cells_own_values(shown, tmp_path):
    root = shutil.copytree(shown, tmp_path / "study")
    write_settings(root, evaluation={"umap": {"of": ["corrected"], "max_cells": 500}})
    run(root, "--only", "corrected_umap")
    cells = StoreSource(root).open("UMAP of p")
    stored = query(root, "FROM umap JOIN cells USING (section, cell_id)").set_index("umap_1").loc[cells.xy[:, 0]]
    assert list(cells.column("cell_type").fillna("")) == list(stored["cell_type"].fillna("")) and len(stored) == 500
    for row in (0, 499):
        raw = Results(root).load("cells", stored["section"].iloc[row])["counts"].to_df()["ACTB"]
        assert cells.expression("ACTB", "raw")[row] == raw[cells.describe(row)["Calls"]["cell_id"]]
