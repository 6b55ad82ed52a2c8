"""`--set`, on its own and through the commands."""

import pytest

import boxwright
from boxwright.builder.config.load import interpret, open_config
from boxwright.builder.config.settings import parse_setting
from boxwright.schemas.errors import ConfigError
from tests.folders import build, file_of, lay_out, records
from tests.workspace import CAT, DOG, VOC


@pytest.fixture
def configure(workspace):
    workspace.labelled("a")
    config = workspace.config(VOC, VOC, labels={"rename": {"a": "b"}}, splits={"ratios": {"train": 0.5, "test": 0.5}})
    return lambda *arguments: interpret(*open_config(config, list(map(parse_setting, arguments))))


def test_values_are_typed_as_in_a_config(configure):
    config = configure("labels.ignore=[no, 007]", "splits.seed=7", "output.cache=off", "splits.group_by=[a-z]+=x: #")
    assert config.labels.ignore == {"no", "007"}
    assert config.splits.seed == 7
    assert config.splits.group_by == "[a-z]+=x: #"
    assert config.output.cache is False


def test_a_key_is_added_to_its_mapping_and_a_whole_mapping_is_replaced(configure):
    config = configure("labels.rename.St. Bernard=dog", "splits.ratios={train: 0.9, val: 0.1}")
    assert config.labels.rename == {"a": "b", "St. Bernard": "dog"}
    assert config.splits.ratios == {"train": 0.9, "val": 0.1}


def test_the_last_setting_wins_and_null_restores_the_default(configure):
    config = configure("splits.seed=1", "splits.seed=2", "validation.max_rejected=null", "labels.rename.a=null")
    assert config.splits.seed == 2
    assert config.validation.max_rejected == 0.2
    assert config.labels.rename == {}


def test_one_source_or_every_source(configure):
    config = configure("sources.options.decimal=,", "sources.1.split=val", "sources[0].options.one_based=true")
    assert [source.split for source in config.sources] == [None, "val"]
    assert [source.options for source in config.sources] == [{"decimal": ",", "one_based": True}, {"decimal": ","}]


def test_a_skipped_source_keeps_the_others_numbers(configure):
    assert [source.key for source in configure("sources.0.skip=true").sources] == ["sources.1"]


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("validation.max_rejectd=1", "max_rejectd is not a known key.*'max_rejected'"),
        ("validation.max_rejectd=null", "not a known key"),
        ("max_rejected", "not KEY=VALUE"),
        ("sources.2.split=val", "of 2 sources, the first is 0"),
        ("output.path.x=1", "'output.path' has no keys"),
        ("labels.ignore=[dog", "The value of 'labels.ignore'"),
        ("labels.ignore=cat,dog", r"'labels.ignore=\[cat,dog\]'"),
        ("sources.skip=true", "Keep at least one"),
        ("images.range=[9, 1]", "images.range cannot be"),
    ],
)
def test_mistakes(configure, argument, words):
    with pytest.raises(ConfigError, match=words):
        configure(argument)


def test_a_setting_reaches_detection_and_overrides_a_flag(workspace):
    lay_out(workspace, {"pics/é.jpg": None, "other/x.jpg": None, "a.csv": "é.jpg,8,4,40,24,cat".encode("cp1252")})
    build(
        workspace, "--set", "sources.options.encoding=cp1252", "--split", "train=1", "--set", "splits.ratios={val: 1}"
    )
    assert records(workspace) == {"pics/é.jpg": ("val", CAT)}


def test_init_writes_the_settings_with_paths_from_the_configs_folder(workspace):
    lay_out(workspace, {"a.jpg": None, "a.txt": file_of("yolo", {"a.jpg": [CAT, DOG]})})
    workspace.write("pets.names", "cat\nno")
    settings = ("sources.options.names=pets.names", "labels.rename.no=dog", "output.path=out", "images.exif=stored")
    workspace.command("init", "set", "-o", "conf/build.yaml", *(f"--set={each}" for each in settings))
    assert "names: ../pets.names" in (workspace.root / "conf/build.yaml").read_text()
    assert boxwright.load_config(workspace.root / "conf/build.yaml").images.exif == "stored"
    workspace.command("build", "conf/build.yaml")
    assert records(workspace) == {"a.jpg": ("train", CAT, DOG)}


def test_init_refuses_a_mistake_and_writes_nothing(workspace):
    workspace.labelled("a")
    with pytest.raises(ConfigError, match="box-inverted cannot be"):
        workspace.command("init", ".", "--set", "validation.policy.box-inverted=clip")
    assert not (workspace.root / "build.yaml").exists()


@pytest.mark.parametrize("level", ["&k{1} [{0}]", "&k{1} {{<<: [{0}]}}"])
def test_aliases_that_stand_for_billions_of_values_are_refused(workspace, level):
    levels = (f"k{n + 1}: " + level.format(", ".join([f"*k{n}"] * 10), n + 1) for n in range(10))
    with pytest.raises(ConfigError, match="aliases stand for more than"):
        boxwright.load_config(workspace.write("build.yaml", "\n".join(["k0: &k0 {a: b}", *levels])))


def test_a_pattern_that_backtracks_is_refused(workspace):
    workspace.labelled("a" * 60)
    with pytest.raises(ConfigError, match=r"group_by.*backtracks"):
        workspace.build(splits={"ratios": {"train": 0.5, "val": 0.5}, "group_by": r"^(a|aa|\w)+(?<!a)\.jpg"})
