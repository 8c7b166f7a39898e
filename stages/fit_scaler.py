"""Fit fill values, scales and categories on the training rows alone, and audit those rows."""

from testonce.base import files, paths, stage
from testonce.base.params import Params
from testonce.features.choice import fit_and_audit
from testonce.split.record import Audit, show
from testonce.table import store


def main(params: Params) -> None:
    train = store.read(paths.TRAIN, params)
    features, findings = fit_and_audit(train, params)
    files.write_json(paths.SCALER, features)
    files.write_json(paths.AUDIT, Audit(findings))
    print(f"fitted {features} on {train.count:,} training rows")
    show(findings)


if __name__ == "__main__":
    stage.run(main)
