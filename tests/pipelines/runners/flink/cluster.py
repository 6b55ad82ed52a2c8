"""A standalone Flink cluster on loopback: one JobManager, and TaskManagers of one slot each.

As on machines of their own, they cannot see the submitter's temporary folder, its checkout or the tests' files.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from tests.stores import LOOPBACK, free_port
from tests.waiting import wait_for
from tests.workspace import REPOSITORY

_SMALL_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
_NEEDS = "The Flink tests need bubblewrap (apt-get install bubblewrap), and either root or user namespaces."


class Cluster:
    def __init__(self, home, folder):
        self.home, self.folder = home, folder  # Of what is hidden, these two are shared again.
        self.address = f"{LOOPBACK}:{free_port()}"
        self.job_manager, self.task_managers = None, {}
        self._started = 0

    def __enter__(self):
        assert shutil.which("bwrap"), _NEEDS
        assert subprocess.run([*self._sandbox(), "true"]).returncode == 0, _NEEDS
        self._configure()
        self.job_manager = self._start("jobmanager", "jobmanager")
        return self

    def __exit__(self, *failure):
        for process in (*self.task_managers.values(), self.job_manager):
            _kill(process)

    def runner(self, **options):
        """Returns the config's `runner` section. Each TaskManager starts a Python worker of its own."""
        return {
            "name": "flink",
            "options": {
                "flink_master": self.address,
                "flink_job_server_jar": str(self.home / "job-server.jar"),
                "job_server_jvm_properties": _SMALL_JVM,
                "environment_type": "PROCESS",
                "environment_config": json.dumps({"command": str(self.folder / "boot")}),
                "environment_cache_millis": 30_000,  # Or else each stage starts a new worker.
                **options,
            },
        }

    def fill_up(self):
        """Starts TaskManagers until there are two, and waits for their slots."""
        while len(self.task_managers) < 2:
            self.start_task_manager()
        wait_for(self._is_ready)

    def start_task_manager(self):
        self._started += 1
        name = f"taskmanager-{self._started}"
        self.task_managers[name] = self._start("taskmanager", name, f"-Dtaskmanager.resource-id={name}")

    def kill(self, name):
        _kill(self.task_managers.pop(name))

    def ask(self, resource):
        with urllib.request.urlopen(f"http://{self.address}/{resource}", timeout=60) as answer:
            return json.load(answer)

    def jobs(self):
        """Returns the cluster's jobs, the oldest first."""
        return sorted(self.ask("jobs/overview")["jobs"], key=lambda job: job["start-time"])

    def task_managers_that_ran(self, step):
        """Returns the names of the TaskManagers on which a step of the last job gave any output."""
        job = f"jobs/{self.jobs()[-1]['jid']}"
        return {
            task["taskmanager-id"]
            for vertex in self.ask(job)["vertices"]
            if step in vertex["name"]
            for task in self.ask(f"{job}/vertices/{vertex['id']}")["subtasks"]
            if task["metrics"]["write-records"]
        }

    def sees(self, path):
        """Returns, for the command line of each TaskManager and each process below it, whether it has the path."""
        seen = {}
        for manager in list(self.task_managers.values()):
            for process in psutil.Process(manager.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    seen[" ".join(process.cmdline())] = os.path.exists(f"/proc/{process.pid}/root{path}")
        return seen

    def _sandbox(self):
        hidden = sorted({Path(tempfile.gettempdir()), self.folder.parent, REPOSITORY})
        shared = (sys.base_prefix, sys.prefix, self.home, self.folder)
        mounts = [*(("--tmpfs", path) for path in hidden), *(("--bind", path, path) for path in shared)]
        return ["bwrap", "--dev-bind", "/", "/", *(word for mount in mounts for word in mount)]

    def _is_ready(self):
        with suppress(OSError):
            registered = {manager["id"] for manager in self.ask("taskmanagers")["taskmanagers"]}
            return registered == set(self.task_managers) and self.ask("overview")["slots-available"] == 2
        return False

    def _configure(self):
        shutil.copytree(self.home / "conf", self.folder / "conf")
        path = self.folder / "conf" / "config.yaml"
        java_options = yaml.safe_load(path.read_text())["env"]["java"]["opts"]["all"]
        hosts = ("jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host")
        settings = {
            **dict.fromkeys((*hosts, "rest.address", "rest.bind-address"), LOOPBACK),
            "rest.port": int(self.address.partition(":")[2]),
            "jobmanager.rpc.port": free_port(),
            "jobmanager.memory.process.size": "1g",
            "taskmanager.memory.process.size": "2g",
            "taskmanager.memory.network.fraction": 0.2,
            "jobmanager.execution.failover-strategy": "full",
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 5,
            "restart-strategy.fixed-delay.delay": "3s",
            "heartbeat.interval": "1s",
            "classloader.resolve-order": "parent-first",
            "env.java.opts.all": " ".join([java_options, *_SMALL_JVM]),
            **dict.fromkeys(("env.log.dir", "env.pid.dir", "io.tmp.dirs"), str(self.folder)),
        }
        path.write_text(yaml.safe_dump(settings, width=10_000))
        # With -S, Python skips the hook that makes the checkout importable.
        python = shlex.join([sys.executable, "-S", "-P", shutil.copy(Path(__file__).with_name("boot.py"), self.folder)])
        libraries = shlex.quote(sysconfig.get_path("purelib"))
        (self.folder / "boot").write_text(f'#!/bin/sh\nPYTHONPATH={libraries} exec {python} "$@"\n')
        (self.folder / "boot").chmod(0o755)

    def _start(self, script, name, *options):
        # Beam keeps a worker between stages only if Flink itself has loaded Beam. HADOOP_CLASSPATH takes any jars.
        jars = [str(jar) for jar in self.home.glob("beam/*.jar") if not jar.name.startswith(("flink-", "slf4j-"))]
        with open(self.folder / f"{name}.log", "wb") as log:
            return subprocess.Popen(
                [*self._sandbox(), self.home / "bin" / f"{script}.sh", "start-foreground", *options],
                cwd=self.folder,
                env={**os.environ, "FLINK_CONF_DIR": str(self.folder / "conf"), "HADOOP_CLASSPATH": ":".join(jars)},
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )


def _kill(process):
    """Kills a process and all that it started, as when its machine fails."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
