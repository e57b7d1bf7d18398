"""Starts throwaway PostgreSQL and MariaDB servers on the loopback address."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pymysql

PASSWORD = "s3cret-word"
_LOGIN = {"host": "127.0.0.1", "user": "analyst", "password": PASSWORD}
# Neither server runs as root.
_OWNER = "nobody" if os.geteuid() == 0 else None


class MissingServerError(Exception):
    pass


def _program(name, package):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin")), Path("/usr/sbin")]
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if not found:
        raise MissingServerError(f"{name} is not installed; Debian has it in {package}")
    return found


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="dmql-server-") as folder:
        if _OWNER:
            shutil.chown(folder, _OWNER)
        yield Path(folder)


@contextmanager
def _serving(folder, prepare, serve, connect):
    subprocess.run(prepare, user=_OWNER, cwd=folder, check=True, capture_output=True)
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(serve, user=_OWNER, cwd=folder, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while True:
            try:
                connect().close()
                break
            except Exception as error:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError((folder / "log").read_text()) from error
                time.sleep(0.1)
        yield
    finally:
        server.send_signal(signal.SIGQUIT)  # Neither then waits for its clients.
        server.wait()


@contextmanager
def postgresql():
    """Its URI. Its text sorts by the rules of English, as most servers' does."""
    initdb, postgres = (_program(name, "postgresql") for name in ("initdb", "postgres"))
    port = _free_port()
    uri = f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD)
        prepare = [initdb, "data", "-U", "analyst", "-A", "scram-sha-256", "--pwfile=password"]
        prepare += ["-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en", "-N"]
        serve = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        serve += ["-c", "timezone=Asia/Kolkata"]
        with _serving(folder, prepare, serve, lambda: psycopg.connect(uri)):
            yield uri


@contextmanager
def mariadb():
    """Its URI. Its default collation ignores letter case and accents."""
    install, mariadbd = (_program(n, "mariadb-server") for n in ("mariadb-install-db", "mariadbd"))
    port = _free_port()
    with _folder() as folder:
        (folder / "start.sql").write_text(
            "CREATE DATABASE shop;\n"
            f"CREATE USER analyst@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO analyst@'127.0.0.1';\n"
        )
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=16M"]
        serve = [mariadbd, *common, "--bind-address=127.0.0.1", f"--port={port}"]
        serve += [f"--socket={folder}/socket", f"--init-file={folder}/start.sql"]
        serve += ["--skip-name-resolve", "--character-set-server=utf8mb4"]
        serve += ["--default-time-zone=+05:30", "--innodb-flush-log-at-trx-commit=0"]
        prepare = [install, *common, "--skip-test-db"]
        with _serving(folder, prepare, serve, lambda: pymysql.connect(port=port, **_LOGIN)):
            yield f"mysql://analyst:{PASSWORD}@127.0.0.1:{port}/shop"


def connect(system, address, *, autocommit):
    """A DB-API connection, as a user would open one."""
    if system == "sqlite":
        level = None if autocommit else ""
        return sqlite3.connect(
            address[10:], isolation_level=level, check_same_thread=not autocommit
        )
    if system == "postgresql":
        return psycopg.connect(address, autocommit=autocommit)
    port = urlsplit(address).port
    return pymysql.connect(port=port, database="shop", autocommit=autocommit, **_LOGIN)


def run(connection, *statements):
    """Returns the last one's rows."""
    if hasattr(connection, "sql"):  # Spark
        return [list(map(tuple, connection.sql(own).collect())) for own in statements][-1]
    with closing(connection.cursor()) as cursor:
        for statement in statements:
            cursor.execute(statement)
        return list(map(tuple, cursor.fetchall())) if cursor.description else []
