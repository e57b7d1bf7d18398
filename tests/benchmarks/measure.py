"""Time and memory."""

import re
import time
from pathlib import Path


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def best_time(repeat, function, *arguments):
    return min(timed(function, *arguments)[0] for _ in range(repeat))


def memory_bytes(field, process="self"):
    """A field of Linux's process status: VmRSS for now, VmHWM for the peak. 0 where unknown."""
    try:
        match = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    except OSError:
        return 0
    return 1024 * int(match[1]) if match else 0
