"""Where the rows of delimited text end, when a line end may lie inside quotes."""

import re

import numpy as np

_FIELD = rb'"(?:[^"]++|"")*+"'
_QUOTE = ord('"')


class Quoting:
    """A quote opens a field only at the field's start; elsewhere it is an inch mark."""

    def __init__(self, separator: str) -> None:
        inside = rb"[^\r\n%b]" % re.escape(separator.encode())
        self._closed = re.compile(
            rb'(?:[^"]*+(?:(?<!%b)%b|(?<=%b)"))*+[^"]*+' % (inside, _FIELD, inside)
        )
        self._padding = re.compile(rb"(?<!%b) *+(%b?)" % (inside, _FIELD))
        self._ends_field = np.zeros(256, bool)
        self._ends_field[list(f"\r\n{separator}".encode())] = True

    def unpadded(self, content: bytes) -> bytes:
        """Without the spaces that fields start with."""
        return self._padding.sub(rb"\1", content)

    def last_row_end(self, content: bytes, quoted: bool) -> int:
        end = len(content) - content.endswith(b"\r")  # a CR at the very end may yet get its LF
        while True:
            end = content.rfind(b"\n", 0, end) + 1 or content.rfind(b"\r", 0, end) + 1
            opened = self.open_quote(content, end) if quoted else None
            if opened is None:
                return end
            end = opened

    def open_quote(self, content: bytes, end: int) -> int | None:
        """Where a quoted field starts that is still open at `end`."""
        closed = self._closed.match(content, self._last_sure_field(content, end), end)
        return closed.end() if closed and closed.end() < end else None

    def _last_sure_field(self, content: bytes, end: int) -> int:
        """Up to the first inch mark quotes come in pairs, so the slow search can start late."""
        text = np.frombuffer(content, np.uint8, end)
        opening = np.flatnonzero(text == _QUOTE)[::2]
        before = np.where(opening > 0, text[opening - 1], ord("\n"))
        starts = self._ends_field[before]
        sure = np.flatnonzero(starts & np.logical_and.accumulate(starts | (before == _QUOTE)))
        return int(opening[sure[-1]]) if len(sure) else 0
