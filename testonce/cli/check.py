"""`testonce check`."""

import sys
from argparse import Namespace

from testonce.base import params, paths
from testonce.base.words import counted
from testonce.guard.check import check


def run(_: Namespace) -> None:
    project = paths.find_project()
    standing = check(project, params.load(project))
    for problem in standing.problems:
        label = "error" if problem.fatal else "warning"
        print(f"{label}: {problem.message}\nhint: {problem.hint}", file=sys.stderr)
    if any(problem.fatal for problem in standing.problems):
        sys.exit(1)
    state = (
        "the test score is the recorded one"
        if standing.shown
        else "the test set is sealed for these params"
    )
    print(f"ok: {state}; {counted(standing.looks, 'look')} so far.")
