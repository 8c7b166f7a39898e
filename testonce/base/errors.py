"""A user's error is a message and exit 1; only a bug shows a traceback."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from testonce.base.words import quote


class UserError(Exception):
    """Something that the user can put right, and a hint on how."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or an empty one."""
    from difflib import get_close_matches

    spelled = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word.casefold(), spelled, n=1, cutoff=0.7)
    near += [choice for choice in spelled if word and word.casefold() in choice]
    return f"did you mean {quote(spelled[near[0]])}?" if near else ""


@contextmanager
def reported(cut_short: int = 1) -> Iterator[None]:
    """Turn whatever is not a bug into a message and an exit code.

    `cut_short` is the code for when nobody reads the output any more.
    """
    try:
        yield
        sys.stdout.flush()
    except UserError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(cut_short)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        hint = "\nhint: nothing is lost; free some space and run the same command again."
        sys.exit(f"error: {error}{hint if full else ''}")
    except MemoryError:
        sys.exit("error: the machine ran out of memory.\nhint: use fewer columns or run.jobs.")
    except KeyboardInterrupt:
        print("interrupted; run the same command again to finish.", file=sys.stderr)
        sys.exit(130)
