import shutil
import site
import sys

import numpy as np
import pandas as pd
import pytest

from testonce.base.errors import UserError
from testonce.cli.survey import survey
from tests.support import Project, table


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    frame = table(classes=2, messy=True).assign(name=[f"secret {at}" for at in range(300)])
    frame.to_csv(tmp_path / "home/my rows.csv", index=False)
    return Project(tmp_path / "home")


def listing(folder):
    return {
        path: path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if ".git" not in path.parts
    }


def test_the_rows_go_to_dvc_and_never_to_git(home):
    before = (home / "my rows.csv").stat()
    output = home.run("testonce init p --data 'my rows.csv' --target Y")
    assert all(
        each in output
        for each in (
            "classification",
            'positive class "class 1"',
            'key: "name"',
            "copy to edit",
            "dvc remote add",
        )
    )
    project = Project(home / "p")
    assert project.run("git status --porcelain") == ""
    assert (project.params.data.drop, project.params.split.key) == (("name",), ("name",))

    project.run(
        "cp data/*.csv data/other.csv && dvc exp run --queue -S lambda=1 && dvc exp run --run-all "
        "&& dvc exp run"
    )
    assert project.run("dvc exp list --name-only").count("\n") == 2
    assert "secret" not in project.run(
        "git log --all -p --text --diff-merges=first-parent -- . ':!*.parquet'"
    )
    assert "Running stage 'fetch'" in project.run("sed -i 2d 'data/my rows.csv' && dvc repro split")
    after = (home / "my rows.csv").stat()
    assert (after.st_mtime_ns, after.st_mode, after.st_nlink) == (
        before.st_mtime_ns,
        before.st_mode,
        1,
    )


def test_in_a_repository_it_commits_only_its_own_files(home):
    home.run("git init -q && echo mine > .gitignore && echo b > loose")
    home.run("echo a > staged && git add staged")
    home.run("testonce init . --data 'my rows.csv' --target y && dvc repro fetch")
    assert home.params.data.source == "my rows.csv"
    assert (home / ".gitignore").read_text().startswith("mine\n")
    assert {"A  staged", "?? loose"} <= set(home.run("git status --porcelain").splitlines())
    assert not {"staged", "loose", "my rows.csv"} & set(
        home.run("git ls-tree --name-only HEAD").splitlines()
    )
    before = listing(home.path)
    assert "overwrites nothing" in home.run("testonce init .", ok=False)
    assert listing(home.path) == before


@pytest.mark.parametrize(
    "line",
    [
        "new/p --data 'my rows.csv' --target price",
        "p --data nowhere.csv --target y",
        "p -S lambda=-1",
        "p --data 'my rows.csv' --target y -S split.method=group -S split.column=nobody",
        ". --data 'my rows.csv' --target y",
    ],
)
def test_a_failure_leaves_nothing_behind(home, line):
    home.run("git init -q && mkdir -p .git/hooks")
    home.run("printf '#!/bin/sh\\nexit 1' > .git/hooks/pre-commit && chmod +x .git/hooks/*")
    before = listing(home.path), home.run("git status --porcelain")
    assert "error:" in home.run(f"testonce init {line}", ok=False)
    assert (listing(home.path), home.run("git status --porcelain")) == before


def test_it_works_in_a_repository_that_ignores_data(home):
    home.run("git init -q && printf 'data/\\n*.lock' > .gitignore")
    assert "300 rows" in home.run(
        "testonce init ml --data 'my rows.csv' --target y && cd ml && dvc repro fetch"
    )


@pytest.mark.parametrize("file", ["../t.csv", "data/t.csv"])
def test_it_works_at_the_top_of_a_repository_that_ignores_data(home, file):
    home.run(f"git init -q && echo data/ > .gitignore && mkdir data && mv *.csv {file}")
    output = home.run(f"testonce init . --data {file} --target y && dvc repro fetch")
    assert "t.csv is the copy to edit" in output and "300 rows" in output
    assert home.run("git ls-files '*.csv*'").split() == ["t.csv.dvc"]


