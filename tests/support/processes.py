"""The product's real processes, started as a user starts them."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.support.running import QUICK, Driver, edit_config, eventually, temporal_program

COMMAND = [sys.executable, "-P", "-m", "changegate"]


def changegate(folder, *arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True)


def quicken(folder, edit=None):
    def quick(settings):
        settings["timers"] = dict(QUICK)
        if edit:
            edit(settings)

    edit_config(folder, quick)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(re.match(r"\s*[^Z\s]", state))


class Up(Driver):
    def __init__(self, folder, process):
        self.process, self.state = process, folder / ".changegate"
        self.addresses = json.loads((self.state / "addresses.json").read_text())
        super().__init__(folder, self.addresses["web"])

    def pids(self):
        return json.loads((self.state / "pids.json").read_text())

    def kill_everything(self):
        pids = self.pids().values()
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not any(map(is_alive, pids)))


@contextmanager
def started(folder, env=None):
    temporal_program()
    said = folder / "up.txt"
    with (
        said.open("w") as output,
        subprocess.Popen([*COMMAND, "up"], cwd=folder, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            eventually(lambda: "Desk" in said.read_text() or process.poll() is not None, 300)
            assert process.poll() is None, said.read_text()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


@contextmanager
def up(folder):
    with started(folder) as process:
        installation = Up(folder, process)
        yield installation
        installation.close()
