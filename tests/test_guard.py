"""The guard with real git and DVC. Reads of the test rows are counted from outside."""

import json
import shutil
import subprocess
import time

import pytest
from scipy import stats

from testonce.base import paths
from testonce.base.errors import UserError
from testonce.guard import team
from tests.support import Project, reads, table

STAGE = "python -m stages.test_once"


def scored(project, settings=None):
    """Without DVC, which is slow and has no say in what the stage then does."""
    (project / paths.LOCK).unlink(missing_ok=True)
    project.set(settings or {}).stages().run(STAGE)
    return project.metrics("test")


@pytest.fixture
def opened(ready):
    ready.run("dvc repro")
    return ready


@pytest.mark.parametrize(
    "mistake",
    [
        "git reset --hard && git clean -fdx",
        "git stash -u",
        "git add -A && git commit -m scored && git switch -c old HEAD~1 && dvc gc -wf",
        "rm -r dvc.lock .dvc/cache",
        "rm -r metrics",
        "echo '# note' >> params.yaml",
        "rm metrics/test.json && git for-each-ref --format='delete %(refname)' refs/testonce | "
        "git update-ref --stdin",
        "sed -i 's/lambda: 0.01/lambda: 1.0e-2/; s/  # .*//' params.yaml"
        " && echo '# note' >> stages/test_once.py",
        "sed -i 's/python -m stages.test_once/python -u -m stages.test_once/' dvc.yaml",
    ],
)
def test_no_mistake_reads_the_rows_again(opened, mistake):
    score = opened.metrics("test")
    opened.run(f"{mistake} && dvc repro")
    assert (opened.metrics("test"), reads(), len(opened.receipts())) == (score, 1, 1)


def test_nor_does_a_worktree_or_a_clone(opened, tmp_path):
    score = opened.metrics("test")
    opened.run(f"git worktree add {tmp_path / 'tree'}")  # from before the receipt
    opened.commit()
    full, shallow = opened.clone(tmp_path / "full"), opened.clone(tmp_path / "shallow", "--depth 1")
    full.run("git reset --hard HEAD~1")
    shallow.run("rm dvc.lock")
    for each in (Project(tmp_path / "tree"), full, shallow):
        each.run("dvc repro")
        assert (each.metrics("test"), reads()) == (score, 1)


def test_a_changed_model_is_refused_until_the_version_is_raised(opened):
    score = opened.metrics("test")
    train = opened / "stages/train.py"
    train.write_text(
        train.read_text().replace(
            "    stored.save(", "    model.estimator.weights[0, 0] += 0.1\n    stored.save("
        )
    )
    refusal = opened.run("dvc repro", ok=False)
    assert "predicts differently" in refusal and "set version to 2" in refusal
    assert (opened.metrics("test"), reads()) == (score, 1)
    assert "another model" in opened.run("testonce check", ok=False)
    opened.set({"version": 2}).run("dvc repro && testonce check")
    assert (opened.metrics("test")["looks"], reads()) == (2, 2)


@pytest.mark.parametrize(("drift", "build"), [(1e-12, None), (0.05, "recorded")])
def test_a_rebuild_on_another_processor_restores(ready, monkeypatch, drift, build):
    from testonce.models import ridge

    score, exact = scored(ready), ridge.path
    monkeypatch.setattr(ridge, "path", lambda *given: [each + drift for each in exact(*given)])
    again = scored(ready)
    assert (again.pop("build", None), again, reads()) == (build, score, 1)
    ready.run("testonce check")


def test_looks_never_reset_and_widen_the_interval(ready):
    first = scored(ready)
    assert scored(ready, {"split.seed": 1})["looks"] == 2
    table(400).to_csv(ready / "data/rows.csv", index=False)
    assert scored(ready)["looks"] == 3
    table(400).assign(d=table(400, seed=1).a).to_csv(ready / "data/rows.csv", index=False)
    assert scored(ready)["looks"] == 4

    ready.run("git checkout data params.yaml")
    assert "4 looks" in ready.stages().run(STAGE)
    back = ready.metrics("test")
    assert (back["rmse"], back["looks"], reads()) == (first["rmse"], 4, 4)
    t = stats.t(first["rows"] - 1)
    widening = t.ppf(1 - 0.025 / 4) / t.ppf(0.975)
    assert back["rmse_high"] / back["rmse"] == pytest.approx(
        (first["rmse_high"] / first["rmse"]) ** widening
    )

    assert "mae_low" in scored(ready, {"evaluate.metric": "mae", "test.max_looks": 4})
    assert "test.max_looks is 4" in ready.set({"lambda": 1}).stages().run(STAGE, ok=False)
    assert reads() == 4
    assert len(json.loads(ready.run("testonce ledger --json"))) == 4
    assert "split.seed=1" in ready.run("testonce ledger")


