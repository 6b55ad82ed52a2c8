"""Repeats a build without Beam, which takes most of a small build's time."""

import pytest
from msgspec.structs import replace

import boxwright
from boxwright.builder import job
from boxwright.dataset import layout
from boxwright.pipelines.publishing import publish
from boxwright.pipelines.transforms import write
from tests.workspace import Workspace

WRITING_STEPS = (
    "write_shards",
    "finish_format",
    "write_error_file",
    "write_changes_file",
    "write_removed_file",
    "write_side_files",
)


class Recording:
    """Runs a build, and notes the calls with which its job wrote files. The images must stay where they are."""

    def __init__(self, config_file):
        self.config, self._calls = boxwright.load_config(config_file), []

        def noting(function):
            def noted(*arguments):
                self._calls.append((function, arguments))
                return function(*arguments)

            return noted

        with pytest.MonkeyPatch.context() as patch:
            for name in WRITING_STEPS:
                patch.setattr(write, name, noting(getattr(write, name)))
            patch.setattr(job, "publish", noting(job.publish))
            job.run(self.config)
        _, (_, self._staged, self._report) = self._calls.pop()

    def replay(self, path, report=None):
        """Checks the output, writes and publishes as the build did, anywhere. Returns the manifest, if there is one."""
        output = replace(self.config.output, path=str(path))
        with publish.open_output(replace(self.config, output=output), [layout.REPORT], locked=True) as publisher:
            place = publish.prepare(publisher, self._staged, is_check=not output.formats)

            def moved(argument):
                if argument == self._staged.destination.folder:
                    return place.folder
                if argument == self._staged.destination:
                    return place
                return output if argument == self.config.output else argument

            for function, arguments in () if place.unchanged else self._calls:
                function(*map(moved, arguments))
            return publish.publish(publisher, replace(self._staged, destination=place), report or self._report)


class OneImageBuilds:
    """Builds a dataset of the one image a.jpg at any path. Only the first build with the same options runs Beam."""

    def __init__(self, root):
        self._source, self._recordings = Workspace(root), {}
        self._source.labelled("a")

    def __call__(self, path, report=None, **output):
        return self.record(**output).replay(path, report)

    def record(self, **output):
        if (key := repr(output)) not in self._recordings:
            config = self._source.config(output={**output, "path": f"out-{len(self._recordings)}"})
            self._recordings[key] = Recording(config)
        return self._recordings[key]
