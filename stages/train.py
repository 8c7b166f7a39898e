"""Train the model. The validation rows serve only to stop it early."""

from testonce.base import files, paths, stage
from testonce.base.params import Params
from testonce.features.fitted import Features
from testonce.guard import fingerprint, reuse
from testonce.models import stored
from testonce.scoring.training import train, write_plots
from testonce.table import store


def main(params: Params) -> None:
    features = files.read_json(paths.SCALER, Features)
    features.stamp.require_current(paths.SCALER, params)
    if reuse.restore_outputs(params):
        print("the model stays as it is: an estimator ignores lambda and the train section.")
        return
    rows, validation = store.read(paths.TRAIN, params), store.read(paths.VALIDATION, params)
    model, training = train(features, rows, validation, params)
    stored.save(model, paths.MODEL)
    fingerprint.write(fingerprint.take(model, params))
    files.write_json(paths.TRAINING, training)
    files.write_json(paths.TRAIN_METRICS, training.metrics)
    write_plots(model, training)
    print(training.line(params))


if __name__ == "__main__":
    stage.run(main)
