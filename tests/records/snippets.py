"""The Python examples on the docs pages about formats and reading."""

import re

from tests.workspace import REPOSITORY


def snippets(page):
    """Returns each section's examples, by its heading."""
    sections = re.split(r"^#+ (.*)\n", (REPOSITORY / "docs" / page).read_text("utf-8"), flags=re.MULTILINE)[1:]
    found = {
        heading: re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        for heading, text in zip(sections[::2], sections[1::2], strict=True)
    }
    return {heading: examples for heading, examples in found.items() if examples}
