import contextlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from tests.helpers import ROOT


class Running:
    """A command in the background, and every process that it has been seen to start."""

    def __init__(self, arguments, cwd, log):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=cwd,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                stdout=file,
                stderr=file,
            )
        self.seen = set()

    @property
    def output(self):
        return self.log.read_text()

    def children(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            alive = psutil.Process(self.process.pid).children(recursive=True)
            self.seen.update(alive)
            return alive
        return []

    def until(self, condition, seconds=240):
        deadline = time.monotonic() + seconds
        while not condition():
            self.children()
            assert self.process.poll() is None, f"it ended early:\n{self.output}"
            assert time.monotonic() < deadline, self.output
            time.sleep(0.02)

    def wait(self):
        return self.process.wait(timeout=400)

    def orphans(self):
        def is_alive(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            return False

        deadline = time.monotonic() + 20
        while any(map(is_alive, self.seen)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return list(filter(is_alive, self.seen))

    def kill(self):
        self.children()
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start(tmp_path):
    """Starts `python ARGUMENTS`, and ends it and its children with the test."""
    started = []

    def starter(*arguments, cwd=tmp_path):
        started.append(Running(arguments, cwd, tmp_path / f"log-{len(started)}.txt"))
        return started[-1]

    yield starter
    for running in started:
        running.kill()
        for child in running.seen:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
