"""Record files as other tools write them, and the commands that take them, run in this process."""

import importlib
import io

import pytest
from click.testing import CliRunner

from boxwright import storage
from boxwright.records.containers.files import FRAMINGS, list_files, record_files
from boxwright.records.containers.json_lines import decode_line, encode_line
from boxwright.records.containers.messages import decode_example, decode_ofrecord, encode_example, encode_ofrecord

ENCODERS = {"tfrecord": encode_example, "ofrecord": encode_ofrecord, "jsonl": encode_line}
DECODERS = {"tfrecord": decode_example, "ofrecord": decode_ofrecord, "jsonl": lambda line: decode_line(line, {})}


def framed(container, records):
    """Returns the bytes of a file. A record is a feature map, or a ready payload."""
    file = io.BytesIO()
    for record in records:
        FRAMINGS[container].write(file, [record] if isinstance(record, bytes) else ENCODERS[container](record))
    return file.getvalue()


def numbered(numbers):
    return [{"n": ("int64", [number])} for number in numbers]


def read_files(path):
    """Returns each file's records."""
    return [
        [DECODERS[file.container](payload) for _, payload in file.payloads()]
        for file in record_files(list_files(storage.absolute(path)), pytest.fail)
    ]


def invoke(name, *arguments):
    """Runs a command. Our own errors are raised, not turned into an exit status."""
    command = importlib.import_module(f"boxwright.builder.cli.commands.{name}").command
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result
