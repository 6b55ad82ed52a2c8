import pytest

from boxwright.annotations import text
from boxwright.schemas.errors import DataError
from tests.annotations.reading import Reading, corners
from tests.workspace import CAT, DOG

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
ROW = "a.jpg,80,40,cat,8,4,40,24\n"
VIA = "#filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
OPEN_IMAGES = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsTruncated,IsGroupOf\n"
CAT_IN_FRACTIONS = ("cat", 0.1, 0.1, 0.5, 0.6)


def read(workspace, content, **options):
    workspace.write("a.csv", content)
    return Reading(workspace, "csv", "a.csv", **options)


def via_row(shape, attributes='{"kind":"cat"}'):
    return 'a.jpg,9,"{{}}",1,0,"{}","{}"\n'.format(shape.replace('"', '""'), attributes.replace('"', '""'))


@pytest.mark.parametrize(
    ("content", "size"),
    [
        (HEADER + ROW, (80, 40)),
        (ROW, (80, 40)),
        ("sep=;\rBoxes for a.jpg;;\r;;\rFile Name; Label ;XMin;YMin;XMax;YMax\ra.jpg; cat ;8,0;4;40;24\r;;;;;\r", None),
        ("\tymax\txmax\tymin\txmin\tclass\timage\n0\t24\t40\t4\t8\tcat\ta.jpg", None),
        ("image  label x1 y1 x2 y2\na.jpg cat   8 4 40 24\n", None),
        ("path|x0|y0|x1|y1|name|notes\n# checked\n\na.jpg|8|4|40|24|cat\n", None),
        ('"image","xmin","ymin","xmax","ymax","label"\n"a.jpg", 8, 4, 40, 24, "cat",,\n', None),
        ("image,label,x (px),y (px),width,height\na.jpg,cat,8,4,32,20\n", None),
        ("image,label,x,y,w,h,width,height\na.jpg,cat,8,4,32,20,80,40\n", (80, 40)),
        ("image,label,x_center,y_center,width,height\na.jpg,cat,24,14,32,20\n", None),
        ("image,label,x (center),y (center),w [px],h [px]\na.jpg,cat,24,14,32,20\n", None),
        ("image,cls,bbox_cx,bbox_cy,bbox_w,bbox_h\na.jpg,cat,24,14,32,20\n", None),
        ("image_names,class,class_name,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2\na.jpg,3,cat,8,4,40,24\n", None),
        ("image,label,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,cat,8,4,40,4,40,24,8,24\n", None),
        ("\na.jpg,8,4,40,24,cat\n", None),
        ("cat,8,4,32,20,a.jpg,80,40\n", (80, 40)),
        (
            "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
            "cat,8,4,32,20,a.jpg,80,40",
            (80, 40),
        ),
        ('image_id,width,height,bbox,class\na,80,40,"[8.0, 4, 32, 20]",cat\n', (80, 40)),
        ('image_id,bbox,class\na,"(np.float64(8.0), 4, 32, 20)",cat\n', None),
        (VIA + via_row('{"name":"rect","x":8,"y":4,"width":32,"height":20}'), None),
        (VIA + via_row('{"name":"ellipse","cx":24,"cy":14,"rx":10,"ry":16,"theta":1.5707963}'), None),
        (
            VIA + via_row('{"name":"polygon","all_points_x":[8,40,9],"all_points_y":[4,9,24]}', '{"a":{"cat":true}}'),
            None,
        ),
        (HEADER + ROW + "\ufeff" + HEADER, (80, 40)),
        ("Survey,2024,3,17,9,45,,\n" + HEADER + ROW, (80, 40)),
        (ROW + HEADER, (80, 40)),
        ("a.jpg,cat,8,4,40,24\n", None),
        ("cat;8;4;40;24;a.jpg\n", None),
        ("a.jpg,8,4,40,24,cat,80,40\n", (80, 40)),
    ],
)
def test_layouts(workspace, content, size):
    reading = read(workspace, content)
    assert (reading.boxes, reading.strays) == ({"a": [CAT]}, [])
    assert reading.annotations[0].size == size
    assert not reading.objects["a"][0].normalized


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("foto,qual,xmin,ymin,xmax,ymax\na.jpg,cat,8,4,40,24", {"columns": {"filename": "Foto", "class": 1}}),
        ("a,b,c,d,e,f\na.jpg,cat,8,4,32,20", {"columns": {"filename": 0, "class": 1, "x": 2, "y": 3, "w": 4, "h": 5}}),
        ("a.jpg,cat,8,4,32,20", {"columns": {"filename": 0, "class": 1, "x": 2, "y": 3, "width": 4, "height": "5"}}),
        ("image,bbox\na.jpg,8 4 40 24", {"label": "cat", "bbox_order": "xyxy"}),
        (
            VIA + via_row('{"name":"rect","x":8,"y":4,"width":32,"height":20}', '{"pet":"cat","age":"2"}'),
            {"columns": {"class": "pet"}},
        ),
    ],
)
def test_options(workspace, content, options):
    assert read(workspace, content, **options).boxes == {"a": [CAT]}


