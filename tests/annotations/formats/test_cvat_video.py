"""CVAT for video. The files are laid out as `dump_as_cvat_interpolation` in CVAT's formats/cvat.py writes them."""

import pytest

from boxwright.schemas.errors import DataError
from tests.annotations.reading import Reading

SIZE = "<original_size><width>200</width><height>100</height></original_size>"


def task(size, *, id=1, start=0, step=1, mode="interpolation", subset="default", source="clip.mp4"):
    return (
        f"<task><id>{id}</id><name>week 1</name><size>{size}</size><mode>{mode}</mode><subset>{subset}</subset>"
        f"<start_frame>{start}</start_frame><frame_filter>{f'step={step}' * (step > 1)}</frame_filter>"
        f"{f'{SIZE}<source>{source}</source>' * (mode == 'interpolation')}</task>"
    )


def box(frame, outside=0, inside=""):
    """Its left edge is 20 more than its frame, so a box on the wrong frame shows."""
    corners = f'xtl="{20 + frame}" ytl="10" xbr="180" ybr="60"'
    return f'<box frame="{frame}" keyframe="0" outside="{outside}" occluded="0" {corners}>{inside}</box>\n'


def track(*shapes, id=0, label="cat", more=""):
    shapes = (box(shape) if isinstance(shape, int) else shape for shape in shapes)
    return f'<track id="{id}" label="{label}" source="manual" {more}>\n{"".join(shapes)}</track>\n'


def write(workspace, meta, *tracks, name="annotations.xml"):
    workspace.write(name, f"<annotations><version>1.1</version><meta>{meta}</meta>\n{''.join(tracks)}</annotations>")


def read(workspace, files, meta, *tracks, **options):
    for file in files:
        workspace.write(f"images/{file}", "")
    write(workspace, meta, *tracks)
    return Reading(workspace, "cvat", "annotations.xml", **options)


def frames(reading):
    """Returns, for each image, the frame of each of its boxes."""
    return {image: [box[1] - 20 for box in boxes] for image, boxes in reading.boxes.items()}


def named(*numbers, pattern="frame_{:06}.PNG"):
    return [pattern.format(number) for number in numbers]


def test_tracks_give_each_frame_its_objects(workspace):
    colour = '<attribute name="colour">red</attribute>'
    tracks = track(0, 1, box(2, outside=1), 3), track(box(1, inside=colour), box(2, outside=1), id=7, label="dog")
    reading = read(workspace, named(0, 1, 2, 3), task(4), *tracks, include=("attributes",))
    assert reading.boxes == {
        "frame_000000": [("cat", 20, 10, 180, 60)],
        "frame_000001": [("cat", 21, 10, 180, 60), ("dog", 21, 10, 180, 60)],
        "frame_000002": [],
        "frame_000003": [("cat", 23, 10, 180, 60)],
    }
    attributes = [box.attributes for box in reading.objects["frame_000001"]]
    assert attributes == [{"track_id": 0}, {"track_id": 7, "colour": "red"}]
    assert {annotation.size for annotation in reading.annotations} == {(200, 100)}
    assert any(note.startswith("A frame with no track is a negative.") for note in reading.notes)
    assert not reading.faults


@pytest.mark.parametrize(
    ("files", "meta", "frame", "options", "found"),
    [
        ((1, 2, 3), task(3), 1, {}, {"1": [], "2": [1], "3": []}),  # As ffmpeg numbers them.
        ((9, 10, 11), task(3, start=9), 10, {}, {"9": [], "10": [10], "11": []}),
        ((0, 1, 2), task(3, step=5), 5, {}, {"0": [], "1": [5], "2": []}),
        (range(12), task(2, start=3, step=5), 8, {}, {"3": [], "8": [8]}),  # Nobody looked at the others.
        ((4, 6), task(3, start=4), 6, {}, {"4": [], "6": [6]}),  # Frame 5 was deleted.
        (range(1, 9), task(2), 1, {"frames": "from_1"}, {"1": [], "2": [1]}),
        ((1, 2), task(3), 1, {"frames": "from_0"}, {"1": [1], "2": []}),
        (range(5), "", 1, {}, {"0": [], "1": [1]}),
        ((10, 20, 30), task(3, mode="annotation"), 1, {}, {"10": [], "20": [1], "30": []}),
        ((1, 2, 10), task(3, mode="annotation"), 1, {"frames": "alphabetical"}, {"1": [], "10": [1], "2": []}),
        ((1, 2, 10), task(3, mode="annotation"), 1, {"frames": "natural"}, {"1": [], "2": [1], "10": []}),
        (("b/1", "week 1/5", "week 1/7"), task(2, mode="annotation"), 1, {}, {"week 1/5": [], "week 1/7": [1]}),
        ((), task(3), 1, {}, {"frame_000001": [1]}),
    ],
)
def test_which_file_is_which_frame(workspace, files, meta, frame, options, found):
    assert frames(read(workspace, named(*files, pattern="{}.jpg"), meta, track(frame), **options)) == found


