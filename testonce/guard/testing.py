"""The one place where the test rows are read."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from testonce.base import files, paths, stamps
from testonce.base.errors import UserError
from testonce.base.params import Params
from testonce.guard import fingerprint
from testonce.guard.lock import Lock
from testonce.guard.opening import Guard
from testonce.guard.receipt import Result
from testonce.guard.shown import Shown
from testonce.models import stored
from testonce.scoring.predictions import Predictions, by_batch
from testonce.scoring.score import Scorer, positive_of
from testonce.split.identity import Digest, row_hashes
from testonce.split.record import Parts
from testonce.table import store


def score_once(params: Params) -> Shown:
    """Whatever can fail without the test rows fails before the claim."""
    features = stored.features_of(paths.MODEL, params)
    positive_of(features.target.classes, params)
    known_as = fingerprint.current(features, params)
    parts = files.read_json(paths.SPLIT, Parts)
    files.built(paths.TEST)
    lock = Lock()
    if not (lock.has_todays_model() and known_as.rows == store.note(paths.PROBE)):
        raise stamps.stale(paths.MODEL, "train")

    @cache
    def prepare() -> Callable[[], Result]:
        model = stored.load(paths.MODEL, params)
        if not known_as.predicts_like(fingerprint.probed(model, known_as)):
            raise stamps.stale(paths.MODEL, "train")
        return partial(_score, model, params, parts.digests["test"])

    if not lock.knows_model_and_fingerprint():  # else restoring a score need not open the model
        prepare()
    return Guard(Path(), params, parts, known_as).run(prepare, lock.is_up_to_date)


def _score(model: stored.Model, params: Params, test_hash: str) -> Result:
    target, digest, rows = model.features.target, Digest(), store.read(paths.TEST)
    mismatch = UserError(
        f"{paths.TEST} does not match the hash that the split recorded, so there is no score.",
        "`dvc repro -f -s split` writes it again; then run `dvc repro`.",
    )
    if rows.schema != model.features.schema:
        raise mismatch

    def chunks() -> Iterator[Predictions]:
        hashed = partial(row_hashes, names=rows.schema.by_name)
        for hashes, found in by_batch(model.estimator, target, rows, params, hashed):
            digest.add(hashes)
            yield found

    scorer = Scorer(target, replace(params, data=replace(params.data, positive=None)))
    tally = scorer.tally(chunks())
    if str(digest) != test_hash:
        raise mismatch
    if target.classes is None or scorer.positive is None:
        return Result([scorer.score(tally)])
    positives = [target.classes.labels[at] for at in (scorer.positive, 1 - scorer.positive)]
    scorers = (
        Scorer(target, replace(params, data=replace(params.data, positive=each)))
        for each in positives
    )
    return Result([each.score(tally) for each in scorers], positives)
