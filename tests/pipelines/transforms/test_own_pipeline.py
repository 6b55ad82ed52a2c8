import apache_beam as beam

import boxwright


def test_our_transforms_make_beam_log_no_warning(workspace, caplog):
    workspace.labelled("a")
    config = boxwright.load_config(workspace.config())
    with beam.Pipeline("FnApiRunner") as pipeline:
        checked = pipeline | boxwright.ReadAnnotations(config) | boxwright.ValidateImages(config)
        _ = checked | boxwright.WriteRecords(config)
    assert [message for message in caplog.messages if "type hint" in message] == []
