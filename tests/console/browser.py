"""A real `agentguard console`, and Chromium."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

CONSOLE = [sys.executable, "-m", "agentguard", "console", "--port", "0"]
QUIET = ["--disable-quic", "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "Install Chromium (`apt-get install chromium`), or set CHROMIUM to a Chrome or Chromium."
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=QUIET) as browser,
    ):
        yield browser


@contextmanager
def console(*options):
    """The URL of its page."""
    with started(*options) as (url, _):
        yield url


@contextmanager
def started(*options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CONSOLE, *options], **pipes) as process:
        try:
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.terminate()


def sign_in(page, url, key):
    page.goto(url)
    page.get_by_label("Your reviewer key").fill(key)
    page.keyboard.press("Enter")
    button(page, "Sign out").wait_for()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
