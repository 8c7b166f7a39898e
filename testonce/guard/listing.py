"""The ledger as a table for people."""

from testonce.base.params import Params
from testonce.base.words import fold
from testonce.guard.ledger import Ledger
from testonce.guard.receipt import Receipt, Target
from testonce.guard.shown import level
from testonce.models import version
from testonce.scoring.score import title, with_interval

HEADER = (
    "receipt",
    "when (UTC)",
    "who",
    "commit",
    "target",
    "test hash",
    "differs from today",
    "score",
)


def rows(ledger: Ledger, params: Params) -> list[list[str]]:
    """Each interval is at the level that today's count of looks calls for."""
    today = version.settings(params)
    looks = {
        target: ledger.looks(Target(target)) for target in {each.target for each in ledger.openings}
    }
    return [
        [
            each.id,
            each.when[:16].replace("T", " "),
            each.who,
            each.commit[:8],
            params.data.target if each.target == fold(params.data.target) else each.target,
            each.test_hash[:8],
            ", ".join(
                f"{key}={value}" for key, value in each.params.items() if today.get(key) != value
            )[:80]
            or "-",
            _score(each, params, looks[each.target]),
        ]
        for each in ledger.openings
    ]


def _score(receipt: Receipt, params: Params, looks: int) -> str:
    if receipt.result is None:
        return "claimed, no result"
    named = params.data.positive in receipt.result.positives
    found = (receipt.result.score(params) if named else receipt.result.scores[0]).estimates
    name = next(each for each in (params.headline, "rmse", "accuracy") if each in found)
    return f"{title(name)} {with_interval(found[name], level(looks))}"