def test_naming_the_other_class_positive_is_no_look(lab):
    project = lab(table(classes=2))
    project.run("git init -q && ln -s $PYTHONPATH/../../stages stages")
    rarer, other = scored(project), scored(project, {"data.positive": "class 0"})
    assert rarer["recall"] != other["recall"] and rarer["accuracy"] == other["accuracy"]
    assert (other["looks"], reads()) == (1, 1)


@pytest.mark.parametrize("damage", ["another part", "cut short"])
def test_a_test_file_that_does_not_match_gives_no_score(ready, damage):
    good = (ready / paths.TEST).read_bytes()
    (ready / paths.TEST).write_bytes(
        (ready / paths.VALIDATION).read_bytes() if damage == "another part" else good[:-9]
    )
    assert "RMSE" not in ready.run(STAGE, ok=False)
    assert not (ready / paths.TEST_METRICS).exists()
    ready.run("dvc repro")
    assert ready.metrics("test")["looks"] == 1


def test_what_can_fail_without_the_rows_fails_before_the_claim(ready):
    assert "today's params" in ready.set({"lambda": 5}).run(STAGE, ok=False)
    (ready / paths.MODEL).write_bytes(b"damaged")
    assert "damaged" in ready.run(STAGE, ok=False)
    assert (ready.run("testonce ledger --json").strip(), reads()) == ("[]", 0)


@pytest.mark.parametrize(
    "mistake",
    [
        "git checkout -q .",
        "git checkout -q . && dvc checkout && sed -i 's/drop: ../drop: [a]/' params.yaml",
    ],
)
def test_run_alone_it_scores_no_model_but_todays(ready, mistake):
    ready.set({"features.degree": 2}).run(f"dvc repro evaluate && {mistake}")
    assert ("today's params" in ready.run(STAGE, ok=False), reads()) == (True, 0)


def test_a_new_name_for_the_target_is_no_fresh_start(ready):
    scored(ready)
    table().rename(columns={"y": "price"}).to_csv(ready / "data/rows.csv", index=False)
    assert "1 look at" in ready.set({"data.target": "price"}).run("testonce ledger")
    assert scored(ready)["looks"] == 2
    assert scored(ready, {"split.seed": 1})["looks"] == 3
    assert scored(ready, {"data.target": "c"})["looks"] == 1


def test_an_experiment_on_other_test_rows_says_so(ready):
    assert "do not tune by it" in ready.run("dvc exp run --temp -S split.seed=1")


def test_killed_at_any_step_the_next_run_finishes(ready, tmp_path):
    expected, states = scored(ready.copy(tmp_path / "twin")), set()
    for step in range(1, 100):
        project = ready.copy(tmp_path / f"killed{step}")
        output = project.run(STAGE, ok=None, SPY_KILL_AT=str(step))
        if "RMSE" in output:
            break
        refs = project.run("git for-each-ref refs/testonce").count("\n")
        assert all(json.loads(each.read_text())["result"] for each in project.receipts())
        assert not (project / paths.TEST_METRICS).exists()
        state, before = (refs, len(project.receipts())), reads()
        project.run(STAGE if state in states else "dvc repro")
        states.add(state)
        assert project.metrics("test") == expected
        assert reads() - before == (refs < 2)
    assert states == {(0, 0), (1, 0), (2, 0), (2, 1)}  # nothing, a claim, a result, its file


def race(*projects, line=STAGE):
    runs = [
        subprocess.Popen(
            line.split(), cwd=each.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        for each in projects
    ]
    return [run.communicate()[0] for run in runs]


def in_a_team(ready, tmp_path):
    ready.set({"test.remote": "origin"}).commit().run(
        f"git clone -q --bare . {tmp_path / 'remote.git'}"
    )
    return [
        Project(tmp_path / "remote.git").clone(tmp_path / name).stages() for name in ("one", "two")
    ]


@pytest.mark.parametrize("among", ["worktrees", "clones"])
def test_of_two_racers_exactly_one_reads(ready, tmp_path, among):
    if among == "clones":
        racers = in_a_team(ready, tmp_path)
    else:
        ready.run(f"git worktree add {tmp_path / 'tree'}")
        racers = [ready, Project(tmp_path / "tree").stages()]
    for version in range(1, 51):
        outputs = race(
            *(each.set({"version": version}) for each in racers),
            line="dvc repro" if version == 50 else STAGE,
        )
        assert reads() == version, outputs
        assert all("test RMSE" in each or "another clone claimed" in each for each in outputs), (
            outputs
        )
    assert [scored(each)["looks"] for each in racers] == [50, 50]


def test_a_remote_that_takes_no_claim_opens_nothing(ready, tmp_path, monkeypatch):
    one, _ = in_a_team(ready, tmp_path)
    hook = tmp_path / "remote.git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho this remote is read-only; exit 1\n")
    hook.chmod(0o755)
    assert "this remote is read-only" in one.run(STAGE, ok=False)

    hook.write_text("#!/bin/sh\nsleep 30\n")
    monkeypatch.setattr(team, "TIMEOUT", 1)
    began = time.monotonic()
    with pytest.raises(UserError, match="no answer within 1 seconds"):
        one.stages("test_once")
    assert time.monotonic() - began < 25

    hook.unlink()
    (tmp_path / "remote.git").rename(tmp_path / "away")
    assert "stays closed" in one.run(STAGE, ok=False)
    assert (one.run("testonce ledger --json").strip(), reads()) == ("[]", 0)

    (tmp_path / "away").rename(tmp_path / "remote.git")
    score = scored(one)
    shutil.rmtree(tmp_path / "remote.git")
    (one / paths.TEST_METRICS).unlink()
    assert (scored(one), reads()) == (score, 1)


