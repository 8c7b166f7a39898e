"""`testonce report`."""

import sys
from argparse import Namespace

from testonce.base import files, paths
from testonce.report import markdown
from testonce.report.summary import summarise


def run(options: Namespace) -> None:
    project = paths.find_project()
    summary = summarise(project, options.base)
    sys.stdout.buffer.write(markdown.render(summary).encode())
    if options.html:
        from testonce.report import page  # only a page waits for matplotlib

        content = page.render(project, summary).encode()
        with files.named_by_user(options.html) as file:
            file.write(content)
