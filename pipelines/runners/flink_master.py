"""The REST interface of a Flink cluster."""

import errno
import ipaddress
import json
import socket
import time
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from boxwright.pipelines.runners.options import option
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import RunnerError
from boxwright.schemas.text import quoted

_EMBEDDED = ("[auto]", "[local]")  # Beam's words for a Flink inside the job server.
_ENDED = ("CANCELED", "FAILED", "FINISHED")
_SECONDS_TO_ANSWER = 10
_SECONDS_TO_CANCEL = 30


class FlinkMaster:
    def __init__(self, address: str) -> None:
        self._url = (address if "://" in address else f"http://{address}").rstrip("/")

    @staticmethod
    def named_by(runner: Runner) -> "FlinkMaster | None":
        address = (option(runner, "flink_master") or "[auto]").strip()
        return None if address in _EMBEDDED else FlinkMaster(address)

    def is_on_this_machine(self) -> bool:
        host = urlsplit(self._url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def version(self) -> str:
        """Returns the major and minor version, such as 1.20."""
        return ".".join(self._request("overview", "flink-version").split(".")[:2])

    def slots(self) -> int:
        """Returns the number of free slots. It may be 0 where TaskManagers start on demand."""
        return int(self._request("overview", "slots-available"))

    def task_managers(self) -> list[tuple[str, int]]:
        """Returns the host and port on which each TaskManager listens."""
        addresses = (urlsplit(manager["path"]) for manager in self._request("taskmanagers", "taskmanagers"))
        return [(address.hostname, address.port) for address in addresses if address.hostname and address.port]

    def distant_task_manager(self) -> str | None:
        """Returns the address of a TaskManager that does not share this machine's network, if there is one.

        One with a local address but a free port is either behind a tunnel, or has just died while others live.
        """
        errors = {f"{host}:{port}": _error_of_binding(host, port) for host, port in self.task_managers()}
        harmless = (errno.EADDRINUSE, None) if errno.EADDRINUSE in errors.values() else ()
        return next((address for address, error in errors.items() if error not in harmless), None)

    def cancel(self, job_name: str) -> None:
        """Returns when no job of this name is running. Raises RunnerError if one still is after half a minute."""
        deadline = time.monotonic() + _SECONDS_TO_CANCEL
        while time.monotonic() < deadline:
            jobs = [job for job in self._request("jobs/overview", "jobs") if job["name"] == job_name]
            if all(job["state"] in _ENDED for job in jobs):
                return
            for job in jobs:
                if job["state"] not in (*_ENDED, "CANCELLING"):
                    self._request(f"jobs/{job['jid']}?mode=cancel", method="PATCH")
            time.sleep(0.5)
        raise RunnerError(f"Flink has not stopped it after {_SECONDS_TO_CANCEL} seconds.")

    def _request(self, resource: str, field: str | None = None, method: str = "GET") -> Any:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # As Flink's own client connects.
        try:
            request = urllib.request.Request(f"{self._url}/{resource}", method=method)
            with direct.open(request, timeout=_SECONDS_TO_ANSWER) as answer:
                return field and json.load(answer)[field]
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise RunnerError(
                f"No Flink master answers at {quoted(self._url)}: {getattr(error, 'reason', error)}. Start the "
                "cluster, or set runner.options.flink_master to the host and port of its web interface."
            ) from error


def _error_of_binding(host: str, port: int) -> int | None:
    """Tells, without calling it, whether an address is this machine's and whether a program here listens on it."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.bind((host, port))
    except OSError as error:
        return error.errno
    return None
