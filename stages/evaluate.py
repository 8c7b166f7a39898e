"""Score the model on validation rows or by resampling. This is the score to tune on."""

from testonce.base import files, paths, stage
from testonce.base.params import Params
from testonce.guard import fingerprint
from testonce.guard.seal import issue_ticket
from testonce.models import stored
from testonce.scoring.training import Training
from testonce.selection.evaluation import evaluate
from testonce.selection.plots import write_plots
from testonce.split.record import show
from testonce.table import store


def main(params: Params) -> None:
    model, training = stored.load(paths.MODEL, params), files.read_json(paths.TRAINING, Training)
    fingerprint.require_current(model, params)
    train, validation = store.read(paths.TRAIN, params), store.read(paths.VALIDATION, params)
    evaluation = evaluate(model, training, train, validation, params, paths.PREDICTIONS)
    files.write_json(paths.EVALUATION, evaluation, indent=0)
    files.write_json(paths.VALIDATION_METRICS, evaluation.flat(params))
    write_plots(evaluation)
    issue_ticket()
    print(evaluation.line(params), evaluation.diagnosis, sep="\n")
    show(evaluation.findings)


if __name__ == "__main__":
    stage.run(main)
