"""Starts a throwaway Spark cluster, with two executors and a Connect server, on loopback."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.warehouses.servers import MissingServerError, _free_port

_HOST = "127.0.0.1"
_SETTINGS = {
    "spark.connect.grpc.binding.address": _HOST,
    "spark.driver.host": _HOST,
    "spark.driver.bindAddress": _HOST,
    "spark.ui.enabled": "false",
    "spark.master.rest.enabled": "false",
    "spark.log.level": "WARN",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "Asia/Kolkata",
    "spark.locality.wait": "0",
}


@contextmanager
def spark(executor_megabytes=1024, python_path=Path(__file__).parent.parent):
    """Its URI. Its executors import dmql from `python_path`.

    DMQL_TEST_SPARK may name a cluster that is running already.
    """
    if uri := os.environ.get("DMQL_TEST_SPARK"):
        yield uri
        return
    package = importlib.util.find_spec("pyspark")
    if package is None:
        raise MissingServerError("pyspark is not installed; it is in the extra named spark")
    if not shutil.which("java"):
        raise MissingServerError("Java is not installed; Debian has it in default-jre-headless")
    home, port = Path(package.origin).parent, _free_port()
    with tempfile.TemporaryDirectory(prefix="dmql-spark-") as folder:
        settings = {
            **_SETTINGS,
            "spark.connect.grpc.binding.port": port,
            "spark.executor.memory": f"{executor_megabytes}m",
            "spark.sql.warehouse.dir": f"{folder}/tables",
        }
        command = [
            home / "bin/spark-submit",
            "--master",
            f"local-cluster[2,1,{executor_megabytes}]",
        ]
        command += [f"--conf={name}={value}" for name, value in settings.items()]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        # Workers keep their files under SPARK_HOME.
        own_home = Path(folder, "home")
        own_home.mkdir()
        for part in ("bin", "jars", "python"):
            (own_home / part).symlink_to(home / part)
        environment = {
            **os.environ,
            "SPARK_HOME": str(own_home),
            "SPARK_LOCAL_IP": _HOST,
            "SPARK_LOCAL_DIRS": folder,
            "PYSPARK_PYTHON": sys.executable,
            "PYTHONPATH": str(python_path),
        }
        log = Path(folder, "log")
        with log.open("w") as output:
            server = subprocess.Popen(
                [*command, "spark-internal"],
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + 180
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text())
                time.sleep(0.2)
            yield f"sc://{_HOST}:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # The executors are in its group.
            server.wait()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
