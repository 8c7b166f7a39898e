"""CSV and its kin, cut into blocks of whole rows that are parsed side by side."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv as arrow_csv

from testonce.base.errors import UserError
from testonce.base.params import Data
from testonce.base.words import quote
from testonce.table.arrow import from_strings, whole
from testonce.table.batch import Column
from testonce.table.quoting import Quoting
from testonce.table.source import HEAD_ROWS, Block, RowError, Source, find_header, named

SEPARATORS = ",;\t|"
BLOCK = 6 << 20  # bytes; a wide table gets more, so that a block still holds many rows
PIECE = 256 << 10  # of a block, parsed at once: it stays in the processor's cache
SAMPLE = 256 << 10
MAX_ROW = 64 << 20


def open_source(path: Path, data: Data, wanted: frozenset[str]) -> Source:
    try:
        codec = codecs.lookup(data.encoding).name
    except LookupError:
        raise UserError(f"data.encoding is {quote(data.encoding)}, which is no encoding.") from None
    with _opened(path, codec) as file:
        start = file.read(BLOCK)
    text = _decoded(start)
    if "\0" in text[:40]:
        raise _not_text()
    mark = len(codecs.BOM_UTF8) if text.startswith("\ufeff") else 0
    text = text.removeprefix("\ufeff")

    given = data.separator and ("\t" if len(data.separator) > 1 else data.separator)
    separator = given or _separator(text, wanted)
    rows, ends = _head(text, separator)
    header = find_header(rows, data, wanted)
    above = text[: ends[header.data_from]]
    dialect = _Dialect(
        separator, len(header.names), f'{separator} "' in text[:SAMPLE], data.missing
    )

    def chunks(size: int) -> Iterator[_Chunk]:
        with _opened(path, codec) as file:
            file.read(mark + len(above.encode()))
            yield from dialect.chunks(file, size)

    def blocks(columns: Mapping[int, Column]) -> Iterator[Block]:
        for chunk in chunks(min(max(BLOCK, dialect.width << 14), 5 * BLOCK)):
            yield partial(dialect.parse, chunk, columns)

    halves = islice(chunks(max(SAMPLE, dialect.width << 10) // 2), 2)
    first = b"".join(each.content for each in halves)
    sample = dialect.read(first, dict.fromkeys(range(dialect.width), pa.string()), lenient=True)
    return Source(header.names, header.found, header.data_from + 1, sample, blocks, separator)


def _opened(path: Path, codec: str) -> pa.NativeFile:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    return pa.transcoding_input_stream(pa.input_stream(path, compression), codec, "utf-8")


def _decoded(content: bytes | memoryview) -> str:
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(bytes(content))
    except UnicodeDecodeError:
        raise _not_text() from None


def _not_text() -> UserError:
    return UserError(
        "it is not UTF-8 text.",
        "set data.encoding (Windows often saves cp1252 or utf-16), or save it as UTF-8.",
    )


def _head(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset in `text` at which each starts."""
    lines = io.StringIO(text[: 4 * SAMPLE] if text.count("\n", 0, SAMPLE) > 2 else text, newline="")
    rows, ends = [], [0]
    with suppress(csv.Error):  # a quote that never closes; the parser proper names its row
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEAD_ROWS):
            rows.append(row)
            ends.append(lines.tell())
    return rows, ends


def _separator(text: str, wanted: frozenset[str]) -> str:
    present = [each for each in SEPARATORS if each in text[:SAMPLE]]
    if present in ([], [","]):
        return ","
    return max(dict.fromkeys([",", *present]), key=partial(_fit, text, wanted))


def _fit(text: str, wanted: frozenset[str], separator: str) -> tuple[int, int, bool]:
    """How well a separator explains the file. At a tie, commas are decimal commas."""
    rows = [row for row in _head(text, separator)[0] if len(row) > 1]
    even = max(Counter(map(len, rows)).values(), default=0)
    return max((named(row, wanted) for row in rows), default=0), even, even > 0 and separator != ","


class _Chunk(NamedTuple):
    """Whole rows. Only the file's last piece is `bytes`: it may lack a line end."""

    content: bytes | memoryview
    quoted: bool


class _Dialect:
    def __init__(self, separator: str, width: int, padded: bool, missing: tuple[str, ...]) -> None:
        self.separator, self.width, self.padded, self.missing = separator, width, padded, missing
        self._quoting = Quoting(separator)

    def chunks(self, file: pa.NativeFile, size: int) -> Iterator[_Chunk]:
        """Pieces of the file that end where a row ends, never inside quotes."""
        rest = b""
        while more := file.read(size):
            content = rest + more
            if self.padded:
                content = self._quoting.unpadded(content)
            quoted = b'"' in content
            end = self._quoting.last_row_end(content, quoted)
            if end:
                yield _Chunk(memoryview(content)[:end], quoted)
            elif len(content) > MAX_ROW:
                raise UserError(
                    f"a row is longer than {MAX_ROW >> 20} MB: "
                    f"{quote(content[:80].decode(errors='replace'))}.",
                    "look there for a quote that is never closed.",
                )
            rest = content[end:]
        if rest:
            yield _Chunk(rest, b'"' in rest)

    def parse(self, chunk: _Chunk, columns: Mapping[int, Column]) -> list[pa.Array]:
        """Plain numbers are parsed on the way. A block with any other is left as text."""
        content = chunk.content
        if isinstance(content, bytes):
            self._require_closed(content)
        numbers = {at: each.decimal for at, each in columns.items() if each.kind == "number"}
        decimal = next(iter(numbers.values()), ".")
        types = {at: pa.float64() if numbers.get(at) == decimal else pa.string() for at in columns}
        piece = None if chunk.quoted else max(PIECE, self.width << 12)
        try:
            return self.read(content, types, decimal, piece)
        except pa.ArrowInvalid:
            return self.read(content, dict.fromkeys(columns, pa.string()))

    def _require_closed(self, content: bytes) -> None:
        if (at := self._quoting.open_quote(content, len(content))) is not None:
            row = content.count(b"\n", 0, at)
            raise RowError(row, "a quote is never closed", "close it or remove it.")

    def read(
        self,
        chunk: bytes | memoryview,
        types: Mapping[int, pa.DataType],
        decimal: str = ".",
        piece: int | None = None,
        lenient: bool = False,
    ) -> list[pa.Array]:
        if not chunk:
            return [from_strings([]) for _ in types]
        ragged: list[arrow_csv.InvalidRow] = []

        def on_ragged(row: arrow_csv.InvalidRow) -> str:
            if not lenient and row.text.replace(self.separator, "").strip():
                ragged.append(row)
            return "error" if ragged else "skip"

        names = [str(at) for at in range(self.width)]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(chunk)),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=piece or len(chunk) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=isinstance(chunk, bytes),  # the slow search for a row's end
                    ignore_empty_lines=False,  # so that rows keep their numbers
                    invalid_row_handler=on_ragged,
                ),
                arrow_csv.ConvertOptions(
                    column_types={names[at]: kind for at, kind in types.items()},
                    include_columns=[names[at] for at in types],
                    null_values=["", *self.missing],
                    decimal_point=decimal,
                ),
            )
        except pa.ArrowInvalid:
            if ragged:
                raise RowError(
                    ragged[0].number - 1,
                    f"it has {ragged[0].actual_columns} cells where the table has {self.width} "
                    f"columns: {quote(ragged[0].text)}",
                    "mend or delete that row; data.separator and data.header say how the file is "
                    "laid out.",
                ) from None
            _decoded(chunk)
            raise
        return [whole(column) for column in table.columns]
