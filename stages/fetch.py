"""Read the source table, check every cell, and store it typed."""

from testonce.base import paths, stage
from testonce.base.params import Params
from testonce.table.fetch import fetch


def main(params: Params) -> None:
    print(fetch(params.data, paths.TABLE))


if __name__ == "__main__":
    stage.run(main)
