"""Watches a stage from outside: logs each process that opens the test rows, and can kill it.

Tests put this folder on PYTHONPATH. It knows nothing of the guard.
"""

import os
import signal
import sys

steps = 0


def watch(event, arguments):
    global steps
    reading = event == "open" and str(arguments[0]).endswith("test.rows")
    if reading:
        frame, callers = sys._getframe(), set()
        while frame := frame.f_back:
            callers.add(frame.f_code.co_name)
        if "md5" not in callers:  # a checksum of the bytes, as DVC itself takes
            log = os.open(os.environ["SPY_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(log, f"{os.getpid()}\n".encode())
            os.close(log)
    if reading or event in ("subprocess.Popen", "os.rename"):
        steps += 1
        if str(steps) == os.environ.get("SPY_KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)


if "SPY_LOG" in os.environ and any(
    each.startswith(("stages.", "testonce")) for each in sys.orig_argv
):
    sys.addaudithook(watch)
