import shutil
import subprocess
import time

import pytest
import redis

from tests.service.harness import free_port


class Redis:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        if not shutil.which("redis-server"):
            pytest.fail("Install redis-server: `apt-get install redis-server` or `brew install redis`.")
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        for _ in range(1000):
            try:
                return self.client.ping()
            except redis.ConnectionError:
                time.sleep(0.01)
        raise TimeoutError

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture
def server(tmp_path):
    running = Redis(tmp_path)
    yield running
    running.stop()
