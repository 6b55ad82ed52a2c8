import shlex
import sys

import pytest

from boxwright import storage
from boxwright.pipelines import runners
from boxwright.pipelines.runners import job
from boxwright.pipelines.runners.options import flags, option
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError
from tests.pipelines.runners.graphs import run_step
from tests.stores import LOOPBACK, free_port

DATAFLOW = {"project": "p", "region": "r", "temp_location": "gs://b/temp"}
ANY_JAVA = {"job_server_java_launcher": sys.executable}


@pytest.mark.parametrize(
    ("written", "name"),
    [("DirectRunner", "direct"), ("Flink", "flink"), ("DataflowRunner", "dataflow"), ("SparkRunner", "SparkRunner")],
)
def test_names(written, name):
    assert runners.canonical_name(written) == name


def test_options_become_flags_and_the_command_line_wins():
    options = {"region": "a", "experiments": ["x", "y"], "labels": {"k": 1}, "on": True, "off": False, "unset": None}
    runner = Runner(options=options, arguments=("--region", "b"))
    assert flags(runner) == [
        "--region=a",
        "--experiments=x",
        "--experiments=y",
        '--labels={"k": 1}',
        "--on",
        "--region",
        "b",
    ]
    assert [option(runner, name) for name in ("region", "on", "off", "reg")] == ["b", "true", None, None]


def test_an_option_that_is_on_by_default_can_be_switched_off():
    runner = Runner(options={"pipeline_type_check": False})
    pipeline = job.make_pipeline(lambda _: None, job.FnApiRunner(), runner)
    assert pipeline.options.get_all_options()["pipeline_type_check"] is False


@pytest.mark.parametrize(
    ("runner", "saying"),
    [
        (Runner("flnk"), "Did you mean 'flink'"),
        (Runner("no.such.Runner"), "cannot be loaded"),
        (Runner(arguments=("--runner=FlinkRunner",)), "runner.name"),
        (Runner("dataflow", {"project": "p"}), "needs region, temp_location"),
        (Runner("dataflow", {**DATAFLOW, "temp_location": "/tmp"}), "temp_location is '/tmp'"),
        (Runner("dataflow", {**DATAFLOW, "staging_location": "gs://b"}), "staging_location is 'gs://b'"),
        (Runner("dataflow", {**DATAFLOW, "template_location": "gs://b/t"}), "template"),
        (Runner("dataflow", DATAFLOW), "local path '/data'"),
        (Runner("flink", {**ANY_JAVA, "environment_type": "DOCKER"}), "local path '/data'"),
        (Runner("flink", {**ANY_JAVA, "flink_job_server_jar": "no.jar"}), "no file 'no.jar'"),
        (Runner("flink", ANY_JAVA, plugins=("no-such-plug-in",)), "'no-such-plug-in', which is not installed"),
    ],
)
def test_wrong_settings(runner, saying):
    with pytest.raises(ConfigError, match=saying):
        runners.check(runner, ["/data"])


@pytest.mark.parametrize(
    ("runner", "settings"),
    [
        (Runner(arguments=("--runner=FlinkRunner",)), ["name=flink"]),
        (
            Runner("dataflow", {"project": "p"}),
            ["options.region=us-central1", 'options.temp_location="gs://my-bucket/temp"'],
        ),
        (Runner("dataflow", {**DATAFLOW, "staging_location": "b"}), ['options.staging_location="gs://my-bucket/temp"']),
        (Runner("dataflow", {**DATAFLOW, "template_location": "gs://b/t"}), ["options.template_location=null"]),
        (
            Runner("flink", {**ANY_JAVA, "environment_type": "DOCKER"}),
            ["options.environment_type=EXTERNAL", 'options.environment_config="localhost:50000"'],
        ),
    ],
)
def test_remedies_can_be_pasted(runner, settings):
    with pytest.raises(ConfigError) as caught:
        runners.check(runner, ["/data"])
    words = shlex.split(str(caught.value)[str(caught.value).index("--set") :])
    assert words == [word for setting in settings for word in ("--set", f"runner.{setting}")]


@pytest.mark.parametrize(
    ("module", "runner", "path", "extra"),
    [
        ("apitools", Runner("dataflow", DATAFLOW), "gs://b/a", "dataflow"),
        ("boto3", Runner(), "s3://b/a", "s3"),
        ("google.cloud.storage", Runner(), "gs://b/a", "gcs"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, module, runner, path, extra):
    monkeypatch.setitem(sys.modules, module, None)
    storage._object_store.cache_clear()
    with pytest.raises(ConfigError, match=rf"pip install '.\[{extra}\]'"):
        runners.check(runner, [path])


@pytest.mark.parametrize("options", [{}, {"flink_submit_uber_jar": True}])  # With no master, nothing can be uploaded.
def test_no_java(monkeypatch, options):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RunnerError, match="needs Java"):
        runners.check(Runner("flink", options), [])


def test_no_flink_master(s3_server):
    for address in (f"{LOOPBACK}:{free_port()}", s3_server.url):  # Nothing listens; something else does.
        with pytest.raises(RunnerError, match=f"No Flink master answers at .*{address}"):
            runners.check(Runner("flink", {**ANY_JAVA, "flink_master": address}), [])


def test_a_value_that_beam_refuses(capfd):
    with pytest.raises(ConfigError, match=r"num_workers: invalid int value: 'many'"):
        run_step(print, Runner(options={"num_workers": "many"}))
    assert capfd.readouterr() == ("", "")


@pytest.mark.posix
def test_a_java_that_fails_without_a_word(tmp_path):
    (jar := tmp_path / "empty.jar").touch()
    with pytest.raises(RunnerError, match="false ended with status 1"):
        run_step(print, Runner("flink", {"job_server_java_launcher": "false", "flink_job_server_jar": str(jar)}))