def test_the_reading_is_said(workspace):
    assert read(workspace, "image,label,x,y,width,height,set\na.jpg,cat,8,4,32,20,val\n").notes == {
        "a.csv: image from 'image'; class from 'label'; top left corner, width and height from "
        "'x', 'y', 'width', 'height' in pixels; split from 'set'."
    }


def test_a_missing_value_is_no_split(workspace):
    content = "image,label,xmin,ymin,xmax,ymax,data_split\na.jpg,cat,8,4,40,24,NA\nb.jpg,cat,8,4,40,24,val\n"
    assert read(workspace, content).splits == {"b": "val"}


def test_cells_stay_text(workspace):
    names = ["NA", "None", "007", "1.10", "a, b", '12" pizza']
    rows = (f'000123,80,40,"{name.replace(chr(34), chr(34) * 2)}",8,4,40,24\n' for name in names)
    assert read(workspace, HEADER + "".join(rows)).boxes == {"000123": [(name, *CAT[1:]) for name in names]}


def test_retinanet_with_a_negative_first_and_numbers_for_classes(workspace):
    assert read(workspace, "b.jpg,,,,,\na.jpg,8,4,40,24,1\n").boxes == {"b": [], "a": [("1", *CAT[1:])]}


def test_open_images(workspace):
    workspace.write("oidv7-class-descriptions-boxable.csv", "LabelName,DisplayName\n/m/01yrx,cat\n")
    reading = read(workspace, OPEN_IMAGES + "a,xclick,/m/01yrx,1,0.1,0.5,0.1,0.6,-1,0,1\n")
    (box,) = reading.objects["a"]
    assert reading.boxes == {"a": [CAT_IN_FRACTIONS]}
    assert (box.normalized, box.occluded, box.truncated, box.group_of) == (True, False, False, True)


def test_automl(workspace):
    reading = read(
        workspace,
        "TEST,gs://b/a.jpg,cat,0.1,0.1,,,0.5,0.6,,\nUNASSIGNED,gs://b/b.jpg,cat,0.1,0.1,0.5,0.1,0.5,0.6,0.1,0.6\n"
        "gs://b/c.jpg,cat,0.1,0.1,,,0.5,0.6\ngs://b/d.jpg,cat,0.1,0.1,,,0.5,0.6,,,\n",
    )
    assert reading.boxes == {f"gs://b/{name}": [CAT_IN_FRACTIONS] for name in "abcd"}
    assert reading.splits == {"gs://b/a": "TEST"}
    assert all(box.normalized for boxes in reading.objects.values() for box in boxes)


def test_via_regions_with_no_attributes_ask_for_a_label(workspace):
    content = VIA + via_row('{"name":"rect","x":8,"y":4,"width":32,"height":20}', "{}")
    assert "--set sources.options.label=object" in read(workspace, content).objects["a"][0].fault.remedy
    assert read(workspace, content, label="cat").boxes == {"a": [CAT]}


def test_a_column_of_angles(workspace):
    content = "image,label,xmin,ymin,xmax,ymax,rotation\na.jpg,cat,8,4,40,24,0\na.jpg,cat,8,4,40,24,90\n"
    upright, turned = read(workspace, content).objects["a"]
    assert (upright.fault, turned.fault.code, corners(turned)) == (None, "box-rotated", (14, -2, 34, 30))


