"""The rows that models are chosen on, and the scores of predictions made on them."""

from itertools import pairwise

import numpy as np

from testonce.base.params import Params
from testonce.features import fitting
from testonce.features.fitted import Target
from testonce.scoring import metrics
from testonce.scoring.predictions import Predictions
from testonce.scoring.score import Scorer
from testonce.selection.plans import PLANS, Once, Plan
from testonce.selection.record import method_for
from testonce.selection.refit import Held, Pool
from testonce.split import units
from testonce.table.rows import Rows


class Resampling:
    """With `apparent`, a second plan predicts the very rows that it trained on."""

    def __init__(
        self, train: Rows, validation: Rows, params: Params, trained: Target, apparent: bool
    ) -> None:
        rows = (train + validation).loaded_if_small()
        self.method, self._train = method_for(validation.count, params), train.count
        plans: list[Plan] = [Once(train.count, rows.count)]
        target = trained
        if self.method != "holdout":
            plans = [PLANS[self.method](rows, params), *[Once(rows.count, rows.count)] * apparent]
            if trained.classes:
                pooled = fitting.fit(rows, [], params).target
                target = trained if pooled.outputs == trained.outputs else pooled
        self.pool = Pool(rows, target, plans)
        self.scorer = Scorer(target, params)
        self._truth = rows.gather(target.of)
        self._cluster = np.zeros(rows.count, np.int16)
        scored, first = (validation, train.count) if self.method == "holdout" else (rows, 0)
        clusters = units.clusters(scored, params)
        for batch, span in scored.with_spans():
            self._cluster[first:][span] = clusters(batch, span)

    def validation(self, helds: list[Held]) -> Held:
        return (
            Held(*(each[..., self._train :] for each in helds[0]))
            if self.method == "holdout"
            else helds[0]
        )

    def apparent(self, helds: list[Held]) -> Held:
        return (
            Held(*(each[..., : self._train] for each in helds[0]))
            if self.method == "holdout"
            else helds[1]
        )

    def predictions(self, held: Held) -> list[Predictions]:
        """One for each lambda."""
        truth, cluster = self._truth[held.rows], self._cluster[held.rows]
        return [Predictions(truth, predicted, cluster) for predicted in held.predicted]

    def distinct(self, held: Held) -> int:
        """How many different rows were scored."""
        return int(np.count_nonzero(np.bincount(held.rows)))

    def headline(self, predictions: Predictions) -> float | None:
        lumped = predictions._replace(cluster=np.zeros(len(predictions.truth), np.int16))
        tally = metrics.tally([lumped], self.pool.target, 1)
        return self.scorer.totals(tally)[self.scorer.params.headline]

    def by_fold(self, held: Held, predictions: Predictions) -> list[float | None]:
        edges = np.flatnonzero(np.diff(held.fold, prepend=-1, append=-1)).tolist()
        return [self.headline(predictions.take(slice(*ends))) for ends in pairwise(edges)]
