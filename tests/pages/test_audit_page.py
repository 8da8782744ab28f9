"""The Audit page, and the Data page's question about an encoding."""

import shutil

import numpy as np
import onnx
import pytest

import lacim_core as lacim
import made_up
from benchmarks import costly_files
from driving import OWNER, app, go, named, ok, pointed_at, said
from lacim_core.jobs import worker
from lacim_core.workspace import uploads
from lacim_core.workspace.labelling import Labelling

pytestmark = pytest.mark.usefixtures("no_worker")


@pytest.fixture
def folder(tmp_path):
    return made_up.picture_folder(tmp_path / "set", 4)


def audited(at, folder, pattern="*/*/*"):
    table = "path,prediction\n" + "".join(f"{path.relative_to(folder)},cat\n" for path in folder.glob(pattern))
    go(at, "audit").file_uploader[0].upload("answers.csv", table.encode())
    return ok(named(at.button, "Audit it").click().run())


def test_old_figures_go_when_a_label_is_corrected_or_a_picture_excluded(folder):
    at = audited(pointed_at("images", folder), folder)
    assert "50.0%" in said(at.main.html)
    shutil.move(folder / "zoo/dog/0.png", folder / "zoo/cat/9.png")
    assert "Audit it again" in said(ok(at.run()).info) and "50.0%" not in said(at.main.html)
    assert "54.2%" in said(audited(go(at, "data"), folder).main.html)
    excluded = named(go(at, "data").multiselect, "Excluded files")
    ok(excluded.set_value([excluded.options[0][-9:-1]]).run())
    assert "Audit it again" in said(go(at, "audit").info) and "54.2%" not in said(at.main.html)


def test_the_next_step_says_so_when_the_table_covers_none_of_the_test_pictures(folder, backbone):
    at = audited(pointed_at("images", folder), folder, "farm/*/*")
    ok(named(at.button, "Train LaCIM").click().run())
    worker.work()
    assert "none of the 8 pictures" in said(ok(at.run()).warning) and not at.error


def test_the_next_step_follows_an_edited_description(folder, backbone):
    at = pointed_at("images", folder)
    rows = (f"{path.relative_to(folder)},{path.parts[-2]},{path.parts[-3]}" for path in folder.glob("*/*/[1-3].png"))
    edited = "\n".join(["path,label,environment", *rows])
    ok(named(at.file_uploader, "The edited table").upload("edited.csv", edited.encode()).run())
    assert "of 18 pictures" in said(audited(at, folder).main.html)
    ok(named(at.button, "Train LaCIM").click().run())
    worker.work()
    assert ok(at.run()).metric[0].value == "50.0%" and not at.error


def test_an_onnx_file_comes_with_its_weights(folder, tmp_path):
    model = onnx.load_from_string(costly_files.classifier("N", 8, onnx.helper.make_node("Identity", ["w"], ["offset"])))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([9, 0, 0]), "w"))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    at = go(pointed_at("images", folder), "audit")
    ok(at.segmented_control[0].set_value("onnx").run())
    for label, value in (("Classes", "cat, dog, owl"), ("Mean", "0"), ("Standard", "1")):
        named(at.text_input, label).set_value(value)
    files = [(name, (tmp_path / name).read_bytes(), "application/octet-stream") for name in ("net.onnx", "net.data")]
    at.file_uploader[0].set_value(files[:1])
    assert "must come with it" in said(named(at.button, "Audit it").click().run().error)
    at.file_uploader[0].set_value(files)
    assert "50.0%" in said(ok(named(at.button, "Audit it").click().run()).main.html)


def test_an_encoding_is_chosen_from_previews(folder):
    rows = (f"{path.relative_to(folder)},{'mûr' if 'cat' in path.parts else 'vert'}" for path in folder.glob("*/*/*"))
    (folder / "labels.csv").write_bytes("\n".join(["path,label", *rows]).encode("cp1252"))
    at = pointed_at("images", folder)
    assert named(at.button, "Central European").label.endswith("műr")
    ok(named(at.button, "Western European\\: mûr").click().run())
    assert "mûr" in set(at.dataframe[-1].value["Label"])


def test_the_audit_reads_labels_as_the_data_page_does_and_calls_a_model_by_its_title(folder, home):
    rows = (f"{path.relative_to(folder)},{path.parts[-2]}" for path in folder.glob("*/*/*"))
    table = "\n".join(["path,label", *rows]).replace("0.png,cat", "0.png,cat|dog")
    (folder / "labels.csv").write_text(table)
    uploads.point_to(OWNER, "images", str(folder)).remember(options={"several_labels": "combine"})
    at = audited(app(dataset="images"), folder)
    assert "of 24 pictures" in said(at.main.html)
    options = {"network": "compact", "steps": 1, "several_labels": "combine"}
    lacim.train(lacim.Recipe("images", "linear", options=options, data=folder), home / "runs/20990101-linear")
    ok(at.segmented_control[0].set_value("ours").run())
    assert "Plain model is right on" in said(ok(named(at.button, "Audit it").click().run()).main.html)


def test_old_figures_go_when_a_label_is_corrected_in_the_app(folder):
    at = audited(pointed_at("images", folder), folder)
    (upload,) = uploads.listed(OWNER, "images")
    (labelling := Labelling(upload)).give("zoo/dog/0.png", "cat")
    upload.remember(options={"corrections": str(labelling.table())})
    assert "Audit it again" in said(ok(at.run()).info) and "50.0%" not in said(at.main.html)
    assert "54.2%" in said(audited(go(at, "data"), folder).main.html)