@pytest.mark.parametrize("links", [None, "symlink"])
def test_the_users_own_file_is_only_ever_read(home, links):
    """So no interrupt, at whatever moment, can lose it."""
    home.run("git init -q && chmod 600 *.csv")
    if links:
        home.run(f"DVC_NO_ANALYTICS=1 dvc init -q && dvc config cache.type {links}")
    before = (home / "my rows.csv").lstat()
    home.run("testonce init . --data 'my rows.csv' --target y")
    after = (home / "my rows.csv").lstat()
    assert (after.st_ino, after.st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    home.run("mv *.csv ../kept.csv && dvc checkout *.csv.dvc && cmp *.csv ../kept.csv")


def test_a_file_that_is_a_link_into_dvcs_cache_stays_where_it_is(home):
    home.run("git init -q && DVC_NO_ANALYTICS=1 dvc init -q && dvc config cache.type symlink")
    home.run("dvc add *.csv && testonce init . --data *.csv --target y && dvc repro fetch")
    assert home.params.data.source == "my rows.csv"


def test_being_terminated_leaves_nothing_behind(home):
    before = listing(home.path)
    wait = "until [ -e p/data/*.csv ]; do sleep 0.01; done"
    line = f"testonce init p --data *.csv --target y & {wait}; kill $!; wait $!"
    assert "interrupted" in home.run(line, ok=False)
    assert listing(home.path) == before


def test_a_file_in_a_subfolder_of_data_stays_there(home):
    home.run("mkdir -p data/raw && mv *.csv data/raw/t.csv")
    home.run("testonce init . --data data/raw/t.csv --target y && dvc repro fetch")
    assert home.run("git ls-files data/raw").split() == ["data/raw/t.csv.dvc"]


def test_a_repository_that_git_cannot_use_is_left_alone(home):
    home.run("mkdir .git && echo precious > .git/HEAD")
    assert "git said" in home.run("testonce init .", ok=False)
    assert (home / ".git/HEAD").read_text() == "precious\n"


def surveyed(tmp_path, frame, **given):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return survey(tmp_path / "t.csv", {"data.target": "y"} | given, tmp_path / "t.rows")[0]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([0, 1], "classification"),
        (range(21), "regression"),
        ([0.5, 1, 2], "regression"),
    ],
)
def test_the_task_is_inferred(tmp_path, values, task):
    assert surveyed(tmp_path, table().assign(y=np.resize(values, 300)))["data.task"] == task


@pytest.mark.parametrize("count", [3, 20])
def test_a_few_whole_numbers_are_ambiguous(tmp_path, count):
    with pytest.raises(UserError, match="--task"):
        surveyed(tmp_path, table().assign(y=np.arange(300) % count))


def test_a_large_file_that_is_sorted_by_class_is_surveyed_like_a_shuffled_one(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("testonce.cli.survey.ENOUGH_CELLS", 1000)
    monkeypatch.setattr("testonce.table.delimited.BLOCK", 1 << 16)
    frame = table(20_000).assign(y=["common"] * 15_000 + ["rare"] * 5000)
    assert surveyed(tmp_path, frame)["data.positive"] == "rare"
    assert surveyed(tmp_path, frame[::-1])["data.positive"] == "rare"
    with pytest.raises(UserError, match="4 different whole numbers"):
        surveyed(tmp_path, frame.assign(y=np.arange(20_000) // 5000))


def test_a_file_with_the_name_of_an_output_is_refused(home):
    output = home.run("cp *.csv ticket && testonce init p --data ticket --target y", ok=False)
    assert "rename your file" in output and not (home / "p").exists()


def test_the_key_suits_the_table(tmp_path):
    plain = surveyed(tmp_path, table())
    assert (plain["split.key"], plain["split.spread_copies"]) == (["a", "b", "c"], False)
    assert surveyed(tmp_path, table().assign(a=np.arange(300) % 3, b=np.arange(300) % 2, c=1))[
        "split.spread_copies"
    ]
    wide = (
        pd.DataFrame(np.random.default_rng(0).random((100, 200)))
        .add_prefix("x")
        .assign(y=0.5 + np.arange(100))
    )
    assert len(surveyed(tmp_path, wide)["split.key"]) == 30


def test_a_large_table_gets_a_linked_cache(home, monkeypatch, capsys):
    from testonce.cli.main import main

    monkeypatch.setattr("testonce.cli.scaffold.LARGE", 0)
    main(["init", str(home / "p"), "--data", str(home / "my rows.csv"), "--target", "y"])
    assert "dvc unprotect" in capsys.readouterr().out
    assert "hardlink" in Project(home / "p").run("dvc config cache.type")
    assert (home / "my rows.csv").stat().st_nlink == 1


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_makes_working_projects(clone, tmp_path, origin):
    """The new environment borrows this one's libraries, but not its testonce."""
    away, pip = (
        Project(tmp_path),
        f"{sys.executable} -m pip -q --python venv/bin/python install --no-deps --no-index "
        "--no-build-isolation --ignore-installed",
    )
    away.run(f"{sys.executable} -m venv --without-pip venv")
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    clone.run(f"{sys.executable} -m hatchling build -t wheel")
    away.run(f"{pip} clone/dist/*.whl" if origin == "wheel" else f"{pip} git+{clone.path.as_uri()}")
    shutil.rmtree(clone.path)

    activate = f"export PATH={tmp_path}/venv/bin:$PATH"
    assert "test RMSE" in away.run(f"{activate} && testonce init demo && cd demo && dvc repro")
    demo = Project(tmp_path / "demo")
    assert (
        (demo / "requirements.txt")
        .read_text()
        .startswith("testonce @ " + {"wheel": "file://", "git": "git+file://"}[origin])
    )
    demo.run("sed -i 's/version .*/version 0.0.1/' requirements.txt")
    assert "testonce pin" in demo.run(f"{activate} && python -m stages.fetch", ok=False)
    demo.run(f"{activate} && testonce pin && git diff --exit-code requirements.txt")
