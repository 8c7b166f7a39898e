"""Score the test set: once for each params version, and never in an experiment."""

from testonce.base import stage
from testonce.base.params import Params
from testonce.guard import seal


def main(params: Params) -> None:
    if seal.in_experiment():
        seal.seal()
        print("the test set stays sealed in an experiment; `dvc repro` scores it.")
        if seal.has_moved_test_rows():
            print(
                "note: this experiment has other test rows than the last commit, "
                "and may have trained on those; do not tune by it."
            )
    else:
        from testonce.guard.testing import score_once  # an experiment does not wait for numpy

        print(score_once(params).lines(params))


if __name__ == "__main__":
    stage.run(main)