@pytest.mark.parametrize(("cells", "xmin", "xmax"), [("8,5;4;1.040", 8.5, 1040), ("8.5;4;1,040", 8.5, 1040)])
def test_other_cells_tell_thousands_from_decimals(workspace, cells, xmin, xmax):
    content = f"image;label;xmin;ymin;xmax;ymax\na.jpg;cat;{cells};24\n"
    assert read(workspace, content).boxes == {"a": [("cat", xmin, 4, xmax, 24)]}


@pytest.mark.parametrize("padding", [0, 1500])
@pytest.mark.parametrize(
    ("row", "boxes"),
    [
        ("b.jpg,80,40,,,,,", []),
        ("b.jpg,80,40,NA,NaN,NaN,NaN,NaN", []),
        ("b.jpg,80,40,cat,,,,", ["box-empty"]),
        ("b.jpg,80,40,,8,4,40,24", ["box-unreadable"]),
        ("b.jpg,80,40,cat,8,,40,24", ["box-unreadable"]),
        ("b.jpg,80,40,cat,8,four,40,24", ["box-unreadable"]),
        ("b.jpg,80,40", ["box-unreadable"]),
        ("b.jpg,80,40,cat,8,5,4,40,24", ["box-unreadable"]),
        ('b.jpg,80,40,"cat,8,4,40,24', ["box-unreadable"]),
        ('"b.jpg,80,40,cat,8,4,40,24', ["box-unreadable"]),
        ("b.jpg,80,40,No finding,,,,", []),
    ],
)
def test_an_odd_row_concerns_only_its_own_image(workspace, row, boxes, padding):
    """With padding, the file is long enough to be given to pandas."""
    reading = read(workspace, HEADER + ROW * padding + f'{row}\nc.jpg,80,40,"dog",32,16,72,36\n')
    assert reading.boxes == {"b": boxes, "c": [DOG]} | ({"a": [CAT] * padding} if padding else {})
    assert [box.at for box in reading.objects["b"] + reading.objects["c"]] == [padding + 2] * len(boxes) + [padding + 3]


@pytest.mark.parametrize("block", [37, 40_000])
def test_line_numbers_are_the_files_own(workspace, monkeypatch, block):
    monkeypatch.setattr(text, "_BLOCK_BYTES", block + len(HEADER))
    content = "Title\r\n" + HEADER + ROW * 4000 + '\nb.jpg,80,40,"two\nlines",8,4,40,24\n,80,40,cat,8,4,40,24\n' + ROW
    reading = read(workspace, content)
    assert [box.at for box in reading.objects["a"]] == [*range(3, 4003), 4007]
    assert [(box.label, box.at) for box in reading.objects["b"]] == [("two\nlines", 4004)]
    assert [stray.at for stray in reading.strays] == [4006]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, "empty"),
        ("foto,p1,p2,p3,p4,qual\na.jpg,8,4,40,24,cat\n", {}, "'foto'.*columns"),
        ("a.jpg,cat,8,14,40,44\n", {}, "no header.*xmin: 2, ymin: 3.*xmin: 2, xmax: 3"),
        ("a.jpg,8,4,32,20,cat\na.jpg,32,16,20,20,dog\n", {}, "no header.*x: 1, y: 2, w: 3"),
        ("a.jpg,1,8,14,40,44\n", {}, "no header"),
        ("image,label,x,y,w,h,width,height\n" + "a.jpg,cat,32,16,72,36,80,40\n" * 3, {}, "bbox_order=xyxy"),
        ("image;label;xmin;ymin;xmax;ymax\n" + "a.jpg;cat;8;4;40;24\n" * 9000 + "b;c;1;1;1.040;9", {}, "decimal"),
        (HEADER + ROW, {"columns": {"class": "kind"}}, "no column 'kind'"),
        ("image,xmin,ymin,xmax,ymax,farm\na.jpg,8,4,40,24,x\n", {}, "label"),
        ("image,label,width,height,x,y,width,height\n", {}, "Two of its columns"),
        (HEADER + "a.jpg,80,40,cat,0.1,0.1,0.5,0.6\n", {}, "normalized"),
        ("image;label;xmin;ymin;xmax;ymax\na.jpg;cat;8;4;1.040;24\n", {}, "'1.040'.*decimal"),
        ("image,label,bbox\n" + "".join(f"a.jpg,cat,{n} {n} 40 24\n" for n in range(12)), {}, "bbox_order"),
        ('image,label,bbox\na.jpg,cat,"[[8, 4], [40, 24]]"\n', {}, "bbox_order"),
        ("image,label,x (%),y (%),w (%),h (%)\na.jpg,cat,10,10,40,50\n", {}, "columns"),
        (VIA + via_row("{}", '{"pet":"cat","age":"2"}'), {}, "'age', 'pet'.*columns"),
        ((HEADER + ROW.replace("cat", "café")).encode("cp1252"), {}, "line 2.*encoding"),
    ],
    ids=range(17),
)
def test_what_is_ambiguous_names_the_option(workspace, content, options, words):
    with pytest.raises(DataError, match=f"a.csv.*{words}"):
        read(workspace, content, **options)


