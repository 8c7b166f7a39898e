"""A spreadsheet's last row of totals, which would pass for one huge sample."""

import math
import re

from testonce.base.errors import UserError
from testonce.base.words import quote
from testonce.table.batch import Batch, Column, Text

_LABEL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Totals:
    """Knows such a row by its label, or by a target that is the sum of all the others."""

    def __init__(self, target: Column) -> None:
        self._target = target
        self._sum = self._squares = 0.0

    def add(self, batch: Batch) -> None:
        if self._target.kind == "number":
            values = batch.numbers(self._target.folded)
            self._sum += float(values.sum())
            self._squares += float((values * values).sum())

    def refuse(self, last: Batch) -> None:
        """`last` is the last batch that was added."""
        for name, values in last.columns.items():
            if isinstance(values, Text) and _LABEL.fullmatch(label := last.label(name, -1)):
                hashes = last.hashes(name)
                if len(last) > 1 and (hashes == hashes[-1]).sum() == 1:
                    raise UserError(
                        f"its last row, {quote(label)}, holds totals.", "delete that row."
                    )
        if self._target.kind == "number" and self._is_sum(last.numbers(self._target.folded)[-1]):
            raise UserError(
                f"its last row holds totals: there {quote(self._target.name)} is the sum of the "
                "other rows.",
                "delete that row; or, if it is a sample like the others, move it up.",
            )

    def _is_sum(self, value: float) -> bool:
        """Up to the cells' rounding, and of so many rows that it is no chance."""
        towers = 4 * (self._squares - value**2) < value**2
        return towers and math.isclose(self._sum - value, value, rel_tol=1e-3)
