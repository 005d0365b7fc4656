import os

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from io_managers import cell_ids
from io_managers.formats import read_h5ad, read_part, write_part
from resources.index.integrity import checksum


@pytest.mark.parametrize("n_cells", [10, 30_000])
@pytest.mark.parametrize("name", ["cell_id", None])
def test_parts_come_back_as_written_and_as_the_readers_own(tmp_path, n_cells, name):
    ids = pd.Index([f"cell{place}" for place in range(n_cells)], name=name)
    frame = pd.DataFrame({"kind": pd.Categorical(["b"] * n_cells, ["c", "b"]), "size": np.arange(n_cells)}, ids)
    parts = {"frame": frame, "reversed": frame[::-1], "bare": frame[[]], "series": frame["kind"]}
    for part, value in parts.items():
        write_part(tmp_path, part, value)
        (path,) = tmp_path.glob(f"{part}.*")
        pd.testing.assert_frame_equal(pd.DataFrame(read_part(path)), pd.DataFrame(value), check_column_type=False)

    write_part(tmp_path, "counts", AnnData(np.ones((n_cells, 100), np.float32), frame))
    changed = read_part(tmp_path / "counts.h5ad")
    changed.obs.loc[:, "size"], changed.obs_names.name = 0, "other"
    pd.testing.assert_frame_equal(read_part(tmp_path / "counts.h5ad").obs, frame)

    picked = read_h5ad(tmp_path / "counts.h5ad", ("obs/kind", "obs/absent", "obsm/absent"))
    pd.testing.assert_frame_equal(picked.obs, frame[["kind"]])
    assert picked.X is None


@pytest.mark.parametrize(
    "rows",
    [
        pd.RangeIndex(2),
        pd.Index(["T", "B"]),
        pd.Index(["T", "B"], name="type"),
        pd.Index(["T", "B"], name="CD3E"),
        pd.MultiIndex.from_tuples([("S1", "T"), ("S2", "T")], names=["section", None]),
    ],
)
@pytest.mark.parametrize("genes", [pd.Index(["CD3E", "7"], name="gene"), pd.Index(["CD3E", "7"]), pd.Index([3, 7])])
def test_profiles_come_back_as_written(tmp_path, rows, genes):
    profiles = pd.DataFrame([[0.25, np.nan], [np.inf, 1e-300]], rows, genes)
    write_part(tmp_path, "profiles", profiles)
    pd.testing.assert_frame_equal(read_part(tmp_path / "profiles.parquet"), profiles, check_exact=True)


def test_a_large_section_is_read_alike_by_the_process_that_wrote_it_and_by_another(tmp_path):
    obs = pd.DataFrame({"size": np.arange(30_000)}, pd.Index([f"cell{n}" for n in range(30_000)], name="cell_id"))
    parts = {"counts": obs, "reversed": obs[::-1], "rejoined": obs.rename({"cell1": "cell1c", "cell2": "ell2"})}
    for part, frame in parts.items():
        write_part(tmp_path, part, AnnData(obs=frame))
    for _ in range(2):
        for part, frame in parts.items():
            pd.testing.assert_frame_equal(read_part(tmp_path / f"{part}.h5ad").obs, frame)
        cell_ids._BY_DIGEST.clear()


def test_a_large_files_checksum_follows_a_write_that_keeps_its_size_and_time(tmp_path):
    path = tmp_path / "large"
    path.write_bytes(bytes(40 << 20))
    before, times = checksum(path), path.stat()
    with path.open("r+b") as content:
        content.write(b"1")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert checksum(path) != before
