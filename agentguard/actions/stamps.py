"""Telling that a file or folder has not changed, without reading it."""

import os
import time

_FINE_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000


def stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_ctime_ns}-{status.st_mtime_ns}-{status.st_size}"


def settled_stamp(status: os.stat_result) -> str:
    """Empty for what has only just changed, since it could change again within one tick of the disk's clock."""
    tick = _FINE_TICK if status.st_ctime_ns % 10_000_000 else _COARSE_TICK
    return stamp(status) if time.time_ns() - status.st_ctime_ns > tick else ""