def test_another_clones_dead_claim_can_be_taken_over(ready, tmp_path):
    one, two = in_a_team(ready, tmp_path)
    (one / paths.TEST).write_bytes(b"")
    one.run(STAGE, ok=False)
    hint = two.run(STAGE, ok=False).split("`")[-2]
    assert hint.startswith("testonce ledger --take-over")
    two.run(hint)
    assert scored(two) == scored(one)
    assert one.metrics("test")["looks"] == 1


def test_projects_in_subfolders_keep_their_own_ledgers(tmp_path):
    top = Project(tmp_path)
    table().to_csv(tmp_path / "rows.csv", index=False)
    top.run("git init -q")
    for name in ("one", "deep/t w o"):
        top.run(
            f"testonce init '{name}' --data rows.csv --target y && cd '{name}' && dvc repro && "
            "testonce check"
        )
        assert Project(tmp_path / name).metrics("test")["looks"] == 1
    deep = Project(tmp_path / name)
    assert "already consumed" in deep.run("dvc repro -f -s test_once", ok=False)
    deep.run("dvc exp run --temp -S lambda=1")
    assert reads() == 2


@pytest.mark.parametrize(
    ("mistake", "message", "way_out"),
    [
        (
            'sed -i \'s/"rmse": /"rmse": -/\' metrics/test.json',
            "does not show the score",
            "dvc repro -f -s test_once",
        ),
        (
            "sed -i 's/lambda: 0.01/lambda: 3/' params.yaml && dvc repro evaluate && dvc commit -f",
            "no receipt records",
            "dvc exp run -f",
        ),
        ("dvc exp run -f -s test_once", "is sealed, but", "dvc repro"),
        (
            "git rm -q metrics/receipts/* && git commit -qm gone && rm -r .git/refs/testonce",
            "was deleted",
            "testonce ledger --restore",
        ),
        (
            "sed -i 's/Tester/Nobody/' metrics/receipts/*",
            "was edited",
            "testonce ledger --restore && grep -q Nobody metrics/receipts/*.edited*",
        ),
        (
            "sed -i 's/version: 1/version: 2/' params.yaml && dvc repro && git checkout .",
            "the ledger has 2",
            "dvc repro -f -s test_once",
        ),
    ],
    ids=["edited score", "stale score", "sealed", "deleted receipt", "edited receipt", "old looks"],
)
def test_check_fails_and_its_way_out_works(opened, mistake, message, way_out):
    opened.commit().run(mistake)
    before, complaint = reads(), opened.run("testonce check", ok=False)
    assert message in complaint and way_out.split(" && ")[0] in complaint
    opened.run(f"{way_out} && testonce check")
    assert reads() == before


def test_check_needs_no_data_and_forgives_line_ends(opened, tmp_path):
    bare = opened.commit().clone(tmp_path / "bare", "--depth 1 -c core.autocrlf=true")
    assert b"\r\n" in bare.receipts()[0].read_bytes()
    assert "the recorded one" in bare.run("rm -r data && testonce check")


@pytest.mark.parametrize("same_model", [True, False])
def test_two_clones_that_opened_one_pair(ready, tmp_path, same_model):
    other = ready.clone(tmp_path / "other")
    if not same_model:
        frame = table()
        trained = frame.a.isin(ready.rows("train").gather(lambda batch: batch.numbers("a")))
        frame.assign(y=frame.y + trained).to_csv(other / "data/rows.csv", index=False)
    scored(other)
    scored(ready)
    shutil.copy(*other.receipts(), ready / paths.RECEIPTS)  # as a merge would
    assert scored(ready)["looks"] == 2 - same_model
    output = ready.run("testonce check", ok=same_model)
    assert ("warning" if same_model else "different models") in output
    scored(ready, {"version": 2})
    assert "warning" in ready.run("testonce check")
