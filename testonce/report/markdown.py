"""A report that fits one screen of a pull request."""

import re
from collections.abc import Iterator, Sequence

from testonce.report.sides import Detail
from testonce.report.summary import Change, Summary
from testonce.split.record import Finding

SHOWN = 4  # findings, problems or changed params before the rest folds away
MOST = 40  # of each, in all; a comment holds 65,536 characters
_SPECIAL = re.compile(r"[\\`*_\[\]|~$!]")
# GitHub finds mentions, issue numbers, emoji and links after Markdown is rendered.
_LIVE = re.compile(r"(@|#|GH-|:(?=\S)|www(?=\.))", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def code(value: str) -> str:
    value = " ".join(value.split())[:300]
    fence = "`" * (max(map(len, re.findall("`+", value)), default=0) + 1)
    return f"{fence} {value} {fence}" if "`" in value else f"{fence}{value}{fence}"


def text(prose: str) -> str:
    """Prose that may quote the user: code between backticks, and plain text elsewhere."""
    pieces = re.split(r"`([^`\n]+)`(?!`)", prose)
    return "".join(code(piece) if at % 2 else _plain(piece) for at, piece in enumerate(pieces))


def _plain(piece: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", re.sub(r"\s", " ", piece))
    return _LIVE.sub("\\1\u200b", escaped).translate(_ENTITIES)


def render(summary: Summary) -> str:
    return "\n\n".join(_blocks(summary)) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    base, verdict, detail = code(summary.base), summary.verdict, summary.new.detail
    joint = {"Better": " than", "Worse": " than", "Cannot be told apart": " from"}.get(
        verdict.word, ", against"
    )
    yield f"### {verdict.word}{joint} {base}"
    yield text(verdict.sentence)
    changed = [
        f"{code(each.name)} {code(each.before)} → {code(each.after)}" for each in summary.params
    ]
    more = f", and {len(changed) - SHOWN} more below" if len(changed) > SHOWN else ""
    yield f"**Params:** {', '.join(changed[:SHOWN]) or 'none changed'}{more}"

    main = [
        each for each in summary.metrics["validation"] if not each.name.endswith(("_low", "_high"))
    ]
    if main:
        yield _table("validation", base, main)
    yield f"**Test set:** {text(summary.test)}"
    for problem in summary.problems[:SHOWN]:
        label = "`testonce check` fails" if problem.fatal else "Warning"
        yield f"> **{label}:** {text(problem.message)} To mend it: {text(problem.hint)}"
    if isinstance(detail, Detail):
        yield f"**Diagnosis:** {text(str(detail.evaluation.diagnosis))}"
    if summary.new_findings:
        yield f"**New in the audit:**\n{_findings(summary.new_findings[:SHOWN])}"

    yield "<details><summary>All metrics, params and findings</summary>"
    yield from (_table(part, base, changes) for part, changes in summary.metrics.items() if changes)
    if more:
        yield "\n".join(f"- {each}" for each in changed[SHOWN:MOST])
    if rest := summary.new_findings[SHOWN:] + summary.old_findings:
        yield _findings(rest[:MOST])
    yield "</details>"


def _table(part: str, base: str, changes: Sequence[Change]) -> str:
    base = base.replace("|", "\\|")  # in a table, even inside code
    marks = {True: " ✓ better", False: " ✗ worse", None: ""}
    rows = [
        f"| {_plain(each.name)} | {_plain(each.before)} | {_plain(each.after)} | "
        f"{each.change}{marks[each.good]} |"
        for each in changes
    ]
    return "\n".join([f"| {part} | {base} | now | change |", "|---|--:|--:|---|", *rows])


def _findings(findings: Sequence[Finding]) -> str:
    return "\n".join(
        f"- {code(each.code)} {text(each.message)} Fix: {text(each.fix)}" for each in findings
    )
