"""A recorded score as of today: in metrics/test.json, and in words."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from testonce.base import paths
from testonce.base.params import Params
from testonce.guard.receipt import Receipt
from testonce.scoring.intervals import LEVEL
from testonce.scoring.score import Flat


def level(looks: int) -> float:
    """Bonferroni's: the intervals of all the looks hold together 95% of the time."""
    return 1 - (1 - LEVEL) / max(looks, 1)


class Shown(NamedTuple):
    """A recorded result as of today."""

    receipt: Receipt
    looks: int
    rebuilt: bool  # the model at hand is another build of the one that was scored
    restored: bool = True

    def flat(self, params: Params) -> Flat:
        assert self.receipt.result is not None
        score = self.receipt.result.score(params).flat(params.headline, level(self.looks))
        return {"status": "scored", "looks": self.looks, **score} | (
            {"build": "recorded"} if self.rebuilt else {}
        )

    def is_in(self, found: dict[str, Any], params: Params) -> bool:
        """Whether a metrics file says this. Another machine may round its interval otherwise."""
        expected = self.flat(params)
        return set(found) - {"build"} == set(expected) - {"build"} and all(
            math.isclose(found[key], value, rel_tol=1e-9)
            if isinstance(value, float) and isinstance(found[key], float)
            else found[key] == value
            for key, value in expected.items()
            if key != "build"
        )

    def lines(self, params: Params) -> str:
        assert self.receipt.result is not None
        score = self.receipt.result.score(params)
        lines = [f"test {score.line(params, level(self.looks))} on {score.rows:,} rows"]
        if self.restored:
            lines.append(f"restored, not read again: it was scored {self.receipt.origin}.")
        if self.rebuilt:
            lines.append(
                "this is the score of the recorded build; "
                "the model here has the same rows and code, but predicts a little differently."
            )
        if self.looks > 1:
            lines.append(
                f"{self.looks} looks at the test set so far widen the interval to the "
                f"{100 * level(self.looks):.4g}% level; tune with `dvc exp run`, which costs none."
            )
        return "\n".join(lines)


def read_metrics(project: Path) -> dict[str, Any]:
    """metrics/test.json, or nothing if it is not there or not sound."""
    try:
        return dict(json.loads((project / paths.TEST_METRICS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
