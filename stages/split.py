"""Send each row to train, validation or test, and record the test rows' hash."""

from testonce.base import files, paths, stage
from testonce.base.params import Params
from testonce.split.parts import write_parts
from testonce.split.record import show
from testonce.table import store


def main(params: Params) -> None:
    table = store.read(paths.TABLE, params)
    parts = write_parts(table, params, (paths.TRAIN, paths.VALIDATION, paths.TEST), paths.PROBE)
    files.write_json(paths.SPLIT, parts)
    print(parts)
    show(parts.findings)


if __name__ == "__main__":
    stage.run(main)
