"""What the split leaves in git, and what the audit finds."""

from typing import Literal

from msgspec import Struct

SHOWN = 6  # findings that a stage prints


class Finding(Struct, frozen=True):
    code: str
    message: str
    fix: str

    def __str__(self) -> str:
        return f"audit [{self.code}] {self.message} Fix: {self.fix}"


class Audit(Struct, frozen=True):
    findings: list[Finding]
    format: Literal[1] = 1


class Parts(Struct, frozen=True):
    """Rows and digest by part name. The digest of "test" is the test hash."""

    rows: dict[str, int]
    digests: dict[str, str]
    labels: str  # a digest of the test part's target values, without the column's name
    findings: list[Finding]
    format: Literal[1] = 1

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {part}" for part, count in self.rows.items()) + " rows"


def show(findings: list[Finding]) -> None:
    for finding in findings[:SHOWN]:
        print(finding)
    if len(findings) > SHOWN:
        print(f"audit: `testonce report` lists {len(findings) - SHOWN} more.")
