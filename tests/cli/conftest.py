import json
import sys
from dataclasses import dataclass

import pytest

from changegate.cli import output
from changegate.cli.main import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs `changegate` in this process, in tmp_path."""
    monkeypatch.chdir(tmp_path)
    output.console.cache_clear()

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["changegate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Ran(stopped.value.code, *capsys.readouterr())

    return run
