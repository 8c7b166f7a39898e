"""Excel workbooks."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import fold, listed, quote, spelled
from testonce.table.arrow import from_numpy, from_strings, null_where, pc
from testonce.table.batch import Column
from testonce.table.source import HEAD_ROWS, Block, Source, find_header, named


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
    cells = [[row[at] for row in below] for at in range(len(header.names))]
    plain = [_column(each, data.decimal) for each in cells]
    typed = [_durations(each) or column for each, column in zip(cells, plain, strict=True)]

    def blocks(asked: Mapping[int, Column]) -> list[Block]:
        return [lambda: [(plain if asked[at].kind == "text" else typed)[at] for at in asked]]

    return Source(header.names, header.found, header.data_from + 1, typed, blocks, "")


def _text(cell: object) -> str:
    return spelled(cell) if isinstance(cell, float) else str(cell)


def _column(cells: Sequence[object], decimal: str | None) -> pa.Array:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        numbers = from_numpy(np.array([np.nan if cell == "" else cell for cell in cells], float))
        return null_where(pc.is_nan(numbers), numbers)
    return from_strings([_unmistakable(cell, decimal) for cell in cells])


def _durations(cells: Sequence[Any]) -> pa.Array | None:
    """Among durations, one of under a day may be stored as a time of day."""
    if {type(cell) for cell in cells if cell != ""} - {time} != {timedelta}:
        return None
    spans = [
        datetime.combine(date.min, cell) - datetime.min if type(cell) is time else cell
        for cell in cells
    ]
    return pa.array([None if each == "" else each for each in spans], pa.duration("us"))


def _unmistakable(cell: object, decimal: str | None) -> str:
    """Among typed text, a true number such as 2.132 must not pass for thousands."""
    if not isinstance(cell, float):
        return str(cell)
    return re.sub(r"\.\d{3}$", r"\g<0>0", spelled(cell)).replace(".", decimal or ".")
