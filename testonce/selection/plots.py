"""An evaluation as data for `dvc plots`. The file that does not apply to the task is empty."""

from testonce.base import paths
from testonce.base.files import write_json
from testonce.selection.record import Evaluation


def write_plots(evaluation: Evaluation) -> None:
    residuals = [
        {"predicted": predicted, "residual": true - predicted}
        for true, predicted in evaluation.residuals
    ]
    write_json(paths.RESIDUALS, residuals, indent=0)
    cells = []
    if (classes := evaluation.classes) and (known := evaluation.target.classes):
        for true, row in zip([*known.labels, "(not in train)"], classes.confusion, strict=True):
            counts = zip(known.labels, row, strict=True)
            cells += [
                {"true": true, "predicted": label, "rows": count}
                for label, count in counts
                if count
            ]
    write_json(paths.CONFUSION, cells, indent=0)
