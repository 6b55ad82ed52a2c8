"""`pytest --unit` runs only the unit tests, and needs no markers to find them.

A test is no unit test if it makes a Beam pipeline (as every build does), starts a process or a server, or imports a
slow library such as TensorFlow. Every test starts, and is stopped and counted as "left out" when it tries one of these.
"""

import sys

import pytest

REASON = "not a unit test"
SLOW_EVENTS = {"subprocess.Popen", "os.fork", "os.posix_spawn", "_winapi.CreateProcess", "socket.bind"}
SLOW_IMPORTS = {"tensorflow", "datasets", "moto", "gcp_storage_emulator"}


def pytest_addoption(parser):
    parser.addoption("--unit", action="store_true", help="leave out tests that build, or start a process or a server")


def pytest_configure(config):
    if config.getoption("unit"):
        config.pluginmanager.register(UnitTestsOnly())


class UnitTestsOnly:
    def __init__(self):
        self.in_test = False
        sys.addaudithook(self.watch)

    def watch(self, event, arguments):
        is_slow = arguments[0].partition(".")[0] in SLOW_IMPORTS if event == "import" else event in SLOW_EVENTS
        if is_slow and self.in_test:
            pytest.skip(REASON)

    def pytest_collection_finish(self):
        import apache_beam

        apache_beam.Pipeline.__init__ = lambda *arguments, **options: pytest.skip(REASON)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        self.in_test = True
        try:
            return (yield)
        finally:
            self.in_test = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        return ("left out", "-", "LEFT OUT") if report.skipped and REASON in str(report.longrepr) else None
