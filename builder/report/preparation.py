"""Does the slow parts of the report on a thread, during the job. The report does again whatever fails here."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from boxwright.builder.report.page import load_template, make_pictures
from boxwright.builder.report.thumbnail_cache import Thumbnails
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.schemas.summary import Summary
from boxwright.storage.cores import limited_to


@contextmanager
def preparing_report(context: RunContext, thumbnails: Thumbnails, cores: int | None) -> Iterator[None]:
    """Compiles the page at once, and makes its pictures while the shards are written."""
    pool = ThreadPoolExecutor(1, "prepare-report")

    def make(summary: Summary, report_data: ReportData) -> None:
        try:
            with limited_to(cores):
                make_pictures(summary, report_data, thumbnails)
        finally:
            thumbnails.forget_failures()

    def start(summary: Summary, report_data: ReportData) -> None:
        with suppress(RuntimeError):  # The pool is closed: this is another build into the same place.
            pool.submit(make, summary, report_data)

    pool.submit(load_template)
    context.before_writing = start
    try:
        yield
        pool.shutdown()
    except BaseException as error:
        thumbnails.stop()
        pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)  # Ctrl-C does not wait.
        raise
