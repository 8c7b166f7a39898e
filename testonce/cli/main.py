"""The command line."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path

from testonce import __version__
from testonce.base import startup
from testonce.base.errors import reported


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "testonce", description="A model with a score that can be believed."
    )
    top.add_argument("--version", action="version", version=f"testonce {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, settings: str = "") -> argparse.ArgumentParser:
        found = commands.add_parser(name, help=purpose, description=purpose)
        if settings:
            found.add_argument(
                "-S",
                "--set-param",
                dest="settings",
                action="append",
                default=[],
                metavar="KEY=VALUE",
                help=settings,
            )
        return found

    init = command("init", "make a project for a table", "a setting of params.yaml")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--data", metavar="FILE", help="a path or a URL; the default is California Housing"
    )
    init.add_argument("--target", metavar="COLUMN", help="the column to predict")
    init.add_argument("--task", type=str.lower, choices=("regression", "classification"))

    predict = command(
        "predict",
        "predict the rows of a file",
        "how this file is laid out, such as data.encoding=cp1252",
    )
    predict.add_argument("file", type=Path, metavar="FILE")
    predict.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .csv or .parquet file; the default is standard output",
    )

    sweep = command(
        "sweep",
        "compare settings on validation rows",
        "the values to try, such as lambda=1e-4,1e-3",
    )
    sweep.add_argument("--json", action="store_true", help="print JSON in place of the table")
    sweep.add_argument("--apply", action="store_true", help="write the winner into params.yaml")

    report = command("report", "say whether the model got better")
    report.add_argument(
        "base",
        nargs="?",
        metavar="BASE",
        help="a branch, commit or experiment; the default is the main branch",
    )
    report.add_argument("--html", type=Path, metavar="FILE", help="also write a page with plots")

    ledger = command("ledger", "list the openings of the test set")
    ledger.add_argument("--json", action="store_true", help="print the receipts as JSON")
    ledger.add_argument(
        "--restore", action="store_true", help="write deleted or edited receipts out again"
    )
    ledger.add_argument("--sync", action="store_true", help="exchange receipts with test.remote")
    ledger.add_argument(
        "--take-over", metavar="ID", help="let this clone finish another's dead claim"
    )

    command("check", "exit 1 if the test score is stale or a rule was broken")
    command("pin", "move the pin in requirements.txt to the installed testonce")
    return top


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser().parse_args(arguments)
    with reported(cut_short=0):
        startup.before_imports()
        command = importlib.import_module(f"testonce.cli.{options.command}")
        startup.after_imports()
        command.run(options)
