import pytest

from boxwright.builder.report.wording import prose


@pytest.mark.parametrize(
    ("message", "html"),
    [
        ("Copies: a`x`.jpg, `y`.jpg. `skip` keeps one.", "Copies: a`x`.jpg, `y`.jpg. <code>skip</code> keeps one."),
        ("Of a`b.jpg (`tiles.size`).", "Of a`b.jpg (<code>tiles.size</code>)."),
    ],
)
def test_backticks_in_a_name_stay(message, html):
    assert prose(message) == html
