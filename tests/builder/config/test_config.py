import pytest

import boxwright
from tests.workspace import VOC


@pytest.fixture(autouse=True)
def dataset(workspace):
    workspace.labelled("a")


def load(workspace, text, encoding="utf-8"):
    head = "sources:\n- {format: VOC, annotations: ../annotations, images: ../images}\noutput: {path: out}\n"
    return boxwright.load_config(workspace.write("conf/build.yaml", (head + text).encode(encoding)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_class_names_stay_text_and_numbers_become_numbers(workspace, encoding):
    text = """
labels:
  map: [no, On, 007, 1.10, null, 1e3, ' 猫 ']
  rename: {1: yes}
  ignore: 0x10
splits: {ratios: {Validation: .25, training: 0.75}, seed: 010}
images:
validation: {max_rejected: 5e-2}
runner: {name: DirectRunner, options: {parallelism: 4, streaming: false, flink_version: 1.20}}
"""
    config = load(workspace, text, encoding)
    assert config.labels.map == {"no": 1, "On": 2, "007": 3, "1.10": 4, "null": 5, "1e3": 6, "猫": 7}
    assert config.labels.rename == {"1": "yes"}
    assert config.labels.ignore == {"0x10"}
    assert list(config.splits.ratios.items()) == [("train", 0.75), ("val", 0.25)]
    assert config.splits.seed == 10
    assert config.validation.max_rejected == 0.05
    assert config.runner.name == "direct"
    assert config.runner.options == {"parallelism": 4, "streaming": False, "flink_version": "1.20"}
    assert config.sources[0].images == (workspace.root / "images").as_posix()
    assert config.output.path == (workspace.root / "conf/out").as_posix()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("map.pbtxt", "item { name: 'b' id: 7 }\nitem { id: 2 name: \"a\" }", {"a": 2, "b": 7}),
        ("obj.names", "\ufeffdog\r\ntraffic light \r\n\r\n", {"dog": 1, "traffic light": 2}),
    ],
)
def test_a_label_map_from_a_file(workspace, name, text, expected):
    workspace.write(f"conf/{name}", text)
    assert load(workspace, f"labels: {{map: {name}}}").labels.map == expected


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"output": {"num_shard": 2}}, ["output.num_shard ", "'num_shards'"]),
        ({"split": {}}, ["split ", "'splits'"]),
        ({"output": {"num_shards": 0}}, ["output.num_shards", "at least 1"]),
        ({"output": {"num_shards": "many"}}, ["output.num_shards", "'many'", "whole number"]),
        ({"output": {"num_shards": 2, "records_per_shard": 2}}, ["records_per_shard", "num_shards"]),
        ({"output": {"formats": ["tfrecords"]}}, ["output.formats", "'tfrecord'"]),
        ({"output": {"compression": "gz"}}, ["output.compression", "gzip"]),
        ({"output": {"options": {"ofrecord": {"part_prefix": "p"}}}}, ["ofrecord.part_prefix", "part_name_prefix"]),
        ({"output": {"path": "ftp://host/out"}}, ["ftp://", "s3://"]),
        ({"splits": {"ratios": {"train": 0.8, "val": 0.3}}}, ["splits.ratios", "1.1"]),
        ({"splits": {"ratios": {"../up": 1}}}, ["splits.ratios", "../up"]),
        ({"splits": {"ratios": {"val": 0.5, "valid": 0.5}}}, ["splits.ratios", "valid"]),
        ({"splits": {"group_by": "(a"}}, ["splits.group_by", "(a"]),
        ({"labels": {"map": {"zebra": 0}}}, ["labels.map", "zebra", "background"]),
        ({"labels": {"map": {"a": 1, "b": 1}}}, ["'a' and 'b'"]),
        ({"labels": {"map": "absent.pbtxt"}}, ["labels.map", "absent.pbtxt"]),
        ({"labels": {"keep": ["a"], "ignore": ["b"]}}, ["labels.keep", "labels.ignore"]),
        ({"validation": {"policy": {"box_inverted": "swap"}}}, ["box_inverted", "'box-inverted'"]),
        ({"validation": {"policy": {"box-empty": "swap"}}}, ["box-empty", "drop_box, reject, fail"]),
        ({"validation": {"max_rejected": "nan"}}, ["validation.max_rejected"]),
        ({"sources": []}, ["sources is empty"]),
        ({"sources": [{"images": "images"}]}, ["sources[0].annotations is missing"]),
        ({"sources": [VOC | {"format": "vocc"}]}, ["sources[0].format", "'voc'"]),
        ({"sources": [VOC, VOC | {"annotations": "gone/*.xml"}]}, ["sources[1].annotations", "gone"]),
        ({"sources": [VOC | {"images": "gone"}]}, ["sources[0].images", "gone"]),
        ({"sources": [VOC | {"options": {"onebased": True}}]}, ["sources[0].options.onebased", "one_based"]),
        ({"sources": [VOC | {"name": "x"}, VOC | {"name": "x", "images": "."}]}, ["'x'", "two images folders"]),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(workspace, sections, words):
    with pytest.raises(boxwright.ConfigError) as raised:
        workspace.build(**sections)
    assert [word for word in words if word not in str(raised.value)] == []
    assert not workspace.out.exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("labels: [a\n", "line 5"),
        ("output: {path: b}\n", "'output' is given twice"),
        ("labels: &a {map: *a}\n", "nested"),
    ],
)
def test_broken_yaml(workspace, text, words):
    with pytest.raises(boxwright.ConfigError, match=words):
        load(workspace, text)


def test_a_repeated_key_is_named_in_json_that_yaml_could_not_read(tmp_path):
    (path := tmp_path / "config.json").write_text('{\n\t"labels": {},\n\t"labels": {}\n}')
    with pytest.raises(boxwright.ConfigError, match="'labels' is given twice"):
        boxwright.load_config(path)


def test_a_mapping_starts_at_the_working_folder_and_sources_get_names(workspace, monkeypatch):
    workspace.image("more/images/b.jpg")
    monkeypatch.chdir(workspace.root)
    sources = [VOC, VOC | {"images": workspace.root / "more/images"}, VOC, VOC | {"name": "mine"}]
    config = boxwright.load_config({"sources": sources, "labels": {"map": [1, 2]}, "output": {"path": "out"}})
    assert [source.name for source in config.sources] == ["images", "images-2", "images", "mine"]
    assert config.output.path == workspace.out.as_posix()
    assert config.labels.map == {"1": 1, "2": 2}
