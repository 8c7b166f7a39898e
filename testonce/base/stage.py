"""What every stage does around its own work."""

from collections.abc import Callable

from testonce.base import params, pin
from testonce.base.errors import reported


def run(main: Callable[[params.Params], None]) -> None:
    with reported():
        pin.require()
        main(params.load())
