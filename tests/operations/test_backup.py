"""Backups of a state folder, with no server. `test_up` takes one of a running installation."""

import sqlite3
import threading
from contextlib import closing

import pytest

from changegate.config import keys
from changegate.config.load import load_config
from changegate.config.state import state_dir
from changegate.embedded.backup import back_up, restore
from changegate.errors import BadInput

DATABASES = ("store.db", "temporal.db", "catalog.db")


@pytest.fixture
def config(tmp_path):
    (folder := tmp_path / "first").mkdir()
    (folder / "tables.json").write_text("[]")
    (folder / "changegate.yaml").write_text("catalog: {files: [tables.json]}\nrepos: {r: {url: repo}}")
    config = load_config(folder / "changegate.yaml")
    for name in DATABASES:
        with closing(sqlite3.connect(state_dir(config) / name)) as db:
            db.executescript(
                "PRAGMA journal_mode=WAL; CREATE TABLE counter AS SELECT 0 AS n, zeroblob(999999)"
            )
    return config


def restored(file, folder, replace=False):
    folder.mkdir(exist_ok=True)
    return restore(file, folder / "changegate.yaml", replace=replace)


def counter(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT n FROM counter").fetchone()[0]


def test_the_three_databases_show_one_moment(config, tmp_path):
    stop = threading.Event()

    def count_in_each_in_turn():
        each = [
            sqlite3.connect(config.state_dir / name, timeout=30, isolation_level=None) for name in DATABASES
        ]
        while not stop.wait(0.001):
            for db in each:
                db.execute("UPDATE counter SET n = n + 1")

    (writer := threading.Thread(target=count_in_each_in_turn)).start()
    try:
        for number in range(5):
            back_up(config, tmp_path / "backup")
            restored(tmp_path / "backup", tmp_path / str(number))
            store, temporal, catalog = (
                counter(tmp_path / f"{number}/.changegate" / name) for name in DATABASES
            )
            assert store >= temporal >= catalog >= store - 1
    finally:
        stop.set()
        writer.join()
    assert catalog > 0


def test_an_empty_folder_gets_the_config_its_files_and_every_key(config, tmp_path):
    keys.rotate(config)
    (config.state_dir / "addresses.json").write_text("{}")
    assert back_up(config, tmp_path / "backup").left_out == ("the repo r in repo",)
    restored(tmp_path / "backup", tmp_path / "new")
    copy = load_config(tmp_path / "new/changegate.yaml")
    assert keys.public_pem(copy) == keys.public_pem(config) and copy.catalog.files[0].read_text() == "[]"
    assert (copy.state_dir / ".gitignore").exists() and not (copy.state_dir / "addresses.json").exists()
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "backup", copy.state_dir))


def test_nothing_that_is_there_is_overwritten(config, tmp_path):
    back_up(config, tmp_path / "backup")
    config.file.write_text("repos: {}")
    with pytest.raises(BadInput, match="not a backup"):
        back_up(config, config.file)
    with pytest.raises(BadInput, match="--replace"):
        restored(tmp_path / "backup", config.root)
    done = restored(tmp_path / "backup", config.root, replace=True)
    assert done.kept == (config.file,) and config.file.read_text() == "repos: {}"
    assert (done.replaced / "store.db").exists() and (config.state_dir / "store.db").exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-50], lambda b: b[:200] + b"\xff\0\xff" + b[203:], lambda _: b""]
)
def test_a_damaged_backup_changes_nothing(config, tmp_path, damage):
    back_up(config, file := tmp_path / "backup")
    file.write_bytes(damage(file.read_bytes()))
    before = sorted(config.root.rglob("*"))
    with pytest.raises(BadInput, match="not a whole backup"):
        restored(file, config.root, replace=True)
    assert sorted(config.root.rglob("*")) == before
