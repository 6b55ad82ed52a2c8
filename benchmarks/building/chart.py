"""The README's bar chart."""

from collections.abc import Mapping

_ROW, _LEFT, _BARS = 30, 250, 330


def bar_chart(seconds: Mapping[str, float]) -> str:
    """An SVG that reads on light and dark pages. The first bar is ours."""
    rows = []
    for index, (name, value) in enumerate(seconds.items()):
        top, length = index * _ROW + 6, _BARS * value / max(seconds.values())
        colour = "#8c959f" if index else "#1f9d78"
        rows += [
            f'<text x="{_LEFT - 10}" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length:.0f}" height="18" rx="3" fill="{colour}"/>',
            f'<text x="{_LEFT + length + 8:.0f}" y="{top + 14}">{value:.1f} s</text>',
        ]
    size = f'width="{_LEFT + _BARS + 70}" height="{len(seconds) * _ROW}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14" fill="#768390">'
    return "\n".join((head, *rows, "</svg>\n"))
