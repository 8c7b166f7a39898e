"""The stages' tables on disk."""

import errno

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import testonce
from testonce.base import machine, paths
from testonce.base.errors import UserError
from testonce.table import records
from testonce.table.batch import Batch, joined, numbers_of
from testonce.table.packing import pack, shortened, unpack
from tests.support import table

STABLE = {"split.method": "stable", "split.key": ["a", "b", "c"]}


@st.composite
def columns(draw):
    largest, decimals = 10.0 ** draw(st.integers(0, 12)), draw(st.integers(0, 20))
    edges = st.sampled_from([np.nan, 127.0, -128.0, 32767.0, -32768.0, 2.0**31 - 1, -(2.0**31)])
    numbers = draw(st.lists(st.floats(-largest, largest) | edges, min_size=1, max_size=30))
    return np.array([round(each, decimals) for each in numbers]) + 0.0


@given(columns())
def test_packing_keeps_every_bit(values):
    assert numbers_of(unpack(pack(values))).tobytes() == values.tobytes()


@given(st.lists(columns(), min_size=1, max_size=3), st.data())
def test_packed_rows_keep_no_trace_of_the_rows_that_they_were_among(pieces, data):
    values = np.concatenate(pieces)
    rows = np.array(data.draw(st.lists(st.integers(0, len(values) - 1), min_size=1)))
    for form in (shortened, lambda each: unpack(pack(each))):
        batch = joined([Batch({"x": form(each)}, len(each)) for each in pieces]).take(rows)
        assert pack(batch.columns["x"]) == pack(values[rows])


def test_packing_finds_the_decimals_that_only_a_late_row_has():
    values = np.append(np.arange(100.0), [np.nan, 0.125])
    packed = pack(values)
    assert packed.values.nbytes == 4 * len(values)
    np.testing.assert_array_equal(numbers_of(unpack(packed)), values)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(records, "PIECE", 1)
    monkeypatch.setattr("testonce.table.rows.IN_MEMORY", 0)


def pieces_of(path):
    return [each.read_bytes() for each in sorted(path.iterdir())]


def test_the_pieces_of_a_large_table_are_the_bytes_of_one_file(lab, request):
    frame = table(110_000, messy=True).assign(few=np.arange(110_000) // 400)
    frame.loc[20_000:, "a"] = frame.a.round(1)  # batches differ in their decimals, and in gaps
    frame.loc[40_000, "c"] = np.nan
    with machine.one_thread():  # as for a large table
        project = lab(frame, STABLE).stages()
    tables = (paths.TABLE, paths.TRAIN, paths.VALIDATION, paths.TEST)
    others = (paths.PROBE, paths.SPLIT, paths.MODEL)
    whole = {path: (project / path).read_bytes() for path in tables + others}
    rows = testonce.load_rows("train", project.path)

    request.getfixturevalue("small_pieces")
    project.stages()
    for path in tables:
        assert b"".join(pieces_of(project / path)) == whole[path]
    for path in others:
        assert (project / path).read_bytes() == whole[path]
    pd.testing.assert_frame_equal(testonce.load_rows("train", project.path), rows)

    frame[:100].to_csv(project / "table.csv", index=False)
    assert (project.stages("fetch") / paths.TABLE).is_file()


def test_appended_rows_change_only_the_first_and_last_pieces(lab, small_pieces):
    frame = table(100_000)
    before, after = (lab(each, STABLE).stages("fetch", "split") for each in (frame[:-500], frame))
    for path in (paths.TABLE, paths.TRAIN):
        old, new = pieces_of(before / path), pieces_of(after / path)
        assert len(old) > 4 and old[1:-1] == new[1:-1]


@pytest.mark.parametrize("piece", ["000000", "000002", "000004"])
def test_a_lost_piece_is_noticed(lab, small_pieces, piece):
    project = lab(table(100_000), STABLE).stages("fetch", "split")
    (project / paths.TRAIN / piece).unlink()
    with pytest.raises(UserError, match=r"train\.rows is damaged"):
        project.stages("fit_scaler")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize("piece", ["000000", "000001", "000003"])
def test_a_failure_at_any_piece_leaves_the_old_table(
    lab, small_pieces, monkeypatch, piece, failure
):
    project = lab(table(60_000), STABLE).stages("fetch")
    before, write = pieces_of(project / paths.TABLE), records._write

    def failing(path, contents):
        write(path, contents)
        if path.name == piece:
            raise failure

    monkeypatch.setattr(records, "_write", failing)
    with pytest.raises(type(failure)):
        project.stages("fetch")
    assert pieces_of(project / paths.TABLE) == before
    assert not list(project.path.rglob("*.partial"))


def test_dvc_and_the_guard_take_a_test_part_in_pieces(ready, small_pieces):
    table(100_000).to_csv(ready / "data/rows.csv", index=False)
    ready.stages("fetch", "split").run("dvc commit -f fetch split")
    assert all((ready / path).is_dir() for path in (paths.TRAIN, paths.TEST))
    assert "test RMSE" in ready.run("dvc repro")
    assert ".gitignore" not in ready.run("git status --short")
    assert "already consumed" in ready.run("dvc repro -f -s test_once", ok=False)
    assert "restored" in ready.run("rm -r data/test.rows metrics/test.json && dvc repro")
    assert "lambda" in ready.run("testonce sweep -S lambda=0.1,1")
