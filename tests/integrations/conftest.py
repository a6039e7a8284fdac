import gc


def pytest_collection_finish():
    """Each full collection would walk the hosts' modules, for a second or more."""
    gc.freeze()
