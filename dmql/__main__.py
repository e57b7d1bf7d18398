"""The program's entry point, for `dmql` and `python -m dmql`."""

import gc
import os
import signal
import sys
from typing import NoReturn


def command() -> NoReturn:
    # Loading Numba makes countless lasting objects, and the collector would scan them repeatedly.
    gc.set_threshold(100_000)
    # A library that is interrupted as it loads shows a traceback, and nothing is open yet.
    on_interrupt = signal.getsignal(signal.SIGINT)
    if on_interrupt is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    from dmql.shell.cli import main

    signal.signal(signal.SIGINT, on_interrupt)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    command()
