import pytest

from tests.annotations.reading import Reading, corners
from tests.workspace import CAT, DOG, voc_xml

BOX = "<bndbox><xmin>8</xmin><ymin>4</ymin><xmax>40</xmax><ymax>24</ymax></bndbox>"


def read_file(workspace, content, **options):
    workspace.write("annotations/a.xml", content)
    return Reading(workspace, "voc", "annotations", **options)


def read_object(workspace, inside, **options):
    return read_file(workspace, f"<annotation>\n<object>{inside}</object></annotation>", **options)


@pytest.mark.parametrize(
    "inside",
    [
        f"{BOX}<name> cat\n</name>",
        f"<name>c<!-- sic -->at</name><part><name>ear</name>{BOX.replace('40', '9')}</part>{BOX}",
        f"<Name>cat</Name>{BOX.upper()}",
        f"<name><![CDATA[cat]]></name>{BOX.replace('>8<', '>8,0<')}",
        f"<name>cat</name>{BOX}<polygon><x1>0</x1><y1>0</y1></polygon>",
        "<name>cat</name><polygon><x1>8</x1><y1>9</y1><x2>40</x2><y2>4</y2><x3>20</x3><y3>24</y3></polygon>",
        "<name>cat</name><polygon><pt><x>40</x><y>4</y></pt><pt><x>8</x><y>24</y></pt></polygon>",
        "<name>cat</name><robndbox><cx>24</cx><cy>14</cy><w>32</w><h>20</h><angle>0.0</angle></robndbox>",
        "<name>cat</name><xmin>8</xmin><ymin>4</ymin><xmax>40</xmax><ymax>24</ymax>",
    ],
)
def test_ways_to_write_one_object(workspace, inside):
    reading = read_object(workspace, inside)
    assert reading.boxes == {"a": [CAT]}
    assert reading.objects["a"][0].at == 2
    assert reading.shape_kinds == ({"masks"} if "polygon" in inside else set())


@pytest.mark.parametrize(
    "content",
    [
        "\r\n <?xml version='1.0'?>\r\n<!DOCTYPE annotation SYSTEM 'voc.dtd'>" + voc_xml("a.jpg", [CAT]),
        voc_xml("a.jpg", [CAT]).replace("<annotation>", '<annotation xmlns="urn:tool" verified="yes">'),
        voc_xml("a.jpg", [CAT]).replace("<object>", "<objects><object>").replace("</object>", "</object></objects>"),
        voc_xml("", [CAT]).replace("<size>", "<path>a.jpg</path><size>"),
    ],
)
def test_ways_to_write_a_file(workspace, content):
    reading = read_file(workspace, content)
    assert reading.boxes == {"a": [CAT]}
    assert (reading.annotations[0].name, reading.annotations[0].size) == ("a.jpg", (80, 40))


@pytest.mark.parametrize("inside", ["", f"<name>cat</name><deleted>1</deleted>{BOX}"])
def test_empty_and_deleted_objects_are_none(workspace, inside):
    assert read_object(workspace, inside).boxes == {"a": []}


def test_vott_leaves_ampersands_bare(workspace):
    assert read_object(workspace, f"<name>salt & pepper &amp; oil</name>{BOX}").objects["a"][0].label == (
        "salt & pepper & oil"
    )


@pytest.mark.parametrize("extra", ["", "<id>4</id>"])
def test_flags_and_view(workspace, extra):
    flags = "<difficult>1</difficult><truncated>Unspecified</truncated><occluded>true</occluded><pose>Left</pose>"
    (box,) = read_object(workspace, f"<name>cat</name>{flags}{BOX}{extra}").objects["a"]
    assert (box.difficult, box.truncated, box.occluded, box.view) == (True, False, True, "Left")


@pytest.mark.parametrize(
    "shape",
    [
        "<robndbox><cx>24</cx><cy>14</cy><w>32</w><h>20</h><angle>1.570796</angle></robndbox>",
        f"{BOX}<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>",
    ],
)
def test_rolabelimg_turns_in_radians_and_cvat_in_degrees(workspace, shape):
    (box,) = read_object(workspace, f"<name>cat</name>{shape}").objects["a"]
    assert (box.fault.code, corners(box)) == ("box-rotated", (14, -2, 34, 30))


def test_one_based_moves_only_the_minima(workspace):
    assert read_object(workspace, f"<name>cat</name>{BOX}", one_based=True).boxes == {"a": [("cat", 7, 3, 40, 24)]}


@pytest.mark.parametrize(
    ("inside", "code", "words"),
    [
        (BOX, "box-unreadable", "no class"),
        (f"<name>cat</name>{BOX.replace('40', 'forty')}", "box-unreadable", "xmax is 'forty'"),
        (f"<name>cat</name>{BOX.replace('40', '')}", "box-unreadable", "xmax is missing"),
        (f"<name>cat</name>{BOX.replace('40', '1,040')}", "box-unreadable", "decimal"),
        ("<name>cat</name><polygon><x1>1</x1><y1>nan</y1><x2>5</x2><y2>5</y2></polygon>", "box-unreadable", "nan"),
        ("<name>cat</name>", "box-empty", "no box"),
    ],
)
def test_faulty_objects(workspace, inside, code, words):
    (box,) = read_object(workspace, inside).objects["a"]
    assert box.fault.code == code
    assert words in box.fault.message
    assert box.label == ("cat" if "cat" in inside else "")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("not XML", "not XML"),
        (voc_xml("a.jpg", [CAT, DOG])[:-40], "cut short"),
        ("<annotations><image/></annotations>", "root element"),
        (f"<annotation><item>{BOX}</item></annotation>", "no <object>"),
        ("<annotation>" + "<a>" * 5000, "malformed"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]>' + voc_xml("a.jpg", [CAT]).replace("cat", "&e;"), "never expanded"),
        ('<!DOCTYPE a SYSTEM "own.dtd">' + voc_xml("a.jpg", [CAT]).replace("cat", "&e;"), "not defined"),
    ],
)
def test_an_unreadable_file_is_never_a_negative(workspace, content, words, monkeypatch):
    workspace.write("own.dtd", '<!ENTITY e "cat">')
    monkeypatch.chdir(workspace.root)
    fault = read_file(workspace, content).faults["a"]
    assert fault.code == "annotation-unreadable"
    assert words in fault.message
