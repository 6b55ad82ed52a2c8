"""Random datasets give the same records, whichever format they are written in."""

import pytest
from hypothesis import Phase, given, settings, strategies as st

import boxwright
from tests.annotations.reading import Reading
from tests.annotations.writing import HEIGHT, WIDTH, WRITERS, write
from tests.workspace import Workspace


def spans(length):
    """In quarters of a pixel, and at least a pixel long."""
    ends = st.tuples(st.integers(0, 4 * length - 4), st.integers(4, 4 * length))
    return ends.map(lambda pair: (pair[0] / 4, min(pair[0] + pair[1], 4 * length) / 4))


labels = st.sampled_from(["cat", "traffic light", "猫", "café", "NA", "007", "a,b", 'R&D "x"', "<b>"])
boxes = st.builds(lambda label, x, y: (label, x[0], y[0], x[1], y[1]), labels, spans(WIDTH), spans(HEIGHT))
names = st.sampled_from(["a.jpg", "000123.jpg", "b c.png", "x.rf.1f.jpg", "deep/er/d.jpg", "é[1].jpg", "50%.jpg"])
large_boxes = st.lists(boxes.filter(lambda box: box[3] > 2), max_size=4, unique=True)  # Or they pass for fractions.


def datasets(least=1):
    return st.dictionaries(names, large_boxes, min_size=least).filter(lambda dataset: any(dataset.values()))


@given(datasets())
def test_parsers_read_the_same_boxes(tmp_path_factory, dataset):
    workspace = Workspace(tmp_path_factory.mktemp("set"))
    for format in WRITERS:
        write(workspace, format, format, dataset)
        reading = Reading(workspace, format, format)
        across, down = (WIDTH, HEIGHT) if format == "yolo" else (1, 1)
        for name, wanted in dataset.items():
            found = reading.objects.pop(name.rpartition(".")[0])
            assert [(box.label, box.fault) for box in found] == [(box[0], None) for box in wanted], format
            assert [(box.xmin * across, box.ymin * down, box.xmax * across, box.ymax * down) for box in found] == [
                pytest.approx(box[1:], abs=1e-9) for box in wanted
            ], format
        assert not reading.objects


@settings(max_examples=2, phases=[Phase.generate])
@given(datasets(least=4))
def test_builds_with_only_a_folder_give_the_same_records(tmp_path_factory, dataset):
    for format in WRITERS:
        workspace = Workspace(tmp_path_factory.mktemp(format))
        write(workspace, "annotations", format, dataset)
        for name in dataset:
            workspace.image(f"images/{name}")
        manifest = workspace.build({"annotations": "annotations"})
        names = {id: name for name, id in manifest.labels.items()}
        items = {item.filename: item for item in boxwright.open(workspace.out, split="train")}
        assert (items.keys(), workspace.findings()) == (dataset.keys(), []), format
        for name, wanted in dataset.items():
            assert [names[id] for id in items[name].labels] == [box[0] for box in wanted], format
            assert items[name].boxes.tolist() == [pytest.approx(box[1:], abs=1e-4) for box in wanted], format
