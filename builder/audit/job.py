"""One audit, from the dataset to the two files."""

from boxwright import storage
from boxwright.builder.audit import neighbours, output
from boxwright.builder.audit.comparison import CONFIDENT, compare
from boxwright.builder.audit.page import render_page
from boxwright.builder.audit.precision import average_precision
from boxwright.builder.audit.predictions.files import read_predictions
from boxwright.builder.audit.predictions.fit import fit
from boxwright.builder.audit.predictions.model import Written
from boxwright.builder.audit.ranking import rank
from boxwright.builder.audit.result import Audit
from boxwright.builder.audit.scan import Scan, scan
from boxwright.builder.audit.sheet import render_sheet
from boxwright.dataset import reader
from boxwright.dataset.manifest import read_manifest
from boxwright.schemas.text import counted, quoted, some
from boxwright.storage.system import core_count

_MOST_THREADS = 16


def run(folder: str, predictions: str | None, destination: str) -> Audit:
    """All paths are absolute."""
    dataset, manifest = reader.open(folder), read_manifest(folder)
    # These two come first, as they may fail and take little time.
    output.check_folder(destination, folder)
    written = read_predictions(predictions, manifest.shapes.keypoint_count) if predictions else None
    threads = min(_MOST_THREADS, max(core_count(), storage.concurrency(folder)))
    audit = judge(scan(dataset, sum(split.boxes for split in manifest.splits.values()), threads), written)
    sheet = render_sheet(audit)
    output.write(destination, folder, render_page(audit, dataset, output.digest(sheet), threads), sheet)
    return audit


def judge(scanned: Scan, written: Written | None) -> Audit:
    table, crops, undecodable = scanned
    predictions = fit(written, table) if written else None
    verdicts, reliable, warnings = rank(table, crops, neighbours.measure(crops, min(_MOST_THREADS, core_count())))
    if undecodable:
        names = some([quoted(name) for name in undecodable])
        warnings.append(f"The looks of {counted(len(undecodable), 'image')} are unknown, as decoding failed: {names}.")
    notes, precision = [], {}
    if predictions:
        verdicts = compare(table, predictions, verdicts, trust_looks=reliable)
        notes, warnings = [*predictions.notes], [*predictions.warnings, *warnings]
        if predictions.score.max() < CONFIDENT:
            warnings.insert(0, f"No prediction has a confidence of {CONFIDENT} or more, so none points at a suspect.")
        found = {split: average_precision(table, predictions, split) for split in predictions.splits}
        precision = {split: by_class for split, by_class in found.items() if by_class}
    verdicts.sort(key=lambda verdict: (not verdict.is_suspect, -verdict.score))
    return Audit(table, verdicts, warnings, notes, precision)
