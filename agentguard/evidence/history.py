"""Reads what became of each call from the ledger's records."""

import os
from functools import cache


@cache
def this_process() -> str:
    return f"{os.getpid()}@{os.uname().nodename}"


os.register_at_fork(after_in_child=this_process.cache_clear)