@pytest.mark.parametrize(
    ("files", "meta", "words"),
    [
        (named(1, 2), task(3), "which file is which frame.*frames=from_1.*frames=from_0"),
        (named(*range(1, 9)), task(3, start=1), "which file is which frame"),
        (["0.jpg", "1.jpg"], task(4), "which file is which frame.*own rate"),
        (["1.jpg", "2.jpg", "10.jpg"], task(3, mode="annotation"), "frames=alphabetical.*frames=natural"),
        (["a.jpg", "b.jpg"], task(3, mode="annotation"), "3 frames, and the folder has 2 images.*CVAT for images"),
        (["a/0.jpg", "b/0.jpg"], task(2), r"the images are 'a/\*', 'b/\*'.*sources.images"),
        (["0.jpg", "0.png"], task(2), "'0.jpg' and '0.png' have one frame's number"),
        (named(0, 2), task(2, step=2), "line 3.*the frame '1', which is not one of the video's 0 to 2 in steps of 2"),
        (named(0, 1), task(2) + task(2, id=2), "task_id '', which is no task"),
    ],
)
def test_a_doubt_stops_the_build(workspace, files, meta, words):
    with pytest.raises(DataError, match=words):
        read(workspace, files, meta, track(1))


def test_the_summary_says_where_the_numbers_differ(workspace):
    notes = read(workspace, named(1, 2), task(2), track(0, 1)).notes
    assert "Frame 0 of a video is taken to be its file with the number 1." in notes


@pytest.mark.parametrize("stem", ["clip/", "Clip_", "week 1/frame_", "clip_frame_"])
def test_among_several_videos_the_name_decides(workspace, stem):
    files = [f"{stem}0.jpg", f"{stem}1.jpg", "clip2/0.jpg", "clip2/1.jpg", "preview.jpg"]
    files += ["clip_2_0.jpg"] * (not stem.startswith("week"))
    assert frames(read(workspace, files, task(2), track(1))) == {f"{stem}0": [], f"{stem}1": [1]}


def test_a_project_numbers_the_frames_of_a_subset_in_one_run(workspace):
    tasks = task(2, subset="Train"), task(2, id=2, start=1, step=2, subset="Train"), task(2, id=3, subset="Test")
    files = [*named(0, 1, 3, 5, pattern="Train/frame_{}.png"), *named(0, 1, pattern="Test/frame_{}.png")]
    tracks = track(box(0, outside=1), more='task_id="1"'), track(3, 5, more='task_id="2"'), track(0, more='task_id="3"')
    reading = read(workspace, files, f"<project><tasks>{''.join(tasks)}</tasks></project>", *tracks)
    assert {image: found for image, found in frames(reading).items() if found} == {
        "Train/frame_3": [3],
        "Train/frame_5": [5],
        "Test/frame_0": [0],
    }
    assert [annotation.split for annotation in reading.annotations] == ["Train"] * 4 + ["Test"] * 2
    groups = [annotation.group for annotation in reading.annotations]
    assert [groups.index(group) for group in groups] == [0, 0, 2, 2, 4, 4]


def test_a_job_gives_its_size_beside_itself(workspace):
    job = f"<job><size>1</size><mode>interpolation</mode><start_frame>50</start_frame></job>{SIZE}"
    (annotation,) = read(workspace, named(50), job, track(50)).annotations
    assert (annotation.name, annotation.size) == ("frame_000050.PNG", (200, 100))


def test_a_frame_that_a_track_passes_over_is_no_negative(workspace):
    reading = read(workspace, named(0, 1, 2, 4), task(6), track(0, 2, box(3, outside=1), 5))
    assert {image: fault.problem for image, fault in reading.faults.items()} == {
        "frame_000001": "The track '0' has no shape between the frames 0 and 2.",
        "frame 5": "No file is frame 5 of the video.",
    }


