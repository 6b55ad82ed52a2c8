"""The docs say what the code does."""

import re

import pytest

import boxwright
from boxwright.schemas.findings import RULES
from tests.workspace import CAT, REPOSITORY, voc_xml

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CONTRIBUTING.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
INTERFACE = (REPOSITORY / "tests/released/interface.txt").read_text("utf-8")
PUBLIC_NAMES = set(re.findall(r"^(?:storage\.)?\w+", INTERFACE, re.MULTILINE)) - {"config", "storage"}
FLAGS = re.findall(r"^\$ boxwright (\w*) (-\S+)", INTERFACE, re.MULTILINE)
CONFIG_KEYS = re.findall(r"^config (\w+)\.(\S+)(.*)", INTERFACE, re.MULTILINE)


def page(name):
    return (REPOSITORY / f"docs/{name}.md").read_text("utf-8")


def section(name, heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", page(name), re.MULTILINE | re.DOTALL)[1]


def code_words(text):
    """Returns the whole words that are set as code, so that `BoxwrightError` does not count as `Box`."""
    spans = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    return set(re.findall(r"[\w.-]+", " ".join(spans)))


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_table_of_codes():
    rows = re.findall(r"^\| `(\w+-[\w-]+)` \|.*\|(.*\|.*)\|$", page("findings"), re.MULTILINE)
    documented = {code: re.findall(r"\w+", actions) for code, actions in rows}
    assert documented == {code: [rule.default, *rule.alternatives] for code, rule in RULES.items()}


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (REPOSITORY / "README.md").read_text("utf-8")))
    assert linked == {path.name for path in (REPOSITORY / "docs").glob("*.md")}


def test_the_table_of_names_is_the_released_one():
    table = section("python", "The Python interface").partition("\n|")[2]
    assert code_words(table) == PUBLIC_NAMES


def test_every_flag_is_described():
    words = {name: code_words(page(name)) for name in ("config", "tools")}
    home = {"show": "tools", "diff": "tools", "audit": "tools", "convert": "tools"}
    assert [(command, flag) for command, flag in FLAGS if flag not in words[home.get(command, "config")]] == []


def test_every_config_key_and_choice_is_described():
    missing = []
    for part, key, rest in CONFIG_KEYS:
        choices = re.findall(r"(?<= )\w+", rest)
        if part == "runner":
            text, wanted = section("runners", "Settings"), [f"runner.{key}"]
        elif part == "sources" and key in ("options", "format") and rest:
            text, wanted = page("input-formats"), [word.removeprefix("columns.") for word in rest.split()]
            wanted = [word for word in wanted if word.isidentifier()]
        elif part == "output" and (key.startswith("options.") or (key == "formats" and rest)):
            text, wanted = page("record-formats"), choices or [key.rpartition(".")[2]]
        else:
            text, wanted = section("config", part), [key, *choices]
        missing += [(part, key, word) for word in wanted if word not in code_words(text)]
    assert len(CONFIG_KEYS) > 50
    assert missing == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_examples_use_only_real_flags_and_keys(path):
    text = path.read_text("utf-8")
    for command, arguments in re.findall(r"(?:^|`|\$ )boxwright (\w+)([^`#\n]*)", text, re.MULTILINE):
        for flag in re.findall(r"(?<=[ \[])--?\w[\w-]*", arguments.partition(" -- ")[0]):
            assert (command, flag) in FLAGS or ("", flag) in FLAGS
    keys = {(part, key) for part, key, _ in CONFIG_KEYS}
    assert set(re.findall(r"--set '?(\w+)\.(?:\d+\.)?(\w+)", text)) <= keys


@pytest.mark.parametrize(
    "name", ["Box", "Annotation", "AnnotatedImage", "CheckedBox", "CheckedImage", "Record", "Fault", "Finding"]
)
def test_the_data_model_lists_every_field(name):
    first_column = re.findall(r"^\|([^|]*)", section("data-model", name), re.MULTILINE)
    assert code_words("".join(first_column)) == set(getattr(boxwright, name).__struct_fields__)


def test_the_python_snippets_run(workspace, monkeypatch):
    for stem, size in {"wide": (640, 40), "narrow": (80, 40)}.items():
        workspace.image(f"my_export/{stem}.jpg", size)
        workspace.write(f"my_export/{stem}.xml", voc_xml(f"{stem}.jpg", [CAT], size))
    workspace.config({"annotations": "my_export"})
    monkeypatch.chdir(workspace.root)
    written = []
    for snippet in re.findall(r"```python\n(.*?)```", page("python"), re.DOTALL):
        exec(snippet, {})
        written.append(sorted(workspace.items()))
    assert written == [["narrow.jpg", "wide.jpg"], ["wide.jpg"]]
