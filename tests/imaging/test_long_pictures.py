from PIL import Image

from tests.workspace import encoded, voc_xml


def add(workspace, name, width, kind):
    workspace.write(f"images/{name}", encoded(Image.new("L", (width, 4), 90), kind))
    workspace.write(f"annotations/{name}.xml", voc_xml(name, [("cat", 0, 0, 900, 4)], (width, 4)))


def widths(workspace):
    return {name: item.image.shape[1] for name, item in workspace.items().items()}


def test_a_side_too_long_for_ofrecord_is_a_finding_whose_remedy_works(workspace):
    add(workspace, "fits.png", 65_500, "PNG")
    add(workspace, "long.png", 65_501, "PNG")
    workspace.build()
    assert widths(workspace) == {"fits.png": 65_500, "long.png": 65_501}

    workspace.build(output={"formats": ["tfrecord", "ofrecord"]})
    assert workspace.codes() == [("image-too-large", "reject", "long.png")]
    assert workspace.findings()[0]["message"] == (
        "At 65501 × 4 pixels it is more than the ofrecord format can hold. Shrink it with --set images.max_side=65500"
    )

    workspace.build(output={"formats": ["ofrecord"]}, images={"max_side": 65_500})
    assert widths(workspace) == {"fits.png": 65_500, "long.png": 65_500}


def test_a_picture_that_would_become_too_long_a_jpeg_is_a_finding(workspace):
    add(workspace, "long.jp2", 70_000, "JPEG2000")
    add(workspace, "long.tif", 70_000, "TIFF")
    workspace.build()
    assert workspace.codes() == [("image-reencoded", "fix", "long.tif"), ("image-too-large", "reject", "long.jp2")]