def test_shapes_of_grouped_tracks_are_one_object(workspace):
    def skeleton(frame, outside):
        points = (f'<points label="{name}" outside="{outside}" points="{x},30"/>' for name, x in (("a", 40), ("b", 50)))
        return f'<skeleton frame="{frame}">{"".join(points)}</skeleton>'

    group = 'group_id="4"'
    polygon = '<polygon frame="0" outside="0" points="20,10;180,10;180,60"/>'
    tracks = [track(shape, id=id, more=group) for id, shape in enumerate([0, polygon, skeleton(0, 0) + skeleton(1, 1)])]
    reading = read(workspace, named(0, 1), task(2), *tracks, include=("masks", "keypoints"))
    (cat,) = reading.objects["frame_000000"]
    assert (cat.mask.polygons, cat.keypoints.values) == ([[20, 10, 180, 10, 180, 60]], (40, 30, 2, 50, 30, 2))
    assert reading.objects["frame_000001"] == []


def splits_by_video(workspace, *flags):
    workspace.command("build", "set", "-o", "out", "--set", "validation.similar=false", *flags)
    found = {}
    for item in workspace.items().values():
        found.setdefault(item.filename.partition("_")[0], []).append(item.split)
    assert sum(map(len, found.values())) == 24
    return [set(splits) for splits in found.values()]


@pytest.mark.parametrize(
    "flags",
    [
        ("--split", "train=0.5,val=0.5"),
        ("--split", "train=0.5,val=0.5", "--set", "splits.method=stratified"),
        ("--set", "splits.folds=2"),
    ],
)
def test_the_frames_of_a_video_share_a_split(workspace, flags):
    for video in "abcdef":
        for frame in range(4):
            workspace.image(f"set/frames/{video}_{frame + 1}.jpg", (200, 100))
        write(workspace, task(4, source=f"{video}.mp4"), track(0, 1, 2, 3), name=f"set/labels/{video}.xml")
    splits = splits_by_video(workspace, *flags)
    assert [len(each) for each in splits] == [1] * 6
    assert len(set.union(*splits)) == 2
    assert max(map(len, splits_by_video(workspace, *flags, "--set", "splits.group_by=.*"))) == 2


@pytest.mark.parametrize("in_one_project", [False, True])
def test_a_video_with_no_frames_puts_no_box_on_those_of_another(workspace, in_one_project):
    for frame in range(2):
        workspace.image(f"set/images/frame_{frame:06}.PNG", (200, 100))
    if in_one_project:
        tasks = task(2, subset="") + task(2, id=2, subset="train", source="other.mp4")
        tracks = track(0, more='task_id="1"'), track(0, 1, more='task_id="2"')
        write(workspace, tasks, *tracks, name="set/annotations.xml")
    else:
        write(workspace, task(2), track(0), name="set/clip.xml")
        write(workspace, task(2, source="other.mp4"), track(0, 1), name="set/other.xml")
    workspace.command("build", "set", "-o", "out", "--set", "validation.max_rejected=1")
    assert workspace.boxes() == {"frame_000000.PNG": [("cat", 20, 10, 180, 60)]}


def test_a_project_whose_videos_were_cut_into_frames_one_by_one(workspace):
    tasks = task(2, source="a.mp4") + task(2, id=2, start=1, source="b.mp4")  # The project calls b's frame 1 its 3.
    files, tracks = ["a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg", "a/5.jpg", "b/1.jpg", "b/2.jpg", "b/3.jpg"], []
    tracks += track(1, more='task_id="1"'), track(3, more='task_id="2"')
    found = frames(read(workspace, files, tasks, *tracks, frames="from_1"))
    assert found == {"a/1": [], "a/2": [1], "b/2": [3], "b/3": []}


def test_a_video_with_no_track_gives_no_negatives(workspace):
    reading = read(workspace, named(0, 1, 2, 3), task(2) + task(2, id=2, source="b.mp4"), track(1, more='task_id="1"'))
    assert frames(reading) == {"frame_000000": [], "frame_000001": [1]}
    assert "A video with no track at all is taken to be unlabelled: 'b'." in reading.notes
    assert not read(workspace, named(0, 1), task(2)).annotations


def test_jobs_that_were_exported_apart_share_a_split(workspace):
    for frame in range(8):
        workspace.image(f"set/job{frame}/images/frame_{frame:06}.PNG", (200, 100))
        job = f"<job><size>1</size><created>2024-05-06 07:08:09</created><start_frame>{frame}</start_frame></job>"
        write(workspace, job, track(frame), name=f"set/job{frame}/annotations.xml")
    workspace.command("build", "set", "-o", "out", "--split", "train=0.5,val=0.5")
    splits = [item.split for item in workspace.items().values()]
    assert splits == splits[:1] * 8
