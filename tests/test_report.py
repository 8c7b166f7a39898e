import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from sklearn import metrics as sk

from testonce.base import paths
from testonce.report import charts, importance, sides, verdict
from testonce.report.sides import Side
from tests.support import ROOT, reads, table

CALIFORNIA = {
    "data.source": str(ROOT / paths.BUNDLED),
    "data.target": "MedHouseVal",
    "split.method": "stable",
}


def side(project):
    read = sides.reader(project.stages().path)
    return Side("", project.params, {}, sides.detail_of(read, read))


def test_a_two_percent_gain_is_found_though_the_intervals_overlap(lab):
    old, new = (lab("", CALIFORNIA | {"lambda": each}) for each in (0.04, 1e-4))
    before, after = side(old), side(new)
    worse, better = old.metrics("validation"), new.metrics("validation")
    assert (
        0.015 < 1 - better["rmse"] / worse["rmse"] < 0.03
        and better["rmse_high"] > worse["rmse_low"]
    )
    assert (verdict.judge(after, before).word, verdict.judge(before, after).word) == (
        "Better",
        "Worse",
    )
    assert verdict.judge(after, side(new.set({"lambda": 2e-3}))).word == "Too small to matter"


@pytest.mark.parametrize(
    ("change", "settings", "word"),
    [
        (
            lambda frame: frame.sample(frac=1, random_state=0).assign(
                d=frame.y + np.resize([-0.3, 0.3], 300)
            ),
            {},
            "Better",
        ),
        (
            lambda frame: frame.assign(
                d=np.resize([0.1, 5, 3], 300), e=np.resize([1, 2, 9, 4.5], 300)
            ),
            {},
            "Cannot be told apart",
        ),
        (lambda frame: frame, {}, "No change"),
        (lambda frame: frame, {"split.seed": 1}, "No verdict"),
        (lambda frame: frame.assign(y=frame.y / 2), {}, "No verdict"),
        (lambda frame: frame, {"data.target": "c"}, "No verdict"),
        (lambda frame: frame, {"evaluate.method": "loo"}, "No verdict"),
    ],
)
def test_rows_are_paired_by_key_or_not_at_all(lab, change, settings, word):
    stable = {"split.method": "stable", "split.key": ["a", "b"]}
    assert (
        verdict.judge(
            side(lab(change(table()), stable | settings)), side(lab(table(), stable))
        ).word
        == word
    )


def test_other_folds_give_no_verdict(lab):
    old, new = (side(lab(table(), {"evaluate.method": "kfold", "seed": seed})) for seed in (0, 5))
    assert "different folds" in verdict.judge(new, old).sentence


def test_a_stale_side_gives_no_verdict(ready):
    assert "has not been run" in ready.run("sed -i 2d data/rows.csv && testonce report")
    ready.run("git checkout -q . && echo 'oldkey: 1' >> params.yaml")
    ready.commit().run("git checkout -q HEAD~1 params.yaml")
    assert "base's are not to be had" in ready.run("testonce report HEAD")
    ready.set({"lambda": 5}).commit().run("git checkout -q HEAD~2 params.yaml")
    assert "changed after its last run" in ready.run("testonce report HEAD")


def test_the_report_agrees_with_dvc_and_rebuilds_a_base_that_is_not_cached(ready):
    ready.run("dvc exp run --temp -n weak -S lambda=100 && dvc exp run -S lambda=3")
    report = ready.run("testonce report")
    assert report.startswith("### Worse than `main`") and "`lambda` `0.01` → `3.0`" in report
    assert len(report.split("<details>")[0].splitlines()) < 30
    for name, found in json.loads(ready.run("dvc metrics diff main --json 2> /dev/null"))[
        "metrics/validation.json"
    ].items():
        shown = re.search(
            rf"\| {name} \| (\S+) \| (\S+) \| (\S+) ✗", report.replace("\\_", "_")
        ).groups()
        assert list(map(float, shown)) == pytest.approx(
            [found["old"], found["new"], found["diff"]], rel=6e-3
        )
    assert ready.run("testonce report weak").startswith("### Better than `weak`")
    assert "has no metrics yet" in ready.run("testonce report $(git rev-list --max-parents=0 HEAD)")
    assert "no branch" in ready.run("testonce report nowhere", ok=False)

    shutil.rmtree(ready / ".dvc/cache")
    state = (
        "git status -s --ignored; git for-each-ref; md5sum data/* models/* metrics/*.json dvc.lock"
    )
    before = ready.run(state)
    assert ready.run("testonce report") == report
    assert (ready.run(state), reads()) == (before, 0)
    assert "No verdict" in ready.set({"lambda": 4}).run("testonce report")


