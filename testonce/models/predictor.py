"""A project's stored model, applied to new rows."""

import sys
from collections import Counter
from pathlib import Path

from testonce.base import params, paths
from testonce.base.words import counted, quote
from testonce.models import stored
from testonce.table import Array, newrows
from testonce.table.batch import Batch, Column
from testonce.table.source import Source


class Predictor:
    def __init__(self, project: Path) -> None:
        self.params = params.load(project)
        if (
            self.params.data.decimal == ","
        ):  # of the training file; in another, 1.125 may be no thousands
            self.params = params.changed(self.params, {"data.decimal": None})
        if self.params.model.kind == "custom" and str(project) not in sys.path:
            sys.path.append(str(project))  # the pickle names the user's classes
        self.model = stored.load(project / paths.MODEL, self.params)
        self.features = self.model.features
        self.needed = dict.fromkeys(self.features.columns).keys()
        self._plain = [each for each in self.features.categories if each.part is None]
        self.either = {each.column for each in self._plain}  # a category need not be a number
        self._unknown: Counter[str] = Counter()

    def columns_in(self, source: Source) -> dict[int, Column]:
        return newrows.columns_for(source, self.features.schema, self.needed, self.params.data)

    def predict(self, batch: Batch) -> Array:
        for each in self._plain:
            self._unknown[each.column] += int((each.codes(batch) == len(each.labels)).sum())
        return self.model.estimator.predict(batch)

    def report_unknown(self) -> None:
        """Say how many categories were new since the last report."""
        for column, count in (+self._unknown).items():
            name = quote(self.features.schema.by_name[column].name)
            print(
                f"note: {counted(count, 'row')} had a value in {name} that the model does not "
                'know, taken as "other".',
                file=sys.stderr,
            )
        self._unknown.clear()
