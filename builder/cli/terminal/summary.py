"""The closing summary."""

import textwrap
from itertools import groupby
from operator import attrgetter

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from boxwright import storage
from boxwright.builder.job import Result
from boxwright.builder.report.verdict import Tally, Verdict, counted_classes, judge, trial_warning
from boxwright.dataset import layout
from boxwright.dataset.shard_patterns import patterns_by_format
from boxwright.pipelines.context import Count, RunContext
from boxwright.records.label_map import LABEL_MAP_NAME
from boxwright.schemas.findings import RULES
from boxwright.schemas.outcomes import Outcome
from boxwright.schemas.remedies import SETTING, shortened
from boxwright.schemas.summary import Summary
from boxwright.schemas.text import counted, printable

_COLOURS = {Outcome.STOPPED: "red", Outcome.REJECTED: "red", Outcome.REMAINS: "yellow"}
_TONES = {"lost": "red", "harmful": "yellow", "good": "green"}
_LONGEST_MESSAGE = 500


def show_result(console: Console, result: Result, context: RunContext, seconds: float) -> None:
    summary, verdict = result.summary, judge(result.summary)
    remains = f" {verdict.what_remains}" * bool(verdict.problems)
    _paragraph(console, f"{verdict.headline}.{remains}", indent=0, style=f"bold {_TONES[verdict.tone]}")
    console.print(_headline(result, seconds), soft_wrap=True)
    if summary.limit:
        _paragraph(console, trial_warning(summary), indent=0, style="yellow")
    if summary.left_out and summary.complete:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.left_out.items())
        _paragraph(console, f"Left out: {reasons}", indent=0, style="dim")
    if summary.changes:
        counts = ", ".join(f"{count:,} {change}" for change, count in summary.changes.counts.items() if count)
        path = short_path(storage.join(result.folder, layout.CHANGES))
        pointer = f" See {path}" * summary.changes.has_file
        _paragraph(console, f"Records changed since the last build: {counts}.{pointer}", indent=0)
    _show_problems(console, summary, verdict)
    shown = [tally for tally in verdict.tallies if summary.complete and not tally.remaining]
    for outcome, tallies in groupby(shown, attrgetter("outcome")):
        _heading(console, outcome.heading)
        for tally in tallies:
            _show_tally(console, tally)
    if summary.splits and summary.refusal is None:
        console.print()
        console.print(Padding.indent(_splits(summary, with_shards=result.manifest is not None), 2))
    if notes := [*summary.notes, *_savings(result, context)]:
        console.print()
    for note in notes:
        _paragraph(console, f"Note: {note}", indent=2)
    console.print()
    places = _places(result)
    for label, path in places:
        label = label.ljust(max(len(label) for label, _ in places))
        console.print(Text.assemble("  ", (printable(label), "dim"), "  ", printable(short_path(path))), soft_wrap=True)


def short_path(path: str) -> str:
    """Returns the path relative to the working folder, if it lies there."""
    here, path = storage.absolute("."), storage.as_typed(path)
    return "." if path == here else storage.below(here, path) or path


def _show_problems(console: Console, summary: Summary, verdict: Verdict) -> None:
    if not verdict.problems:
        return
    _heading(console, Outcome.REMAINS.heading)
    if warning := summary.leak_warning:
        _paragraph(console, warning, indent=2, style="bold yellow")
    tallies = {str(tally.example.code): tally for tally in verdict.tallies}
    for problem in verdict.problems:
        if tally := tallies.get(problem.name):
            _show_tally(console, tally)
        else:
            _paragraph(console, f"{problem.amount or ''} {problem.name}".strip(), indent=2, style="bold yellow")
        if not tally or problem.harm != RULES[tally.example.code].harm:
            _paragraph(console, problem.harm, indent=4, style="dim")


def _heading(console: Console, words: str) -> None:
    console.print()
    console.print(Text(f"{words}:", "bold"))


def _show_tally(console: Console, tally: Tally) -> None:
    finding, style = tally.example, f"bold {_COLOURS.get(tally.outcome, 'cyan')}"
    console.print(Text.assemble("  ", (finding.code, style), f" × {tally.total:,}, {finding.action}"))
    message = finding.message
    if not (tally.needs_remedy or tally.remaining):
        message = message.removesuffix(RULES[finding.code].remedy).rstrip()
    example = f"{finding.place}: {message}" if finding.place else message
    _paragraph(console, shortened(example, _LONGEST_MESSAGE), indent=4, style="dim")


def _headline(result: Result, seconds: float) -> Text:
    images = result.summary.images
    if result.manifest:
        verb, passed = "Up to date:" if result.unchanged else "Built", counted(result.summary.records, "record")
        outcome = f"{passed} from {counted(images.read, 'image')}"
    else:
        verb, outcome = "Checked", f"{counted(images.read, 'image')}: {images.written:,} usable"
    left_out = [
        f"{count:,} {word}" for count, word in ((images.rejected, "rejected"), (images.skipped, "skipped")) if count
    ]
    classes = counted_classes(result.summary)
    details = ", ".join((outcome, *left_out))
    return Text.assemble((verb, "bold"), f" {details}; {classes}; {seconds:.1f} s")


def _splits(summary: Summary, *, with_shards: bool) -> Table:
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("split")
    tiled = summary.tiled_images
    for name in ("images", *["tiles"] * bool(tiled), "boxes", *["shards"] * with_shards):
        table.add_column(name, justify="right")
    for name, split in summary.splits.items():
        counts = (*([tiled[name]] if tiled else []), split.images, split.boxes, *[split.shards] * with_shards)
        table.add_row(Text(name), *(f"{count:,}" for count in counts))
    return table


def _savings(result: Result, context: RunContext) -> list[str]:
    cached, kept = context.counts[Count.CACHED], context.counts[Count.KEPT]
    reused = [counted(count, noun) for count, noun in ((cached, "inspection"), (kept, "written record")) if count]
    return [f"Reused {' and '.join(reused)} from an earlier run."] if reused and not result.unchanged else []


def _places(result: Result) -> list[tuple[str, str]]:
    places = []
    for format, patterns in patterns_by_format(result.manifest.formats if result.manifest else {}).items():
        if len(set(patterns.values())) == 1 < len(patterns):
            places.append((format, next(iter(patterns.values()))))
        else:
            places += [(f"{format} {split}", pattern) for split, pattern in patterns.items()]
    if result.manifest:
        places.append(("label map", LABEL_MAP_NAME))
    if result.summary.has_similar_file:
        places.append(("near-copies", layout.SIMILAR))
    if result.summary.findings:
        places.append(("findings", f"{layout.ERRORS}/"))
        if layout.FINDINGS_TABLE in result.files:
            places.append(("as table", layout.FINDINGS_TABLE))
    if layout.PROVENANCE in result.files:
        places.append(("provenance", layout.PROVENANCE))
    return [(label, storage.join(result.folder, path)) for label, path in (*places, ("report", layout.REPORT))]


def _paragraph(console: Console, text: str, *, indent: int, style: str = "") -> None:
    """Prints the text wrapped on a terminal, and as one line in a log, where it may be searched for."""
    # A setting is never broken, so that it can be copied. No printable text has the NULs that stand in for its spaces.
    line = SETTING.sub(lambda match: match[0].replace(" ", "\0"), printable(text))
    width = max(20, console.width - indent)
    for part in (
        textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False) if console.is_terminal else [line]
    ):
        console.print(" " * indent, Text(part.replace("\0", " "), style), sep="", soft_wrap=True)