def test_a_cached_base_needs_no_dvc_and_a_moved_or_damaged_cache_gives_the_same(ready, tmp_path):
    ready.set({"lambda": 3}).run("dvc repro evaluate")
    report = ready.run("testonce report")
    assert report.startswith("### Worse")
    assert "dvc.api" not in ready.run("python -X importtime -m testonce report")
    ready.run(f"mv .dvc/cache {tmp_path}/cache && dvc cache dir --local {tmp_path}/cache")
    assert ready.run("testonce report") == report
    ready.run(f"mv {tmp_path}/cache .dvc/cache && dvc cache dir --local --unset")
    ready.run("chmod -R u+w .dvc/cache && truncate -s 9 .dvc/cache/files/md5/*/*")
    assert ready.run("testonce report") == report


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.prose, self._code = set(), set(), "", "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= set(attributes)
        self._code = tag == "code"

    def handle_endtag(self, tag):
        self._code = False

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self._code else data


def test_odd_names_stay_text(ready):
    odd = ["<script>alert(1)</script>", "a|b", "@name", "$x$", "=1+1", "`*[x](y)*", "房价 #12"]
    frame = table(classes=7).assign(**dict.fromkeys(odd[:6], 1), **{odd[6]: table(seed=1).a})
    frame.assign(y=frame.y.map(lambda each: odd[int(each[-1])])).to_csv(
        ready / "data/rows.csv", index=False
    )
    ready.set(
        {
            "data.task": "classification",
            "data.drop": odd[:2],
            "data.keep": odd[2:],
            "data.unit": odd[0],
            "model.kind": "mlp",
            "train.epochs": 3,
            "evaluate.method": "kfold",
            "evaluate.folds": 2,
            "run.jobs": 1,
        }
    )
    ready.run("dvc repro && testonce sweep -S model.kind=linear -S lambda=1,2")
    markdown = ready.run("testonce report --html page.html")

    comment = Parsed(MarkdownIt().enable("table").render(markdown))
    assert comment.tags <= {
        "h3",
        "p",
        "strong",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "details",
        "summary",
    }
    assert [each for each in odd[:6] if each not in comment.text.replace("\u200b", "")] == []
    assert not re.search(r"@\w|#\d", comment.prose) and "$x$" not in re.sub(
        r"(`+).*?\1", "", markdown
    )
    assert not any(str(value) in markdown for value in frame.b)

    page = Parsed((ready / "page.html").read_text())
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert all(
        value.startswith("#") for name, value in page.attributes if "href" in name or name == "src"
    )
    titles = [
        "Confusion matrix",
        "ROC curve",
        "Loss per epoch",
        "Permutation importance",
        "Score of each fold",
        "last sweep",
        "Audit",
        "Tester",
    ]
    assert [each for each in odd + titles if each not in page.text] == []


def test_tiny_errors_keep_their_digits(ready):
    table().assign(y=lambda each: each.y * 1e-4).to_csv(ready / "data/rows.csv", index=False)
    assert re.search(
        r"\| mse \| \S+ \| \d\.\d{2,4}e-09 ",
        ready.run("dvc repro evaluate && testonce report --html page.html"),
    )
    assert all(
        each in (ready / "page.html").read_text()
        for each in ("Predicted against true", "Residuals", "Coefficients")
    )


def test_the_curves_match_scikit_learn():
    random = np.random.default_rng(0)
    scores, positive = random.random(200).round(1), random.random(200) < 0.3
    false, recall, precision = charts.curve_points(scores, positive)
    np.testing.assert_allclose(
        [false, recall],
        np.array(sk.roc_curve(positive, scores, drop_intermediate=False)[:2])[:, 1:],
    )
    np.testing.assert_allclose(precision, sk.precision_recall_curve(positive, scores)[0][-2::-1])


def test_permutation_importance_finds_the_column_that_matters(lab):
    project = lab(
        table(1000).assign(y=lambda each: each.b + 0.0),
        {"model.kind": "boosting", "train.epochs": 60},
    ).stages()
    (first, most), (_, next_most), _ = importance.ranking(project.path).bars
    assert first == "b" and most > 50 * abs(next_most)
