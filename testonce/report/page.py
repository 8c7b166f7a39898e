"""One page that needs no network."""

from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from testonce.base import files, paths
from testonce.base.words import figure
from testonce.guard import listing
from testonce.guard.ledger import Ledger
from testonce.report import charts
from testonce.report.importance import ranking
from testonce.report.sides import Detail
from testonce.report.summary import Summary
from testonce.scoring.score import title, unit_of, with_interval
from testonce.scoring.training import Training
from testonce.selection.sweep import Results


def render(project: Path, summary: Summary) -> str:
    params = summary.new.params
    detail = summary.new.detail if isinstance(summary.new.detail, Detail) else None
    with charts.styled():
        drawn = list(_charts(project, summary, detail)) if detail else []
    pages = Environment(
        loader=PackageLoader("testonce.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    pages.globals.update(figure=figure, title=title, unit_of=unit_of, with_interval=with_interval)
    return pages.get_template("page.html").render(
        summary=summary,
        params=params,
        evaluation=detail and detail.evaluation,
        changes={each.name: each for each in summary.metrics["validation"]},
        charts=drawn,
        ranking=detail and ranking(project),
        ledger_header=listing.HEADER,
        ledger=listing.rows(Ledger(project).read(), params),
    )


def _charts(project: Path, summary: Summary, detail: Detail) -> Iterator[charts.Chart]:
    evaluation, params = detail.evaluation, summary.new.params
    if evaluation.classes and evaluation.target.classes:
        yield from charts.class_curves(
            detail.traced.predictions, evaluation.target.classes.labels, evaluation.classes.positive
        )
    else:
        yield from charts.residuals(evaluation, params.data.unit)
    if history := files.read_json(project / paths.TRAINING, Training).history:
        yield from charts.losses(history)
    if evaluation.folds:
        yield from charts.folds(evaluation, params.headline)
    if (project / paths.SWEEP).exists():
        results = files.read_json(project / paths.SWEEP, Results)
        if results.target == evaluation.target.column:
            yield from charts.sweep(results)