@pytest.mark.parametrize(
    ("rows", "second"),
    [
        ("a.jpg,cat,8,4,32,20\na.jpg,dog,50,16,20,10", ("dog", 50, 16, 70, 26)),
        ("a.jpg,80,40,cat,24,14,32,20\na.jpg,80,40,dog,70,30,20,20", ("dog", 60, 20, 80, 40)),
    ],
)
def test_with_no_header_the_values_settle_the_order(workspace, rows, second):
    assert read(workspace, f"{rows}\n{rows}").boxes == {"a": [CAT, second] * 2}


def test_a_number_for_a_class_may_come_first(workspace):
    assert read(workspace, "a.jpg,0,8,4,40,24\na.jpg,1,32,16,72,36").boxes == {"a": [("0", *CAT[1:]), ("1", *DOG[1:])]}


def test_one_inverted_box_does_not_change_a_known_layout(workspace):
    reading = read(workspace, "a.jpg,8,4,40,24,cat\n" * 2 + "b.jpg,40,4,8,24,cat\n")
    assert reading.boxes == {"a": [CAT] * 2, "b": [("cat", 40, 4, 8, 24)]}


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(workspace):
    classes = {"a": '"big pipe', "b": "cat", "c": 'pipe 12"'}
    reading = read(
        workspace, HEADER + "".join(f"{stem}.jpg,80,40,{name},8,4,40,24\n" for stem, name in classes.items())
    )
    assert reading.boxes == {"a": ["box-unreadable"], "b": [CAT], "c": [('pipe 12"', *CAT[1:])]}


def test_a_damaged_row_that_starts_with_a_hash_is_no_comment(workspace):
    reading = read(workspace, f"{HEADER}# see a.jpg, b.jpg\n#checked\n#1.jpg,80,40,cat\n#REF!,80,40,cat,8,4\n{ROW}")
    assert reading.boxes == {"#1": ["box-unreadable"], "#REF!": ["box-unreadable"], "a": [CAT]}


def test_the_last_row_can_settle_the_decimal_mark(workspace):
    content = "image;label;xmin;ymin;xmax;ymax\nb.jpg;cat;8;4;1.040;24\n" + "a.jpg;cat;8;4;40;24\n" * 9000
    assert read(workspace, content + "c.jpg;cat;8,5;4;40;24").boxes["b"] == [("cat", 8, 4, 1040, 24)]


def test_a_class_that_has_a_box_somewhere_never_means_no_objects(workspace):
    reading = read(workspace, HEADER + "a.jpg,80,40,normal,,,,\nb.jpg,80,40,normal,8,4,40,24\n")
    assert reading.boxes["a"] == ["box-empty"]


def test_half_a_turn_is_upright(workspace):
    rows = "".join(f"a.jpg,cat,8,4,40,24,{angle}\n" for angle in (180, -180, 540))
    assert read(workspace, "image,label,xmin,ymin,xmax,ymax,rotation\n" + rows).boxes == {"a": [CAT] * 3}
