"""What every stage does around its own work. Import it before anything heavy."""

import gc
from collections.abc import Callable

from testonce.base import params, pin, startup
from testonce.base.errors import reported

startup.before_imports()


def run(main: Callable[[params.Params], None]) -> None:
    startup.after_imports()
    with reported():
        pin.require()
        main(params.load())
    gc.freeze()  # there is no point in collecting at exit
