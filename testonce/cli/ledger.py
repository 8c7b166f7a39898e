"""`testonce ledger`."""

import sys
from argparse import Namespace

from testonce.base import files, paths
from testonce.base import params as settings
from testonce.base.errors import UserError
from testonce.base.words import counted, quote
from testonce.cli.layout import print_table
from testonce.guard import listing
from testonce.guard.ledger import Ledger
from testonce.guard.receipt import Target
from testonce.guard.team import Remote
from testonce.split.record import Parts


def run(options: Namespace) -> None:
    project = paths.find_project()
    params, ledger = settings.load(project), Ledger(project)
    if options.sync or options.restore or options.take_over:
        with ledger.locked():
            _mend(ledger, params.test.remote, options)
    else:
        ledger.read()
    if options.json:
        sys.stdout.buffer.write(files.to_json(ledger.openings))
        return
    if ledger.openings:
        print_table(listing.HEADER, listing.rows(ledger, params))
    split = project / paths.SPLIT
    target = Target.of(params, files.read_json(split, Parts) if split.exists() else None)
    looks = counted(ledger.looks(target), "look")
    print(f"{looks} at the test set for {quote(params.data.target)}.")


def _mend(ledger: Ledger, remote_name: str | None, options: Namespace) -> None:
    if options.sync and remote_name is None:
        raise UserError("params.yaml: test.remote is null, so there is no remote to sync with.")
    remote = (
        Remote(ledger, remote_name) if remote_name and (options.sync or options.take_over) else None
    )
    if remote:
        remote.fetch()
    ledger.write_refs()
    if remote:
        remote.publish()
    if options.take_over:
        claims = [
            each for each in ledger.openings if each.id == options.take_over and not each.result
        ]
        if not claims:
            raise UserError(
                f"no claim without a result is called {quote(options.take_over)}.",
                "`testonce ledger` lists them.",
            )
        ledger.take_over(claims[0])
        print("`dvc repro` will now finish that claim here.", file=sys.stderr)
    for path in ledger.edited if options.restore else ():
        print(f"kept the edited file as {ledger.set_aside(path).name}", file=sys.stderr)
    for name in ledger.write_files():
        print(f"wrote {paths.RECEIPTS / name}", file=sys.stderr)
