import numpy as np
import pandas as pd
import pytest

from testonce.base import paths
from tests.support import ROOT, table

ROWS = 1200
BASE = table(ROWS)
CLASSES = table(ROWS, classes=2)
RANDOM = np.random.default_rng(1)
NUMBER = np.arange(ROWS)
PERSON = NUMBER // 30

CASES = [
    ("copies", pd.concat([BASE, BASE[:100]]), "held-out rows"),
    ("id", BASE.assign(name=[f"row {at}" for at in NUMBER]), "name"),
    ("id", BASE.assign(instant=NUMBER), "instant"),
    ("id", BASE.assign(CustomerID=RANDOM.permutation(ROWS) * 77), "CustomerID"),
    ("leak", BASE.assign(after=np.exp(BASE.y)), '"after"'),
    (
        "leak",
        BASE.assign(one=(part := RANDOM.normal(size=ROWS) * 3), two=BASE.y - part),
        '"one", "two"',
    ),
    ("leak", CLASSES.assign(code=CLASSES.y.str[-1] + "x"), '"code"'),
    ("leak", CLASSES.assign(paid=(CLASSES.y == "class 1") + RANDOM.random(ROWS) / 2), '"paid"'),
    (
        "too-good",
        table(6000).assign(y=lambda each: np.where(each.a + each.b / 10 > 5, "yes", "no")),
        "no errors",
    ),
    ("group", BASE.assign(patient=PERSON), "patient"),
    (
        "group",
        BASE.assign(who=PERSON, age=RANDOM.random(40)[PERSON], height=RANDOM.random(40)[PERSON]),
        "who",
    ),
    ("time", BASE.assign(when=pd.date_range("2020", periods=ROWS)), "when"),
    ("rare-class", CLASSES.assign(y=CLASSES.y.where(NUMBER > 3, "odd")), '"odd"'),
    ("constant", BASE.assign(region="north"), "region"),
    ("sentinel", BASE.assign(b=BASE.b.where(NUMBER % 50 > 0, -999)), "-999"),
    ("spelling", BASE.assign(sex=np.resize(["male", "Male", "female"], ROWS)), '"Male" and "male"'),
    ("baseline", BASE.assign(y=RANDOM.normal(size=ROWS)), "the mean"),
]


@pytest.mark.parametrize(("code", "frame", "named"), CASES, ids=[case[0] for case in CASES])
def test_each_check_fires(lab, code, frame, named):
    assert named in lab(frame, {"lambda": 1e-7}).stages().findings[code]


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_quiet_on_clean_data_even_when_sorted_by_the_target(lab, classes, seed):
    frame = table(ROWS, classes, messy=True, seed=seed).assign(flag=NUMBER % 2).sort_values("y")
    assert lab(frame).stages().findings == {}


def test_it_is_quiet_on_california(lab):
    assert (
        lab("", {"data.source": str(ROOT / paths.BUNDLED), "data.target": "MedHouseVal"})
        .stages()
        .findings
        == {}
    )


def test_the_setting_that_a_finding_names_fixes_it(lab):
    project = lab(
        BASE.assign(patient=PERSON), {"split.method": "group", "split.column": "patient"}
    ).stages()
    assert project.findings == {} and project.features.columns == ["a", "b", "c"]
    assert (
        "instant"
        in lab(BASE.assign(instant=NUMBER), {"data.keep": ["instant"]}).stages().features.columns
    )
    copied = pd.concat([BASE, BASE[:100]])
    assert (
        lab(copied, {"split.method": "stable", "split.key": ["a", "b", "c"]}).stages().findings
        == {}
    )
