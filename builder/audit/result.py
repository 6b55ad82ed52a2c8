"""Everything that an audit found."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from boxwright.builder.audit.precision import Precision
from boxwright.builder.audit.suspects import Reason, Verdict
from boxwright.builder.audit.table import Table
from boxwright.schemas.text import counted

_LEAST_LISTED = 20


@dataclass(frozen=True)
class Audit:
    table: Table
    verdicts: list[Verdict]  # For each box and each missing box, the most suspect first.
    warnings: list[str]  # Why the result may mislead. They are shown before all else.
    notes: list[str]
    precision: dict[str, dict[str, Precision]]  # By split and class.

    @cached_property
    def suspects(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.is_suspect]

    @property
    def listed(self) -> list[Verdict]:
        """The suspects or, where there are few, the first boxes of the ranking."""
        return self.verdicts[: max(_LEAST_LISTED, len(self.suspects))]

    @property
    def reasons(self) -> list[tuple[Reason, int]]:
        return Counter(verdict.reason for verdict in self.suspects).most_common()

    @property
    def headline(self) -> str:
        unit = "tile" if any(image.tile for image in self.table.images) else "image"
        size = f"{counted(len(self.table.label), 'box')} in {counted(len(self.table.images), unit)}"
        return f"{counted(len(self.suspects), 'suspect')} among {size}"
