"""What a report says, before it is set as Markdown or as a page."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from testonce.base import paths
from testonce.base.params import flat
from testonce.base.words import counted, figure, quote
from testonce.guard.check import Problem, check
from testonce.guard.shown import level
from testonce.report import sides
from testonce.report.sides import Detail, Side
from testonce.report.verdict import NEGLIGIBLE, Verdict, judge, signed
from testonce.scoring.metrics import HIGHER_IS_BETTER
from testonce.split.record import Finding


class Change(NamedTuple):
    name: str
    before: str
    after: str
    change: str = ""
    good: bool | None = None


class Summary(NamedTuple):
    new: Side
    base: str
    verdict: Verdict
    params: list[Change]
    metrics: dict[str, list[Change]]  # by part
    test: str
    problems: list[Problem]
    new_findings: list[Finding]
    old_findings: list[Finding]


def summarise(project: Path, base: str | None) -> Summary:
    new = sides.workspace(project)
    name, commit = sides.resolve(project, base)
    old = sides.committed(project, name, commit, new)
    verdict = judge(new, old)
    if verdict.word == "Too small to matter":
        verdict = verdict._replace(
            sentence=f"{verdict.sentence} That is under {NEGLIGIBLE:.0%} of the base's error."
        )

    before, after = flat((old or new).params), flat(new.params)
    params = [
        Change(key, quote(before[key]), quote(value))
        for key, value in after.items()
        if value != before[key]
    ]
    metrics = {
        part: list(_changes(old.metrics[part] if old else {}, found))
        for part, found in new.metrics.items()
    }

    if not verdict.comparable:
        metrics = {
            part: [each._replace(good=None) for each in found] for part, found in metrics.items()
        }

    findings = new.detail.findings if isinstance(new.detail, Detail) else []
    known = (
        {_subject(each) for each in old.detail.findings}
        if old and isinstance(old.detail, Detail)
        else set()
    )
    fresh = [each for each in findings if _subject(each) not in known]
    return Summary(
        new,
        name,
        verdict,
        params,
        metrics,
        *_test(project, new),
        fresh,
        [each for each in findings if each not in fresh],
    )


def _subject(finding: Finding) -> tuple[str, ...]:
    """A finding is not new just because a count in it has moved."""
    return finding.code, *finding.message.split('"')[1::2]


def _changes(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Change]:
    for name in after | before:
        old, new = before.get(name), after.get(name)
        if old is None and new is None:
            continue
        change = Change(name, _shown(old), _shown(new))
        if (
            isinstance(old, float)
            and isinstance(new, float)
            and not math.isclose(old, new, rel_tol=1e-12)
        ):
            higher = (
                name.removesuffix("_low").removesuffix("_high").removesuffix("_632")
                in HIGHER_IS_BETTER
            )
            change = change._replace(change=signed(new - old), good=(new > old) == higher)
        elif isinstance(old, int) and isinstance(new, int) and old != new:
            change = change._replace(change=f"{new - old:+,}")
        yield change


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return figure(value, 4)
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _test(project: Path, new: Side) -> tuple[str, list[Problem]]:
    if not all((project / path).exists() for path in (paths.SPLIT, paths.FINGERPRINT)):
        return "the pipeline has not run yet.", []
    looks, shown, problems = check(project, new.params)
    so_far = f"{counted(looks, 'look')} so far"
    if shown is None or shown.receipt.result is None:
        return f"sealed for these params; {so_far}.", problems
    line = shown.receipt.result.score(new.params).line(new.params, level(looks))
    return f"{line} at the {100 * level(looks):.4g}% level; {so_far}.", problems
