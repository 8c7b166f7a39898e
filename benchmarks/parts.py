"""A table's parts in this process, made as `testonce init` and the first stages make them."""

from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from benchmarks.tables import Table
from testonce.base.params import Params, changed
from testonce.cli.survey import survey
from testonce.features.choice import fit_and_audit
from testonce.features.fitted import Features
from testonce.split.parts import write_parts
from testonce.table import Array, store
from testonce.table.rows import Rows


class Parts(NamedTuple):
    params: Params
    features: Features
    train: Rows
    validation: Rows
    test: Rows

    def xy(self, rows: Rows) -> tuple[Array, Array]:
        """Filled, scaled and one-hot, for a peer."""
        return rows.gather(lambda batch: self.features.design(batch).matrix()[:, 1:]), rows.gather(
            self.features.target.of
        )


def parts_of(table: Table, scratch: Path, settings: dict[str, Any] | None = None) -> Parts:
    folder = Path(mkdtemp(dir=scratch))
    given = {"data.target": table.target, "data.task": table.task} | (settings or {})
    params = changed(Params(), survey(table.path, given, folder / "table")[0])
    files = [folder / part for part in ("train", "validation", "test")]
    write_parts(store.read(folder / "table"), params, files, folder / "probe")
    train, validation, test = map(store.read, files)
    return Parts(params, fit_and_audit(train, params)[0], train, validation, test)
