"""The command spares Beam its optional packages. A program that calls us keeps all of Beam."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
from boxwright.pipelines.runners import beam_import
if {ours}:
    beam_import.allow_fast_import()
beam_import.import_beam(runs_locally={local})
print([name in sys.modules for name in ("pandas", "google.cloud.bigquery")])
import pandas, google.cloud.storage, boto3
"""


@pytest.mark.parametrize(("ours", "local", "loaded"), [(True, True, False), (True, False, True), (False, True, True)])
def test_optional_packages_are_left_out_only_where_nobody_can_miss_them(ours, local, loaded):
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM.format(ours=ours, local=local)], text=True)
    assert printed.strip() == str([loaded, loaded])
