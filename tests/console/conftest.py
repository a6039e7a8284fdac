import threading

import pytest

from agentguard import Firewall, user_store
from agentguard.actuation.snapshots import Trash
from agentguard.evidence import MemoryStore
from agentguard.integrations.listening import http_server, listen
from agentguard.service.console import Sessions, create_console, standalone
from agentguard.service.reviewers import Reviewers
from tests.console.browser import chromium, sign_in

POLL_SOONER = """
const wait = setTimeout;
setTimeout = (work, ms) => wait(work, ms >= 1500 && ms < 5000 ? 200 : ms);
"""
"""The page looks for news every 1.5 s or more. Its other pauses, which guard a reviewer, stay as they are."""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def firewall(tmp_path):
    return Firewall(store=user_store(), workspace=tmp_path)


@pytest.fixture
def key(firewall):
    return Reviewers(firewall.store).add("lee")


@pytest.fixture
def host():
    """Serves an app on loopback, in a thread, which starts sooner than a process."""
    running = []

    def serve(app):
        listener, url = listen("127.0.0.1", 0)
        server = http_server(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=1)
        running.append((server, threading.Thread(target=server.run, args=([listener],))))
        running[-1][1].start()
        return url

    yield serve
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture
def url(firewall, host):
    sessions = Sessions(MemoryStore(), Reviewers(firewall.store))
    return host(standalone(create_console(firewall.store, sessions, trash=Trash()))) + "/console/"


@pytest.fixture
def visitor(browser, url):
    """A page that is not signed in. The test fails if any script raises."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-US") as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.add_init_script(POLL_SOONER)
        yield context.new_page()
    assert not errors


@pytest.fixture
def page(visitor, url, key):
    sign_in(visitor, url, key)
    return visitor
