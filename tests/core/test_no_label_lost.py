"""Sets in which a label could be lost, or given to another picture; and pictures that could lose their content."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image

import lacim_core as lacim
from lacim_core.errors import Ambiguous
from lacim_core.readers.layouts import list_pictures


def written(root, files):
    """Pictures are only listed here, so empty files will do."""
    for name, text in files.items():
        (root / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "set" / name).write_text(text, "utf-8")
    return root / "set"


def empty(*names):
    return dict.fromkeys(names, "")


def read(root, files, **options):
    return {item.name: (item.label, item.split) for item in list_pictures(written(root, files), **options).files}


TRAIN = empty(*(f"train/{label}/{label}{n}.jpg" for label in ("cat", "dog") for n in range(3)))


@pytest.mark.parametrize(
    "table",
    [
        {"names.json": '{"1": "rose", "2": "daisy"}'},
        {"class_indices.json": '{"rose": 0, "daisy": 1}'},
        {"dataset-metadata.json": '{"title": "x", "id": "x", "licence": "y"}'},
        {"classes.csv": "image,label\n1/1.jpg,rose\n2/2.jpg,daisy\n"},
    ],
)
def test_a_file_about_the_classes_is_not_the_manifest(table, tmp_path):
    pictures = empty(*(f"{n % 2 + 1}/{n + 1}.jpg" for n in range(8)))
    assert {name: own[0] for name, own in read(tmp_path, pictures | table).items()} == {
        name: name[0] for name in pictures
    }


@pytest.mark.parametrize(
    ("table", "split"),
    [
        ({"test.csv": "file,label\nt0.jpg,Dog\nt1.jpg,cat\n"}, "test"),
        ({"test/answers.json": '{"t0.jpg": "dog", "t1.jpg": "cat"}'}, "test"),
        ({"test.csv": "file,kind,width\nt0.jpg,dog,3\nt1.jpg,cat,4\n"}, "test"),
        ({"test/annotations.txt": "t0.jpg\tdog\t1\t2\nt1.jpg\tcat\t1\t2\n"}, "test"),
    ],
)
def test_class_folders_and_a_table_for_the_rest_are_both_read(table, split, tmp_path):
    found = read(tmp_path, TRAIN | empty("test/t0.jpg", "test/t1.jpg") | table)
    assert (
        len(found) == 8 and found["test/t0.jpg"] == ("dog", split) and found["train/cat/cat0.jpg"] == ("cat", "train")
    )


def test_a_table_for_training_and_class_folders_for_the_test_are_both_read(tmp_path):
    table = {"train.csv": "file,label\n" + "".join(f"{n}.jpg,{('cat', 'dog')[n % 2]}\n" for n in range(4))}
    found = read(tmp_path, table | empty(*(f"train/{n}.jpg" for n in range(4)), "test/cat/a.jpg", "test/dog/b.jpg"))
    assert found["train/1.jpg"] == ("dog", "train") and found["test/cat/a.jpg"] == ("cat", "test")


def test_a_held_out_table_with_other_labels_is_asked_about(tmp_path):
    with pytest.raises(Ambiguous, match="are not those of the class folders"):
        read(tmp_path, TRAIN | empty("val/a.jpg", "val/b.jpg") | {"val.csv": "file,label\na.jpg,0\nb.jpg,1\n"})


def test_one_folder_in_each_is_asked_about_unless_it_repeats_the_name(tmp_path):
    with pytest.raises(Ambiguous) as asked:
        read(tmp_path / "a", empty("cat/indoor/1.jpg", "dog/outdoor/2.jpg"))
    assert {"layout": "class/context"} in asked.value.choices.values()
    assert read(tmp_path / "b", empty("cat/cat_images/1.jpg", "dog/Dog/2.jpg"))["dog/Dog/2.jpg"][0] == "dog"


def test_celeba_as_it_is_downloaded(tmp_path):
    names = [f"{n:06}.jpg" for n in range(1, 7)]

    def lines(value):
        return "".join(f"{name} {value(n)}\n" for n, name in enumerate(names))

    files = empty(*(f"Img/img_align_celeba/{name}" for name in names)) | {
        "README.txt": "Large-scale CelebFaces Attributes",
        "Anno/list_attr_celeba.txt": "6\nBald Male \n" + lines(lambda n: f"{1 - n % 2 * 2}  {1 - n // 3 * 2}"),
        "Anno/list_bbox_celeba.txt": "6\nimage_id x_1 y_1\n" + lines(lambda n: f"{n} {2 * n}"),
        "Anno/identity_CelebA.txt": lines(lambda n: n // 2),
        "Eval/list_eval_partition.txt": lines(lambda n: max(n - 3, 0)),
    }
    with pytest.raises(Ambiguous, match="label=Male"):
        read(tmp_path, files)
    last = list_pictures(tmp_path / "set", columns="label=Male").files[-1]
    assert (last.label, last.split, last.subject) == ("-1", "test", "2")


@pytest.mark.parametrize("cell", ["scab rust", "rust|scab", "scab;rust", '"scab, rust"', "\"['scab', 'rust']\""])
def test_several_labels_in_a_cell_make_no_class(cell, tmp_path):
    rows = f"file,label\na.jpg,scab\nb.jpg,rust\nc.jpg,{cell}\nd.jpg,leaf spot\ne.jpg,rust\n"
    listing = list_pictures(written(tmp_path, empty(*(f"{n}.jpg" for n in "abcde")) | {"t.csv": rows}))
    assert {item.label for item in listing.files} == {"scab", "rust", "leaf spot"}
    assert "several labels" in listing.skipped["c.jpg"] and "several labels" in listing.notes[0]
    assert read(tmp_path, {}, several_labels="combine")["c.jpg"][0] == "rust|scab"


def test_a_row_for_each_box_counts_a_picture_once(tmp_path):
    rows = [("a", "cat"), ("a", "cat"), ("b", "dog"), ("c", "cat"), ("c", "dog")]
    table = json.dumps([{"file": f"{name}.jpg", "labels": [label]} for name, label in rows])
    listing = list_pictures(written(tmp_path, empty("a.jpg", "b.jpg", "c.jpg") | {"t.json": table}))
    assert [(item.name, item.label) for item in listing.files] == [("a.jpg", "cat"), ("b.jpg", "dog")]


@pytest.mark.parametrize("url", ["https://example.org/x/{}.jpg", "https://example.org/x/{}.png?w=20", "s3://b/{}"])
def test_an_address_names_the_file_and_a_row_number_does_not(url, tmp_path):
    rows = "".join(f"{row},{url.format(5 - row)},{'cat' if row < 3 else 'dog'}\n" for row in range(1, 5))
    pictures = empty(*(f"{n}.jpg" for n in range(1, 5)))
    assert read(tmp_path, pictures | {"t.csv": f"id,url,label\n{rows}"})["1.jpg"][0] == "dog"
    with pytest.raises(Ambiguous, match="may only count its rows"):
        read(tmp_path, {"t.csv": "id,url,label\n" + rows.replace("/x/", "/x/p").replace("/b/", "/b/p")})


def test_full_width_spellings_are_no_classes_of_their_own(tmp_path):
    rows = "file,label\na.jpg,\uff43\uff41\uff54\nb.jpg,cat\nc.jpg,\uff11\nd.jpg,1\n"
    found = read(tmp_path, empty("a.jpg", "b.jpg", "c.jpg", "d.jpg") | {"t.csv": rows})
    assert {label for label, _ in found.values()} == {"cat", "1"}


def test_stand_ins_for_files_are_listed_also_in_a_zip_file(tmp_path):
    folder = written(tmp_path, empty("cat/1.jpg", "dog/2.jpg", "dog/.3.jpg.icloud"))
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for path in folder.glob("*/*"):
            archive.write(path, path.relative_to(folder))
    (folder / "cat/4.jpg").symlink_to("nowhere")
    assert list(list_pictures(tmp_path / "set.zip").skipped) == ["dog/3.jpg"]
    assert set((listing := list_pictures(folder)).skipped) == {"dog/3.jpg", "cat/4.jpg"} and "2." in listing.notes[0]


@pytest.mark.parametrize("name", ["train.txt", "t.csv"])
def test_a_list_of_one_long_line_is_refused_before_it_is_split(name, tmp_path):
    folder = written(tmp_path, empty("a.jpg") | {name: "a.jpg, 1, " * 200_000})
    with pytest.raises(lacim.InputError, match="has a line that is beyond the limit"):
        list_pictures(folder / name)


@pytest.mark.parametrize("padded", [False, True])
def test_sixteen_bits_with_an_offset_keep_their_contrast(padded, tmp_path):
    values = (31744 + np.arange(64 * 64).reshape(64, 64) // 2).astype(np.uint16)
    values[:2] *= not padded
    Image.fromarray(values).save(tmp_path / "ct.png")
    assert np.std(lacim.read_image(tmp_path / "ct.png")) > 60


@pytest.mark.parametrize(("ink", "ground"), [(255, 0), (0, 255), (150, 255)])
def test_a_drawing_on_transparency_can_be_seen(ink, ground, tmp_path):
    values = np.zeros((16, 16, 4), np.uint8)
    values[4:8] = ink, ink, ink, 255
    Image.fromarray(values).save(tmp_path / "a.png")
    assert np.unique(lacim.read_image(tmp_path / "a.png")).tolist() == sorted([ink, ground])


def test_opacity_that_is_zero_everywhere_hides_nothing(tmp_path):
    Image.new("RGBA", (4, 4), (200, 10, 10, 0)).save(tmp_path / "a.png")
    assert lacim.read_image(tmp_path / "a.png").getpixel((0, 0)) == (200, 10, 10)


def test_big_endian_and_twelve_bit_jpeg_dicom():
    samples = Path(pydicom.__file__).parent / "data/test_files"
    big, little = (lacim.read_image(samples / f"MR_small{kind}.dcm") for kind in ("_bigendian", ""))
    assert big == little
    lossy = np.asarray(lacim.read_image(samples / "JPGExtended.dcm"), float)
    assert np.corrcoef(lossy.ravel(), np.ravel(lacim.read_image(samples / "JPEG2000.dcm")))[0, 1] > 0.8
