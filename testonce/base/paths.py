"""Where everything lies, relative to the project's folder."""

from pathlib import Path

from testonce.base.errors import UserError

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
LOCK = Path("dvc.lock")
CACHE = Path(".dvc/cache/files/md5")
REQUIREMENTS = Path("requirements.txt")
BUNDLED = Path("data/california_housing.parquet")

# Kept by DVC.
TABLE = Path("data/table.rows")
TRAIN = Path("data/train.rows")
VALIDATION = Path("data/validation.rows")
TEST = Path("data/test.rows")
PROBE = Path("data/probe.rows")
PREDICTIONS = Path("data/predictions.arrow")
TICKET = Path("data/ticket")
SCALER = Path("models/scaler.json")
AUDIT = Path("models/audit.json")
MODEL = Path("models/model.safetensors")
TRAINING = Path("models/training.json")
EVALUATION = Path("models/evaluation.json")
COEFFICIENTS = Path("plots/train/coefficients.json")
EPOCHS = Path("plots/train/epochs.json")
BATCHES = Path("plots/train/batches.json")
CONFUSION = Path("plots/validation/confusion.json")
RESIDUALS = Path("plots/validation/residuals.json")

# Kept by git.
SPLIT = Path("metrics/split.json")
FINGERPRINT = Path("metrics/fingerprint.json")
TRAIN_METRICS = Path("metrics/train.json")
VALIDATION_METRICS = Path("metrics/validation.json")
TEST_METRICS = Path("metrics/test.json")
RECEIPTS = Path("metrics/receipts")
SWEEP = Path("metrics/sweep.json")


def find_project(start: str | Path = ".") -> Path:
    """The project that `start` is, or lies in."""
    folder = Path(start).expanduser().resolve()
    for candidate in (folder, *folder.parents) if folder.is_dir() else ():
        if (candidate / PARAMS).is_file() and (candidate / PIPELINE).is_file():
            return candidate
    raise UserError(
        f"{folder} is not inside a testonce project.",
        "go to the folder that holds params.yaml, or make one with `testonce init DIR`.",
    )
