"""The viewer in Chromium and the exports, on one large section; and the merged export of many."""

import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import Row, cellwake_of, peak_gb
from benchmarks.studies import time_cellwake, write_purified_study

_GENES = ("KRT8", "CD3E", "ACTB", "EPCAM")
_DOTS = "Bokeh.documents[0].get_model_by_name('dots').data"
# Resolves once the page holds other cells than before, and has painted them.
_REDRAWN = f"""async () => {{
    const frame = () => new Promise(requestAnimationFrame)
    const isNew = () => window.Bokeh?.documents?.[0]?.is_idle && {_DOTS}.x.length && {_DOTS} !== window.drawn
    while (!isNew()) await frame()
    await frame(); await frame()
}}"""


def measure(n_cells: int = 1_000_000, n_sections: int = 40, cells_per_section: int = 25_000) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        root = write_purified_study(Path(scratch) / "large", 1, n_cells)
        yield from measure_viewer(root, f"{n_cells:,} cells × 313 genes")
        cost = time_cellwake(root, "export", "h5ad")
        yield Row("`export h5ad` of those", cost, "0.1.0: 4.5 GB", "2 GB", cost.peak_gb <= 2)

        root = write_purified_study(Path(scratch) / "many", n_sections, cells_per_section)
        one, merged = time_cellwake(root, "export", "h5ad", "--sample", "S0"), time_cellwake(root, "export", "merged")
        job = f"`export merged`: {n_sections} sections of {cells_per_section:,} cells"
        yield Row(job, merged, f"one section: {one}", "twice its memory", merged.peak_gb <= 2 * one.peak_gb)


def measure_viewer(root: Path, cells: str) -> Iterator[Row]:
    """Each time runs from the user's action until Chromium has painted the result."""
    from playwright.sync_api import sync_playwright

    command = [*cellwake_of(), "view", "--study", str(root), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            assert server.stdout is not None
            url = server.stdout.readline().split()[1]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(300_000)
            first = _until_redrawn(page, lambda: page.goto(url, wait_until="commit"))
            page.wait_for_url(re.compile("window="))

            def choose(gene: str) -> float:
                page.get_by_label("Or by a gene").fill(gene)
                return _until_redrawn(page, lambda: page.keyboard.press("Enter"))

            first_gene, *other_genes = map(choose, _GENES)
            page.mouse.move(450, 360)
            zooms = [_until_redrawn(page, lambda: page.mouse.wheel(0, -300)) for _ in range(5)]
            memory = peak_gb(server.pid)
        finally:
            server.kill()
    gene, zoom = statistics.median(other_genes), statistics.median(zooms)
    yield Row(f"`view`, {cells}: the first picture", f"{first:.2g} s", target="5 s", met=first <= 5)
    yield Row("The first gene, which checks the stored files", f"{first_gene:.2g} s")
    yield Row("Another gene, raw and corrected", f"{gene:.2g} s", target="1 s", met=gene <= 1)
    yield Row("A zoom", f"{zoom:.2g} s", target="0.5 s", met=zoom <= 0.5)
    yield Row("The server's peak memory", f"{memory:.2f} GB", target="2 GB", met=memory < 2)


def _until_redrawn(page: Any, act: Callable[[], object]) -> float:
    page.wait_for_timeout(2000)  # until the last action has had all its effects
    page.evaluate(f"() => {{ window.drawn = window.Bokeh && {_DOTS} }}")
    start = time.perf_counter()
    act()
    page.evaluate(_REDRAWN)
    return time.perf_counter() - start
