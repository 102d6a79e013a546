"""A real MySQL."""

import getpass
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pymysql

from changegate.embedded.ports import any_free_port
from tests.support.programs import program
from tests.support.running import eventually


def connect(port, database=None):
    return pymysql.connect(host="127.0.0.1", port=port, user="root", database=database, autocommit=True)


@contextmanager
def running_mysql():
    """Gives its port. The user `root` has no password."""
    with tempfile.TemporaryDirectory(prefix="changegate-mysql-") as folder:
        home, port = Path(folder), any_free_port()
        command = [program("mysqld", "mysql-server"), "--no-defaults", f"--user={getpass.getuser()}"]
        command += [f"--datadir={home}/data", f"--log-error={home}/log", "--performance-schema=OFF"]
        command += ["--skip-log-bin", "--innodb-doublewrite=OFF", "--innodb-flush-method=nosync"]
        assert subprocess.run([*command, "--initialize-insecure"]).returncode == 0, (home / "log").read_text()
        command += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={home}/socket", "--mysqlx=OFF"]

        def answers():
            assert server.poll() is None, (home / "log").read_text()
            with suppress(pymysql.OperationalError), connect(port):
                return True

        with subprocess.Popen(command) as server:
            try:
                eventually(answers)
                yield port
            finally:
                server.kill()
