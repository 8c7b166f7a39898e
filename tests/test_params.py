import re

import pytest
from msgspec.structs import replace

from testonce.base import editing, params, paths
from testonce.base.errors import UserError
from testonce.base.params import Params, changed, flat
from testonce.models import version
from tests.support import ROOT

SHIPPED = (ROOT / paths.PARAMS).read_text()


def version_of(settings):
    return version.digest(version.settings(changed(Params(), settings)))


def test_the_shipped_file_holds_every_default_with_a_comment():
    loaded = params.load(ROOT)
    assert replace(loaded, data=replace(loaded.data, unit=None)) == Params()
    assert len(re.findall(r"^ *\w+: [^ #].*  # \S", SHIPPED, re.MULTILINE)) == len(flat(Params()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lambda": float("nan")}, "lambda is NaN, but must be a number"),
        ({"lambda": True}, "lambda is true"),
        ({"split.test": 1}, "split.test is 1, but must be a share above 0"),
        ({"split.method": "best"}, 'one of "stable", "stratified"'),
        ({"split.method": "group"}, "split.column is null"),
        ({"split.tset": 0.1}, 'did you mean "split.test"'),
        ({"model.widths": [0]}, "a list of layer widths"),
        ({"evaluate.metric": "f1"}, "for regression it must be one of"),
        ({"data": 3}, "data is 3"),
    ],
)
def test_a_wrong_setting_is_named_with_what_is_allowed(settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        changed(Params(), settings)


@pytest.mark.parametrize("text", ["lambda: [", "lambda: 1\nlambda: 2", ""])
def test_broken_yaml_is_a_message(tmp_path, text):
    (tmp_path / paths.PARAMS).write_text(text)
    with pytest.raises(UserError, match=r"params\.yaml"):
        params.load(tmp_path)


def test_spellings_of_a_number_are_one_version():
    texts = ["1e-06", "1.0e-6", "0.000001", "'1e-6'"]
    assert {version_of(params.read_yaml(f"lambda: {text}", "")) for text in texts} == {
        version_of({"lambda": 1e-6})
    }


@pytest.mark.parametrize(
    "settings",
    [
        {
            "data.source": "moved.csv",
            "data.unit": "USD",
            "data.separator": ";",
            "data.positive": "x",
        },
        {"data.target": "medhouseval", "split.key": list(reversed(Params().split.key))},
        {"seed": 3, "train.epochs": 5, "model.widths": [3], "split.column": "unused"},
        {"evaluate.method": "loo", "test.max_looks": 3, "run.jobs": 1},
    ],
)
def test_what_cannot_change_the_model_keeps_the_version(settings):
    assert version_of(settings) == version_of({})


def test_what_can_change_the_model_changes_the_version():
    changes = [
        {},
        {"version": 2},
        {"lambda": 0},
        {"split.seed": 1},
        {"features.degree": 2},
        {"data.drop": "MedInc"},
    ]
    changes += [
        {"model.kind": "mlp"},
        {"model.kind": "mlp", "seed": 1},
        {"model.kind": "mlp", "model.dropout": 0},
    ]
    assert len(set(map(version_of, changes))) == len(changes)


def test_an_edit_keeps_comments_and_odd_text():
    odd = ["Yes", "null", "007", "a: b # c", "1e5", "价格"]
    text = editing.edited(SHIPPED, {"data.drop": odd, "lambda": 1e-5})
    assert list(params.parse(params.read_yaml(text, "")).data.drop) == odd
    assert "lambda: 1e-05  # penalty strength" in text
    assert len(text.splitlines()) == len(SHIPPED.splitlines())


def test_settings_on_the_command_line_need_no_quotes():
    given = ["a=%d/%m/%Y", "b=,", "c=subject#", "d=[x, y]", "e=1e-4", "f=a: b", "g=null"]
    assert list(editing.assignments(given).values()) == [
        "%d/%m/%Y",
        ",",
        "subject#",
        ["x", "y"],
        1e-4,
        "a: b",
        None,
    ]
