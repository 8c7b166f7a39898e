import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from testonce.base.errors import UserError
from testonce.base.params import Params, changed
from testonce.split.methods import METHODS, TEST
from testonce.table.batch import Batch, Column, Schema
from testonce.table.rows import Rows
from tests.support import table

SEEDS = st.integers(0, 2**32 - 1)
SHARES = st.floats(0.05, 0.6)


def frame_of(seed, rows=400):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": random.permutation(rows),
            "g": random.integers(60, size=rows),
            "y": random.integers(3, size=rows),
        },
        dtype=float,
    )


def parts_of(frame, method, **settings):
    chosen = {
        "data.target": "y",
        "data.task": "classification",
        "split.method": method,
        "split.key": ["id"],
        "split.column": "g",
    }
    params = changed(Params(), chosen | {f"split.{key}": value for key, value in settings.items()})
    whole = Batch({name: frame[name].to_numpy() for name in frame}, len(frame))
    rows = Rows(
        Schema(tuple(Column(name, name, "number") for name in frame), (), False, True),
        len(frame),
        whole.pieces(97),
    )
    assign = METHODS[method](rows, params)
    return pd.Series(np.concatenate([assign(*each) for each in rows.with_spans()]), frame.index)


@pytest.mark.parametrize("method", METHODS)
def test_the_parts_are_disjoint_and_cover_the_rows(lab, method):
    frame = table(40_000, parts=True).assign(n=np.arange(40_000), g=np.arange(40_000) // 20)
    settings = {
        "split.method": method,
        "split.key": ["a", "b"],
        "split.column": "part" if method == "column" else "g",
    }
    project = lab(frame, settings).stages("fetch", "split")
    found = [
        project.rows(part).gather(lambda batch: batch.numbers("n"))
        for part in ("train", "validation", "test")
    ]
    assert sorted(np.concatenate(found)) == list(frame.n)
    assert len(found[2]) == pytest.approx(8000, rel=0.1)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"column"}))
@given(seed=SEEDS, test=SHARES, validation=SHARES)
def test_the_validation_share_never_moves_a_test_row(method, seed, test, validation):
    first, second = (
        parts_of(frame_of(seed), method, seed=seed, test=test, validation=each)
        for each in (0, validation)
    )
    assert ((first == TEST) == (second == TEST)).all()
    assert set(first) <= {0, 2}


@given(seed=SEEDS, test=SHARES)
def test_no_group_and_no_time_straddles(seed, test):
    frame = frame_of(seed)
    for method in ("group", "time"):
        assert parts_of(frame, method, seed=seed, test=test).groupby(frame.g).nunique().max() == 1
    assert parts_of(frame.sort_values("g"), "time", test=test).is_monotonic_increasing


@given(seed=SEEDS, spread=st.booleans())
def test_under_stable_no_row_moves(seed, spread):
    frame = frame_of(seed)
    before = parts_of(frame[:300], "stable", seed=seed, spread_copies=spread)
    edited = frame.sample(frac=0.8, random_state=0).assign(new=1.0).iloc[:, ::-1]
    after = parts_of(edited, "stable", seed=seed, spread_copies=spread)
    kept = before.index.intersection(after.index)
    assert (before[kept] == after[kept]).all()


def test_copies_share_a_part_unless_they_are_to_be_spread():
    frame = frame_of(0, 5000).assign(id=lambda each: each.id % 5)
    assert parts_of(frame, "stable").groupby(frame.id).nunique().max() == 1
    shares = (parts_of(frame, "stable", spread_copies=True) == TEST).groupby(frame.id).mean()
    assert shares.between(0.15, 0.25).all()


def test_an_id_column_that_becomes_text_moves_no_row(lab):
    frame = table().assign(id=np.arange(300))
    settings = {"split.method": "stable", "split.key": ["id"], "data.drop": ["id"]}
    grown = pd.concat([frame, frame[:1].assign(id="A7", a=99.0)])
    before, after = (
        lab(each, settings)
        .stages("fetch", "split")
        .rows("test")
        .gather(lambda batch: batch.numbers("a"))
        for each in (frame, grown)
    )
    assert list(before) == list(after[after != 99])


@given(seed=SEEDS, rows=st.integers(10, 400))
def test_random_is_torchs_random_split(seed, rows):
    found = parts_of(frame_of(0, rows), "random", seed=seed)
    sizes = np.bincount(found).tolist()
    for part, subset in enumerate(
        torch.utils.data.random_split(range(rows), sizes, torch.Generator().manual_seed(seed))
    ):
        assert sorted(subset.indices) == list(np.flatnonzero(found == part))


@given(seed=SEEDS, test=SHARES)
def test_stratified_gives_each_class_its_share(seed, test):
    frame = frame_of(seed)
    tested = (parts_of(frame, "stratified", seed=seed, test=test) == TEST).groupby(frame.y).sum()
    assert (tested - test * frame.y.value_counts()).abs().max() <= 0.5


def test_a_class_of_one_row_stays_in_train_and_is_named(lab):
    frame = pd.DataFrame({"x": np.arange(7) / 3, "y": list("aaabbbc")})
    project = lab(frame, {"split.method": "stratified", "split.validation": 0}).stages(
        "fetch", "split", "fit_scaler"
    )
    assert project.features.target.classes.labels == ["a", "b", "c"]
    assert '"c"' in project.findings["rare-class"]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"part": "holdout"}, {}, 'row 1 of the data has "holdout"'),
        ({"part": "train"}, {}, "leaves the test part empty"),
        ({"g": None}, {"split.method": "group", "split.column": "g"}, "belongs to no part"),
        ({"g": "x"}, {"split.method": "time", "split.column": "g"}, "holds text"),
        ({}, {"split.method": "stable"}, "split.key names"),
    ],
)
def test_a_split_that_cannot_be_made(lab, change, settings, message):
    with pytest.raises(UserError, match=message):
        lab(table().assign(**change), settings).stages("fetch", "split")
