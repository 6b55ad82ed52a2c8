"""Decides, before a shard is written, whether the data is fit to be published, and if not explains why."""

from collections.abc import Sequence

from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Config
from boxwright.schemas.findings import RULES, Action
from boxwright.schemas.manifest import ImageCounts
from boxwright.schemas.summary import FindingCount
from boxwright.schemas.text import counted


def refusal(census: Census, images: ImageCounts, tallies: Sequence[FindingCount], config: Config) -> str | None:
    """Returns why the build is refused, or None. `tallies` are sorted by severity, and then commonest first."""
    if census.unreadable:
        return "\n".join(sorted(census.unreadable))
    worst = tallies[0] if tallies else None
    if worst and worst.example.action is Action.FAIL:
        code = worst.example.code
        return (
            f"`validation.policy` stops the build at {code}, found {counted(worst.count, 'time')}.\n{_example(worst)}\n"
            f"To go on, use --set validation.policy.{code}={RULES[code].default}"
        )
    # Skipped images do not count against the budget, but may be why nothing is left.
    blamed = (Action.REJECT,) if images.written else (Action.REJECT, Action.SKIP)
    causes = [tally for tally in tallies if tally.example.action in blamed]
    cause = f"\n{_cause(max(causes, key=lambda tally: census.left_out_by[tally.example.code]))}" if causes else ""
    if not images.read:
        places = ", ".join(f"{source.annotations} ({source.format})" for source in config.sources)
        return f"No annotated image was found in {places}. Check the source's `annotations` and `format`.{cause}"
    if not images.written:
        keys = sorted(f"`{reason}`" for reason in census.reasons if reason not in RULES)
        by_config = f" Some were left out by {' and '.join(keys)}." * bool(keys)
        return f"No record would be written: of {counted(images.read, 'image')}, all were left out.{by_config}{cause}"
    rejected, wanted = images.rejected - census.unwanted_rejected, images.read - census.unwanted
    share, budget = rejected / wanted, config.validation.max_rejected
    if share > budget:
        noun = "wanted image" if census.unwanted else "image"
        return (
            f"{rejected:,} of {counted(wanted, noun)} ({share:.1%}) were rejected, "
            f"past the {budget * 100:g}% that `validation.max_rejected` allows.{cause}\n"
            "To build without those images, use --set validation.max_rejected=1"
        )
    return None


def _cause(tally: FindingCount) -> str:
    return f"The commonest cause is {tally.example.code}, found {counted(tally.count, 'time')}.\n{_example(tally)}"


def _example(tally: FindingCount) -> str:
    finding = tally.example
    return f"For example{f', {finding.place}' if finding.place else ''}: {finding.message}"
