"""Excel workbooks."""

import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import fold, listed, quote, spelled
from testonce.table.arrow import from_numpy, from_strings, null_where, pc
from testonce.table.source import HEAD_ROWS, Source, find_header, named


def open_source(path: Path, data: Data, wanted: frozenset[str]) -> Source:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [name for name in book.sheet_names if fold(data.sheet or name) == fold(name)]
            if not names:
                raise UserError(
                    f"data.sheet is {quote(data.sheet)}, but its sheets are "
                    f"{listed(book.sheet_names)}."
                )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in names
            }
    except CalamineError as error:
        raise UserError(f"it is not a readable workbook ({error}).") from error

    heads = {
        name: [list(map(_text, row)) for row in rows[:HEAD_ROWS]]
        for name, rows in sheets.items()
        if rows
    }
    if not heads:
        raise UserError("it is empty.")
    hits = {name: max(named(row, wanted) for row in rows) for name, rows in heads.items()}
    best = [name for name in heads if hits[name] == max(hits.values())]
    if len(best) > 1 and hits[best[0]]:
        raise UserError(f"the sheets {listed(best)} could each be the table.", "set data.sheet.")
    sheet = max(best, key=lambda name: len(sheets[name]))

    header = find_header(heads[sheet], data, wanted)
    below = sheets[sheet][header.data_from :]
    columns = [_column([row[at] for row in below], data.decimal) for at in range(len(header.names))]
    return Source(
        header.names,
        header.found,
        header.data_from + 1,
        columns,
        lambda asked: [lambda: [columns[at] for at in asked]],
        "",
    )


def _text(cell: object) -> str:
    return spelled(cell) if isinstance(cell, float) else str(cell)


def _column(cells: Sequence[object], decimal: str | None) -> pa.Array:
    cells = [cell.total_seconds() if type(cell) is timedelta else cell for cell in cells]
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        numbers = from_numpy(np.array([np.nan if cell == "" else cell for cell in cells], float))
        return null_where(pc.is_nan(numbers), numbers)
    return from_strings([_unmistakable(cell, decimal) for cell in cells])


def _unmistakable(cell: object, decimal: str | None) -> str:
    """Among typed text, a true number such as 2.132 must not pass for thousands."""
    if not isinstance(cell, float):
        return str(cell)
    return re.sub(r"\.\d{3}$", r"\g<0>0", spelled(cell)).replace(".", decimal or ".")
