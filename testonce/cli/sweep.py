"""`testonce sweep`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from testonce.base import editing, files, lockfile, paths, pin
from testonce.base import params as settings
from testonce.base.dvc import dvc
from testonce.base.errors import UserError
from testonce.base.words import counted, figure, quote
from testonce.cli.layout import print_table
from testonce.scoring.score import title, with_interval
from testonce.selection.sweep import MAX_CANDIDATES, Candidate, Results, Sweep
from testonce.table import store


def run(options: Namespace) -> None:
    project = paths.find_project()
    os.chdir(project)
    sys.path.insert(0, str(project))  # for a custom model, as in a stage
    pin.require()
    sweep = Sweep(settings.load(), _values(options.settings))
    if not lockfile.ran_as_set(project, lockfile.up_to("split"), (paths.TRAIN, paths.VALIDATION)):
        print("bringing the parts up to date with `dvc repro split`", file=sys.stderr)
        dvc(project, "repro", "split")
    try:
        sweep.run(store.read(paths.TRAIN), store.read(paths.VALIDATION))
    finally:
        results = sweep.results()
        if results.candidates:
            files.write_json(paths.SWEEP, results)
            (_print_json if options.json else _print_ranking)(results)
    best = results.candidates[0]
    if best.error:
        raise UserError("every candidate failed.")
    if options.apply:
        files.write_bytes(
            paths.PARAMS, editing.edited(paths.PARAMS.read_text("utf-8"), best.settings).encode()
        )
        chosen = ", ".join(f"{key}={quote(value)}" for key, value in best.settings.items())
        print(f"wrote {chosen} into params.yaml", file=sys.stderr)


def _values(given: Sequence[str]) -> dict[str, list[Any]]:
    """By Hydra's parser, which is the one behind `dvc exp run -S`."""
    if not given:
        raise UserError("there is nothing to sweep.", "add, say, -S lambda=1e-4,1e-3,1e-2")
    values = {}
    for each in given:
        try:
            [found] = OverridesParser.create().parse_overrides([each.removeprefix("params.yaml:")])
            many = (
                islice(found.sweep_iterator(), MAX_CANDIDATES + 1)
                if found.is_sweep_override()
                else [found.value()]
            )
            if found.key_or_group in values:
                raise UserError(
                    f"{found.key_or_group} is given twice.", "put its values in one list."
                )
            values[found.key_or_group] = [_plain(value) for value in many]
        except (HydraException, ValueError) as error:
            raise UserError(
                f"-S {quote(each)} cannot be read: {str(error).splitlines()[0]}",
                "write key=a,b,c or key=range(1,9), with quotes around odd text.",
            ) from None
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _print_json(results: Results) -> None:
    whole = {"metric": results.metric, "method": results.method, "unfinished": results.unfinished}
    candidates = list(map(_as_json, results.candidates))
    sys.stdout.buffer.write(files.to_json({**whole, "candidates": candidates}))


def _as_json(candidate: Candidate) -> dict[str, Any]:
    low, high = candidate.validation.interval() if candidate.validation else (None, None)
    return {
        "params": candidate.settings,
        "validation": candidate.validation and candidate.validation.value,
        "low": low,
        "high": high,
        "train": candidate.train,
        "like_best": candidate.like_best,
        "error": candidate.error,
    }


def _print_ranking(results: Results) -> None:
    name, keys = title(results.metric), results.swept or list(results.candidates[0].settings)
    table = [
        [
            f"{rank}{'*' * each.like_best}",
            *(quote(each.settings[key]).strip('"') for key in keys),
            with_interval(each.validation, fewest=4),
            figure(each.train, 4),
        ]
        for rank, each in enumerate(results.candidates, 1)
        if each.validation
    ]
    if table:
        print_table(["", *keys, f"{results.method} {name} [95%]", f"train {name}"], table)
        print("* cannot be told from the best; among these, prefer the simplest.")
    for each in results.candidates:
        if each.error:
            print(
                f"failed: {', '.join(f'{key}={quote(each.settings[key])}' for key in keys)}: "
                f"{each.error}"
            )
    if results.unfinished:
        print(f"{counted(results.unfinished, 'candidate')} did not finish.")
