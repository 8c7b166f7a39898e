"""Many settings on the same folds, ranked."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal

from msgspec import Struct, structs

from testonce.base.errors import UserError, did_you_mean
from testonce.base.params import Params, changed, flat
from testonce.base.words import fold
from testonce.features import fitting
from testonce.features.choice import choose
from testonce.scoring import compare
from testonce.scoring.intervals import Estimate
from testonce.scoring.metrics import HIGHER_IS_BETTER
from testonce.selection.pool import Resampling
from testonce.selection.refit import Candidates, Held
from testonce.selection.resample import resample, scored_rows
from testonce.table.rows import Rows

MAX_CANDIDATES = 10_000
SHARED_BYTES = 256 << 20  # of predictions, for lambdas that are fitted together
_FEATURE_CHOICE = ("data.drop", "data.keep", "data.categorical")


class Candidate(Struct, frozen=True, omit_defaults=True):
    settings: dict[str, Any]
    validation: Estimate | None = None
    train: float | None = None
    like_best: bool = False  # it cannot be told from the best
    error: str | None = None


class Results(Struct, frozen=True):
    target: str
    metric: str
    method: str
    swept: list[str]
    candidates: list[Candidate]  # the best first, the failed last
    unfinished: int
    format: Literal[1] = 1


class Sweep:
    def __init__(self, params: Params, values: Mapping[str, Sequence[Any]]) -> None:
        self.swept = [key for key, each in values.items() if len(each) > 1]
        count = 1
        for key, each in values.items():
            count *= len(each)
            _check_key(key, len(each), params)
        if not 0 < count <= MAX_CANDIDATES:
            raise UserError(
                f"that makes {count:,} candidates; a sweep takes from 1 to {MAX_CANDIDATES:,}."
            )
        self.params = changed(
            params, {key: each[0] for key, each in values.items() if len(each) == 1}
        )
        self._settings = [
            dict(zip(values, each, strict=True)) for each in product(*values.values())
        ]
        self._done: dict[int, Candidate] = {}
        self._resampled: dict[int, compare.Resampled] = {}
        self._method: str = self.params.evaluate.method

    def run(self, train: Rows, validation: Rows) -> None:
        """Whatever has finished when this is interrupted is still in `results`."""
        target = fitting.fit(train, [], self.params).target
        resampling = Resampling(train, validation, self.params, target, apparent=True)
        self._method = resampling.method
        if "seed" in self.swept and self._method in ("kfold", "bootstrap"):
            raise UserError(
                "seed cannot be swept here: it also draws the folds.",
                "set evaluate.method to holdout.",
            )
        most = max(1, SHARED_BYTES // (8 * scored_rows(resampling.pool) * target.outputs))
        groups = list(self._groups(train, most))
        for group, outcome in (
            resample(resampling.pool, [each for each, _ in groups]) if groups else ()
        ):
            members = groups[group][1]
            if isinstance(outcome, UserError):
                self._done |= {
                    at: Candidate(self._settings[at], error=str(outcome)) for at in members
                }
            else:
                self._score(resampling, outcome, members)

    def _groups(self, train: Rows, most: int) -> Iterator[tuple[Candidates, list[int]]]:
        alike: dict[object, list[tuple[int, Params]]] = {}
        for at, settings in enumerate(self._settings):
            try:
                params = changed(self.params, settings)
            except UserError as error:
                self._done[at] = Candidate(settings, error=str(error))
                continue
            shares = (params.model.kind, params.model.solver) == ("linear", "auto")
            key = (repr(structs.replace(params, lambda_=0)), params.lambda_ > 0) if shares else at
            alike.setdefault(key, []).append((at, params))
        chosen: dict[object, list[str]] = {}
        for members in alike.values():
            params = members[0][1]
            try:
                if params.data not in chosen:
                    chosen[params.data] = choose(train, params).names
            except UserError as error:
                self._done |= {
                    at: Candidate(self._settings[at], error=str(error)) for at, _ in members
                }
                continue
            for start in range(0, len(members), most):
                some = members[start : start + most]
                yield (
                    Candidates(params, chosen[params.data], [each.lambda_ for _, each in some]),
                    [at for at, _ in some],
                )

    def _score(self, resampling: Resampling, helds: list[Held], members: list[int]) -> None:
        scorer, held, metric = resampling.scorer, resampling.validation(helds), self.params.headline
        rows, apparent = (
            resampling.distinct(held),
            resampling.predictions(resampling.apparent(helds)),
        )
        for at, found, own in zip(members, resampling.predictions(held), apparent, strict=True):
            tally = scorer.tally([found])
            estimate = scorer.score(tally, rows).estimates[metric]
            if estimate.value is None:
                self._done[at] = Candidate(self._settings[at], error=f"its {metric} is undefined.")
                continue
            self._resampled[at] = compare.resampled(tally, scorer.positive, metric)
            self._done[at] = Candidate(self._settings[at], estimate, resampling.headline(own))

    def results(self) -> Results:
        metric = self.params.headline
        sign = -1 if metric in HIGHER_IS_BETTER else 1
        scored = [at for at in sorted(self._done) if self._done[at].validation]
        ranked = sorted(scored, key=lambda at: sign * (self._resampled[at].value or 0))
        candidates = []
        for at in ranked:
            gap = compare.difference(self._resampled[at], self._resampled[ranked[0]])
            candidates.append(
                structs.replace(self._done[at], like_best=gap is None or not gap.is_sure)
            )
        candidates += [self._done[at] for at in sorted(self._done) if self._done[at].error]
        return Results(
            fold(self.params.data.target),
            metric,
            self._method,
            self.swept,
            candidates,
            len(self._settings) - len(self._done),
        )


def _check_key(key: str, count: int, params: Params) -> None:
    section = key.partition(".")[0]
    if key not in flat(params) and not key.startswith("model.settings."):
        raise UserError(f"there is no setting {key}.", did_you_mean(key, flat(params)))
    if (section in ("data", "split") and key not in _FEATURE_CHOICE) or (
        section in ("evaluate", "run", "test") and count > 1
    ):
        raise UserError(
            f"{key} cannot be swept: all the candidates are scored in one way on the same rows.",
            "set it in params.yaml.",
        )
