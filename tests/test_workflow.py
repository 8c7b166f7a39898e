"""The pull request workflow's own shell steps, in a shallow clone, with a stand-in for gh."""

import os
import shutil

import pytest

from testonce.base.params import read_yaml
from tests.support import ROOT, Project, reads, table

# It keeps the one comment in a file, and logs how it was asked to.
GH = """#!/bin/bash
case "$*" in
  *--paginate*) if [ -e "$RUNNER_TEMP/posted" ]; then echo 7; fi ;;
  *) last="${*: -1}"; cp "${last#body=@}" "$RUNNER_TEMP/posted"
     echo "$4 $5" >> "$RUNNER_TEMP/calls" ;;
esac
"""


@pytest.mark.parametrize("with_remote", [True, False])
def test_it_reports_and_checks_but_never_opens_the_test_set(tmp_path, with_remote):
    table().to_csv(tmp_path / "rows.csv", index=False)
    Project(tmp_path).run(
        "git init -q work && testonce init work/model --data rows.csv --target y -S lambda=3"
    )
    work = Project(tmp_path / "work/model")
    work.run("dvc repro" + f" && dvc remote add -d store {tmp_path / 'store'}" * with_remote)
    work.commit().run(
        "git switch -qc better && dvc exp run -S lambda=0.01" + " && dvc push" * with_remote
    )
    work.commit().run("git switch -qc merged main && git merge -q --no-ff better")

    ci = Project(tmp_path / "work").clone(tmp_path / "ci", "--depth 2 --branch merged")
    flow = read_yaml(ci / ".github/workflows/testonce-model.yml", "")
    job = flow["jobs"]["report"]
    assert flow["on"] == "pull_request" and job["permissions"] == {
        "contents": "read",
        "pull-requests": "write",
    }
    assert job["env"]["INSTALL"] == "--requirement requirements.txt"
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    env |= {"GITHUB_REPOSITORY": "o/r", "GITHUB_WORKFLOW": flow["name"], "NUMBER": "3"}
    folder = Project(ci / job["defaults"]["run"]["working-directory"])
    ledger = folder.run("testonce ledger --json; git for-each-ref refs/testonce")
    *steps, post, check = [step["run"] for step in job["steps"] if "run" in step][
        1:
    ]  # all but the install
    for step in (*steps, post, post, check):
        folder.run(step, **env)

    comment = (tmp_path / "posted").read_text()
    assert ("### Better" if with_remote else "the data is not at hand") in comment
    assert "| rmse |" in comment and "1 look so far" in comment
    assert comment.endswith((tmp_path / "summary").read_text())
    assert (
        tmp_path / "calls"
    ).read_text() == "POST repos/o/r/issues/3/comments\nPATCH repos/o/r/issues/comments/7\n"
    assert (folder.run("testonce ledger --json; git for-each-ref refs/testonce"), reads()) == (
        ledger,
        1,
    )
    if shutil.which("actionlint"):
        ci.run("actionlint")
        Project(ROOT).run("actionlint")
