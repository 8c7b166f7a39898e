"""Prints the tables of docs/performance.md."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import coverage, inprocess, pipelines, quality
from testonce.base import startup

GROUPS = {
    "california": pipelines.california,
    "shapes": pipelines.shapes,
    "large": pipelines.large,
    "growth": pipelines.growth,
    "models": pipelines.models,
    "commands": pipelines.commands,
    "sweep": pipelines.sweep,
    "selection": inprocess.selection,
    "loop": inprocess.loop,
    "quality": quality.run,
    "coverage": coverage.run,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default"
    )
    parser.add_argument(
        "--public",
        type=Path,
        metavar="DIR",
        help="a folder with the public tables that the docs list",
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="runs of each side; the median counts"
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    startup.before_imports()  # as in a stage or a sweep; in this process it serves both sides
    startup.after_imports()
    for name in options.groups or GROUPS:
        with TemporaryDirectory() as scratch:
            GROUPS[name](Path(scratch), options.public and options.public.resolve(), options.rounds)


if __name__ == "__main__":
    main()
