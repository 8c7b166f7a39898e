"""A project's stored model, applied to new rows."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from testonce.base import params, paths
from testonce.base.words import counted, quote, spelled
from testonce.features.fitted import Levels
from testonce.models import stored
from testonce.table import Array, hashing, newrows, reader
from testonce.table.arrow import from_strings, to_labels
from testonce.table.batch import Batch, Column, Text
from testonce.table.source import Source

_NUMERAL = re.compile(r"[+-]?\d{1,15}(\.\d*)?", re.ASCII)


class Predictor:
    def __init__(self, project: Path, given: Mapping[str, object] | None = None) -> None:
        """`given` are the settings that say how the new rows are written."""
        self.params = params.load(project)
        if self.params.model.kind == "custom" and sys.path[:1] != [str(project)]:
            sys.path.insert(0, str(project))  # the pickle names the user's classes
        self.model = stored.load(project / paths.MODEL, self.params)
        self.features = self.model.features
        self.layout = newrows.Layout.of(self.params, self.features.schema, given or {})
        self.needed = dict.fromkeys(self.features.columns).keys()
        self._plain = [each for each in self.features.categories if each.part is None]
        self._either = {each.column for each in self._plain}  # a category need not be a number
        self._schema = replace(self.features.schema, missing=self.layout.data.missing)
        self._respelled = {each.column: _as_numbers(each) for each in self._plain}
        self._unknown: Counter[str] = Counter()

    def batches(self, source: Source, beside: dict[int, Column], hint: str) -> Iterator[Batch]:
        """Of the model's columns, and those `beside` them. `hint` is for a cell that is amiss."""
        columns = beside | newrows.columns_for(source, self._schema, self.needed, self.layout)
        try:
            yield from reader.batches(source, columns, self._schema, self._either)
        except reader.CellError as error:
            error.hint = hint if error.column else error.hint
            raise

    def predict(self, batch: Batch) -> Array:
        for each in self._plain:
            values, respelled = batch.columns[each.column], self._respelled[each.column]
            if respelled and isinstance(values, Text):
                hashes = [respelled.get(known, known) for known in values.hashes.tolist()]
                batch.columns[each.column] = values._replace(hashes=np.array(hashes, np.uint64))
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


def _as_numbers(levels: Levels) -> dict[int, int]:
    """pandas and spreadsheets turn the postcode 02134 into 2134 or 2134.0: from those to its hash.

    A number that could stand for two of the known values stands for neither.
    """
    known = zip(levels.labels, levels.hashes, strict=True)
    numerals = [(float(label), own) for label, own in known if _NUMERAL.fullmatch(label)]
    counts = Counter(number for number, _ in numerals)
    sole = {
        text: own
        for number, own in numerals
        for text in (spelled(number), repr(number))
        if counts[number] == 1
    }
    hashes = hashing.of_strings(to_labels(from_strings(list(sole)))).tolist() if sole else []
    return {new: own for new, own in zip(hashes, sole.values(), strict=True) if new != own}
