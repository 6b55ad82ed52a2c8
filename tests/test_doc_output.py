"""The terminal output in the README and the manual is what the commands print."""

import contextlib
import io
import json
import re
import shlex
import shutil

import pytest
from click.testing import CliRunner

import boxwright
from boxwright.builder import cli
from boxwright.dataset import journal
from tests.workspace import REPOSITORY

PROGRESS = re.compile(r"^(Reading annotations|Inspecting images|Planning|Writing records|Publishing).*\n", re.MULTILINE)
VARYING = re.compile(r"\d+\.\d s\b|loss \d+\.\d+")
TROUBLESHOOTING = (REPOSITORY / "docs/troubleshooting.md").read_text("utf-8")
MESSAGES = dict(re.findall(r"^### ([^\n]*)\n\n```text\n(.*?)```", TROUBLESHOOTING, re.MULTILINE | re.DOTALL))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a copy of the sample."""
    shutil.copytree(REPOSITORY / "sample_data", tmp_path / "sample_data", ignore=shutil.ignore_patterns("out"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """Returns each command in a page's console blocks, with the output shown below it."""
    return [pair for block in blocks(page, "console") for pair in re.findall(r"\$ (.*)\n((?:(?!\$ ).*\n)*)", block)]


def run_boxwright(arguments):
    """Runs the command in this process, and returns what stays on the terminal."""
    done = CliRunner().invoke(cli.boxwright, shlex.split(arguments), standalone_mode=False)
    if done.exception and not isinstance(done.exception, boxwright.BoxwrightError):
        raise done.exception
    return PROGRESS.sub("", done.output) + (f"Error: {done.exception}" if done.exception else "")


def run(command, folder):
    """Stands in for a shell, which not every system has."""
    match shlex.split(command):
        case ["boxwright", *arguments]:
            return run_boxwright(shlex.join(arguments))
        case ["cat", name]:
            return (folder / name).read_text("utf-8")
        case ["python", name]:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec((folder / name).read_text("utf-8"), {})
            return printed.getvalue()
        case ["cp", "-r", source, target]:
            shutil.copytree(folder / source, folder / target)
        case ["rm", *patterns]:
            for path in [path for pattern in patterns for path in folder.glob(pattern)]:
                path.unlink()
        case _:
            pytest.fail(f"Teach this test to run: {command}")
    return ""


def assert_shows(shown, printed):
    """Compares word by word, since a terminal wraps lines. `...` stands for any text; times and losses may vary."""
    expected, actual = (" ".join(VARYING.sub("#", text).split()) for text in (shown, printed))
    pattern = ".*".join(re.escape(part.strip()) for part in expected.split("..."))
    assert re.fullmatch(pattern, actual), f"The page shows:\n{shown}\nThe command printed:\n{printed}"


def test_the_readme(folder):
    ((command, shown),) = commands("README.md")
    assert_shows(shown, run(command, folder))
    exec(*blocks("README.md", "python"), {})


def test_the_tutorial(folder):
    shutil.copytree(folder / "sample_data/voc", folder / "my_export")
    (folder / "train.py").write_text(*blocks("docs/tutorial.md", "python"))
    for command, shown in commands("docs/tutorial.md"):
        assert_shows(shown, printed := run(command, folder))
    first, _, last = map(float, re.findall(r"loss (.*)", printed))
    assert last < first / 2


def test_the_recipes(folder):
    for command, shown in commands("docs/recipes.md"):
        assert_shows(shown, run(command, folder))
    exec(*blocks("docs/recipes.md", "python"), {})


def assert_explained(heading, printed):
    assert_shows(f"... {MESSAGES[heading]} ...", printed)


@pytest.mark.parametrize(
    ("heading", "arguments"),
    [
        ("No annotations are found", "sample_data/voc/JPEGImages"),
        ("Several formats are found", "sample_data"),
        ("A setting is wrong", "sample_data/voc --set validation.policy.box-inverted=clip"),
        ("Too many images are rejected", "sample_data/voc --set validation.max_rejected=0.05"),
        ("Every image is missing", "sample_data/voc --images sample_data/csv/images"),
    ],
)
def test_messages_about_the_call(folder, heading, arguments):
    assert_explained(heading, run_boxwright(f"build {arguments} -o out"))


def test_messages_about_the_input(folder):
    table = folder / "sample_data/csv/boxes.csv"
    table.write_bytes(table.read_bytes().replace(b"cabin", "café".encode("cp1252")))
    assert_explained("The text is not UTF-8", run_boxwright("build sample_data/csv -o out"))

    instances = folder / "sample_data/coco/instances.json"
    coco = json.loads(instances.read_bytes())
    for entry in coco["annotations"]:
        x, y, width, height = entry["bbox"]
        entry["bbox"] = [x, y, x + width, y + height]
    instances.write_text(json.dumps(coco))
    assert_explained("The numbers of a box are in another order", run_boxwright("build sample_data/coco -o out"))

    shutil.rmtree(folder / "sample_data/coco/images")
    printed = run_boxwright("build sample_data/coco/instances.json -o out")
    assert_explained("The images are not found", printed)


def test_messages_about_the_output_folder(folder):
    with journal.locked((folder / "out").as_posix()):
        assert_explained("The output folder is busy", run_boxwright("build sample_data/csv -o out"))
    (folder / "out/report.html").write_text("Mine.")
    assert_explained("The output folder holds other files", run_boxwright("build sample_data/csv -o out"))


def test_messages_about_a_dataset(folder):
    run_boxwright("build sample_data/csv -o out")
    printed = run_boxwright(
        "build sample_data/csv -o out --set labels.rename.balloon=zeppelin --set output.compression=gzip"
    )
    assert_explained("Class ids are not in alphabetical order", printed)
    assert_explained("There is no validation split", run_boxwright("show out --split val"))
    with pytest.raises(boxwright.ConfigError) as raised:
        boxwright.open("out")[0]
    assert_explained("Records cannot be indexed", f"ConfigError: {raised.value}")
    (folder / "out/tfrecord/train-00000-of-00001.tfrecord.gz").write_bytes(bytes(1000))
    assert_explained("A shard is damaged", run_boxwright("verify out"))
