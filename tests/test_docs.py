"""The docs say what the code does."""

import json
import re

import pytest

import boxwright
from boxwright.schemas.findings import RULES
from tests.workspace import CAT, REPOSITORY, voc_xml

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def page(name):
    return (REPOSITORY / f"docs/{name}.md").read_text("utf-8")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


def test_the_table_of_codes():
    rows = re.findall(r"^\| `(\w+-[\w-]+)` \|.*\|(.*\|.*)\|$", page("findings"), re.MULTILINE)
    documented = {code: re.findall(r"\w+", actions) for code, actions in rows}
    assert documented == {code: [rule.default, *rule.alternatives] for code, rule in RULES.items()}


def test_every_config_key_and_public_name_is_listed():
    sections = json.loads((REPOSITORY / "schemas/json/config.schema.json").read_text())["properties"]
    keys = [key for section in sections.values() for key in section.get("items", section)["properties"]]
    text = page("config") + page("runners")
    assert [key for key in keys if not re.search(rf"`(runner\.)?{key}`", text)] == []
    assert [
        name for name in boxwright.__all__ if f"`{name}" not in page("python") or not getattr(boxwright, name)
    ] == []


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
