"""The real web server and daemon, asked through GraphQL."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import psutil
import pytest
import requests
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dagster_project.history import History
from resources.study.resource import PROCESS_TAG
from tests.platform.test_extensions import add_example
from tests.platform.ui import running_ui, start_ui, wait_for
from tests.studies import make_study, query, run, write_section, write_settings, write_sheet

pytestmark = pytest.mark.filterwarnings("ignore::cellwake.errors.CellwakeWarning")
WATCH = [{"pattern": "incoming/{panel}/{sample}", "platform": "xenium", "reference": "atlas"}]
AUTOMATION = {"quiet_seconds": 8, "poll_seconds": 5, "sweep": "0 0 29 2 *"}


def assert_only_the_owner_gets_in(ui):
    stranger, cookie = requests.Session(), "; ".join(f"{name}={value}" for name, value in ui.browser.cookies.items())
    stranger.trust_env = False
    another_port = {"Cookie": cookie, "Origin": "http://127.0.0.1:1"}
    for path, headers in (("/", {}), ("/server_info", {}), ("/?token=wrong", {}), ("/graphql", another_port)):
        assert stranger.get(ui.base + path, headers=headers).status_code == 403
    assert stranger.post(f"{ui.base}/graphql", json={"query": "{ version }"}).status_code == 403

    def open_socket(headers):
        address = f"{ui.base.replace('http', 'ws')}/graphql"
        with connect(address, subprotocols=["graphql-ws"], additional_headers=headers, proxy=None):
            pass

    open_socket({"Cookie": cookie, "Origin": ui.base})
    for headers in ({}, another_port):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(headers)


def test_the_ui_is_guarded_and_says_what_status_says(study):
    write_settings(study, split={"mode": "score"}, watch=WATCH, automation=AUTOMATION)
    (study / "incoming" / "p" / "N 2 (rescan)").mkdir(parents=True)
    with running_ui(study) as ui:
        assert_only_the_owner_gets_in(ui)
        wait_for(lambda: ui.check_texts("report"))
        assert not ui.disagreements()
        (causes,) = ui.node("split_matrices", ["A__p"])["staleCausesByPartition"]
        assert "mode changed from default to score" in causes[0]["reason"]
        assert ui.states("rctd_weights", ["A__p"]) == {"A__p": "in sync"}
        assert "resolvi_matrices" not in ui.assets()
        assert "N 2 (rescan) is not run" in ui.check_texts("study_files", "nothing_is_passed_over")[0]


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0, 1, 4])
def test_stopping_it_while_it_starts_leaves_nothing_running(study, seconds):
    process, _ = start_ui(study)
    with process:
        time.sleep(seconds)
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
    assert not psutil.wait_procs(children, 5)[1]


@pytest.mark.slow
def test_a_dead_run_is_closed_a_strangers_is_not_and_a_mistaken_schedule_is_shown(study):
    write_settings(study, automation=AUTOMATION)
    with running_ui(study) as ui:
        with History(study).instance() as instance:
            instance.add_dynamic_partitions("sections", ["Z__q"])
            for job, tags in (("theirs", {}), ("ours", {PROCESS_TAG: "another-host:1"})):
                instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTED, tags=tags))
        wait_for(lambda: ui.runs()[0]["status"] == "FAILURE")

        write_settings(study, automation=AUTOMATION | {"sweep": "hourly", "timezone": "Zurich"})
        wait_for(lambda: "sweep is 'hourly'" in "".join(ui.check_texts("study_files", "nothing_is_passed_over")))
        schedules = "{ repositoriesOrError { ... on RepositoryConnection { nodes { schedules { name } } } } }"
        wait_for(lambda: ui.ask(schedules)["repositoriesOrError"]["nodes"] == [{"schedules": []}])
        assert "split_matrices" in ui.assets()
        assert [(each["jobName"], each["status"]) for each in ui.runs()[:2]] == [
            ("ours", "FAILURE"),
            ("theirs", "STARTED"),
        ]
        keys = '{ assetNodeOrError(assetKey: {path: ["cells"]}) { ... on AssetNode { partitionKeys } } }'
        assert "Z__q" in ui.ask(keys)["assetNodeOrError"]["partitionKeys"]


def copy_slowly(source, target, seconds):
    pieces = [(path.name, path.read_bytes()) for path in sorted(source.iterdir())]
    target.mkdir(parents=True)
    for tenth in range(1, 11):
        for name, content in pieces:
            (target / name).write_bytes(content[: len(content) * tenth // 10])
        time.sleep(seconds / 10 * (tenth < 10))


def is_current(root):
    behind = query(root, "FROM results WHERE state NOT IN ('published', 'not_applicable')")
    return behind.empty and set(query(root, "FROM sections")["state"]) == {"computed"}


def await_rest(ui):
    """No run has been under way for several ticks."""
    quiet_since = time.monotonic()
    while time.monotonic() < quiet_since + 4 * AUTOMATION["poll_seconds"]:
        if any(each["status"] not in ("SUCCESS", "FAILURE") for each in ui.runs()):
            quiet_since = time.monotonic()
        time.sleep(2)
    ui.await_agreement()


@pytest.fixture
def whole(tmp_path):
    root = make_study(tmp_path / "study", n_cells=200, watch=WATCH, automation=AUTOMATION)
    run(root)
    return root


@pytest.mark.slow
def test_edits_and_arrivals(whole, tmp_path):
    with running_ui(whole) as ui, ThreadPoolExecutor(2) as pool:
        ui.await_agreement()
        write_settings(whole, watch=WATCH, automation=AUTOMATION, split={"mode": "score"})
        ui.await_agreement()
        assert set(ui.states("split_matrices", ["A__p", "B__p"]).values()) == {"stale"}

        rows = len(query(whole, "FROM combinations"))
        ui.materialize("split_matrices", "B__p")
        await_rest(ui)
        assert ui.states("split_matrices", ["A__p", "B__p"]) == {"A__p": "stale", "B__p": "in sync"}
        assert ui.states("combination_rankings", ["B__p"]) == {"B__p": "stale"}
        assert len(query(whole, "FROM combinations")) == rows > 0

        earlier, copies = len(ui.runs()), []
        for seed, sample in enumerate("MN", 5):
            write_section(tmp_path / sample, seed, 200)
            copies.append(pool.submit(copy_slowly, tmp_path / sample, whole / "incoming" / "p" / sample, 10 + seed))
        while not copies[0].done():
            assert len(ui.runs()) == earlier
            time.sleep(1)
        wait_for(lambda: is_current(whole), 900)
        await_rest(ui)
        jobs = [each["jobName"] for each in ui.runs()[:-earlier]]
        assert jobs == ["study_job", "panel_job", *["section_job"] * 4]
        assert "N__p" in (whole / "reports" / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_failures_come_and_go(whole, tmp_path):
    good, bad, folder = shutil.copytree(whole / "raw" / "A", tmp_path / "good"), tmp_path / "bad", whole / "raw" / "A"
    write_section(bad, n_cells=200, depth=1)

    def put(source, expected):
        shutil.copytree(source, folder, dirs_exist_ok=True)
        wait_for(lambda: ui.states("cells", ["A__p"]) == {"A__p": expected})
        await_rest(ui)

    with running_ui(whole) as ui:
        put(bad, "failed")
        assert ui.check_texts("cells", "enough_cells_kept")[0].startswith("A__p: 0 of 200 cells")
        put(good, "in sync")
        put(bad, "failed")
        write_sheet(whole, ["B"])
        wait_for(lambda: not any(text.startswith("A__p") for text in ui.check_texts("cells")))
        ui.await_agreement()
        latest = '{ assetsLatestInfo(assetKeys: [{path: ["cells"]}]) { latestRun { status } } }'
        assert ui.ask(latest)["assetsLatestInfo"][0]["latestRun"] != {"status": "FAILURE"}


@pytest.mark.slow
def test_the_sweep_fires_on_its_cron_and_computes_a_users_asset(whole):
    write_settings(whole, watch=WATCH, automation=AUTOMATION, checks={"max_counts_removed": 0.001})
    with pytest.raises(AssertionError):
        run(whole, "--sample", "A")
    write_settings(whole, watch=WATCH, automation=AUTOMATION)
    with running_ui(whole) as ui:
        add_example(whole, watch=WATCH, automation=AUTOMATION)
        wait_for(lambda: "counts_per_type" in ui.assets())
        ui.materialize("counts_per_type", "B__p")
        wait_for(lambda: ui.states("counts_per_type", ["B__p"]) == {"B__p": "in sync"})
        assert set(query(whole, "FROM counts_per_type")["sample"]) == {"B"}

        add_example(whole, watch=WATCH, automation=AUTOMATION | {"sweep": "* * * * *"})
        wait_for(lambda: is_current(whole) and set(query(whole, "FROM counts_per_type")["sample"]) == {"A", "B"}, 900)
        assert any(each["tags"].get("dagster/schedule_name") == "sweep_schedule" for each in ui.runs())
        ui.await_agreement()
