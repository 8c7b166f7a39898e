"""Experiments never open the test set."""

import json
import os
from pathlib import Path

from testonce.base import files, paths

SEALED = {"status": "sealed", "looks": None}


def in_experiment() -> bool:
    return "DVC_EXP_NAME" in os.environ


def has_moved_test_rows() -> bool:
    """Whether the test part differs from that of the commit which the experiment started from."""
    from testonce.base.git import ask  # evaluate, which issues the ticket, runs no git

    committed = ask(Path(), "cat-file", "blob", f"HEAD:./{paths.SPLIT.as_posix()}")
    return (
        bool(committed) and json.loads(paths.SPLIT.read_bytes())["digests"]["test"] not in committed
    )


def issue_ticket() -> None:
    files.write_bytes(paths.TICKET, b"test_once has yet to run for real on these outputs.\n")


def seal() -> None:
    """Spoil the ticket too, or DVC would take test_once for done.

    DVC hashes dependencies after the command. The next `dvc repro` brings the ticket back from
    the cache, finds that it differs from the one that this run saw, and runs the stage.
    """
    files.write_json(paths.TEST_METRICS, SEALED)
    # Content that DVC has cached, so that `dvc checkout` replaces it without asking.
    files.write_bytes(paths.TICKET, files.built(paths.EVALUATION).read_bytes())
